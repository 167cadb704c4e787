"""Everything that is wrong with a corpus folder, found in one pass, and an account of every file in it."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from farfield.audio import SAMPLE_RATE
from farfield.audio.geometry import load_array
from farfield.audio.reader import AUDIO_ENDINGS, FileSignal
from farfield.corpus.layout import ARRAY_FILE, corpus_files, find_audio, read_simulation
from farfield.corpus.manifests import UNLABELLED
from farfield.corpus.own.checks import OwnCorpus, has_amis_layout, read_converted, read_corpus
from farfield.corpus.own.inventory import Inventory, Reason, by_ending
from farfield.corpus.own.survey import describe
from farfield.corpus.prepare import NO_AUDIO, PrepareSettings, prepare_corpus
from farfield.corpus.summary import corpus_tables, unused_lines


class Findings(NamedTuple):
    problems: list[str]  # that a run would refuse
    description: str  # of what is usable
    left_out: list[str]
    ignored: list[str]

    def __str__(self) -> str:
        if self.problems:
            verdict = f"{len(self.problems):,} problem(s)"
        elif self.left_out:
            verdict = "The rest is usable, but check that you can do without what is left out above."
        else:
            verdict = "No problems."
        return "\n".join([*self.problems, *unused_lines(self.left_out, self.ignored), self.description, verdict])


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
    if corpus.tests:
        facts["test parts"] = ", ".join(corpus.tests)
    if corpus.pending:
        facts["unchecked"] = f"{corpus.pending:,} file(s) that a run converts first; --read-audio does so too"
    return "\n".join(f"{name:<16} {value}" for name, value in facts.items())


def _validate_ami(folder: Path) -> Findings:
    settings = PrepareSettings(headsets=any(files.headset for files in find_audio(folder).values()))
    with TemporaryDirectory() as scratch:
        summary = prepare_corpus(folder, None, settings, Path(scratch))
    dropped = summary["dropped_meetings"].items()
    problems = [f"{folder / name}: {reason}" for name, reason in dropped if reason != NO_AUDIO]

    def reason(name: str) -> Reason:
        if not name.lower().endswith(AUDIO_ENDINGS):
            return by_ending(name)
        misnamed = any(word in name.lower() for word in ("array1", "headset-"))
        return Reason("not named as <id>/audio/<id>.Array1-01.wav or <id>.Headset-0.wav", loses_data=misnamed)

    return Findings(problems, corpus_tables(summary), *Inventory(folder).account(corpus_files(folder), reason))


def validate_corpus(folder: Path, read_audio: bool = False, run_commands: bool = False) -> Findings:
    """Check a user's corpus. Nothing is written into `folder`."""
    if has_amis_layout(folder):
        return _validate_ami(folder)
    with TemporaryDirectory() as scratch:
        corpus = (read_converted if read_audio else read_corpus)(folder, run_commands, Path(scratch))
        for file in corpus.audio.values() if read_audio else ():
            with corpus.problems.noting():
                for _ in FileSignal({0: (file, 0)}).chunks():
                    pass
    with corpus.problems.noting():
        read_simulation(folder)
    if (folder / ARRAY_FILE).is_file():
        with corpus.problems.noting():
            describe(corpus).check_geometry(load_array(str(folder / ARRAY_FILE)), str(folder / ARRAY_FILE))
    return Findings(corpus.problems, _description(corpus), corpus.left_out, corpus.ignored)
