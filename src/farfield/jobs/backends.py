"""Where jobs run: on this machine's cores, or as Slurm arrays."""

import multiprocessing
import os
import shutil
import signal
import threading
from concurrent.futures import Future, ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path
from typing import Any, Protocol

from pydantic import Field

from farfield.errors import InputError
from farfield.jobs.worker import Assignment, Outcome, execute
from farfield.settings import Settings


class Backend(Protocol):
    slots: int  # jobs at once

    def threads(self, jobs_at_once: int) -> int: ...

    def start(self, assignments: list[Assignment]) -> list[Future[Outcome]]: ...

    def close(self) -> None:
        """Stop whatever still runs."""


def _follow_parent() -> None:
    """A worker leaves Ctrl-C to its parent, and does not outlive it even after `kill -9`."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def wait() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=wait, daemon=True).start()


class Local:
    """Workers stay alive between jobs, as loading compiled kernels takes longer than many jobs do.

    Each has an executor to itself: a shared one would fail every running job when one worker is killed.
    """

    def __init__(self, slots: int) -> None:
        self.slots = slots
        self._last_task: dict[ProcessPoolExecutor, Future[Outcome]] = {}

    def threads(self, jobs_at_once: int) -> int:
        return -(-self.slots // jobs_at_once)

    def start(self, assignments: list[Assignment]) -> list[Future[Outcome]]:
        futures = []
        for assignment in assignments:
            idle = (worker for worker, task in self._last_task.items() if task.done() and not task.exception())
            worker = next(idle, None) or ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _follow_parent)
            self._last_task[worker] = worker.submit(execute, assignment)
            futures.append(self._last_task[worker])
        return futures

    def close(self) -> None:
        for child in multiprocessing.active_children():
            child.kill()
        for worker in self._last_task:
            worker.shutdown()


class SlurmSettings(Settings):
    partition: str | None = None
    cpus: int = Field(default=4, ge=1)  # for each job
    memory_gb: int = Field(default=8, ge=1)
    gpus: int = Field(default=0, ge=0)
    minutes: int = Field(default=600, ge=1)


class _Requeued:
    """`execute`, in the form that submitit puts back in the queue when Slurm pre-empts it."""

    def __call__(self, assignment: Assignment) -> Outcome:
        return execute(assignment)

    def checkpoint(self, assignment: Assignment) -> Any:
        from submitit.helpers import DelayedSubmission

        return DelayedSubmission(self, assignment)


class Slurm:
    def __init__(self, slots: int, settings: SlurmSettings, folder: Path) -> None:
        import submitit

        if not shutil.which("sbatch"):
            raise InputError("--cmd slurm needs Slurm's sbatch on PATH")
        self.slots, self._cpus = slots, settings.cpus
        self._executor = submitit.SlurmExecutor(folder)
        self._executor.update_parameters(
            job_name="farfield",
            partition=settings.partition,
            cpus_per_task=settings.cpus,
            mem=f"{settings.memory_gb}G",
            gres=f"gpu:{settings.gpus}" if settings.gpus else None,
            time=settings.minutes,
        )
        self._waiters = ThreadPoolExecutor(slots)
        self._submitted: dict[Future[Outcome], Any] = {}

    def threads(self, jobs_at_once: int) -> int:
        return self._cpus

    def start(self, assignments: list[Assignment]) -> list[Future[Outcome]]:
        started = {self._waiters.submit(job.result): job for job in self._executor.map_array(_Requeued(), assignments)}
        self._submitted |= started
        return list(started)

    def close(self) -> None:
        for future, job in self._submitted.items():
            if not future.done():
                job.cancel(check=False)
        self._waiters.shutdown(wait=False)
