"""What depends on what, from the sets to the features: the jobs that all recognisers rest on."""

from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from farfield.corpus.manifests import PARTS, Recording, Segment
from farfield.errors import InputError
from farfield.experiment import steps
from farfield.experiment.data import BYTES_A_SECOND, Data
from farfield.experiment.systems import SystemKey, Systems
from farfield.jobs.job import Bulk, Job, Step
from farfield.jobs.scheduler import Scheduler
from farfield.lang.settings import LangSettings

_FEATURE_BYTES_A_SECOND = 400  # for each dimension
_LANG_BYTES = 10**7

planned_once = cache  # however many jobs rest on one; a planner lives as long as its process


class Planner:
    def __init__(self, systems: Systems, data: Data, work_dir: Path, scheduler: Scheduler) -> None:
        self.systems, self.data, self.work_dir, self._scheduler = systems, data, work_dir, scheduler
        self._experiment = systems.experiment
        needs = [f"front-end {name}" for name in systems.frontend_names() if systems.frontends[name].needs_geometry]
        needs += ["'classes: estimated'"] * self.estimates_classes
        if needs and not data.source.array:
            raise InputError(f"{needs[0]} needs the array's geometry; set corpus.array in the experiment")

    @property
    def _known(self) -> tuple[Path, ...]:
        """In a dry run, what a meeting's job waits for while its files are unknown."""
        return () if self.data.is_known else (self.data.preparation.prepared.output,)

    def job(self, step: Step, output: Path, *arguments: Any, **options: Any) -> Job:
        step = replace(step, gpu=False) if self._experiment.device == "cpu" else step
        return self._scheduler.add(Job(step, output, arguments, **options))

    def folder_of(self, frontend: str) -> Path:
        return self.work_dir / "exp" / frontend

    @planned_once
    def lang(self, training: str, rescoring: LangSettings | None = None) -> Job:
        train, dev = (self.data.manifest(training, part) for part in ("train", "dev"))
        output = self.work_dir / "data/lang" / (f"{training}.rescoring" if rescoring else training)
        return self.job(steps.MAKE_LANG, output, train, dev, rescoring or self._experiment.lang, size=_LANG_BYTES)

    @planned_once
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

    @planned_once
    def enhanced(self, frontend: str, meeting: str) -> Job:
        settings, found = self.systems.frontends[frontend], self.data.meetings[meeting]
        return self.job(
            steps.ENHANCE_ON_GPU if any(block.uses_gpu for block in settings.blocks) else steps.ENHANCE,
            self.folder_of(frontend) / "audio" / meeting,
            settings,
            self._recording(frontend, meeting),
            found.segments if settings.needs_activity else [],
            self._segments(frontend, meeting) if settings.per_segment else [],
            self.data.source.array if settings.copies_audio else None,
            self._experiment.device,
            reads=(*settings.code_files(), *self._known),
            salt=None if settings.copies_audio else str(self.data.source.corpus_dir),  # it then stores absolute paths
            size=round(found.seconds * BYTES_A_SECOND * settings.streams * settings.copies_audio),
        )

    def audio(self, frontend: str, name: str, part: str) -> tuple[dict[str, Path], tuple[Path, ...]]:
        """A part's enhanced folders by meeting, and the original files that they point to."""
        meetings = self.data.meetings_in(name, part)
        originals = tuple(path for meeting in meetings for path in self._originals(frontend, meeting))
        return {meeting: self.enhanced(frontend, meeting).output for meeting in meetings}, originals

    def _originals(self, frontend: str, meeting: str) -> tuple[Path, ...]:
        return () if self.systems.frontends[frontend].copies_audio else tuple(self.enhanced(frontend, meeting).inputs)

    def seconds(self, name: str, part: str) -> float:
        """A part's speech; a guess in a dry run before the sets are drawn."""
        whole = sum(self.data.meetings[meeting].seconds for meeting in self.data.meetings_in(name, part))
        return sum(one.seconds for one in self.data.part(name, part)) or whole * (1.0 if part == "train" else 0.1)

    def _features_folder(self, frontend: str, features: str, speed: float) -> Path:
        return self.folder_of(frontend) / features / ("" if speed == 1 else f"speed{speed:g}")

    def _feature_bytes(self, frontend: str, features: str, seconds: float) -> int:
        width = self.systems.features[features].dimension * self.systems.frontends[frontend].streams
        return round(seconds * width * _FEATURE_BYTES_A_SECOND)

    @planned_once
    def _extracted(self, frontend: str, features: str, meeting: str, speed: float) -> Job:
        return self.job(
            steps.EXTRACT,
            self._features_folder(frontend, features, speed) / "meetings" / meeting,
            self.enhanced(frontend, meeting).output,
            self._segments(frontend, meeting),
            self.systems.features[features],
            keywords={} if speed == 1 else {"speed": speed},
            reads=self._originals(frontend, meeting),
            size=self._feature_bytes(frontend, features, self.data.meetings[meeting].seconds),
        )

    @planned_once
    def features(self, frontend: str, features: str, name: str, part: str, speed: float = 1.0) -> Job:
        meetings = self.data.meetings_in(name, part)
        return self.job(
            steps.GATHER,
            self._features_folder(frontend, features, speed) / f"{name}.{part}",
            self.data.manifest(name, part),
            {meeting: self._extracted(frontend, features, meeting, speed).output for meeting in meetings},
            size=self._feature_bytes(frontend, features, self.seconds(name, part)),
        )

    @cached_property
    def estimates_classes(self) -> bool:
        wanted = self._experiment.classes
        return wanted == "estimated" or (
            wanted == "auto" and not self.data.source.has_classes and bool(self.data.source.array)
        )

    @planned_once
    def _movement(self, meeting: str) -> Job:
        found, output = self.data.meetings[meeting], self.work_dir / "data/movement" / meeting
        return self.job(
            steps.ESTIMATE_MOVEMENT, output, found.array, found.segments, self.data.source.array, reads=self._known
        )

    def scored_manifest(self, name: str) -> Path:
        """A set's test part, with the classes that the tables show."""
        manifest = self.data.manifest(name, "test")
        if not self.estimates_classes:
            return manifest
        meetings = {meeting: self._movement(meeting).output for meeting in self.data.meetings_in(name, "test")}
        output = self.work_dir / "data/movement" / f"{name}.test"
        return self.job(steps.RELABEL, output, manifest, meetings).output / "segments.jsonl.gz"

    def signal_measures(self, key: SystemKey) -> list[Job]:
        """SDR and STOI of a system's test segments, where it has one signal and a simulator left the true one."""
        measurable = self.data.is_known and self.data.rooms and self.systems.frontends[key.frontend].streams == 1
        if not (self._experiment.measure_signals and measurable):
            return []
        tested, jobs = self._heard(key.frontend, ("test",)), []
        for meeting in self.data.meetings_in(key.set, "test"):
            folder, enhanced = self.data.source.corpus_dir / meeting, self.enhanced(key.frontend, meeting)
            if truth := sorted(folder.glob("audio/*.Direct-*.wav")):
                segments = Bulk(one for one in self.data.meetings[meeting].segments if one.id in tested)
                output = self.folder_of(key.frontend) / "signal" / meeting
                reads, arguments = (*truth, *enhanced.inputs), (enhanced.output, folder, segments)
                jobs.append(self.job(steps.MEASURE, output, *arguments, reads=reads, only={folder: ()}))
        return jobs
