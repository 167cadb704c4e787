"""Each GMM step on one utterance, which is mostly its start-up. The model is a `tri` from a few minutes of speech."""

import harness  # isort: skip
import argparse
from collections.abc import Iterator
from dataclasses import replace

import material
from our_gmm import Steps

from farfield.corpus.manifests import write_segments


def rows(options: argparse.Namespace) -> Iterator[harness.Row]:
    whole, folder = material.headsets(options), options.work_dir / "startup"
    utterance = min(whole.segments("test"), key=lambda segment: abs(segment.seconds - 5))
    task = replace(whole, manifests=folder)
    write_segments(task.manifest("train"), material.opening(whole.segments("train"), 5))
    write_segments(task.manifest("test"), [utterance])
    steps = Steps(task, folder, options.threads)
    steps.features("train"), steps.train("mono"), steps.train("tri"), steps.graph("tri")
    weights = {"lm_weight": 12, "insertion_penalty": 0}
    jobs = {
        "make_features.py": lambda: steps.features("test"),
        "align.py": lambda: steps.align("tri"),
        "train_gmm.py": lambda: steps.run("steps/train_gmm.py", "test", task.lang, "one"),
        "decode.py": lambda: steps.decode("tri", **weights),
        "decode.py --adaptation cmllr": lambda: steps.decode("tri", "--adaptation", "cmllr", **weights),
    }
    for script, job in jobs.items():
        note = f"steps/{script} on {utterance.seconds:.1f} s"
        yield harness.Row("startup", "", harness.measure(job, options.repeats), note=note)


if __name__ == "__main__":
    options = harness.parse(harness.parser(__doc__))
    harness.report(rows(options), options)
