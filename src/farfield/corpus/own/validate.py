"""Everything that is wrong with a corpus folder, found in one pass."""

from pathlib import Path
from tempfile import TemporaryDirectory

from farfield.audio import SAMPLE_RATE
from farfield.audio.geometry import load_array
from farfield.audio.reader import FileSignal
from farfield.corpus.layout import ARRAY_FILE, find_audio, simulated_partition
from farfield.corpus.manifests import UNLABELLED
from farfield.corpus.own.checks import OwnCorpus, read_corpus, reader_of
from farfield.corpus.prepare import NO_AUDIO, PrepareSettings, prepare_corpus
from farfield.corpus.summary import corpus_tables


def _description(corpus: OwnCorpus) -> str:
    segments = corpus.segments
    sizes = sorted({len(recording.channels) for recording in corpus.arrays.values()})
    facts = {
        "recordings": f"{len({one.meeting for one in segments}):,}",
        "array channels": ", ".join(map(str, sizes)) or "none",
        "headsets": f"in {len(corpus.headsets):,} recordings" if corpus.headsets else "none",
        "speakers": f"{len({one.speaker for one in segments}):,}",
        "segments": f"{len(segments):,}, of which {sum(one.overlap for one in segments):,} are overlapped",
        "hours of speech": f"{sum(one.end - one.start for one in segments) / SAMPLE_RATE / 3600:.2f}",
        "classes": ", ".join(sorted({one.movement for one in segments} - {UNLABELLED})) or "none",
        "parts given": ", ".join(sorted(set(corpus.parts.values()))) or "none",
    }
    return "\n".join(f"{name:<16} {value}" for name, value in facts.items())


def validate_corpus(folder: Path, read_audio: bool = False) -> tuple[list[str], str]:
    """The problems that a run would refuse, and an account of what is usable. Nothing is written into `folder`."""
    if not reader_of(folder):
        settings = PrepareSettings(headsets=any(files.headset for files in find_audio(folder).values()))
        with TemporaryDirectory() as scratch:
            summary = prepare_corpus(folder, None, settings, Path(scratch))
        dropped = summary["dropped_meetings"].items()
        return [f"{folder / name}: {reason}" for name, reason in dropped if reason != NO_AUDIO], corpus_tables(summary)
    corpus = read_corpus(folder)
    with corpus.problems.noting():
        simulated_partition(folder)
    if (folder / ARRAY_FILE).is_file():
        with corpus.problems.noting():
            corpus.check_geometry(load_array(str(folder / ARRAY_FILE)), str(folder / ARRAY_FILE))
    for file in corpus.audio.values() if read_audio else ():
        with corpus.problems.noting():
            for _ in FileSignal({0: (file, 0)}).chunks():
                pass
    return corpus.problems, _description(corpus)
