"""What the benchmarks share: timing a job in turn with its peer, and printing or saving the rows.

    parser = harness.parser(__doc__)           # has --repeats, --threads and --json
    options = parser.parse_args()
    ours, peer = harness.compare(harness.function(fast), harness.command([program, "x"]), options.repeats)
    harness.report([harness.Row("job", "peer", ours, peer, {"error_db": -80.0})], options)

Import this module before numpy: it gives BLAS one thread, as farfield's commands do.
"""

import argparse
import json
import os
import platform
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

_THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
os.environ.update(dict.fromkeys(_THREAD_VARIABLES, "1"))

# A child inherits its parent's peak memory, so commands are started from this small process instead.
_LAUNCHER = """
import os, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ), 0)
with open(sys.argv[1], "w") as file:
    print(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss, file=file)
sys.exit(status != 0)
"""
_RSS_PER_MB = 2**20 if sys.platform == "darwin" else 2**10


@dataclass(frozen=True)
class Timing:
    wall_s: float
    cpu_s: float
    peak_mb: float | None = None  # of a command's largest process; a function shares its memory with the benchmark
    result: Any = None  # what the function returned or the command printed, on the last run

    def figures(self) -> dict[str, float | None]:
        return {"wall_s": self.wall_s, "cpu_s": self.cpu_s, "peak_mb": self.peak_mb}


Job = Callable[[], Timing]


def function(call: Callable[[], Any]) -> Job:
    """A Python call as a job. The CPU time of programs that it runs is counted."""

    def cpu_seconds() -> float:
        children = resource.getrusage(resource.RUSAGE_CHILDREN)
        return time.process_time() + children.ru_utime + children.ru_stime

    def run() -> Timing:
        wall, cpu = time.perf_counter(), cpu_seconds()
        result = call()
        return Timing(time.perf_counter() - wall, cpu_seconds() - cpu, result=result)

    return run


def command(arguments: Sequence[str | Path], cwd: Path | None = None, threads: int = 1) -> Job:
    """A whole command, start-up included, as a job. A failure ends the benchmark."""

    def run() -> Timing:
        with tempfile.NamedTemporaryFile("r") as usage:
            done = subprocess.run(
                [sys.executable, "-S", "-c", _LAUNCHER, usage.name, *map(str, arguments)],
                cwd=cwd,
                env=os.environ | dict.fromkeys(_THREAD_VARIABLES, str(threads)),
                capture_output=True,
                text=True,
                errors="replace",
            )
            if done.returncode:
                sys.exit(f"{arguments[0]} failed:\n{done.stderr[-2000:]}")
            wall, cpu, peak = map(float, usage.read().split())
        return Timing(wall, cpu, peak / _RSS_PER_MB, done.stdout)

    return run


def _median(runs: Sequence[Timing]) -> Timing:
    return Timing(
        statistics.median(run.wall_s for run in runs),
        statistics.median(run.cpu_s for run in runs),
        max((run.peak_mb for run in runs if run.peak_mb is not None), default=None),
        runs[-1].result,
    )


def measure(job: Job, repeats: int) -> Timing:
    """The median times and the highest peak of a job that has no peer."""
    return _median([job() for _ in range(repeats)])


def compare(ours: Job, peer: Job, repeats: int) -> tuple[Timing, Timing]:
    """The medians of two jobs run in turn, so that a change in the machine's load falls on both."""
    our_runs, peer_runs = zip(*((ours(), peer()) for _ in range(repeats)), strict=True)
    return _median(our_runs), _median(peer_runs)


@dataclass(frozen=True)
class Row:
    name: str
    peer_name: str
    ours: Timing
    peer: Timing | None
    accuracies: dict[str, float] = field(default_factory=dict)

    def figures(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "peer": self.peer_name,
            "ratio": self.peer and self.peer.wall_s / self.ours.wall_s,
            "cpu_ratio": self.peer and self.peer.cpu_s / self.ours.cpu_s,
            "ours": self.ours.figures(),
            "theirs": self.peer and self.peer.figures(),
            "accuracies": {name: float(value) for name, value in self.accuracies.items()},
        }


def parser(description: str | None) -> argparse.ArgumentParser:
    """The options that every benchmark has."""
    options = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    options.add_argument("--repeats", type=int, default=3, help="runs of each side; the median is reported")
    options.add_argument("--threads", type=int, default=1, help="threads for each side")
    options.add_argument("--json", type=Path, metavar="FILE", help="also write the rows here")
    return options


def report(rows: Sequence[Row], options: argparse.Namespace) -> None:
    """Print the rows, and save them if `--json` was given."""
    for row in rows:
        figures = row.figures()
        ratio = f": {figures['ratio']:.1f}x ({figures['cpu_ratio']:.1f}x in CPU time)" if row.peer else ""
        print(f"{row.name}{ratio}")
        for side, timing in (("farfield", row.ours), (row.peer_name, row.peer)):
            if timing:
                memory = f" {timing.peak_mb:7.0f} MB" if timing.peak_mb else ""
                print(f"  {side:<28} {timing.wall_s:9.3f} s wall {timing.cpu_s:9.3f} s CPU{memory}")
        for name, value in row.accuracies.items():
            print(f"  {name:<28} {value:9.4g}")
    if options.json:
        run = {"machine": platform.machine(), "threads": options.threads, "repeats": options.repeats}
        options.json.write_text(json.dumps({"version": 1, **run, "rows": [row.figures() for row in rows]}, indent=1))
