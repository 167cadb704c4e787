"""What runs jobs, and the backend for this machine's cores and GPUs."""

import multiprocessing
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cached_property
from typing import Protocol

from farfield.jobs.gpus import usable_gpus
from farfield.jobs.job import Job
from farfield.jobs.worker import Assignment, Outcome

_MOST_KEPT_BYTES = 10**9  # a worker that holds more after a job ends, or every later job would carry that too
_CAUSES: dict[int, str] = {
    signal.SIGKILL: "killed (signal 9), which is how the system ends a job that runs out of memory",
    signal.SIGBUS: "a bus error (signal 7), which a full disk causes under a mapped file",
}

_Place = int | tuple[str, ...]  # of a worker: a number, or its GPUs


class Backend(Protocol):
    slots: int  # jobs at once
    threads: int  # for each job, at most

    def has_gpus_for(self, jobs: list[Job]) -> bool:
        """Whether they may run at once."""

    def start(self, assignments: list[Assignment]) -> list[Future[Outcome]]:
        """Start the assignments. It is called whenever a job has ended, also if there is none to start."""

    def close(self) -> None:
        """Stop whatever still runs, and wait until it has stopped."""


class Worker:
    """A process that runs one job after another. Neither it nor anything that a job starts outlives this process."""

    def __init__(self, memory_advice: str, environment: Mapping[str, str] = {}, files: Sequence[int] = ()) -> None:
        self._memory_advice = memory_advice
        self._connection, theirs = multiprocessing.Pipe()
        with theirs:
            self._keeper = subprocess.Popen(
                [sys.executable, "-P", "-m", "farfield.jobs.keeper", str(theirs.fileno()), str(os.getpgrp())],
                stdin=subprocess.PIPE,
                pass_fds=[theirs.fileno(), *files],
                process_group=0,
                env={**os.environ, **environment},
            )
            self._connection.send(sys.path)

    @property
    def is_alive(self) -> bool:
        return self._keeper.poll() is None

    def run(self, assignment: Assignment) -> Outcome:
        try:
            self._connection.send(assignment)
            outcome: Outcome = self._connection.recv()
        except EOFError, OSError:
            outcome = self._cause_of_death()
        if outcome.kept_bytes > _MOST_KEPT_BYTES:
            self.stop()
        if outcome.out_of_memory:
            return outcome._replace(error=f"{outcome.error}; {self._memory_advice}")
        return outcome

    def _cause_of_death(self) -> Outcome:
        code = self._keeper.wait()
        if (number := -code if code < 0 else code - 128) not in signal.valid_signals():
            return Outcome(f"the job died: exit status {code}")
        cause = _CAUSES.get(number, f"{signal.strsignal(number)} (signal {number})")
        return Outcome(f"the job died: {cause}", out_of_memory=number == signal.SIGKILL)

    def stop(self) -> None:
        assert self._keeper.stdin
        self._keeper.stdin.close()
        self._keeper.wait()


class Local:
    """Local workers, which outlive their jobs, as loading compiled kernels takes longer than many jobs do.

    The running jobs share the cores equally, so a long job gains threads as the others end.
    A GPU job sees only its own GPUs. Each GPU has one worker, so no other holds memory on it between jobs.
    """

    def __init__(self, slots: int) -> None:
        self.slots = self.threads = slots
        self._share = tempfile.TemporaryFile()  # noqa: SIM115
        self._waiters = ThreadPoolExecutor(slots)
        self._workers: dict[_Place, Worker] = {}
        self._last_job: dict[_Place, Future[Outcome]] = {}

    @cached_property
    def _gpus(self) -> list[str]:
        return usable_gpus()

    def _gpus_taken(self, job: Job) -> int:
        return min(job.gpus, len(self._gpus)) if job.step.gpu else 0

    def has_gpus_for(self, jobs: list[Job]) -> bool:
        return sum(map(self._gpus_taken, jobs)) <= len(self._gpus)

    def start(self, assignments: list[Assignment]) -> list[Future[Outcome]]:
        jobs = len(assignments) + sum(not job.done() for job in self._last_job.values())
        self._share.truncate(-(-self.slots // max(jobs, 1)))
        return [self._start(assignment._replace(share=self._share.fileno())) for assignment in assignments]

    def _free_place(self, job: Job) -> _Place:
        busy = [place for place, last in self._last_job.items() if not last.done()]
        if not (count := self._gpus_taken(job)):
            return next(number for number in range(self.slots) if number not in busy)
        taken = {gpu for place in busy if isinstance(place, tuple) for gpu in place}
        gpus = tuple(gpu for gpu in self._gpus if gpu not in taken)[:count]
        for other in list(self._workers):
            if isinstance(other, tuple) and other != gpus and set(other) & set(gpus):
                self._workers.pop(other).stop()
        return gpus

    def _start(self, assignment: Assignment) -> Future[Outcome]:
        place = self._free_place(assignment.job)
        if place not in self._workers or not self._workers[place].is_alive:
            environment = {"CUDA_VISIBLE_DEVICES": ",".join(place)} if isinstance(place, tuple) else {}
            self._workers[place] = Worker("a lower --nj leaves each job more", environment, [self._share.fileno()])
        self._last_job[place] = self._waiters.submit(self._workers[place].run, assignment)
        return self._last_job[place]

    def close(self) -> None:
        for worker in self._workers.values():
            worker.stop()
        self._waiters.shutdown()
        self._share.close()
