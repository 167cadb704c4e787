#!/usr/bin/env python3
"""How each stage's time and memory grow: AMI's annotations replayed by synthetic voices, at two sizes.

    benchmarks/scale.py ami_public_manual_1.6.2.zip work/scale

The large run has 18 hours of meetings and needs 40 GB. The small one takes a quarter of those meetings. Both have the
language model and vocabulary of all AMI's training text, and 3,000 states of 16 Gaussians.
"""

import argparse
import re
import subprocess
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import yaml

from farfield.corpus.manifests import ARRAYS, PARTS, read_recordings, read_segments
from farfield.jobs.outputs import STAMP, read_stamp
from farfield.jobs.threads import usable_cores
from farfield.settings import RECIPE_DIR

# About every fourth meeting of the official training part, and six from dev and test.
TRAIN = """EN2001a EN2003a EN2006b ES2002a ES2003a ES2005a ES2006a ES2007a ES2008a ES2009a ES2010a ES2012a ES2013a
ES2014a ES2015a ES2016a IN1001 IN1008 IN1014 IS1000c IS1001c IS1002d IS1003d IS1004d IS1006a IS1007a TS3005a TS3006a
TS3007a TS3008a TS3009a TS3010a TS3011a TS3012a TS3012b"""
DEV, TEST = "ES2011a IS1008a", "ES2004a IS1009a TS3003a EN2002a"
MODEL = {
    "method": "triphones",
    "after": "mono",
    "iterations": 24,
    "realignments": 3,
    "states": 3000,
    "gaussians": 48000,
}

AMI_HOURS = {"meetings": 100.0, "train": 74.8, "test": 8.53}  # of the official partition
CLUSTER_JOBS, CLUSTER_THREADS = 100, 4  # what --cmd slurm asks for by default
# Each kind of job: a pattern for its output, and the hours that it grows with.
KINDS = {
    "simulation": ("corpus/|data/plans", "meetings"),
    "manifests, sets": ("data/(corpus|sets)", "meetings"),
    "language model": ("data/lang", None),
    "ds8": ("exp/ds8/audio", "meetings"),
    "features": (r".*/plp/(meetings/|official\.(train|dev|test))", "meetings"),
    "mono, tri": (".*/(mono|full)$", "train"),
    "sat": (".*/full_sat$", "train"),
    "graphs": (r".*\.graph$", None),
    "tuning, first pass": (r".*\.none$", "test"),
    "adapted passes": (r".*\.cmllr$", "test"),
    "scoring": ("results$", "test"),
}
BY_MEETING = ("ds8", "features")


class Cost(NamedTuple):
    """Of all the jobs of one kind."""

    hours: float
    cpu_s: float
    wall_s: float
    longest_s: float
    peak_mb: float
    disk_mb: float


def write_experiment(annotations: Path, folder: Path) -> Path:
    if not (text := folder / "ami_train.txt").exists():
        subprocess.run([RECIPE_DIR / "local/make_ami_sets.py", annotations, folder / "ami"], check=True)
        text.write_text("".join(f"{one.text}\n" for one in read_segments(folder / "ami/official/train.jsonl.gz")))
    tri, sat, conf = folder / "full.yaml", folder / "full_sat.yaml", folder / "scale.yaml"
    experiment = {
        "corpus": {"name": "replay", "simulate": {"replay": f"{TRAIN} {DEV} {TEST}".split()}},
        "sets": {"names": ["official"]},
        "lang": {"extra_texts": [str(text)]},
        "measure_signals": False,
        "score_earlier_models": False,
        "systems": [
            {"frontend": "ds8", "model": str(tri)},
            {"frontend": "ds8", "model": str(sat), "adaptation": "cmllr"},
        ],
    }
    for path, content in {
        tri: MODEL,
        sat: MODEL | {"after": str(tri), "speaker_adaptive": True},
        conf: experiment,
    }.items():
        path.write_text(yaml.safe_dump(content))
    return conf


def quarter_of(corpus: Path, folder: Path) -> Path:
    for name in ["annotations", *TRAIN.split()[2::4], DEV.split()[0], TEST.split()[0]]:
        (folder / name).mkdir(parents=True, exist_ok=True)
        for path in (corpus / name).iterdir():
            if not path.name.startswith(".") and not (link := folder / name / path.name).exists():
                link.symlink_to(path)
    return folder


def costs(work: Path) -> dict[str, Cost]:
    """From the jobs' stamps."""
    arrays = read_recordings(work / "data/corpus" / ARRAYS).values()
    hours = {"meetings": sum(one.num_samples / one.sample_rate for one in arrays) / 3600}
    for part in PARTS:
        hours[part] = sum(one.seconds for one in read_segments(work / f"data/sets/official/{part}.jsonl.gz")) / 3600
    print(f"{work.name}:", ", ".join(f"{value:.2f} h of {name}" for name, value in hours.items()))
    outputs, found = [stamp.parent for stamp in work.rglob(STAMP)], {}
    for kind, (rule, against) in KINDS.items():
        if own := {one: read_stamp(one) for one in outputs if re.match(rule, str(one.relative_to(work)))}:
            cpu, wall, peak = (
                [one.get(key, 0) for one in own.values()] for key in ("cpu_seconds", "seconds", "peak_mb")
            )
            disk = sum((folder / name).stat().st_size for folder, stamp in own.items() for name in stamp["files"])
            found[kind] = Cost(hours.get(against, 0), sum(cpu), sum(wall), max(cpu), max(peak), disk / 1e6)
    return found


def print_table(header: str, rows: Iterable[Iterable[str]]) -> None:
    print(f"\n| {header} |\n|---|{'--:|' * header.count('|')}")
    for row in rows:
        print(f"| {' | '.join(row)} |")


def measured(kind: str, small: Cost | None, large: Cost) -> list[str]:
    """The small run reads the large one's meetings, and so has no simulation."""
    growth = (
        [f"{large.hours / small.hours:.1f}" if large.hours else "", f"{large.cpu_s / small.cpu_s:.1f}"]
        if small
        else ["", ""]
    )
    return [
        kind,
        f"{small.cpu_s:,.0f}" if small else "",
        f"{large.cpu_s:,.0f}",
        *growth,
        f"{large.peak_mb:,.0f}",
        f"{large.disk_mb:,.0f}",
    ]


def projected(kind: str, small: Cost, large: Cost, cores: int) -> list[float]:
    """At AMI's size: CPU minutes, minutes on 2 cores, 16 cores and a cluster, peak GB and disk GB."""

    def at_ami(name: str) -> float:
        """On the line through the two runs, and no less than in the large one."""
        low, high, against = getattr(small, name), getattr(large, name), KINDS[kind][1]
        steps = (AMI_HOURS[against] - large.hours) / (large.hours - small.hours) if against else 0
        return high + max(high - low, 0) * steps

    cpu = at_ami("cpu_s")
    if kind in BY_MEETING:  # a job a meeting, whose memory does not follow the corpus
        seconds, peak = [max(cpu / jobs, large.longest_s) for jobs in (2, 16, CLUSTER_JOBS)], large.peak_mb
    else:  # Amdahl's law, with the serial share that this run's wall time shows
        serial = min(max((cores * large.wall_s / large.cpu_s - 1) / (cores - 1), 0), 1) if cores > 1 else 1
        seconds = [cpu * (serial + (1 - serial) / threads) for threads in (2, 16, CLUSTER_THREADS)]
        peak = at_ami("peak_mb")
    return [cpu / 60, *(one / 60 for one in seconds), peak / 1000, at_ami("disk_mb") / 1000]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("annotations", "work_dir"):
        parser.add_argument(name, type=lambda text: Path(text).resolve())
    options = parser.parse_args()
    options.work_dir.mkdir(parents=True, exist_ok=True)
    conf, folder = write_experiment(options.annotations, options.work_dir), options.work_dir

    def run(work: Path, *source: str | Path) -> dict[str, Cost]:
        for stage in (4, 5, 6, 9):  # apart, so that each long job has the cores to itself
            command = [RECIPE_DIR / "run.sh", "--conf", conf, "--work-dir", work, "--stop-stage", str(stage), *source]
            subprocess.run(command, check=True)
        return costs(work)

    large = run(folder / "large", "--annotations", options.annotations)
    small = run(folder / "small", "--corpus", quarter_of(folder / "large/corpus", folder / "quarter"))
    print_table(
        "Measured | CPU s, small | CPU s, large | Data grew | Time grew | Peak MB | Disk MB",
        (measured(kind, small.get(kind), cost) for kind, cost in large.items()),
    )
    ami = {kind: projected(kind, cost, large[kind], usable_cores()) for kind, cost in small.items()}
    *times, peaks, disks = zip(*ami.values(), strict=True)
    ami["all"] = [*map(sum, times), max(peaks), sum(disks)]
    print_table(
        "Projected for AMI | CPU min | Min on 2 cores | on 16 | on a cluster | Peak GB | Disk GB",
        ([kind, *(f"{value:.1f}" for value in values)] for kind, values in ami.items()),
    )


if __name__ == "__main__":
    main()
