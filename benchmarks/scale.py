#!/usr/bin/env python3
"""How each stage's time and memory grow: AMI's annotations replayed by synthetic voices, at two sizes.

    benchmarks/scale.py ami_public_manual_1.6.2.zip work/scale

The large run has 18 hours of meetings and needs 35 GB. The small one takes a quarter of those meetings. Both have the
language model and vocabulary of all AMI's training text, and 3,000 states of 16 Gaussians.
"""

import argparse
import re
import subprocess
from collections import defaultdict
from pathlib import Path

import yaml

from farfield.corpus.manifests import read_recordings, read_segments
from farfield.jobs.outputs import STAMP, read_stamp
from farfield.settings import RECIPE_DIR

# Every fourth meeting of the official training part, and six from dev and test.
TRAIN = """EN2001a EN2003a EN2006b ES2002a ES2003a ES2005a ES2006a ES2007a ES2008a ES2009a ES2010a ES2012a ES2013a
ES2014a ES2015a ES2016a IN1001 IN1008 IN1014 IS1000c IS1001c IS1002d IS1003d IS1004d IS1006a IS1007a TS3005a TS3006a
TS3007a TS3008a TS3009a TS3010a TS3011a TS3012a"""
DEV, TEST = "ES2011a IS1008a", "ES2004a IS1009a TS3003a EN2002a"
MODEL = {
    "method": "triphones",
    "after": "mono",
    "iterations": 24,
    "realignments": 3,
    "states": 3000,
    "gaussians": 48000,
}

# Each kind of job: a pattern for its output, and the audio that its time is set against.
JOBS = {
    "simulation": ("corpus/|data/plans", "meetings"),
    "manifests, sets": ("data/(corpus|sets)", "meetings"),
    "language model": ("data/lang", None),
    "ds8": ("exp/ds8/audio", "meetings"),
    "features": (r".*/plp/(meetings/|official\.(train|dev|test))", "meetings"),
    "mono, tri": (".*/(mono|full)$", "train"),
    "sat": (".*/full_sat$", "train"),
    "graphs": (r".*\.graph$", None),
    "tuning, first pass": (r".*\.none$", "test"),
    "adapted pass": (r".*\.cmllr$", "test"),
    "scoring": ("results$", "test"),
}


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


def describe(work: Path) -> None:
    arrays = read_recordings(work / "data/corpus/array.jsonl.gz").values()
    hours = {"meetings": sum(one.num_samples / one.sample_rate for one in arrays) / 3600}
    for part in ("train", "dev", "test"):
        hours[part] = sum(one.seconds for one in read_segments(work / f"data/sets/official/{part}.jsonl.gz")) / 3600
    print(f"\n{work.name}:", ", ".join(f"{value:.2f} h of {name}" for name, value in hours.items()))
    jobs = defaultdict(list)
    for stamp in work.rglob(STAMP):
        output = stamp.parent
        if kind := next(
            (kind for kind, (rule, _) in JOBS.items() if re.match(rule, str(output.relative_to(work)))), None
        ):
            found = read_stamp(output)
            size = sum((output / name).stat().st_size for name in found["files"])
            jobs[kind].append((found["cpu_seconds"], found.get("peak_mb", 0), size / 1e6))
    print(f"{'':<20}{'CPU s':>8}{'an hour':>9}{'longest':>9}{'peak MB':>9}{'disk MB':>9}")
    for kind, (_, against) in JOBS.items():
        if kind in jobs:
            seconds, peaks, sizes = zip(*jobs[kind], strict=True)
            rate = f"{sum(seconds) / hours[against]:.1f}" if against else ""
            print(f"{kind:<20}{sum(seconds):8.1f}{rate:>9}{max(seconds):9.1f}{max(peaks):9.0f}{sum(sizes):9.0f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("annotations", "work_dir"):
        parser.add_argument(name, type=lambda text: Path(text).resolve())
    options = parser.parse_args()
    large, small = options.work_dir / "large", options.work_dir / "small"
    options.work_dir.mkdir(parents=True, exist_ok=True)
    run = [RECIPE_DIR / "run.sh", "--conf", write_experiment(options.annotations, options.work_dir), "--work-dir"]
    subprocess.run([*run, large, "--annotations", options.annotations], check=True)
    subprocess.run([*run, small, "--corpus", quarter_of(large / "corpus", options.work_dir / "quarter")], check=True)
    describe(small)
    describe(large)


if __name__ == "__main__":
    main()
