"""MF-PLP with CMVN and deltas against compute-plp-feats, compute-cmvn-stats, apply-cmvn and add-deltas.

Both sides go from 16-bit audio to an archive of the frames that a model sees, with dither. Kaldi is given a file for
each segment, and farfield reads the meetings' files. The values are compared in a second run, without dither.
"""

import harness  # isort: skip
import argparse
import shutil
import sys
import tempfile
from pathlib import Path

import material
import numpy as np
from kaldi_formats import read_archive
from kaldi_gmm import WITH_C0, enhanced, utterances, write_data

KALDI = f"""compute-plp-feats {WITH_C0} --dither=$0 scp:wav.scp ark,scp:plp.ark,plp.scp
compute-cmvn-stats --spk2utt=ark:spk2utt scp:plp.scp ark:cmvn.ark
apply-cmvn --norm-vars=true --utt2spk=ark:utt2spk ark:cmvn.ark ark:plp.ark ark:- | add-deltas ark:- ark:theirs.ark"""
# steps/make_features.py stops at static features and their statistics, as each later step makes the rest in memory.
OURS = """
import runpy, sys
try:
    runpy.run_path(sys.argv.pop(1), run_name="__main__")
except SystemExit as done:
    if done.code:
        raise
from pathlib import Path
from kaldi_formats import FeatureSet, Pipeline, final_features, write_archive
frames = final_features(FeatureSet(Path(sys.argv[-1])), Pipeline("cmvn", 1))
write_archive(Path(sys.argv[-1] + ".ark"), ((segment.id, matrix) for segment, matrix in frames))
"""


def jobs(task: material.Task, part: str, dither: int, folder: Path, threads: int) -> list[harness.Job | None]:
    (conf := folder / "plp.yaml").write_text(f"kind: plp\ndither: {dither}\n")
    step = [
        material.ROOT / "steps/make_features.py",
        "--features",
        conf,
        task.manifest(part),
        task.audio,
        folder / "ours",
    ]
    ours = harness.command([sys.executable, "-c", OURS, *step], Path(__file__).parent, threads)
    if not shutil.which("compute-plp-feats"):
        return [ours, None]
    write_data(task.segments(part), enhanced(task), folder)
    return [ours, harness.command(["bash", "-eo", "pipefail", "-c", KALDI, str(dither)], folder, threads)]


def differences(task: material.Task, folder: Path) -> dict[str, float]:
    """In standard deviations of the static features."""
    for job in jobs(task, "dev", 0, folder, 1):
        job()
    ours, segments = dict(read_archive(folder / "ours.ark")), utterances(task.segments("dev"))
    gaps = np.vstack([np.abs(ours[segments[name].id] - frames) for name, frames in read_archive(folder / "theirs.ark")])
    return {"largest_difference": gaps.max(), "mean_difference": gaps.mean()}


def row(options: argparse.Namespace) -> harness.Row:
    task = material.headsets(options)
    note = f"{task.amount('train')} of headsets, simulated"
    with tempfile.TemporaryDirectory(dir=options.work_dir) as folder:
        ours, theirs = harness.compare(*jobs(task, "train", 1, Path(folder), options.threads), options.repeats)
    if not theirs:
        return harness.Row("features", "compute-plp-feats", ours, note=f"{note}; Kaldi's programs are not on PATH")
    with tempfile.TemporaryDirectory(dir=options.work_dir) as folder:
        return harness.Row("features", "compute-plp-feats", ours, theirs, differences(task, Path(folder)), note)


if __name__ == "__main__":
    options = harness.parse(harness.parser(__doc__))
    harness.report([row(options)], options)
