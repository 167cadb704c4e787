"""The benchmarks' input: simulated meetings, made on first use and kept in the work folder."""

import argparse
from pathlib import Path

from farfield.jobs.outputs import atomic_dir
from farfield.simulate.settings import SimulationSettings


def corpus(options: argparse.Namespace) -> Path:
    """Meetings in AMI's layout, with an official set: of LibriSpeech's voices, or synthetic ones without `--data`."""
    from farfield.simulate.corpus import simulate_corpus

    if options.corpus:
        return options.corpus
    folder = options.work_dir / ("recorded" if options.data else "synthetic") / "corpus"
    if not folder.exists():
        with atomic_dir(folder) as out:
            simulate_corpus(SimulationSettings(official=True), options.data and options.data / "librispeech", None, out)
    return folder


def meeting(options: argparse.Namespace) -> Path:
    """One meeting's folder in that corpus."""
    return min(corpus(options).glob("*/audio")).parent
