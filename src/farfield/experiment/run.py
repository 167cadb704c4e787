"""Running the stages that `run.sh` asks for."""

import shlex
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from filelock import FileLock, Timeout

from farfield.errors import InputError
from farfield.experiment.data import Data
from farfield.experiment.planner import Planner
from farfield.experiment.progress import Display, Stage
from farfield.experiment.settings import Experiment, load_experiment
from farfield.experiment.state import FILE_NAME, Sources, State
from farfield.experiment.study import report_job
from farfield.experiment.systems import Systems
from farfield.jobs.backends import Backend, Local
from farfield.jobs.job import Job
from farfield.jobs.scheduler import Scheduler
from farfield.jobs.slurm import Slurm
from farfield.score.terminal import print_summary
from farfield.settings import find_conf

_LOCK_PATIENCE = 2.0  # seconds for a run that was just killed to let go


@dataclass(frozen=True)
class Request:
    """The command line."""

    stages: list[Stage]
    first: int
    last: int
    conf: str
    frontend: str | None
    work_dir: Path | None
    nj: int
    cmd: Literal["local", "slurm"]
    force: bool
    dry_run: bool
    sources: Sources


def _targets(stage: str, planner: Planner, scheduler: Scheduler, frontend: str | None, command: str) -> list[Job]:
    """A stage's jobs; with `frontend`, only those behind its rows. Scoring always covers every row."""
    data, rows = planner.data, [key for key in planner.systems.rows if frontend in (None, key.frontend)]
    match stage:
        case "corpus":
            return data.corpus_jobs
        case "sets":
            return [data.sets]
        case "lang":
            return [planner.lang(key.model.training) for key in rows]
        case "score":
            return [report_job(planner, scheduler, command)]
    return [job for job in scheduler.lineage(map(planner.decode, rows)) if job.step.stage == stage]


def _remembered_frontends(state: State, display: Display) -> Iterator[str]:
    for name in state.added_frontends:
        try:
            find_conf("frontend", name)
            yield name
        except InputError:
            display.say(f"The file of front-end {name} is gone, so its rows are left out")


def _backend(request: Request, experiment: Experiment, work_dir: Path) -> Backend:
    return Local(request.nj) if request.cmd == "local" else Slurm(request.nj, experiment.slurm, work_dir / "exp/slurm")


def _lock(work_dir: Path, stack: ExitStack) -> None:
    work_dir.mkdir(parents=True, exist_ok=True)
    try:
        stack.enter_context(FileLock(work_dir / ".lock", timeout=_LOCK_PATIENCE))
    except Timeout:
        raise InputError(f"{work_dir}: another run is working here; wait for it, or give another --work-dir") from None


def run_stages(request: Request) -> None:
    chosen = [stage.name for stage in request.stages if request.first <= stage.number <= request.last]
    if not chosen:
        numbers = f"{request.stages[0].number} to {request.stages[-1].number}"
        raise InputError(f"no stage lies between {request.first} and {request.last}; the stages are {numbers}")
    conf = find_conf("experiment", request.conf)
    experiment = load_experiment(conf)
    work_dir = (request.work_dir or Path("work") / conf.stem).resolve()
    display = Display(request.stages, request.first, work_dir, request.dry_run)

    with ExitStack() as stack:
        if not request.dry_run:
            _lock(work_dir, stack)
        state = State.load(work_dir).with_sources(request.sources)
        state = state.model_copy(update={"added_frontends": tuple(_remembered_frontends(state, display))})
        wider = state
        if added := request.frontend:
            path = find_conf("frontend", added)
            wider = state.with_frontend(added if path.stem == added else str(path.resolve()))
        systems = Systems(experiment, wider.added_frontends)
        frontend = Path(added).stem if added else None

        backend = None if request.dry_run else stack.enter_context(closing(_backend(request, experiment, work_dir)))
        scheduler = Scheduler(work_dir, backend, display)
        data = Data(systems, state.sources, work_dir, scheduler)
        planner = Planner(systems, data, work_dir, scheduler)
        scope = planner.folder_of(frontend) if frontend else work_dir
        scheduler.forced = lambda job: request.force and job.step.stage in chosen and job.output.is_relative_to(scope)
        if size := data.download(request.dry_run, allowed="corpus" in chosen):
            display.would_make("corpus", f"download into {data.corpus_dir}", size)

        command = shlex.join(["./run.sh", "--conf", _as_typed(conf), *state.sources.options()])
        with display.bars:
            jobs = [job for stage in chosen for job in _targets(stage, planner, scheduler, frontend, command)]
            if not request.dry_run:
                state.save(work_dir)
            scheduler.run(jobs)
        display.conclude(shutil.disk_usage(next(p for p in (work_dir, *work_dir.parents) if p.exists())).free)
        if "score" in chosen and not request.dry_run:
            # Only now, so that a front-end that fails does not fail every later run too.
            wider.save(work_dir)
            print_summary(work_dir / "results")
            if wider.added_frontends:
                names = ", ".join(Path(name).stem for name in wider.added_frontends)
                display.say(f"Added by --frontend and kept in {work_dir / FILE_NAME}: {names}")


def _as_typed(conf: Path) -> str:
    return str(conf.resolve()).removeprefix(f"{Path.cwd()}/")
