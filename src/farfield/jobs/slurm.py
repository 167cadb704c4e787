"""Running jobs as Slurm arrays."""

import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import Future
from pathlib import Path
from typing import Any

import xxhash
from pydantic import Field

from farfield.errors import InputError
from farfield.files import read_text
from farfield.jobs.backends import Worker
from farfield.jobs.job import Job
from farfield.jobs.worker import Assignment, Outcome
from farfield.settings import Settings

_POLL_SECONDS = 0.5
_QUEUE_SECONDS = 30.0  # between looks at the queue, and so the least time that a shared disk gets to show a result
_CANCEL_SECONDS = 120.0  # Slurm gives a cancelled job 30 s by default
_SITE = ("SLURM_CONF", "SLURM_JWT")  # variables that say how to reach Slurm
_FOLDER = "exp/slurm"
_MARK = f"{_FOLDER}/jobs_in_queue"  # there from before a run's first job until after its last


class SlurmSettings(Settings):
    partition: str | None = None
    cpus: int = Field(default=4, ge=1)  # for each job
    memory_gb: int = Field(default=8, ge=1)
    gpus: int = Field(default=0, ge=0)  # for each job that can use them
    gpu_partition: str | None = None  # for those jobs; None: `partition`
    minutes: int = Field(default=600, ge=1)
    options: dict[str, str | int] = Field(default_factory=dict)  # any others of sbatch's, such as account or qos


class _Task:
    """A job in the form that submitit puts back in the queue when Slurm warns of pre-emption or of the time limit."""

    def __call__(self, assignment: Assignment) -> Outcome:
        # A pre-empted job leaves no result, or the run would take that for the result of its next attempt.
        signal.signal(signal.SIGTERM, lambda *_: sys.exit("stopped by Slurm"))
        worker = Worker("slurm.memory_gb in the experiment asks for more")  # apart, so that this process hears signals
        try:
            outcome = worker.run(assignment)
            if outcome.error:
                time.sleep(1)  # Slurm's signal may have reached the worker first
            return outcome
        finally:
            worker.stop()

    def checkpoint(self, assignment: Assignment) -> Any:
        from submitit.helpers import DelayedSubmission

        return DelayedSubmission(self, assignment)


def _job_name(work_dir: Path) -> str:
    return f"farfield-{xxhash.xxh32_hexdigest(bytes(work_dir))}"


def _queued(work_dir: Path) -> list[str] | None:
    """The ids of a work folder's jobs that wait or run, or None if Slurm does not answer."""
    command = ["squeue", "--me", "--all", "--array", "--name", _job_name(work_dir), "--noheader", "--format", "%i"]
    answer = subprocess.run(command, capture_output=True, text=True)
    return None if answer.returncode else answer.stdout.split()


def cancel_jobs(work_dir: Path) -> None:
    """End the jobs that a run on this work folder has left in the queue, and wait until they are gone."""
    if not (mark := work_dir / _MARK).exists():
        return
    deadline = time.monotonic() + _CANCEL_SECONDS
    while (queued := _queued(work_dir) if shutil.which("squeue") else None) and time.monotonic() < deadline:
        subprocess.run(["scancel", *queued], capture_output=True)
        time.sleep(_POLL_SECONDS)
    if queued != []:
        raise InputError(
            f"Slurm jobs named {_job_name(work_dir)} may still be writing here, and could not be cancelled; "
            f"when they are gone, delete {mark}"
        )
    mark.unlink()


class Slurm:
    def __init__(self, slots: int, settings: SlurmSettings, work_dir: Path) -> None:
        if not (shutil.which("sbatch") and shutil.which("srun")):
            raise InputError("--cmd slurm needs Slurm's sbatch and srun on PATH")
        if set(str(work_dir)) & set("%\\"):
            raise InputError(f"{work_dir}: Slurm cannot write logs to a path with % or \\; give another --work-dir")
        if "SLURM_JOB_ID" in os.environ:  # run.sh is itself a Slurm job, whose requests are not those of its jobs
            for name in [name for name in os.environ if name.startswith("SLURM_") and not name.startswith(_SITE)]:
                del os.environ[name]
        self.slots = slots
        self.threads = settings.cpus
        self._settings, self._work_dir = settings, work_dir
        (work_dir / _FOLDER).mkdir(parents=True, exist_ok=True)
        for earlier in (work_dir / _FOLDER).glob("*.pkl"):  # job ids come round again
            earlier.unlink()
        self._pending: dict[Future[Outcome], Any] = {}
        self._closed = threading.Event()
        threading.Thread(target=self._watch, daemon=True).start()

    def has_gpus_for(self, jobs: list[Job]) -> bool:
        return True  # Slurm makes them wait

    def start(self, assignments: list[Assignment]) -> list[Future[Outcome]]:
        """One array of the jobs that get GPUs, and one of the others."""
        (self._work_dir / _MARK).touch()
        futures = [Future[Outcome]() for _ in assignments]
        arrays: dict[int, dict[Future[Outcome], Assignment]] = {}
        for future, assignment in zip(futures, assignments, strict=True):
            arrays.setdefault(self._settings.gpus * assignment.job.step.gpu, {})[future] = assignment
        for gpus, array in arrays.items():
            self._pending |= dict(zip(array, self._submit(list(array.values()), gpus), strict=True))
        return futures

    def _submit(self, assignments: list[Assignment], gpus: int) -> list[Any]:
        import submitit

        settings, executor = self._settings, submitit.SlurmExecutor(self._work_dir / _FOLDER)
        executor.update_parameters(
            partition=(settings.gpu_partition if gpus else None) or settings.partition,
            cpus_per_task=settings.cpus,
            mem=f"{settings.memory_gb}G",
            gres=f"gpu:{gpus}" if gpus else None,
            time=settings.minutes,
            wckey=None,
            additional_parameters={**settings.options, "job_name": _job_name(self._work_dir)},
        )
        try:
            return list(executor.map_array(_Task(), assignments))
        except submitit.core.utils.FailedJobError as error:
            raise InputError(f"Slurm refused a job; see 'slurm' in the experiment\n{str(error).strip()}") from None

    def _watch(self) -> None:
        """A job with no result that is twice missing from the queue was pre-empted, or lost with its node.

        Submitit's own waiting needs Slurm's accounting, which not every cluster has.
        """
        missing: set[Future[Outcome]] = set()
        next_look = time.monotonic() + _QUEUE_SECONDS
        while not self._closed.wait(_POLL_SECONDS):
            for future, job in list(self._pending.items()):
                try:
                    if job.paths.result_pickle.exists():
                        self._settle(future, job.result())
                except Exception:
                    self._settle(future, Outcome(f"the job failed on its node: {_last_words(job)}"))
            if time.monotonic() < next_look or not (waiting := list(self._pending.items())):
                continue
            next_look = time.monotonic() + _QUEUE_SECONDS
            if (queued := _queued(self._work_dir)) is not None:
                before, missing = missing, {future for future, job in waiting if job.job_id not in queued}
                for future in before & missing:
                    self._settle(
                        future, Outcome(f"Slurm ended the job: {_last_words(self._pending[future])}", retry=True)
                    )

    def _settle(self, future: Future[Outcome], outcome: Outcome) -> None:
        del self._pending[future]
        future.set_result(outcome)

    def close(self) -> None:
        self._closed.set()
        try:
            cancel_jobs(self._work_dir)
        except InputError:
            if self._pending:
                raise
            (self._work_dir / _MARK).unlink()  # Slurm does not answer, but it has no job of ours


def _last_words(job: Any) -> str:
    try:
        lines = read_text(job.paths.stderr).strip().splitlines()
    except InputError:
        lines = ["it left no log, so check that the nodes can write to the work folder"]
    return f"{' '.join(lines[-2:])} ({job.paths.stderr})"
