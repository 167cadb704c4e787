"""The benchmarks' input: simulated meetings, which run.sh makes on first use and keeps in the work folder.

The voices are LibriSpeech's, from `--data`. Without that, and at `--size tiny`, they are synthetic.
"""

import argparse
import math
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import yaml

from farfield.audio import SAMPLE_RATE
from farfield.corpus.manifests import PARTS, Segment, read_segments, write_segments

ROOT = Path(__file__).resolve().parents[1]
# Minutes of speech in train, dev and test. The talkers of each part are heard in no other.
MINUTES = {"tiny": (3, 0.5, 0.5), "small": (60, 6, math.inf), "large": (math.inf, 6, math.inf)}


def experiment(path: Path, systems: dict, simulate: dict | None = None, **more: object) -> Path:
    """Write an experiment file for the official set, with nothing in it but `systems`."""
    plain = {"sets": {"names": ["official"]}, "score_earlier_models": False, "measure_signals": False, "device": "cpu"}
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(
        yaml.safe_dump({"corpus": {"name": "bench", "simulate": simulate}, "systems": [systems]} | plain | more)
    )
    return path


def _prepared(options: argparse.Namespace, last_stage: int) -> Path:
    simulate: dict = {"official": True}
    if options.corpus:
        name, source = "given", ["--corpus", options.corpus]
    elif options.size == "tiny":
        name, source, simulate = "brief", [], simulate | {"meetings": 2, "speech_minutes": 3, "official_minutes": 0.5}
    elif options.data:
        name, source = "recorded", ["--speech", options.data / "librispeech"]
    else:
        name, source = "synthetic", []
    folder = options.work_dir / name
    conf = experiment(folder.with_suffix(".yaml"), {"frontend": ["ihm"]}, simulate)
    command = [ROOT / "run.sh", "--conf", conf, "--work-dir", folder, "--stop-stage", str(last_stage), *source]
    if subprocess.run(command, stdout=subprocess.DEVNULL if (folder / "data").exists() else sys.stderr).returncode:
        sys.exit("error: the benchmarks' input could not be made")
    return folder


def corpus(options: argparse.Namespace) -> Path:
    """Meetings in AMI's layout, with an official set."""
    return options.corpus or _prepared(options, 0) / "corpus"


def meeting(options: argparse.Namespace) -> Path:
    """One meeting's folder in that corpus."""
    if not (folders := sorted(corpus(options).glob("*/audio"))):
        sys.exit(f"error: {options.corpus}: has no meeting; name a work folder's corpus/")
    return folders[0].parent


def opening(segments: Sequence[Segment], minutes: float) -> list[Segment]:
    """What is said first in each meeting, up to `minutes` in all: less speech, but of all the talkers."""
    chosen, left = [], minutes * 60 * SAMPLE_RATE
    for segment in sorted(segments, key=lambda segment: (segment.end, segment.id)):
        if left > 0:
            chosen.append(segment)
        left -= segment.end - segment.start
    return sorted(chosen, key=lambda segment: (segment.meeting, segment.start, segment.id))


@dataclass(frozen=True)
class Task:
    """What a recogniser is given."""

    manifests: Path  # train, dev and test
    lang: Path
    audio: Path  # a front-end's output for each meeting

    @classmethod
    def of_recipe(cls, work_dir: Path, frontend: str) -> Task:
        return cls(work_dir / "data/sets/official", work_dir / "data/lang/official", work_dir / f"exp/{frontend}/audio")

    def manifest(self, part: str) -> Path:
        return self.manifests / f"{part}.jsonl.gz"

    def segments(self, part: str) -> list[Segment]:
        return read_segments(self.manifest(part))

    def amount(self, part: str) -> str:
        minutes = sum(segment.seconds for segment in self.segments(part)) / 60
        return f"{minutes:.0f} min" if minutes < 55 else f"{minutes / 60:.1f} h"


def headsets(options: argparse.Namespace) -> Task:
    """The official set at `--size`. Every size has the lexicon and language model of all the training text."""
    whole = Task.of_recipe(_prepared(options, 3), "ihm")
    task = Task(options.work_dir / options.size / "set", whole.lang, whole.audio)
    for part, minutes in zip(PARTS, MINUTES[options.size], strict=True):
        write_segments(task.manifest(part), opening(whole.segments(part), minutes))
    return task
