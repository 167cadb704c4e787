"""Running the stages that `run.sh` asks for."""

import logging
import shlex
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import get_args

from farfield.choices import Turns
from farfield.corpus.summary import SUMMARY, SUMMARY_VERSION, corpus_tables, set_tables
from farfield.errors import InputError
from farfield.experiment import steps
from farfield.experiment.data import Data
from farfield.experiment.early_rows import EarlyRows
from farfield.experiment.planner import Planner
from farfield.experiment.preparation import Preparation
from farfield.experiment.rehearsal import rehearse
from farfield.experiment.settings import load_experiment
from farfield.experiment.source import CorpusSource
from farfield.experiment.state import FILE_NAME, Sources, State, row_name
from farfield.experiment.study import report_job
from farfield.experiment.systems import Systems
from farfield.files import read_record
from farfield.jobs.gpus import kernel_device
from farfield.jobs.job import Job
from farfield.jobs.progress import Display
from farfield.jobs.scheduler import Scheduler
from farfield.jobs.stages import Request, open_run
from farfield.lang import folder as lang_folder
from farfield.recognisers.keys import SystemKey
from farfield.score.history.store import keep_first_run, keep_run, kept_runs
from farfield.score.report.terminal import print_lines, print_summary
from farfield.settings import conf_names, find_conf

logger = logging.getLogger(__name__)


def _findings(job: Job) -> str | None:
    if job.step in (steps.PREPARE, steps.IMPORT, steps.MAKE_SETS):
        tables = set_tables if job.step == steps.MAKE_SETS else corpus_tables
        return tables(read_record(job.output / SUMMARY, SUMMARY_VERSION)) + "\n"
    if job.step == steps.MAKE_LANG:
        lang = read_record(job.output / lang_folder.SUMMARY, lang_folder.FORMAT_VERSION)
        return (
            f"Language model {job.output.name}: {lang['vocabulary']:,} words; on dev, perplexity "
            f"{lang['dev_perplexity'] or float('nan'):.0f} and {lang['dev_oov_rate']:.1%} out of vocabulary"
        )
    return None


def _targets(stage: str, planner: Planner, is_chosen: Callable[[SystemKey], bool], command: str) -> list[Job]:
    """A stage's jobs behind the chosen rows. Scoring always covers every row."""
    data, scheduler = planner.data, planner.scheduler
    if stage in ("corpus", "sets"):
        return data.preparation.corpus_jobs if stage == "corpus" else [data.sets]
    planner.settle_rows()
    rows = list(filter(is_chosen, planner.systems.rows))
    if stage == "lang":
        return [planner.lang(key.model.training) for key in rows if key.uses_lm]
    if stage == "score":
        if not scheduler.dry_run:  # now, so that a faulty file is not refused only after all training
            scheduler.run(map(planner.foreign_words, planner.systems.foreign_rows))
        return [report_job(planner, scheduler, command), *planner.runtimes(planner.systems.rows)]
    on_dev = [planner.decode(dev) for row in rows if (dev := planner.systems.on_dev(row))]
    ends = [*map(planner.words, rows), *on_dev, *planner.runtimes(rows)]
    return [job for job in scheduler.lineage(ends) if job.step.stage == stage]


def _remembered(kind: str, earlier: Iterable[str], display: Display) -> Iterator[str]:
    for name in earlier:
        is_named_conf = "/" not in name and ":" not in name
        if (is_named_conf and name not in conf_names(kind)) or (Path(name).is_absolute() and not Path(name).exists()):
            display.say(f"The file of {kind} {name} is gone, so its rows are left out")
        else:
            yield name


def _lasting(kind: str, given: list[str]) -> list[str]:
    """What `--frontend` or `--model` gave, in a form that means the same from another folder."""
    names = [row_name(one) for one in dict.fromkeys(given)]
    if len(set(names)) < len(names):
        raise InputError(f"--{kind}: two would be called '{max(names, key=names.count)}'; rename one")
    return [str(Path(one).resolve()) if one not in conf_names(kind) and Path(one).exists() else one for one in given]


def _force_only(scheduler: Scheduler, folders: list[Path], models: list[str]) -> None:
    """Keep `--force` to the jobs of the front-ends and the models that the command line names."""
    forced = scheduler.forced

    def is_chosen(job: Job) -> bool:
        of_frontend = not folders or any(map(job.output.is_relative_to, folders))
        return of_frontend and (not models or any(f"{job.output.name}.".startswith(f"{one}.") for one in models))

    scheduler.forced = lambda job: forced(job) and is_chosen(job)


def run_stages(request: Request, added_frontends: list[str], added_models: list[str], sources: Sources) -> None:
    """The added ones are what `--frontend` and `--model` gave."""
    chosen, conf = request.chosen, find_conf("experiment", request.conf)
    experiment = load_experiment(conf)
    with open_run(request, experiment.slurm, read_only=[path for _, path in sources if path]) as run:
        work_dir, scheduler, display = run.work_dir, run.scheduler, run.display
        display.findings = _findings
        state = State.load(work_dir).with_sources(sources)
        state = State(
            sources=state.sources,
            added_frontends=tuple(_remembered("frontend", state.added_frontends, display)),
            added_models=tuple(_remembered("model", state.added_models, display)),
        )
        added_frontends, added_models = _lasting("frontend", added_frontends), _lasting("model", added_models)
        wider = state.with_added(added_frontends, added_models)
        source = CorpusSource(experiment.corpus, state.sources, work_dir, scheduler)
        experiment = experiment.beside(state.sources.corpus)
        systems = Systems(experiment, wider.added_frontends, wider.added_models, source)
        frontends, models = systems.sweeps.frontends.names(added_frontends), systems.sweeps.models.names(added_models)

        def is_chosen(key: SystemKey) -> bool:
            return (not frontends or key.frontend in frontends) and (not models or key.model.name in models)

        preparation = Preparation(source, systems, work_dir, scheduler)
        planner = Planner(systems, Data(preparation, experiment.sets_to_draw, work_dir, scheduler), work_dir, scheduler)
        if "decode" in chosen and any(key.decoder == "k2" for key in systems.rows) and request.cmd == "local":
            from farfield.decode.k2_search import check_k2

            check_k2(experiment.k2)  # now, and not after hours of training
        if request.cmd == "local":
            kernel_device(experiment.gmm_device)  # refuses now, before any model is removed to be made anew
        _force_only(
            scheduler, [planner.folder_of(one, turns) for one in frontends for turns in get_args(Turns)], models
        )
        if size := preparation.download(request.dry_run, allowed="corpus" in chosen):
            display.would_make("corpus", f"download into {source.corpus_dir}", size)

        command = shlex.join(["./run.sh", "--conf", _as_typed(conf), *wider.options()])
        if not request.dry_run:
            keep_first_run(work_dir)
        elif chosen != ["corpus"] and not any(one.script for one in request.stages):  # a user's stage may make inputs
            rehearse(planner, lambda plan: [job for one in chosen for job in _targets(one, plan, is_chosen, command)])

        def jobs_of(stage: str) -> list[Job]:
            jobs = _targets(stage, planner, is_chosen, command)
            if stage == "score" and not request.dry_run:
                early = EarlyRows(planner, display.say)
                scheduler.favoured = [*_targets("lang", planner, is_chosen, command), *early.jobs]
                scheduler.after_settling = early.settled
            return jobs

        run.run_stages(jobs_of, lambda: state.save(work_dir))
        if "score" in chosen and not request.dry_run:
            # Only now, so that a front-end that fails does not fail every later run too.
            wider.save(work_dir)
            is_new = keep_run(work_dir)
            print_summary(work_dir / "results")
            for option, added in (("--frontend", wider.added_frontends), ("--model", wider.added_models)):
                if names := ", ".join(map(row_name, added)):
                    display.say(f"Added by {option} and kept in {work_dir / FILE_NAME}: {names}")
            if is_new and len(kept := kept_runs(work_dir)) > 1:
                _print_changes(*kept[-2:])


def _print_changes(earlier: Path, later: Path) -> None:
    from farfield.score.history.wording import what_changed

    try:
        print_lines(["", *what_changed(earlier, later)])
    except InputError as error:  # a damaged record of the past must not fail a run that is complete
        logger.warning("%s; this run is not compared with that one", error)


def _as_typed(conf: Path) -> str:
    return str(conf.resolve()).removeprefix(f"{Path.cwd()}/")
