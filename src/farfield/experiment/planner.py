"""What depends on what: the jobs behind each system of an experiment, from its front-end to its decode."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from farfield.audio.geometry import load_array
from farfield.corpus.manifests import PARTS, Recording, Segment
from farfield.errors import InputError
from farfield.experiment import steps
from farfield.experiment.data import BYTES_A_SECOND, Data
from farfield.experiment.systems import ModelKey, SystemKey, Systems
from farfield.jobs.job import Bulk, Job, Step
from farfield.jobs.scheduler import Scheduler
from farfield.lang.folder import LEXICON, SYMBOLS

_FEATURE_BYTES_A_SECOND = 400  # for each dimension
_LANG_BYTES, _MODEL_BYTES, _GRAPH_BYTES, _DECODE_BYTES = 10**7, 10**7, 5 * 10**7, 10**6


class Planner:
    def __init__(self, systems: Systems, data: Data, work_dir: Path, scheduler: Scheduler) -> None:
        self.systems, self.data, self.work_dir, self._scheduler = systems, data, work_dir, scheduler
        self._experiment = systems.experiment
        self._array = load_array(self._experiment.corpus.array) if self._experiment.corpus.array else None
        for name in systems.frontend_names():
            if systems.frontends[name].needs_geometry and not self._array:
                raise InputError(f"front-end {name} needs the array's geometry; set corpus.array in the experiment")
        # A job is planned once, however many others rest on it.
        for name in ("lang", "_heard", "enhanced", "_extracted", "features", "model", "graph", "decode"):
            method: Callable[..., Any] = getattr(self, name)
            setattr(self, name, cache(method))

    def _job(self, step: Step, output: Path, *arguments: Any, **options: Any) -> Job:
        return self._scheduler.add(Job(step, output, arguments, **options))

    def folder_of(self, frontend: str) -> Path:
        return self.work_dir / "exp" / frontend

    def lang(self, training: str) -> Job:
        train, dev = (self.data.manifest(training, part) for part in ("train", "dev"))
        output = self.work_dir / "data/lang" / training
        return self._job(steps.MAKE_LANG, output, train, dev, self._experiment.lang, size=_LANG_BYTES)

    def _heard(self, frontend: str, parts: tuple[str, ...] = PARTS) -> set[str]:
        chosen = (self.data.part(name, part) for name, part in self.systems.parts_heard(frontend) if part in parts)
        return {segment.id for segments in chosen for segment in segments}

    def _segments(self, frontend: str, meeting: str) -> list[Segment]:
        """All of a meeting's, so that another draw of the sets redoes nothing, unless each one costs enhancing."""
        segments = self.data.meetings[meeting].segments
        per_segment = self.systems.frontends[frontend].per_segment
        return Bulk(one for one in segments if one.id in self._heard(frontend)) if per_segment else segments

    def _recording(self, frontend: str, meeting: str) -> Recording | None:
        """Only the files that the front-end reads, so that a change to another one does not redo it."""
        settings, found = self.systems.frontends[frontend], self.data.meetings[meeting]
        recording = found.headset if settings.uses_headsets else found.array
        if recording and (wanted := settings.array_channels):
            sources = tuple(source for source in recording.sources if set(source.channels) & set(wanted))
            return replace(recording, sources=sources)
        return recording

    def enhanced(self, frontend: str, meeting: str) -> Job:
        settings, found = self.systems.frontends[frontend], self.data.meetings[meeting]
        return self._job(
            steps.ENHANCE,
            self.folder_of(frontend) / "audio" / meeting,
            settings,
            self._recording(frontend, meeting),
            found.segments if settings.needs_activity else [],
            self._segments(frontend, meeting) if settings.per_segment else [],
            self._array if settings.copies_audio else None,
            self._experiment.device,
            reads=(*settings.code_files(), *([] if self.data.is_known else [self.data.prepared.output])),
            salt=None if settings.copies_audio else str(self.data.corpus_dir),  # it then stores absolute paths
            size=round(found.seconds * BYTES_A_SECOND * settings.streams * settings.copies_audio),
        )

    def _feature_bytes(self, frontend: str, features: str, seconds: float) -> int:
        width = self.systems.features[features].dimension * self.systems.frontends[frontend].streams
        return round(seconds * width * _FEATURE_BYTES_A_SECOND)

    def _extracted(self, frontend: str, features: str, meeting: str) -> Job:
        enhanced = self.enhanced(frontend, meeting)
        return self._job(
            steps.EXTRACT,
            self.folder_of(frontend) / features / "meetings" / meeting,
            enhanced.output,
            self._segments(frontend, meeting),
            self.systems.features[features],
            reads=() if self.systems.frontends[frontend].copies_audio else tuple(enhanced.inputs),
            size=self._feature_bytes(frontend, features, self.data.meetings[meeting].seconds),
        )

    def features(self, frontend: str, features: str, name: str, part: str) -> Job:
        meetings = self.data.meetings_in(name, part)
        whole = sum(self.data.meetings[meeting].seconds for meeting in meetings)
        seconds = sum(one.seconds for one in self.data.part(name, part)) or whole * (1.0 if part == "train" else 0.1)
        return self._job(
            steps.GATHER,
            self.folder_of(frontend) / features / f"{name}.{part}",
            self.data.manifest(name, part),
            {meeting: self._extracted(frontend, features, meeting).output for meeting in meetings},
            size=self._feature_bytes(frontend, features, seconds),
        )

    def _training_features(self, key: ModelKey) -> Path:
        return self.features(key.frontend, key.features, key.training, "train").output

    def _beside_model(self, key: ModelKey, frontend: str, ending: str) -> Path:
        return self.folder_of(frontend) / key.features / f"{key.training}.{key.norm}" / f"{key.name}{ending}"

    def model(self, key: ModelKey) -> Job:
        settings, parent, lang = self.systems.models[key.name], self.systems.parent(key), self.lang(key.training).output
        return self._job(
            steps.TRAIN_SAT if settings.speaker_adaptive else steps.TRAIN,
            self._beside_model(key, key.frontend, ""),
            self._training_features(key),
            lang,
            settings,
            key.norm,
            self.model(parent).output if parent else None,
            self._training_features(parent) if parent and settings.method == "single_pass" else None,
            only={lang: (LEXICON, SYMBOLS)},
            size=_MODEL_BYTES,
        )

    def graph(self, key: ModelKey) -> Job:
        if self.systems.models[key.name].method == "single_pass" and (parent := self.systems.parent(key)):
            return self.graph(parent)
        output, model = self._beside_model(key, key.frontend, ".graph"), self.model(key).output
        only = {model: ("tree.npz",)}
        return self._job(steps.MAKE_GRAPH, output, self.lang(key.training).output, model, only=only, size=_GRAPH_BYTES)

    def decode(self, key: SystemKey) -> Job:
        model, first_pass = key.model, self.systems.first_pass(key)
        borrowed = "" if model.frontend == key.frontend else f".of_{model.frontend}"
        return self._job(
            steps.DECODE,
            self._beside_model(model, key.frontend, f"{borrowed}.decode.{key.set}.{key.adaptation}"),
            self.features(key.frontend, model.features, key.set, "test").output,
            None if first_pass else self.features(key.frontend, model.features, key.set, "dev").output,
            self.lang(model.training).output,
            self.model(model).output,
            self.graph(model).output,
            self._experiment.decode,
            self.systems.adaptations[key.adaptation],
            self.decode(first_pass).output if first_pass else None,
            size=_DECODE_BYTES,
        )

    def signal_measures(self, key: SystemKey) -> list[Job]:
        """SDR and STOI of a system's test segments, where it has one signal and a simulator left the true one."""
        measurable = self.data.is_known and self.data.is_simulated and self.systems.frontends[key.frontend].streams == 1
        if not (self._experiment.measure_signals and measurable):
            return []
        tested, jobs = self._heard(key.frontend, ("test",)), []
        for meeting in self.data.meetings_in(key.set, "test"):
            folder, enhanced = self.data.corpus_dir / meeting, self.enhanced(key.frontend, meeting)
            if truth := sorted(folder.glob("audio/*.Direct-*.wav")):
                segments = Bulk(one for one in self.data.meetings[meeting].segments if one.id in tested)
                output = self.folder_of(key.frontend) / "signal" / meeting
                reads, arguments = (*truth, *enhanced.inputs), (enhanced.output, folder, segments)
                jobs.append(self._job(steps.MEASURE, output, *arguments, reads=reads, only={folder: ()}))
        return jobs
