#!/usr/bin/env python3
"""Checks that `kill -9` at random moments, and the number of jobs at once, leave wer.csv as it is."""

import os
import random
import shlex
import signal
import subprocess
import sys
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from farfield.cli.script import run_script
from farfield.jobs.outputs import STAMP, killed_outputs, read_stamp, remove_output


class Moment(NamedTuple):
    output: Path  # relative to the work folder
    seconds: float  # after its job has begun


def survivors(processes, patience=10):
    """Those that still run when the patience is at an end."""

    def runs(process):
        with suppress(psutil.NoSuchProcess):
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE

    deadline = time.monotonic() + patience
    while (processes := [one for one in processes if runs(one)]) and time.monotonic() < deadline:
        time.sleep(0.02)
    return processes


def finish(command, work, *options):
    subprocess.run([*command, "--work-dir", work, *options], check=True, stdout=subprocess.DEVNULL)
    return (work / "results/wer.csv").read_bytes()


def draw_moments(stamps, count, rng):
    """The stages take turns. The first kill in each comes early in a job, as some are short."""
    stages = sorted({stamp["stage"] for stamp in stamps.values()})
    rng.shuffle(stages)
    for number in range(count):
        outputs = [output for output, stamp in stamps.items() if stamp["stage"] == stages[number % len(stages)]]
        (output,) = rng.choices(outputs, [stamps[one]["cpu_seconds"] ** 2 for one in outputs])
        seconds = stamps[output]["cpu_seconds"]
        yield Moment(output, rng.uniform(0, min(seconds / 3, 0.05) if number < len(stages) else seconds))


def await_moment(run, work, moments, began):
    """Returns the first moment to come. One whose job is over counts from the run's start, and hits what it may."""
    seen = {}
    while run.poll() is None:
        for moment in moments:
            output = work / moment.output
            with suppress(FileNotFoundError):
                if (output / STAMP).exists() or output.with_name(f".lock-{output.name}").stat().st_mtime > began:
                    seen.setdefault(moment, time.time())
            if moment in seen and time.time() >= seen[moment] + moment.seconds:
                return moment
        time.sleep(0.005)
    return None


def kill_once(command, work, moments, rng):
    """Start a run and kill it at one of the moments. Returns it, who was killed, and the outputs in flight."""
    began = time.time()
    with (work.parent / "killed.log").open("a") as log:
        run = subprocess.Popen([*command, "--work-dir", work, "--nj", "2"], stdout=log, stderr=log, process_group=0)
    if (moment := await_moment(run, work, moments, began)) is None:
        assert run.returncode == 0, f"a rerun failed; see {log.name}"
        remove_output(work / "results")  # all is made, so leave the remaining kills something to hit
        moments[:] = [Moment(Path("results"), rng.uniform(0, 0.5)) for _ in moments]
        return kill_once(command, work, moments, rng)
    moments.remove(moment)
    os.killpg(run.pid, signal.SIGSTOP)  # so that what is noted here is what the kill hits
    family = psutil.Process(run.pid).children(recursive=True)
    working = {}
    for process in family:
        with suppress(psutil.NoSuchProcess):
            locks = [Path(file.path) for file in process.open_files() if "/.lock-" in file.path]
            working |= {lock.with_name(lock.name.removeprefix(".lock-")): process.pid for lock in locks}
    victims = {"the group": -run.pid, "run.sh alone": run.pid}
    if work / moment.output in working:
        victims["a worker alone"] = working[work / moment.output]
    victim = rng.choice(sorted(victims))
    os.kill(victims[victim], signal.SIGKILL)
    with suppress(ProcessLookupError):
        os.killpg(run.pid, signal.SIGCONT)
    run.wait()
    assert not survivors(family), f"processes outlived a kill of {victim}"
    hit = [work / moment.output] if victim == "a worker alone" else sorted(working)
    return moment, victim, [output.relative_to(work) for output in hit]


def run_with_kills(command, undisturbed, work, kills, seed):
    """Returns the final wer.csv, and how many kills hit each stage of the `undisturbed` work folder."""
    rng = random.Random(seed)
    stamps = {
        path.parent.relative_to(undisturbed): read_stamp(path.parent) for path in sorted(undisturbed.rglob(STAMP))
    }
    moments = list(draw_moments(stamps, kills, rng))
    hits = Counter({stamp["stage"]: 0 for stamp in stamps.values()})
    for number in range(1, kills + 1):
        moment, victim, outputs = kill_once(command, work, moments, rng)
        hits.update({stamps[output]["stage"] for output in outputs})
        if moments and not hits[stamps[moment.output]["stage"]]:  # a short job slipped through: have it made again
            remove_output(work / moment.output)
            moments[-1] = Moment(moment.output, 0)
        where = ", ".join(f"{stamps[output]['stage']} ({output})" for output in outputs) or "no job in flight"
        print(f"kill {number} of {victim}: {where}", flush=True)
    table = finish(command, work, "--nj", "2")
    assert not [*killed_outputs(work), *work.rglob(".tmp-*"), *work.rglob(".old-*")], "temporary files are left"
    return table, hits


def main(out_dir: Path, kills: int = 20, seed: int = 0, recipe: str = "./run.sh --conf smoke") -> None:
    """Run an experiment with --nj 1, with --nj 4, and with kills, in the new folder OUT_DIR."""
    out_dir.mkdir(parents=True)
    out_dir, command = out_dir.resolve(), shlex.split(recipe)
    expected = finish(command, out_dir / "nj1", "--nj", "1")
    killed, hits = run_with_kills(command, out_dir / "nj1", out_dir / "killed", kills, seed)
    print("Kills in each stage:", ", ".join(f"{stage} {count}" for stage, count in hits.items()))
    checks = {
        "every stage was hit": all(hits.values()),
        f"{kills} kills give the wer.csv of --nj 1": killed == expected,
        "--nj 4 gives the wer.csv of --nj 1": finish(command, out_dir / "nj4", "--nj", "4") == expected,
    }
    for claim, holds in checks.items():
        print(f"{'ok' if holds else 'FAILED'}: {claim}")
    sys.exit(not all(checks.values()))


if __name__ == "__main__":
    run_script(main)
