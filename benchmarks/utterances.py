#!/usr/bin/env python3
"""How the time, memory, jobs and files from import to features grow with a corpus of short utterances.

    benchmarks/utterances.py work/utterances [--sizes 10000 100000]

The corpus is a Kaldi folder with a WAV file of one second for each utterance, and a speaker for each hundred. The
files are hard links to a few, so they take little disk and are read from memory.
"""

import argparse
import os
import subprocess
from pathlib import Path

import numpy as np
import soundfile

from farfield.audio import SAMPLE_RATE
from farfield.jobs.outputs import STAMP, read_stamp
from farfield.settings import RECIPE_DIR

A_SPEAKER = 100
WORDS = ("yes", "no", "up", "down", "left", "right", "stop", "go")


def write_corpus(folder: Path, size: int) -> None:
    rng, lines = np.random.default_rng(0), {name: list[str]() for name in ("wav.scp", "text", "utt2spk")}
    for number in range(size):
        speaker, take = divmod(number, A_SPEAKER)
        name, path = f"s{speaker:05d}-{take:02d}", folder / f"wav/{speaker}/{take}.wav"
        path.parent.mkdir(parents=True, exist_ok=True)
        if speaker:
            path.hardlink_to(folder / f"wav/0/{take}.wav")
        else:
            soundfile.write(path, rng.uniform(-0.1, 0.1, SAMPLE_RATE), SAMPLE_RATE)
        for own, value in zip(lines.values(), (path, " ".join(rng.choice(WORDS, 2)), f"s{speaker:05d}"), strict=True):
            own.append(f"{name} {value}\n")
    for name, own in lines.items():
        (folder / name).write_text("".join(own))


def run_recipe(corpus: Path, work: Path) -> tuple[float, float]:
    """CPU seconds and peak MB of the run itself and of the processes that it waits for."""
    command = [RECIPE_DIR / "run.sh", "--corpus", corpus, "--work-dir", work, "--stop-stage", "4", "--nj", "1"]
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    if status:
        raise SystemExit(f"the recipe failed in {work}")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, help="a new one")
    parser.add_argument("--sizes", type=int, nargs="+", default=[10_000, 100_000])
    options = parser.parse_args()
    print("| Utterances | Hours | CPU s | of which in jobs | Peak MB | Jobs | Files | Unchanged rerun, CPU s |")
    print("|--:" * 8 + "|")
    for size in options.sizes:
        corpus, work = (options.folder.resolve() / f"{kind}{size}" for kind in ("corpus", "work"))
        write_corpus(corpus, size)
        seconds, peak = run_recipe(corpus, work)
        stamps = [read_stamp(path.parent) for path in work.rglob(STAMP)]
        in_jobs, peak = sum(one["cpu_seconds"] for one in stamps), max(peak, *(one["peak_mb"] for one in stamps))
        counts = seconds, in_jobs, peak, len(stamps), sum(path.is_file() for path in work.rglob("*"))
        cells = [f"{size:,}", f"{size / 3600:.1f}", *(f"{one:,.0f}" for one in (*counts, run_recipe(corpus, work)[0]))]
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
