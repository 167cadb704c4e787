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

from farfield.jobs.gpus import visible_gpus
from farfield.jobs.worker import Assignment, Outcome

_MOST_KEPT_BYTES = 10**9  # a worker that holds more after a job ends, or every later job would carry that too
_CAUSES: dict[int, str] = {
    signal.SIGKILL: "killed (signal 9), which is how the system ends a job that runs out of memory",
    signal.SIGBUS: "a bus error (signal 7), which a full disk causes under a mapped file",
}


class Backend(Protocol):
    slots: int  # jobs at once
    threads: int  # for each job, at most

    @property
    def gpu_slots(self) -> int:
        """How many of them may be jobs that use a GPU."""

    def start(self, assignments: list[Assignment]) -> list[Future[Outcome]]:
        """Called whenever a job has ended, also if there is none to start."""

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
        except (EOFError, OSError):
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
    """Workers stay alive between jobs, as loading compiled kernels takes longer than many jobs do.

    The running jobs share the cores equally, so a long job gains threads as the others end.
    Each GPU has one worker, which sees that GPU as its first, so no other holds memory on it between jobs.
    """

    def __init__(self, slots: int) -> None:
        self.slots = self.threads = slots
        self._share = tempfile.TemporaryFile()  # noqa: SIM115
        self._waiters = ThreadPoolExecutor(slots)
        self._workers: dict[int | str, Worker] = {}  # by number, or by GPU
        self._last_job: dict[int | str, Future[Outcome]] = {}

    @cached_property
    def _gpus(self) -> list[str]:
        return visible_gpus()

    @property
    def gpu_slots(self) -> int:
        return len(self._gpus) or self.slots

    def start(self, assignments: list[Assignment]) -> list[Future[Outcome]]:
        jobs = len(assignments) + sum(not job.done() for job in self._last_job.values())
        self._share.truncate(-(-self.slots // max(jobs, 1)))
        return [self._start(assignment._replace(share=self._share.fileno())) for assignment in assignments]

    def _start(self, assignment: Assignment) -> Future[Outcome]:
        gpus = self._gpus if assignment.job.step.gpu else []
        places: list[int | str] = [*(gpus or range(self.slots))]
        place = next(one for one in places if one not in self._last_job or self._last_job[one].done())
        if place not in self._workers or not self._workers[place].is_alive:
            order = ",".join(sorted(gpus, key=lambda gpu: gpu != place))
            environment = {"CUDA_VISIBLE_DEVICES": order} if gpus else {}
            self._workers[place] = Worker("a lower --nj leaves each job more", environment, [self._share.fileno()])
        self._last_job[place] = self._waiters.submit(self._workers[place].run, assignment)
        return self._last_job[place]

    def close(self) -> None:
        for worker in self._workers.values():
            worker.stop()
        self._waiters.shutdown()
        self._share.close()
