"""The gain from `--device cuda` in training `tri` and decoding with it. The peer is farfield on the CPU."""

import harness  # isort: skip
import argparse
from collections.abc import Iterator

import material
from our_gmm import Steps, accuracies

from farfield.corpus.manifests import PARTS
from farfield.jobs.gpus import kernel_device

PEER = "farfield on the CPU"


def rows(options: argparse.Namespace) -> Iterator[harness.Row]:
    if not kernel_device("auto"):
        yield harness.Row("gpu", PEER, note="needs an NVIDIA GPU")
        return
    task, folder = material.headsets(options), options.work_dir / options.size / "gpu"
    gpu, cpu = (Steps(task, folder / device, options.threads, device) for device in ("cuda", "cpu"))
    for steps in (gpu, cpu):
        for part in PARTS:
            steps.features(part)
        steps.train("mono")
    training = harness.compare(lambda: gpu.train("tri"), lambda: cpu.train("tri"), options.repeats)
    gpu.graph("tri"), cpu.graph("tri")
    tuned = "tri", "--dev", "dev"
    decoding = harness.compare(lambda: gpu.decode(*tuned), lambda: cpu.decode(*tuned), options.repeats)
    figures = accuracies(task.segments("test"), gpu.heard("tri"), cpu.heard("tri"))
    yield harness.Row("gpu", PEER, *training, figures, f"training on {task.amount('train')} of headsets, simulated")
    yield harness.Row("gpu", PEER, *decoding, figures, f"decoding {task.amount('test')} of headsets, simulated")


if __name__ == "__main__":
    options = harness.parse(harness.parser(__doc__))
    harness.report(rows(options), options)
