#!/usr/bin/env python3
"""Checks that each file of a work folder, once damaged, is made again and leaves wer.csv as it is."""

import io
import logging
import random
import re
import runpy
import shutil
from collections import Counter
from contextlib import redirect_stdout
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

from damages import remove, truncate, zero

from farfield.cli.script import run_script
from farfield.files import read_record
from farfield.jobs.backends import Local
from farfield.jobs.contents import content_of
from farfield.jobs.outputs import RUNTIME, STAMP, read_stamp
from farfield.jobs.progress import Display
from farfield.jobs.scheduler import Scheduler
from farfield.settings import RECIPE_DIR

WAYS = (truncate, zero, remove)
TABLE = "results/wer.csv"
SECOND_COPIES = {".hashes.json", ".spare-state.json"}  # which mend others, so they are not damaged with them
WITH_TIMES = {"results/RESULTS.md", "results/report.html", "results/summary.json"}


def hashes(work):
    """Earlier runs are left out, as nothing can make them again."""
    files = (path for path in sorted(work.rglob("*")) if path.is_file() and ".kept-" not in str(path))
    files = (path for path in files if path.parent != work / "runs")
    return {str(path.relative_to(work)): content_of(path)[-1] for path in files}


def check_mended(work, name, before):
    """Returns what could be checked. Files that hold times cannot come back with the same bytes."""
    path = work / name
    assert content_of(work / TABLE)[-1] == before[TABLE], name
    if path.name in (STAMP, ".hashes.json"):
        assert "files" in read_record(path, 1), name
    elif path.suffix == ".log":
        assert path.read_bytes().endswith(b"MB at most)\n") and b"\0" not in path.read_bytes(), name
    elif name in WITH_TIMES:
        assert content_of(path)[-1] == read_stamp(path.parent)["contents"][path.name][-1], name
    else:
        assert content_of(path)[-1] == before[name], name
        return "came back with the same bytes"
    return "came back whole, with other times in them"


def check_sample(work, rerun, count=8, seed=0):
    """Damage some files at once, in a work folder that holds no outputs of earlier experiments."""
    before, rng = hashes(work), random.Random(seed)
    names = dict.fromkeys([TABLE, "state.json", *rng.sample(sorted(before.keys() - SECOND_COPIES), count)])
    for name in names:
        rng.choice(WAYS)(work / name)
    rerun()
    for name in names:
        check_mended(work, name, before)


def copy_files(source, out_dir):
    shutil.copytree(source, out_dir, ignore=shutil.ignore_patterns(STAMP, RUNTIME), dirs_exist_ok=True)


class Sparing(Local):
    """One worker for many runs. A slow job that has once been made again is from then on answered with that result."""

    def __init__(self, copies, slow_seconds):
        super().__init__(1)
        self.copies, self.slow_seconds, self.started, self.counts = copies, slow_seconds, [], Counter()

    def start(self, assignments):
        self.started += assignments
        return super().start(list(map(self._spared, assignments)))

    def _spared(self, assignment):
        job, copy = assignment.job, self.copies / assignment.key
        self.counts["answered with a copy" if copy.exists() else "run"] += 1
        if not copy.exists():
            return assignment
        step = replace(job.step, function="damage_runs:copy_files")
        return assignment._replace(job=replace(job, step=step, arguments=(copy,), keywords={}))

    def keep_slow_results(self):
        for job, key, *_ in self.started:
            if not (self.copies / key).exists() and read_stamp(job.output)["cpu_seconds"] > self.slow_seconds:
                copy_files(job.output, self.copies / key)

    def close(self):
        """Not after each run."""


def run_sh(backend, *options):
    """`run.sh` in this process. Returns the jobs that it planned."""
    stages = re.findall(r'^stage (\d+) +(\w+) +"(.*?)"', (RECIPE_DIR / "run.sh").read_text(), re.MULTILINE)
    words = [word for stage in stages for word in ("--define-stage", " ".join(stage))]
    with (
        mock.patch("farfield.jobs.stages.Local", lambda _: backend),
        mock.patch("sys.argv", ["run.sh", *words, *map(str, options)]),
        mock.patch.object(Display, "planned", autospec=True, side_effect=Display.planned) as planned,
        redirect_stdout(io.StringIO()),
    ):
        try:
            runpy.run_module("farfield.cli.recipe", run_name="__main__")
        except SystemExit as ended:
            assert not ended.code, ended.code
    return [job for call in planned.call_args_list for job in call.args[1]]


def run_planned(work, backend, jobs):
    """What `run.sh` does once it has planned its jobs, which takes it most of the time."""
    ignore = lambda *_: None  # noqa: E731
    scheduler = Scheduler(work, backend, SimpleNamespace(planned=ignore, started=ignore, finished=ignore))
    scheduler.run(list(map(scheduler.add, jobs)))


def same_files(work, name, names):
    """The file, and its hard links."""
    return [work / other for other in names if (work / other).samefile(work / name)]


def stamped_above(path):
    return (folder for folder in path.parents if (folder / STAMP).exists())


def main(out_dir: Path, conf: str = "smoke", slow_seconds: float = 0.1) -> None:
    """Run an experiment in OUT_DIR/work. Then truncate, zero and remove each of its files in turn, and run it again.

    A job that takes more than --slow-seconds of CPU is run again only for the first damage to its folder.
    """
    work = out_dir.resolve() / "work"
    backend, outcomes = Sparing(work.with_name("copies"), slow_seconds), Counter()
    options = ("--conf", conf, "--work-dir", work)
    jobs, before = run_sh(backend, *options), hashes(work)
    backend.counts.clear()
    logging.disable()
    for name in before:
        for damage in WAYS if (work / name).stat().st_size else [remove]:
            links = [work / name] if damage is remove else same_files(work, name, before)
            makers = {folder for link in links for folder in [*stamped_above(link)][:1]}
            makers |= {folder / RUNTIME for folder in makers if (folder / RUNTIME).exists()}
            damage(work / name)
            backend.started.clear()
            if "/" in name:
                run_planned(work, backend, jobs)
            else:
                run_sh(backend, *options)
            assert {one.job.output for one in backend.started} == makers, f"{damage.__name__} {name}"
            outcomes[check_mended(work, name, before)] += 1
            backend.keep_slow_results()
            for kept in [kept for folder in makers for kept in folder.parent.glob("*.kept-*")]:
                shutil.rmtree(kept)
    Local.close(backend)
    print(f"{len(before)} files, {outcomes.total()} damages; each redid only its own job, and gave the same wer.csv")
    for what, count in (outcomes + Counter({f"jobs were {how}": n for how, n in backend.counts.items()})).items():
        print(f"{count:6} {what}")


if __name__ == "__main__":
    run_script(main)
