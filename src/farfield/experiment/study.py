"""The job that scores an experiment: what the scorer is told about each system."""

from collections import Counter
from collections.abc import Hashable
from typing import Any

from farfield.corpus.layout import find_annotations
from farfield.corpus.summary import SUMMARY
from farfield.experiment import steps
from farfield.experiment.data import Data
from farfield.experiment.planner import Planner
from farfield.experiment.report import AmiClaim, DevDecode, Origin
from farfield.experiment.settings import Experiment
from farfield.experiment.systems import ForeignRow, Systems
from farfield.experiment.turns import DIARIZED, TURNS
from farfield.jobs.job import Job
from farfield.jobs.scheduler import Scheduler
from farfield.lang.settings import LangSettings
from farfield.recognisers.keys import SystemKey
from farfield.score.study import Study, SweepPoint, System

AMI = "ami"


def _lm_label(experiment: Experiment, key: SystemKey) -> str:
    arpa, first = experiment.k2.rescoring_arpa, experiment.lang
    larger = LangSettings(arpa=arpa) if arpa else experiment.k2.rescoring_lang(first)
    return f"{first.label}, rescored by {larger.label}" if larger and key.decoder == "k2" else first.label


def _settings(systems: Systems, key: SystemKey) -> dict[str, Any]:
    """All that a row's result rests on, but for the corpus."""
    model, experiment, folder = key.model, systems.experiment, systems.audio_folder(key.frontend)
    settings: dict[str, Any] = {
        "frontend": {"audio": str(folder)} if folder else systems.frontends[key.frontend].model_dump(mode="json"),
        "features": systems.features[model.features].model_dump(mode="json") if model.features else {},
        "model": systems.models[model.name].describe(),
        "adaptation": systems.adaptations[key.adaptation].model_dump(mode="json"),
        "search": experiment.decode.model_dump(mode="json"),
    }
    if key.turns == "estimated":
        settings["diarizer"] = systems.diarizer.describe()
    if key.uses_lm:
        settings["lang"] = experiment.lang.model_dump(mode="json")
    if key.decoder == "k2":
        settings["k2"] = experiment.k2.model_dump(mode="json")
    for earlier in systems.ancestry(model):
        if earlier.name != model.name:
            settings[f"model {earlier.name}"] = systems.models[earlier.name].describe()
        if earlier.frontend != key.frontend:
            settings[f"frontend {earlier.frontend}"] = systems.frontends[earlier.frontend].model_dump(mode="json")
    return settings


def _sweep_points(systems: Systems) -> dict[SystemKey, SweepPoint]:
    numbers: dict[Hashable, int] = {}
    points = {}
    for key in systems.rows:
        if variants := systems.sweeps.variants_in(key):
            named = [(kind, *item) for kind, variant in variants.items() for item in variant.values.items()]
            uses = Counter(name for _, name, _ in named)
            points[key] = SweepPoint(
                sweep=numbers.setdefault(systems.sweeps.sweep_of(key), len(numbers) + 1),
                name=", ".join(variant.base or kind for kind, variant in variants.items()),
                values={name if uses[name] == 1 else f"{kind}.{name}": value for kind, name, value in named},
            )
    return points


def _foreign_system(planner: Planner, row: ForeignRow) -> System:
    decode = planner.foreign_words(row).output
    return System(
        set=row.set,
        frontend=row.name,
        features="",
        norm="",
        model="",
        adaptation="",
        oracle=planner.systems.foreign[row.name].oracle,
        external="hypotheses",
        test=planner.scored_manifest(row.set),
        turns=row.turns,
        decoded=decode / TURNS if row.turns == "estimated" else None,
        decode=decode,
        settings={"hypotheses": {"file": str(row.path)}},
    )


def _system(planner: Planner, key: SystemKey, swept: SweepPoint | None) -> System:
    systems, model, settings = planner.systems, key.model, planner.systems.models[key.model.name]
    # One model with several decoders makes several rows, which need names of their own.
    renamed = key.decoder in settings.needs().decoders[1:]
    frontend, adaptation = systems.frontends[key.frontend], systems.adaptations[key.adaptation]
    oracles = {
        "supervised adaptation": adaptation.supervised,
        "reference postures": adaptation.by_posture,
        "reference speaker activity": frontend.needs_activity and key.turns == "given",
    }
    if foreign := systems.foreign.get(key.frontend) if systems.audio_folder(key.frontend) else None:
        oracles[foreign.oracle] = bool(foreign.oracle)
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
        microphones=None if foreign else frontend.microphones or planner.data.source.array_size,
        external="audio" if foreign else "",
        swept=swept,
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
        settings=_settings(systems, key),
    )


def _corpus_name(data: Data) -> str:
    """The experiment's name for its corpus, unless something else has taken that one's place."""
    corpus, sources = data.source.settings, data.source.sources
    if corpus.name == AMI and (data.source.own or data.rooms):
        return data.source.corpus_dir.name
    given = sources.corpus or sources.annotations or sources.speech
    return given.stem if given and corpus.simulate and not corpus.needs_speech else corpus.name


def study_of(planner: Planner, command: str) -> Study:
    systems, data, points = planner.systems, planner.data, _sweep_points(planner.systems)
    return Study(
        corpus=_corpus_name(data),
        simulated=bool(data.rooms),
        rooms=data.rooms,
        estimated_classes=planner.estimates_classes,
        command=command,
        scoring=systems.experiment.scoring,
        supervisions=data.supervisions,
        systems=[
            *(_system(planner, key, points.get(key)) for key in systems.rows),
            *(_foreign_system(planner, row) for row in systems.foreign_rows),
        ],
    )


def report_job(planner: Planner, scheduler: Scheduler, command: str) -> Job:
    systems, data, source, study = planner.systems, planner.data, planner.data.source, study_of(planner, command)
    origins = []
    for key in systems.rows:
        made: dict[str, list[str]] = {}
        for job in scheduler.lineage(
            [planner.words(key)], without=scheduler.lineage([data.sets, *data.preparation.corpus_jobs])
        ):
            made.setdefault(job.step.stage, []).append(str(job.output.relative_to(planner.work_dir)))
        lang = planner.lang(key.model.training).output if key.uses_lm else None
        dev = systems.on_dev(key)
        on_dev = DevDecode(planner.manifest(dev.test), planner.decode(dev).output) if dev else None
        origins.append(Origin(lang, planner.trained(key.model), made, on_dev))
    origins += [Origin(None, None, {})] * len(systems.foreign_rows)
    shared = {
        "corpus": source.settings.model_dump(mode="json"),
        "sets": systems.experiment.sets.model_dump(mode="json"),
        **{f"--{option}": path and str(path) for option, path in source.sources},
    }
    claim = None
    if study.corpus == AMI and data.is_known and not (source.own or data.rooms):
        annotations = find_annotations(source.corpus_dir, source.sources.annotations)
        claim = AmiClaim(data.preparation.prepared.output, annotations, source.corpus_dir.name)
    sets, work_dir = data.sets.output / SUMMARY, planner.work_dir
    job = steps.REPORT(study, origins, sets, work_dir, shared, claim=claim, out_dir=work_dir / "results")
    return scheduler.add(job.needing(size=10**7))
