"""Running the stages that `run.sh` asks for."""

import shlex
from collections.abc import Iterator
from pathlib import Path

from farfield.corpus.summary import SUMMARY, SUMMARY_VERSION, corpus_tables, set_tables
from farfield.errors import InputError
from farfield.experiment import steps
from farfield.experiment.data import Data
from farfield.experiment.planner import Planner
from farfield.experiment.preparation import Preparation
from farfield.experiment.settings import load_experiment
from farfield.experiment.source import CorpusSource
from farfield.experiment.state import FILE_NAME, Sources, State
from farfield.experiment.study import report_job
from farfield.experiment.systems import Systems
from farfield.files import read_record
from farfield.jobs.gpus import kernel_device
from farfield.jobs.job import Job
from farfield.jobs.progress import Display
from farfield.jobs.scheduler import Scheduler
from farfield.jobs.stages import Request, open_run
from farfield.lang import folder as lang_folder
from farfield.score.report.terminal import print_summary
from farfield.settings import find_conf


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


def _targets(stage: str, planner: Planner, scheduler: Scheduler, frontends: list[str], command: str) -> list[Job]:
    """A stage's jobs; with `frontends`, only those behind their rows. Scoring always covers every row."""
    data, rows = planner.data, [key for key in planner.systems.rows if not frontends or key.frontend in frontends]
    match stage:
        case "corpus":
            return data.preparation.corpus_jobs
        case "sets":
            return [data.sets]
        case "lang":
            return [planner.lang(key.model.training) for key in rows if key.uses_lm]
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


def run_stages(request: Request, added: list[str], sources: Sources) -> None:
    """`added` has the names or files that `--frontend` gave."""
    chosen, conf = request.chosen, find_conf("experiment", request.conf)
    experiment = load_experiment(conf)
    with open_run(request, experiment.slurm, read_only=[path for _, path in sources if path]) as run:
        work_dir, scheduler, display = run.work_dir, run.scheduler, run.display
        display.findings = _findings
        state = State.load(work_dir).with_sources(sources)
        state = state.model_copy(update={"added_frontends": tuple(_remembered_frontends(state, display))})
        wider = state
        frontends = [Path(name).stem for name in dict.fromkeys(added)]
        if len(set(frontends)) < len(frontends):
            raise InputError(f"--frontend: two would be called '{max(frontends, key=frontends.count)}'; rename one")
        for name in added:
            path = find_conf("frontend", name)
            wider = wider.with_frontend(name if path.stem == name else str(path.resolve()))
        source = CorpusSource(experiment.corpus, state.sources, work_dir, scheduler)
        experiment = experiment.beside(state.sources.corpus)
        systems = Systems(experiment, wider.added_frontends, source)
        preparation = Preparation(source, systems, work_dir, scheduler)
        planner = Planner(systems, Data(preparation, experiment.sets, work_dir, scheduler), work_dir, scheduler)
        if "decode" in chosen and any(key.decoder == "k2" for key in systems.rows) and request.cmd == "local":
            from farfield.decode.k2_search import check_k2

            check_k2(experiment.k2)  # now, and not after hours of training
        if request.cmd == "local" and not request.dry_run:
            kernel_device(experiment.gmm_device)  # refuses now, before any model is removed to be made anew
        if frontends:
            forced, folders = scheduler.forced, list(map(planner.folder_of, frontends))
            scheduler.forced = lambda job: forced(job) and any(map(job.output.is_relative_to, folders))
        if size := preparation.download(request.dry_run, allowed="corpus" in chosen):
            display.would_make("corpus", f"download into {source.corpus_dir}", size)

        command = shlex.join(["./run.sh", "--conf", _as_typed(conf), *state.sources.options()])
        with run.showing_progress():
            jobs = [job for stage in chosen for job in _targets(stage, planner, scheduler, frontends, command)]
            if not request.dry_run:
                state.save(work_dir)
            scheduler.run(jobs)
        if "score" in chosen and not request.dry_run:
            # Only now, so that a front-end that fails does not fail every later run too.
            wider.save(work_dir)
            print_summary(work_dir / "results")
            if wider.added_frontends:
                names = ", ".join(Path(name).stem for name in wider.added_frontends)
                display.say(f"Added by --frontend and kept in {work_dir / FILE_NAME}: {names}")


def _as_typed(conf: Path) -> str:
    return str(conf.resolve()).removeprefix(f"{Path.cwd()}/")
