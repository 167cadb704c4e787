"""From array audio to the WER of a speaker-adapted model: ./run.sh against BeamformIt and Kaldi's scripts.

Farfield runs `ds8`, `lda_sat` and `cmllr` in an empty work folder, through to its report. The peer is timed from
beamforming to the last lattice, with the BeamformIt settings and decoding beams of Kaldi's AMI recipe; it is handed
farfield's sets, lexicon and language model, and its scoring is not timed.
"""

import harness  # isort: skip
import argparse
import shlex
import shutil
from pathlib import Path

import material
import soundfile
from beamformit_block import OUTPUT, beamformit_command
from kaldi_gmm import MISSING, Kaldi
from our_gmm import accuracies, read_words, size_asked

from farfield.audio.reader import open_audio
from farfield.corpus.layout import find_annotations, find_audio
from farfield.corpus.manifests import PARTS, by_meeting
from farfield.lang.folder import ARPA

# Kaldi's lattices of far-field speech can take longer than real time, so these parts are kept short.
MOST_MINUTES = {"dev": 3, "test": 12}
AMI_BEAMS = "--beam 11 --first-beam 8"


def cut_corpus(corpus: Path, task: material.Task, out: Path) -> None:
    """The array's files, up to the end of the task's last segment in each meeting."""
    shutil.rmtree(out, ignore_errors=True)
    out.mkdir()
    (out / "annotations").symlink_to(find_annotations(corpus, None))
    files = find_audio(corpus)
    for part in PARTS:
        kept = material.opening(task.segments(part), MOST_MINUTES.get(part, float("inf")))
        for meeting, segments in by_meeting(kept).items():
            (out / meeting / "audio").mkdir(parents=True)
            for path in files[meeting].array.values():
                samples, rate = soundfile.read(path, max(segment.end for segment in segments), dtype="int16")
                soundfile.write(out / meeting / "audio" / path.name, samples, rate)


def run_peer(kaldi: Kaldi, corpus: Path, models: Path) -> harness.Timing:
    parts = []
    for meeting, files in find_audio(corpus).items():
        out = f"audio/{meeting}"
        command = shlex.join(beamformit_command(shutil.which("BeamformIt"), list(files.array.values())))
        source = shlex.quote(str(corpus / meeting / "audio"))
        parts.append(kaldi.step(out, f'cd {source}; {command}; mv {OUTPUT} "$OLDPWD"/{out}', timed=True))

    def reader(meeting: str):
        audio = open_audio(kaldi.folder / "audio" / meeting / OUTPUT)
        return lambda segment: audio.read(segment.start, segment.end)

    tri, lda, sat = (size_asked(model, models / model) for model in ("tri", "lda", "lda_sat"))
    parts += [kaldi.features(part, reader, timed=True) for part in PARTS]
    parts += [kaldi.lang(timed=True), kaldi.train_triphones(tri), kaldi.train_sat(lda, sat)]
    return harness.total([*parts, kaldi.decode("exp/sat", f"decode_fmllr.sh {AMI_BEAMS}", timed=True)])


def row(options: argparse.Namespace) -> harness.Row:
    headsets, folder = material.headsets(options), options.work_dir / options.size / "recipe"
    work, system = folder / "farfield", {"frontend": ["ds8"], "model": ["lda_sat"], "adaptation": ["cmllr"]}
    conf = material.experiment(folder / "recipe.yaml", system, lang={"arpa": str(headsets.lang / ARPA)})
    task, models = material.Task.of_recipe(work, "ds8"), work / "exp/ds8/plp/official.cmvn"
    has_peer = Kaldi.is_found(options) and shutil.which("BeamformIt")
    cut_corpus(material.corpus(options), headsets, corpus := folder / "corpus")
    command = [material.ROOT / "run.sh", "--conf", conf, "--work-dir", work, "--corpus", corpus]

    def ours() -> harness.Timing:
        shutil.rmtree(work, ignore_errors=True)
        return harness.command([*command, "--nj", str(options.threads)], threads=options.threads)()

    def theirs() -> harness.Timing:
        return run_peer(Kaldi(task, folder / "kaldi", options), corpus, models)

    timings = harness.compare(ours, theirs if has_peer else None, options.repeats)
    shutil.rmtree(corpus)
    peer_heard = Kaldi(task, folder / "kaldi", options).heard("exp/sat") if has_peer else None
    figures = accuracies(task.segments("test"), read_words(models / "lda_sat.decode.official.cmllr"), peer_heard)
    note = f"8 channels, {task.amount('train')} to train and {task.amount('test')} to test, simulated"
    missing = "" if has_peer else f"; BeamformIt must be on PATH, and {MISSING}"
    return harness.Row("recipe", "BeamformIt + Kaldi", *timings, figures, note + missing)


if __name__ == "__main__":
    options = harness.parse(harness.parser(__doc__))
    harness.report([row(options)], options)
