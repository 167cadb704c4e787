"""Running jobs as Slurm arrays."""

import shutil
import subprocess
import threading
import time
from concurrent.futures import Future
from pathlib import Path
from typing import Any

from pydantic import Field

from farfield.errors import InputError
from farfield.jobs.worker import Assignment, Outcome, execute
from farfield.settings import Settings

_POLL_SECONDS = 1.0
_QUEUE_SECONDS = 30.0  # between looks at the queue, and so the least time that a shared disk gets to show a result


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
        self._pending: dict[Future[Outcome], Any] = {}
        threading.Thread(target=self._watch, daemon=True).start()

    def threads(self, jobs_at_once: int) -> int:
        return self._cpus

    def start(self, assignments: list[Assignment]) -> list[Future[Outcome]]:
        started = {Future[Outcome](): job for job in self._executor.map_array(_Requeued(), assignments)}
        self._pending.update(started)
        return list(started)

    def _watch(self) -> None:
        """A job with no result that is twice missing from the queue has died.

        Submitit's own waiting needs Slurm's accounting, which not every cluster has.
        """
        missing: set[Future[Outcome]] = set()
        next_look = time.monotonic() + _QUEUE_SECONDS
        while True:
            time.sleep(_POLL_SECONDS)
            for future, job in list(self._pending.items()):
                if job.paths.result_pickle.exists():
                    del self._pending[future]
                    try:
                        future.set_result(job.result())
                    except Exception as error:
                        future.set_exception(error)
            if time.monotonic() < next_look:
                continue
            next_look, waiting = time.monotonic() + _QUEUE_SECONDS, list(self._pending.items())
            queue = subprocess.run(["squeue", "--me", "--array", "-h", "-o", "%i"], capture_output=True, text=True)
            if queue.returncode == 0:
                before, missing = missing, {future for future, job in waiting if job.job_id not in queue.stdout.split()}
                for future in before & missing:
                    future.set_exception(RuntimeError(f"Slurm's log is {self._pending.pop(future).paths.stderr}"))

    def close(self) -> None:
        for job in list(self._pending.values()):
            job.cancel(check=False)
