"""Bringing jobs up to date: each after those that make its inputs, and only if its stamp no longer fits it."""

import logging
from collections import Counter
from collections.abc import Callable, Collection, Iterable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from pathlib import Path
from typing import Protocol

from farfield.errors import InputError
from farfield.jobs.backends import Backend
from farfield.jobs.job import Job, makers
from farfield.jobs.outputs import STAMP, forget_progress, remove_output
from farfield.jobs.stamps import Hasher
from farfield.jobs.worker import Assignment, Outcome, mend_log

logger = logging.getLogger(__name__)

_ATTEMPTS = 4  # at a job that the cluster keeps ending


class Observer(Protocol):
    def planned(self, jobs: list[Job]) -> None: ...

    def started(self, job: Job) -> None: ...

    def finished(self, job: Job, outcome: Outcome | None) -> None:
        """Note a job's end. `outcome` is None for a job that had nothing to do."""


class Scheduler:
    """Runs the jobs that are missing or out of date. Without a backend it only reports what would be done."""

    def __init__(self, work_dir: Path, backend: Backend | None, observer: Observer) -> None:
        self._work_dir, self._backend, self.observer = work_dir, backend, observer
        self.dry_run = backend is None
        self._hasher = Hasher(work_dir)
        self._by_output: dict[Path, Job] = {}
        self._settled: set[Job] = set()
        self._attempts: Counter[Job] = Counter()
        self.forced: Callable[[Job], bool] = lambda job: False
        self.before_making: Callable[[Job], None] = lambda job: None  # may refuse a job that is not up to date
        self.after_settling: Callable[[Job, bool], None] = lambda job, ran: None
        self.favoured: list[Job] = []  # these start first, in this order, with what they rest on
        self.would_run: set[Job] = set()

    def add(self, job: Job) -> Job:
        """Make a job known. Returns the one already known for its output, if any."""
        return self._by_output.setdefault(job.output, job)

    def lineage(self, jobs: Iterable[Job], without: Collection[Job] = ()) -> dict[Job, set[Job]]:
        """The jobs and all that they rest on, makers first, each with its own makers."""
        found: dict[Job, set[Job]] = {}

        def visit(job: Job) -> None:
            if job not in found and job not in without:
                needed = list(dict.fromkeys(makers(job, self._by_output)))
                for maker in needed:
                    visit(maker)
                found[job] = set(needed)

        for job in jobs:
            visit(job)
        return found

    def log_of(self, job: Job) -> Path:
        parts = job.output.relative_to(self._work_dir).parts
        return self._work_dir / "exp" / "log" / f"{'.'.join(parts[parts[0] == 'exp' :])}.log"

    def _stale_key(self, job: Job, needed: set[Job]) -> str | None:
        if needed & self.would_run or (not self._backend and not all(path.exists() for path in job.inputs)):
            return "unknown"
        key = self._hasher.key(job)
        if self._hasher.note(job.output) != key or self.forced(job):
            return key
        if damaged := self._hasher.damaged_file(job.output):
            logger.warning("%s is missing or has changed since it was made", job.output / damaged)
            return key
        if self._backend:
            mend_log(self.log_of(job), job.output)
        return None

    def changed_files(self) -> list[Path]:
        """One of each output that was up to date earlier in this run, and is no longer as it was made."""
        return sorted(job.output / file for job in self._settled if (file := self._hasher.damaged_file(job.output)))

    def _settle(self, job: Job, outcome: Outcome | None) -> None:
        self._settled.add(job)
        self.observer.finished(job, outcome)
        self.after_settling(job, outcome is not None)

    def _take_ready(self, waiting: dict[Job, set[Job]]) -> dict[Job, str]:
        """Remove the jobs whose makers are settled, and return those of them that must run, with their keys."""
        ready = {}
        for job, needed in list(waiting.items()):
            if needed <= self._settled:
                del waiting[job]
                if (key := self._stale_key(job, needed)) is None:
                    self._settle(job, None)
                    continue
                self.before_making(job)
                if self._backend:
                    ready[job] = key
                else:
                    self.would_run.add(job)
                    self._settle(job, Outcome())
        return ready

    def _start(self, ready: dict[Job, str], order: list[Job], running: Collection[Job]) -> dict[Future[Outcome], Job]:
        """Start as many jobs as there is room for, in the given order."""
        assert self._backend
        starting: list[Job] = []
        for job in order:
            if len(running) + len(starting) == self._backend.slots:
                break
            if not job.step.gpu or self._backend.has_gpus_for([*running, *starting, job]):
                starting.append(job)
        for job in starting:
            self.observer.started(job)
            if (contents := self._hasher.contents(job.output)) is not None or (job.output / STAMP).exists():
                remove_output(job.output, contents)  # so that a stamp cannot outlive a failure
            if self.forced(job) and not self._attempts[job]:
                forget_progress(job.output)
            self._attempts[job] += 1
        assignments = [Assignment(job, ready.pop(job), self.log_of(job), self._backend.threads) for job in starting]
        return dict(zip(self._backend.start(assignments), starting, strict=True))

    def makes(self, jobs: list[Job]) -> bool:
        """Run the jobs now, as later plans depend on their outputs. False in a dry run that would have had to."""
        self.run(jobs)
        return self.would_run.isdisjoint(jobs)

    def run(self, jobs: Iterable[Job]) -> None:
        """Run the jobs. After a failure nothing new starts, but running jobs finish, so that their work is kept."""
        waiting = self.lineage(jobs, without=self._settled)
        self.observer.planned(list(waiting))
        try:
            self._run(waiting)
        finally:
            if self._backend:
                self._hasher.save()

    def _run(self, waiting: dict[Job, set[Job]]) -> None:
        order = self.lineage(self.favoured, without=self._settled) | waiting
        rank = {job: position for position, job in enumerate(order)}
        ready: dict[Job, str] = {}
        running: dict[Future[Outcome], Job] = {}
        failures: list[str] = []
        while (ready := {} if failures else ready | self._take_ready(waiting)) or running:
            self._hasher.save_if_due()
            running |= self._start(ready, sorted(ready, key=rank.__getitem__), running.values())
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                job, outcome = running.pop(future), future.result()
                if outcome.retry and self._attempts[job] < _ATTEMPTS:
                    logger.warning("%s\n  trying %s again", outcome.error, job.output)
                    ready[job] = self._hasher.key(job)
                elif outcome.error:
                    failures.append(f"{outcome.error}\n  while making {job.output}\n  see {self.log_of(job)}")
                else:
                    self._hasher.note(job.output)
                    self._settle(job, outcome)
        if failures:
            raise InputError("\n".join(failures))
