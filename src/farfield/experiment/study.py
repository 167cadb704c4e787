"""The job that scores an experiment: what the scorer is told about each system."""

from farfield.corpus.layout import find_annotations
from farfield.corpus.summary import SUMMARY
from farfield.experiment import steps
from farfield.experiment.data import Data
from farfield.experiment.planner import Planner
from farfield.experiment.report import AmiClaim, Origin
from farfield.experiment.settings import Experiment
from farfield.experiment.turns import DIARIZED
from farfield.jobs.job import Job
from farfield.jobs.scheduler import Scheduler
from farfield.lang.settings import LangSettings
from farfield.recognisers.keys import SystemKey
from farfield.score.study import Study, System

AMI = "ami"


def _lm_label(experiment: Experiment, key: SystemKey) -> str:
    arpa, first = experiment.k2.rescoring_arpa, experiment.lang
    larger = LangSettings(arpa=arpa) if arpa else experiment.k2.rescoring_lang(first)
    return f"{first.label}, rescored by {larger.label}" if larger and key.decoder == "k2" else first.label


def _system(planner: Planner, key: SystemKey) -> System:
    systems, model, settings = planner.systems, key.model, planner.systems.models[key.model.name]
    # One model with several decoders makes several rows, which need names of their own.
    renamed = key.decoder in settings.needs().decoders[1:]
    frontend, adaptation = systems.frontends[key.frontend], systems.adaptations[key.adaptation]
    oracles = {
        "supervised adaptation": adaptation.supervised,
        "reference postures": adaptation.by_posture,
        "reference speaker activity": frontend.needs_activity and key.turns == "given",
    }
    return System(
        set=key.set,
        frontend=key.frontend,
        features=model.features,
        norm=model.norm if model.features else "",
        model=f"{model.name}+{key.decoder}" if renamed else model.name,
        adaptation=key.adaptation,
        lm=_lm_label(systems.experiment, key) if key.uses_lm else settings.needs().own_lm,
        oracle="; ".join(name for name, used in oracles.items() if used),
        trained_on="" if model.frontend == key.frontend else model.frontend,
        microphones=frontend.microphones or planner.data.source.array_size,
        intermediate=not any(
            (other.set, other.frontend, other.model) == (key.set, key.frontend, model) for other in systems.asked_for
        ),
        test=planner.scored_manifest(key.set),
        turns=key.turns,
        decoded=planner.scored_turns(key) if key.whole else None,
        diarized=planner.turns.of_part(key.test) / DIARIZED if key.turns == "estimated" else None,
        decode=planner.words(key).output,
        enhanced={} if key.whole else planner.audio(key.test)[0],
        signal=[job.output for job in planner.signal_measures(key)],
        settings={
            "frontend": frontend.model_dump(mode="json"),
            "features": systems.features[model.features].model_dump(mode="json") if model.features else {},
            "model": settings.describe(),
            "adaptation": adaptation.model_dump(mode="json"),
            **({"diarizer": systems.diarizer.describe()} if key.turns == "estimated" else {}),
            "search": systems.experiment.decode.model_dump(mode="json"),
        },
    )


def _corpus_name(data: Data) -> str:
    """The experiment's name for its corpus, unless something else has taken that one's place."""
    corpus, sources = data.source.settings, data.source.sources
    if corpus.name == AMI and (data.source.own or data.rooms):
        return data.source.corpus_dir.name
    given = sources.corpus or sources.annotations or sources.speech
    return given.stem if given and corpus.simulate and not corpus.needs_speech else corpus.name


def report_job(planner: Planner, scheduler: Scheduler, command: str) -> Job:
    systems, data = planner.systems, planner.data
    name, source = _corpus_name(data), data.source
    study = Study(
        corpus=name,
        simulated=bool(data.rooms),
        rooms=data.rooms,
        estimated_classes=planner.estimates_classes,
        command=command,
        scoring=systems.experiment.scoring,
        supervisions=data.supervisions,
        systems=[_system(planner, key) for key in systems.rows],
    )
    origins = []
    for key in systems.rows:
        made: dict[str, list[str]] = {}
        for job in scheduler.lineage(
            [planner.words(key)], without=scheduler.lineage([data.sets, *data.preparation.corpus_jobs])
        ):
            made.setdefault(job.step.stage, []).append(str(job.output.relative_to(planner.work_dir)))
        lang = planner.lang(key.model.training).output if key.uses_lm else None
        origins.append(Origin(lang, planner.trained(key.model), made))
    claim = None
    if name == AMI and data.is_known and not (source.own or data.rooms):
        annotations = find_annotations(source.corpus_dir, source.sources.annotations)
        claim = AmiClaim(data.preparation.prepared.output, annotations, source.corpus_dir.name)
    sets, work_dir = data.sets.output / SUMMARY, planner.work_dir
    job = steps.REPORT(study, origins, sets, work_dir, claim=claim, out_dir=work_dir / "results")
    return scheduler.add(job.needing(size=10**7))
