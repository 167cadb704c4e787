"""What every `run.sh` does around its own plan: choosing stages, locking the work folder, and running the jobs."""

import shutil
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from farfield.errors import InputError
from farfield.jobs.backends import Backend, Local
from farfield.jobs.job import Job
from farfield.jobs.outputs import killed_outputs, locked, tidy_after_kill
from farfield.jobs.progress import Display, Stage
from farfield.jobs.scheduler import Scheduler
from farfield.jobs.slurm import Slurm, SlurmSettings, cancel_jobs


@dataclass(frozen=True)
class Request:
    """The command line, as far as all recipes share it."""

    stages: list[Stage]
    first: int
    last: int
    conf: str
    work_dir: Path | None
    nj: int
    cmd: Literal["local", "slurm"]
    force: bool
    dry_run: bool

    def __post_init__(self) -> None:
        if not self.chosen:
            numbers = f"{self.stages[0].number} to {self.stages[-1].number}"
            raise InputError(f"no stage lies between {self.first} and {self.last}; the stages are {numbers}")

    @property
    def chosen(self) -> list[str]:
        """The names of the stages to run."""
        return [stage.name for stage in self.stages if self.first <= stage.number <= self.last]


class Run:
    def __init__(self, request: Request, work_dir: Path, backend: Backend | None) -> None:
        self._request, self.work_dir = request, work_dir
        self.display = Display(request.stages, request.first, work_dir, request.dry_run)
        self.scheduler = Scheduler(work_dir, backend, self.display)
        self.scheduler.forced = self._is_forced

    def _is_forced(self, job: Job) -> bool:
        return self._request.force and job.step.stage in self._request.chosen

    @contextmanager
    def showing_progress(self) -> Iterator[None]:
        """Bars while the block plans and runs jobs, and a summary after it."""
        with self.display.bars:
            yield
        existing = next(path for path in (self.work_dir, *self.work_dir.parents) if path.exists())
        self.display.conclude(shutil.disk_usage(existing).free)


def _tidy(work_dir: Path) -> None:
    for output in killed_outputs(work_dir):
        tidy_after_kill(output)
    for record in work_dir.glob(".tmp-[0-9]*-*.json"):  # of the hash store or the state
        record.unlink()


@contextmanager
def open_run(request: Request, slurm: SlurmSettings, read_only: Iterable[Path] = ()) -> Iterator[Run]:
    """Take the work folder, which may not write into any of `read_only`. No job outlives the block."""
    work_dir = (request.work_dir or Path("work") / Path(request.conf).stem).resolve()
    for source in read_only:
        for written in (work_dir / name for name in ("", "data", "exp", "results")):
            if written.resolve().is_relative_to(source.resolve()):
                raise InputError(
                    f"{source} is only read, but the run would write to {written}; give another --work-dir"
                )
    with ExitStack() as stack:
        backend: Backend | None = None
        if not request.dry_run:
            busy = f"{work_dir}: another run is working here; wait for it, or give another --work-dir"
            stack.enter_context(locked(work_dir / ".lock", busy))
            cancel_jobs(work_dir)
            _tidy(work_dir)
            stack.callback(_tidy, work_dir)
            backend = Local(request.nj) if request.cmd == "local" else Slurm(request.nj, slurm, work_dir)
            stack.enter_context(closing(backend))
        yield Run(request, work_dir, backend)
