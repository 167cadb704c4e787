"""For a dry run: finding what the run would refuse, with sets that are drawn in a temporary folder if need be."""

import copy
import pkgutil
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from farfield.errors import InputError
from farfield.experiment import steps
from farfield.experiment.data import Data
from farfield.experiment.planner import Planner
from farfield.jobs.job import Job
from farfield.jobs.scheduler import Scheduler


def _made_in(folder: Path, job: Job) -> Job:
    """Make a job's output in another folder, in this process."""
    folder.mkdir(parents=True)
    pkgutil.resolve_name(job.step.function)(*job.arguments, **job.keywords, out_dir=folder)
    return replace(job, output=folder)


def _has_corpus(planner: Planner) -> bool:
    """Whether the corpus can be read, with nothing to download, simulate or convert first."""
    preparation = planner.data.preparation
    if own := preparation.source.own:
        return not own.pending
    return planner.scheduler.makes(preparation.corpus_jobs) and not preparation.undownloaded


def _with_sets_in(folder: Path, planner: Planner) -> Planner:
    scheduler = Scheduler(folder, None, planner.scheduler.observer)
    preparation = copy.copy(planner.data.preparation)
    preparation.prepared = _made_in(folder / "data/corpus", preparation.prepared)
    data = Data(preparation, planner.systems.experiment.sets_to_draw, folder, scheduler)
    data.sets, data.is_known = _made_in(folder / "data/sets", data.sets), True
    return Planner(planner.systems, data, folder, scheduler)


def _check_foreign(job: Job, spare: Path) -> None:
    if job.step == steps.IMPORT_HYPOTHESES:
        _made_in(spare, job)
    elif job.step == steps.IMPORT_AUDIO:
        from farfield.experiment.foreign_audio import check_audio

        check_audio(*job.arguments[:3])


def rehearse(planner: Planner, plan: Callable[[Planner], list[Job]]) -> None:
    """`plan` gives the run's jobs. Of those, only the reading of transcripts is done, and nothing is kept."""
    with TemporaryDirectory() as name:
        folder = Path(name)
        made = folder, planner.work_dir  # where files need not exist yet
        if _has_corpus(planner) and not planner.data.is_known:
            planner = _with_sets_in(folder, planner)
        for number, job in enumerate(planner.scheduler.lineage(plan(planner))):
            for path in job.inputs:
                if not (any(map(path.is_relative_to, made)) or path.exists()):
                    raise InputError(f"{path}: no such file or folder")
            if planner.data.is_known:
                _check_foreign(job, folder / str(number))
