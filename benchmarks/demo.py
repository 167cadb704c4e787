#!/usr/bin/env python3
"""The demo from an empty work folder, and then `--stage 3 --frontend mvdr8`, against another checkout of farfield.

    benchmarks/demo.py --release ../farfield-0.3.0 --clock cpu --repeats 1

Each side runs its own demo.yaml with its own environment; `--size tiny` takes smoke.yaml in its place. Run each side
once beforehand, or give three repeats, to leave out the installation and the compiling of kernels.
"""

import harness  # isort: skip
import argparse
import csv
import json
import shutil
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
ADDED = "mvdr8"
FIRST = "ihm"  # the front-end whose rows are printed first


@dataclass(frozen=True)
class Side:
    checkout: Path
    work: Path
    options: argparse.Namespace

    def _run(self, *arguments: str) -> harness.Timing:
        conf = self.checkout / "conf/experiment" / ("smoke.yaml" if self.options.size == "tiny" else "demo.yaml")
        own_environment = [] if self.checkout == ROOT else ["env", "-u", "FARFIELD_VENV", "-u", "PYTHONPATH"]
        command = [*own_environment, self.checkout / "run.sh", "--conf", conf, "--work-dir", self.work, *arguments]
        timing = harness.command([*command, "--nj", str(self.options.threads)], threads=self.options.threads)()
        return replace(timing, result=self._wers())

    def _wers(self) -> dict[str, float]:
        with (self.work / "results/wer.csv").open(encoding="utf-8") as file:
            return {row["system"]: float(row["wer"]) for row in csv.DictReader(file) if row["class"] == "all"}

    def from_nothing(self) -> harness.Timing:
        shutil.rmtree(self.work, ignore_errors=True)
        return self._run()

    def adding(self) -> harness.Timing:
        shutil.rmtree(self.work / "exp" / ADDED, ignore_errors=True)
        shutil.rmtree(self.work / "results")
        return self._run("--stage", "3", "--frontend", ADDED)


def share_before_first_table(work: Path) -> float:
    """Of the jobs' CPU time, by the order in which they ended."""
    ends = {stamp: stamp.stat().st_mtime_ns for stamp in work.rglob(".stamp.json")}
    seconds = {stamp: json.loads(stamp.read_text())["cpu_seconds"] for stamp in ends}
    shown = max(ends[stamp] for stamp in work.glob(f"exp/{FIRST}/*/*/*.decode.*/.stamp.json"))
    return sum(seconds[stamp] for stamp in ends if ends[stamp] <= shown) / sum(seconds.values())


def wers_of(ours: harness.Timing, theirs: harness.Timing | None, name: str = "") -> dict[str, float]:
    """Of the systems with `name` in theirs."""
    figures = {}
    for system in filter(lambda system: name in system, ours.result):
        figures[system] = ours.result[system]
        if theirs and system in theirs.result:
            figures[f"peer_{system}"] = theirs.result[system]
    return figures


def rows(options: argparse.Namespace) -> Iterator[harness.Row]:
    folder = options.work_dir / options.size / "demo"
    ours = Side(ROOT, folder / "farfield", options)
    theirs = options.release and Side(options.release, folder / "release", options)
    note = "simulated meetings" + ("" if theirs else "; give another checkout with --release")

    timings = harness.compare(ours.from_nothing, theirs and theirs.from_nothing, options.repeats)
    figures = {"share_before_first_table": share_before_first_table(ours.work)} | wers_of(*timings)
    yield harness.Row("demo", "the release", *timings, figures, note)
    timings = harness.compare(ours.adding, theirs and theirs.adding, options.repeats)
    yield harness.Row(f"adding {ADDED}", "the release", *timings, wers_of(*timings, ADDED), note)


if __name__ == "__main__":
    parser = harness.parser(__doc__)
    parser.add_argument("--release", type=lambda text: Path(text).resolve(), metavar="DIR", help="another checkout")
    options = harness.parse(parser)
    harness.report(rows(options), options)
