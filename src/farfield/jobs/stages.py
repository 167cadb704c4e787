"""What every `run.sh` does around its own plan: choosing stages, locking the work folder, and running the jobs."""

import math
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Literal

from farfield.errors import InputError
from farfield.jobs.backends import Backend, Local
from farfield.jobs.job import Job
from farfield.jobs.outputs import killed_outputs, locked, tidy_after_kill
from farfield.jobs.own_stage import run_own_stage
from farfield.jobs.progress import Display
from farfield.jobs.scheduler import Scheduler
from farfield.jobs.slurm import Slurm, SlurmSettings, cancel_jobs
from farfield.jobs.stage_list import Stage


@dataclass(frozen=True)
class Request:
    """The command line, as far as all recipes share it."""

    stages: list[Stage]
    first: float
    last: float
    conf: str
    work_dir: Path | None
    nj: int
    cmd: Literal["local", "slurm"]
    force: bool
    dry_run: bool

    def __post_init__(self) -> None:
        if not self.chosen:
            numbers = f"{self.stages[0].number:g} to {self.stages[-1].number:g}"
            raise InputError(f"no stage lies between {self.first:g} and {self.last:g}; the stages are {numbers}")

    @property
    def chosen(self) -> list[str]:
        """The names of the stages to run."""
        return [stage.name for stage in self.stages if self.first <= stage.number <= self.last]


class Run:
    """The recipe's stages share one scheduler. A user's own stage waits for all above it, and holds up all below."""

    def __init__(self, request: Request, work_dir: Path, backend: Backend | None) -> None:
        self._request, self.work_dir = request, work_dir
        self.display = Display(request.stages, request.first, work_dir, request.dry_run)
        self.scheduler = Scheduler(work_dir, backend, self.display)
        self.scheduler.forced, self.scheduler.before_making = self._is_forced, self._check_listed
        self._planned = [stage for stage in request.stages if not stage.script]
        self._own = [stage for stage in request.stages if stage.script and stage.name in request.chosen]
        self._waiting = list(self._own)

    def _is_forced(self, job: Job) -> bool:
        return self._request.force and job.step.stage in self._request.chosen

    def _check_listed(self, job: Job) -> None:
        if all(stage.name != job.step.stage for stage in self._planned):
            raise InputError(
                f"run.sh lists no stage '{job.step.stage}', but later stages need its "
                f"{job.output.relative_to(self.work_dir)}, which is missing or out of date. Put the line back; "
                "what a stage makes is chosen in the experiment's file"
            )

    def run_own_stages(self, before: float) -> None:
        """Run the user's stages that are chosen, have a lower number and have not run yet."""
        while self._waiting and self._waiting[0].number < before:
            stage = self._waiting.pop(0)
            if self._request.dry_run:
                self.display.would_run(stage)
                continue
            self.display.say(str(stage))
            run_own_stage(stage, self.work_dir, self._request.nj)
            if changed := self.scheduler.changed_files():
                raise InputError(
                    f"stage {stage.number:g} {stage.name} changed or removed {changed[0]}, which the recipe made and "
                    "will make anew. Write to a folder of your own, and name that in the experiment's file"
                )

    def run_stages(
        self, jobs_of: Callable[[str], Iterable[Job]], once_planned: Callable[[], None] | None = None
    ) -> None:
        """Run the chosen stages up to the recipe's last, and sum up. `jobs_of` plans the stage of a name.

        `once_planned` is called before jobs start, unless this is a dry run.
        """
        chosen, above = self._request.chosen, self._own[-1].number if self._own else -math.inf
        # Whatever stands above a user's stage may be its input, and so is made though it is not chosen.
        wanted = [stage for stage in self._planned if stage.name in chosen or stage.number < above]
        for _, together in groupby(wanted, lambda stage: sum(own.number < stage.number for own in self._own)):
            stages = list(together)
            self.run_own_stages(before=stages[0].number)
            with self.display.bars:
                jobs = [job for stage in stages for job in jobs_of(stage.name)]
                for job in self.scheduler.lineage(jobs):
                    if not job.output.exists():  # now, and not when its turn comes
                        self._check_listed(job)
                if once_planned and not self._request.dry_run:
                    once_planned()
                self.scheduler.run(jobs)
        self.run_own_stages(before=self._planned[-1].number if self._planned else math.inf)
        existing = next(path for path in (self.work_dir, *self.work_dir.parents) if path.exists())
        self.display.conclude(shutil.disk_usage(existing).free, bool(self._own))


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
        run = Run(request, work_dir, backend)
        # Those above the recipe's first may make what its plan reads, and those below its last follow its summary.
        run.run_own_stages(before=next((stage.number for stage in request.stages if not stage.script), math.inf))
        yield run
        run.run_own_stages(before=math.inf)
