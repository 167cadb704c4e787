"""What a run shows on the terminal while it works."""

import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from rich.console import Console
from rich.filesize import decimal
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from farfield.jobs.job import Job
from farfield.jobs.outputs import read_stamp
from farfield.jobs.stage_list import Stage
from farfield.jobs.worker import Outcome


class Display:
    """A bar for each stage that has work, or in a dry run a line for each job."""

    def __init__(self, stages: list[Stage], first_stage: float, work_dir: Path, dry_run: bool) -> None:
        self._stages, self._first_stage = {stage.name: stage for stage in stages}, first_stage
        self._work_dir, self._dry_run = work_dir, dry_run
        self._console = Console(highlight=False, markup=False, emoji=False, soft_wrap=True)
        columns = TextColumn("{task.description}"), BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
        live = self._console.is_terminal and not dry_run
        self.bars = Progress(*columns, console=self._console, transient=True, disable=not live)
        self._tasks = {stage.name: self.bars.add_task(str(stage), start=False, visible=False) for stage in stages}
        self._started: set[str] = set()
        self._planned: Counter[str] = Counter()
        self._settled: Counter[str] = Counter()
        self._ran: Counter[str] = Counter()
        self._cpu_seconds: dict[str, float] = dict.fromkeys(self._stages, 0.0)
        self._began = time.monotonic()
        self._bytes = 0
        self.findings: Callable[[Job], str | None] = lambda job: None  # what to say of a job that has just run

    def say(self, line: str) -> None:
        self._console.print(line)

    def would_make(self, stage: str, what: str, size: int) -> None:
        self.say(f"stage {self._stages[stage].number:g}  {decimal(size):>9}  {what}")
        self._bytes += size

    def would_run(self, stage: Stage) -> None:
        self.say(f"stage {stage.number:g}  runs: {stage.command}")

    def planned(self, jobs: list[Job]) -> None:
        self._planned.update(job.step.stage for job in jobs)
        for name in self._tasks:
            self._update(name)

    def _update(self, name: str) -> None:
        self.bars.update(self._tasks[name], total=self._planned[name], completed=self._settled[name])

    def started(self, job: Job) -> None:
        if (stage := self._stages[job.step.stage]).name not in self._started:
            earlier = stage.number < self._first_stage
            self.say(f"{stage}: missing or out of date, so it is made first" if earlier else str(stage))
            self._started.add(stage.name)
            self.bars.start_task(self._tasks[stage.name])
            self.bars.update(self._tasks[stage.name], visible=True)

    def finished(self, job: Job, outcome: Outcome | None) -> None:
        name, output = job.step.stage, job.output.relative_to(self._work_dir)
        self._settled[name] += 1
        self._ran[name] += outcome is not None
        if name in self._tasks:  # or else its line was deleted from run.sh
            self._update(name)
        if outcome is not None and self._dry_run:
            self.would_make(name, str(output), job.size)
        elif outcome is not None:
            self._cpu_seconds[name] += read_stamp(job.output)["cpu_seconds"]
            for warning in outcome.warnings:
                self.say(f"warning ({output}): {warning}")
            if findings := self.findings(job):
                self.say(findings)

    def conclude(self, free_bytes: int, has_commands: bool) -> None:
        ran = sum(self._ran.values())
        if self._dry_run and (ran or self._bytes):
            self.say(
                f"Would run up to {ran} jobs and write about {decimal(self._bytes)}; {decimal(free_bytes)} is free."
            )
        elif not ran:
            self.say(
                "The recipe's stages are up to date." if has_commands else "Nothing to do: everything is up to date."
            )
        else:
            used = (f"{name} {seconds:.0f}" for name, seconds in self._cpu_seconds.items() if self._ran[name])
            self.say(
                f"Ran {ran} jobs in {time.monotonic() - self._began:.0f} s (CPU seconds: {', '.join(used)}); "
                f"{sum(self._settled.values()) - ran} were up to date. Logs: {self._work_dir / 'exp/log'}"
            )
