"""The job that scores an experiment: what the scorer is told about each system."""

from farfield.corpus import ami
from farfield.corpus.summary import SUMMARY
from farfield.experiment import steps
from farfield.experiment.planner import Planner
from farfield.experiment.report import Origin
from farfield.experiment.systems import SystemKey
from farfield.jobs.job import Job
from farfield.jobs.scheduler import Scheduler
from farfield.score.study import Study, System


def _system(planner: Planner, key: SystemKey) -> System:
    systems, model = planner.systems, key.model
    frontend, adaptation = systems.frontends[key.frontend], systems.adaptations[key.adaptation]
    oracles = {
        "supervised adaptation": adaptation.supervised,
        "reference postures": adaptation.by_posture,
        "reference speaker activity": frontend.needs_activity,
    }
    meetings = planner.data.meetings_in(key.set, "test")
    return System(
        set=key.set,
        frontend=key.frontend,
        features=model.features,
        norm=model.norm,
        model=model.name,
        adaptation=key.adaptation,
        lm=systems.experiment.lang.label,
        oracle="; ".join(name for name, used in oracles.items() if used),
        trained_on="" if model.frontend == key.frontend else model.frontend,
        microphones=frontend.microphones or ami.ARRAY_SIZE,
        intermediate=not any(
            (other.set, other.frontend, other.model) == (key.set, key.frontend, model) for other in systems.asked_for
        ),
        test=planner.data.manifest(key.set, "test"),
        decode=planner.decode(key).output,
        enhanced={meeting: planner.enhanced(key.frontend, meeting).output for meeting in meetings},
        signal=[job.output for job in planner.signal_measures(key)],
        settings={
            "frontend": frontend.model_dump(mode="json"),
            "features": systems.features[model.features].model_dump(mode="json"),
            "model": systems.models[model.name].model_dump(mode="json"),
            "adaptation": adaptation.model_dump(mode="json"),
            "search": systems.experiment.decode.model_dump(mode="json"),
        },
    )


def report_job(planner: Planner, scheduler: Scheduler, command: str) -> Job:
    systems, data = planner.systems, planner.data
    corpus = systems.experiment.corpus
    name = corpus.name
    if corpus.simulate and not corpus.needs_speech and (given := [path for _, path in data.sources if path]):
        name = given[0].stem  # the experiment's own corpus has been replaced
    study = Study(
        corpus=name,
        simulated=data.is_simulated,
        real_ami=corpus.name == "ami" and not data.is_simulated,
        command=command,
        scoring=systems.experiment.scoring,
        supervisions=data.supervisions,
        systems=[_system(planner, key) for key in systems.rows],
    )
    origins = []
    for key in systems.rows:
        made: dict[str, list[str]] = {}
        for job in scheduler.lineage([planner.decode(key)], without=scheduler.lineage([data.sets, *data.corpus_jobs])):
            made.setdefault(job.step.stage, []).append(str(job.output.relative_to(planner.work_dir)))
        origins.append(Origin(planner.lang(key.model.training).output, planner.model(key.model).output, made))
    arguments = (study, origins, data.sets.output / SUMMARY, planner.work_dir)
    return scheduler.add(Job(steps.REPORT, planner.work_dir / "results", arguments, size=10**7))
