"""What the benchmarks share: their options, timing a job in turn with its peer, and printing or saving the rows.

    options = harness.parse(harness.parser(__doc__))
    peer = harness.command([program, "x"]) if shutil.which(program) else None
    ours, theirs = harness.compare(harness.function(fast), peer, options.repeats)
    harness.report([harness.Row("job", "peer", ours, theirs, {"wer": 9.1, "peer_wer": 9.2}, "30 s")], options)

Import this module before numpy: it gives BLAS one thread, as farfield's commands do.
"""

import argparse
import json
import os
import platform
import resource
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from typing import Any

SIZES = ("tiny", "small", "large")
FARFIELD = Path(sys.executable).with_name("farfield")
_THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
os.environ.update(dict.fromkeys(_THREAD_VARIABLES, "1"))

# A child inherits its parent's peak memory, so commands are started from this small process instead. On Linux it holds
# them to as many cores as they may have threads, and adopts workers that are left behind, so that their time counts.
_LAUNCHER = """
import contextlib, ctypes, os, random, resource, sys, time
report, threads, *command = sys.argv[1:]
if sys.platform == "linux":
    cores = sorted(os.sched_getaffinity(0))
    os.sched_setaffinity(0, random.sample(cores, min(int(threads), len(cores))))
    ctypes.CDLL(None).prctl(36, 1, 0, 0, 0)  # PR_SET_CHILD_SUBREAPER
start = time.perf_counter()
_, status = os.waitpid(os.posix_spawnp(command[0], command, os.environ), 0)
wall = time.perf_counter() - start
with contextlib.suppress(ChildProcessError):
    while os.wait():
        pass
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
with open(report, "w") as file:
    print(wall, usage.ru_utime + usage.ru_stime, usage.ru_maxrss, file=file)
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
                [sys.executable, "-S", "-c", _LAUNCHER, usage.name, str(threads), *map(str, arguments)],
                cwd=cwd,
                env=os.environ | dict.fromkeys(_THREAD_VARIABLES, str(threads)),
                capture_output=True,
                text=True,
                errors="replace",
            )
            if done.returncode:
                sys.exit(f"error: {shlex.join(map(str, arguments))} failed:\n{(done.stdout + done.stderr)[-2000:]}")
            wall, cpu, peak = map(float, usage.read().split())
        return Timing(wall, cpu, peak / _RSS_PER_MB, done.stdout)

    return run


def total(parts: Iterable[Timing]) -> Timing:
    """Of commands that ran one after another."""
    walls, cpus, peaks = zip(*((part.wall_s, part.cpu_s, part.peak_mb or 0.0) for part in parts), strict=True)
    return Timing(sum(walls), sum(cpus), max(peaks))


def _median(runs: Sequence[Timing]) -> Timing:
    """Of each figure. From three runs on, that leaves out a first run that had to compile its kernels."""
    walls, cpus, peaks = zip(*((run.wall_s, run.cpu_s, run.peak_mb) for run in runs), strict=True)
    peak = None if None in peaks else statistics.median(peaks)
    return Timing(statistics.median(walls), statistics.median(cpus), peak, runs[-1].result)


def measure(job: Job, repeats: int) -> Timing:
    """The medians of a job that has no peer."""
    return _median([job() for _ in range(repeats)])


def compare(ours: Job, peer: Job | None, repeats: int) -> tuple[Timing, Timing | None]:
    """The medians of two jobs run in turn, so that a change in the machine's load falls on both."""
    if peer is None:
        return measure(ours, repeats), None
    our_runs, peer_runs = zip(*((ours(), peer()) for _ in range(repeats)), strict=True)
    return _median(our_runs), _median(peer_runs)


@dataclass(frozen=True)
class Row:
    """A side without a timing is shown as not measured, and `note` then says what was missing."""

    name: str
    peer_name: str  # empty for a job that has no peer
    ours: Timing | None = None
    peer: Timing | None = None
    accuracies: dict[str, float] = field(default_factory=dict)  # the peer's begin with "peer_"
    note: str = ""  # what the input was

    def figures(self, clock: str) -> dict[str, Any]:
        both = self.ours and self.peer
        return {
            "name": self.name,
            "peer": self.peer_name,
            "ratio": both and getattr(self.peer, f"{clock}_s") / getattr(self.ours, f"{clock}_s"),
            "ours": self.ours and self.ours.figures(),
            "theirs": self.peer and self.peer.figures(),
            "accuracies": {name: float(value) for name, value in self.accuracies.items()},
            "note": self.note,
        }


def parser(description: str | None) -> argparse.ArgumentParser:
    """The options that every benchmark has, and that run.py hands on."""
    options = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    add, folder = options.add_argument, {"type": lambda text: Path(text).resolve(), "metavar": "DIR"}
    add("--json", type=Path, metavar="FILE", help="also write the rows here")
    add("--size", choices=SIZES, default="small", help="tiny only checks that a benchmark runs (default: small)")
    add("--repeats", type=int, default=3, help="runs of each side; the median is reported (default: 3)")
    add("--threads", type=int, default=1, help="threads for each side (default: 1)")
    add("--clock", choices=["wall", "cpu"], default="wall", help="for the ratio; cpu suits a busy machine")
    data = os.environ.get("FARFIELD_TEST_DATA") or None
    add("--data", **folder, default=data, help="has librispeech/ and room_responses/ (default: $FARFIELD_TEST_DATA)")
    add("--corpus", **folder, help="meetings that run.sh simulated, to be read instead of simulating them again")
    add("--work-dir", **folder, default="work/benchmarks", help="keeps inputs for the next run (work/benchmarks)")
    add("--kaldi-egs", **folder, help="Kaldi's egs/wsj/s5; peers' programs are looked for on PATH")
    add("--reuse-kaldi", action="store_true", help="run each of Kaldi's steps once, and keep its time for later runs")
    add("--peers", **folder, action="append", default=[], help="a folder to import Python peers from; may be repeated")
    return options


def parse(parser: argparse.ArgumentParser) -> argparse.Namespace:
    """The options, with `--peers` made importable and farfield held to `--threads`."""
    from farfield.jobs.threads import set_threads

    options = parser.parse_args()
    if min(options.repeats, options.threads) < 1:
        parser.error("--repeats and --threads must be at least 1")
    for folder in filter(None, [options.data, options.corpus, options.kaldi_egs, *options.peers]):
        if not folder.is_dir():
            parser.error(f"{folder}: no such folder")
    sys.path += map(str, options.peers)
    set_threads(options.threads)
    return options


def missing(*packages: str) -> str:
    """For a row's note; empty if all of them can be imported."""
    absent = [name for name in packages if not find_spec(name)]
    return f"; {' and '.join(absent)} not found, see --peers" if absent else ""


def save(rows: Sequence[dict[str, Any]], options: argparse.Namespace) -> None:
    if options.json:
        run = {name: getattr(options, name) for name in ("size", "threads", "repeats", "clock", "reuse_kaldi")}
        options.json.write_text(
            json.dumps({"version": 2, "machine": platform.machine(), **run, "rows": rows}, indent=1)
        )


def report(rows: Iterable[Row], options: argparse.Namespace) -> None:
    """Print each row as it comes, and save those so far if `--json` was given."""
    done = []
    for row in rows:
        done.append(row.figures(options.clock))
        ratio = f": {done[-1]['ratio']:.1f}x in {options.clock} time" if done[-1]["ratio"] else ""
        print(f"{row.name}{ratio}" + (f" ({row.note})" if row.note else ""))
        for side, timing in (("farfield", row.ours), (row.peer_name, row.peer)):
            if timing:
                memory = f" {timing.peak_mb:7.0f} MB" if timing.peak_mb else ""
                print(f"  {side:<36} {timing.wall_s:9.3f} s wall {timing.cpu_s:9.3f} s CPU{memory}")
            elif side:
                print(f"  {side:<36} not measured")
        for name, value in row.accuracies.items():
            print(f"  {name:<36} {value:9.4g}")
        sys.stdout.flush()
        save(done, options)
