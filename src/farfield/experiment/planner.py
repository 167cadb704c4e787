"""What depends on what, from the sets to the features: the jobs that all recognisers rest on."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from xxhash import xxh64_hexdigest

from farfield.choices import Turns
from farfield.corpus.manifests import PARTS, Recording
from farfield.errors import InputError
from farfield.experiment import steps
from farfield.experiment.data import BYTES_A_SECOND, Data
from farfield.experiment.systems import ForeignRow, Systems
from farfield.experiment.turn_planner import TurnPlanner
from farfield.experiment.turns import SEGMENTS, TURNS, Selection
from farfield.frontend.shards import is_shard
from farfield.frontend.shared_blocks import Opening
from farfield.jobs.job import Bulk, Job
from farfield.jobs.outputs import STAMP, remove_output
from farfield.jobs.scheduler import Scheduler
from farfield.lang.settings import LangSettings
from farfield.recognisers.keys import Part, SystemKey
from farfield.recognisers.plan import Plan, planned_once

_FEATURE_BYTES_A_SECOND = 400  # for each dimension
_LANG_BYTES = 10**7


class Planner(Plan):
    def __init__(self, systems: Systems, data: Data, work_dir: Path, scheduler: Scheduler) -> None:
        super().__init__(systems.experiment, systems, work_dir)
        self.systems, self.data, self.scheduler, self._experiment = systems, data, scheduler, systems.experiment
        self.turns = TurnPlanner(systems, data, self.add)
        needs = [f"front-end {name}" for name in systems.frontend_names() if systems.frontends[name].needs_geometry]
        needs += ["'classes: estimated'"] * self.estimates_classes
        if needs and not data.source.array:
            raise InputError(f"{needs[0]} needs the array's geometry; set corpus.array in the experiment")

    def add(self, job: Job) -> Job:
        return self.scheduler.add(job.on_gpu(False) if self.settings.device == "cpu" else job)

    @planned_once
    def settle_rows(self) -> None:
        """Leave out what the sets, now that they are drawn, cannot give."""
        self.turns.leave_out_unfit()
        swept = {row.dev.set for row in self.systems.rows if self.systems.on_dev(row)}
        self.systems.sets_without_dev |= {name for name in swept if self.data.is_empty(name, "dev")}

    def manifest(self, part: Part) -> Path:
        if part.turns == "estimated":
            return self.turns.of_part(part) / SEGMENTS
        return self.data.manifest(part.set, part.name)

    @planned_once
    def lang(self, training: str, rescoring: LangSettings | None = None) -> Job:
        train, dev = (self.data.manifest(training, part) for part in ("train", "dev"))
        output = self.work_dir / "data/lang" / (f"{training}.rescoring" if rescoring else training)
        job = steps.MAKE_LANG(train, dev, rescoring or self.settings.lang, out_dir=output)
        return self.add(job.needing(size=_LANG_BYTES))

    @planned_once
    def _wanted_ids(self, frontend: str, names: tuple[str, ...] = PARTS) -> set[str]:
        parts = (part for part in self.systems.parts_through(frontend) if part.name in names and part.turns == "given")
        return {segment.id for part in parts for segment in self.data.part(part.set, part.name)}

    @planned_once
    def _wanted_meetings(self, frontend: str, turns: Turns | None) -> set[str]:
        parts = (part for part in self.systems.parts_through(frontend) if turns in (None, part.turns))
        return {meeting for part in parts for meeting in self.data.meetings_in(part.set, part.name)}

    @planned_once
    def _members(self, frontend: str, turns: Turns | None, group: str) -> list[str]:
        """A shard leaves out what the front-end need not hear, such as the training part where nothing is trained."""
        return Bulk(name for name in self.data.groups[group] if name in self._wanted_meetings(frontend, turns))

    def _seconds(self, meetings: Iterable[str]) -> float:
        return sum(self.data.meetings[meeting].seconds for meeting in meetings)

    def _turns(self, frontend: str, turns: Turns, group: str) -> Path:
        return self.turns.given(group) if turns == "given" else self.turns.estimated(frontend, group)

    @planned_once
    def _decoded(self, frontend: str, turns: Turns, group: str) -> Selection:
        """All of a meeting's segments, so that another draw of the sets redoes nothing, unless each costs enhancing."""
        members, ids = self._members(frontend, turns, group), None
        is_foreign = self.systems.audio_folder(frontend)  # such audio may cover only the segments that are wanted
        if turns == "given" and (self.systems.frontends[frontend].per_segment or is_foreign):
            ids = Bulk(segment.id for segment in self.data.segments_of(members, self._wanted_ids(frontend)))
        return Selection(self._turns(frontend, turns, group) / SEGMENTS, members, ids)

    def _recording(self, frontend: str, meeting: str) -> Recording:
        """Only the files that the front-end reads, so that a change to another one does not redo it."""
        settings, found = self.systems.frontends[frontend], self.data.meetings[meeting]
        recording = found.headset if settings.uses_headsets else found.array
        recording = recording or Recording(meeting, (), 0, 0)  # in a dry run, before it is known
        if recording.sources and settings.array_channels:
            wanted = set(settings.channels_to_open(recording.channels))
            sources = tuple(source for source in recording.sources if wanted.intersection(source.channels))
            return replace(recording, sources=sources)
        return recording

    @planned_once
    def _block_files(self, frontend: str) -> list[Path]:
        return self.systems.frontends[frontend].input_files()

    def _enhanced(self, frontend: str, turns: Turns, group: str) -> Job:
        """Audio that does not depend on turns serves rows with either kind."""
        settings = self.systems.frontends[frontend]
        if self.systems.audio_folder(frontend):
            return self._imported(frontend, group)
        return self._enhanced_by(frontend, turns if settings.needs_activity or settings.per_segment else None, group)

    @planned_once
    def _enhanced_by(self, frontend: str, turns: Turns | None, group: str) -> Job:
        settings, members = self.systems.frontends[frontend], self._members(frontend, turns, group)
        recordings, activity = [self._recording(frontend, meeting) for meeting in members], None
        if turns and settings.needs_activity:
            activity = Selection(self._turns(frontend, turns, group) / TURNS, members)
        wanted = self._decoded(frontend, turns, group) if turns and settings.per_segment else None
        array, device = self.data.source.array if settings.copies_audio else None, self.settings.device
        output = self.data.place(self.folder_of(frontend, turns or "given") / "audio", group)
        job = steps.ENHANCE(settings, recordings, is_shard(group), activity, wanted, array, device, out_dir=output)
        if shared := self._shared_folders.get(frontend):
            job = replace(job, keywords={"shared_dir": self._shared(shared, group)})
        job = job.on_gpu(any(block.uses_gpu for block in settings.blocks)).needing(
            reads=(*self._block_files(frontend), *self.data.awaited),
            salt=None if settings.copies_audio else str(self.data.source.corpus_dir),  # it then stores absolute paths
            size=round(self._seconds(members) * BYTES_A_SECOND * settings.streams * settings.copies_audio),
        )
        return self.add(job)

    @cached_property
    def _openings(self) -> dict[str, Opening]:
        """By front-end, the first blocks that it shares with others."""
        names = self.systems.frontend_names() if self._experiment.share_blocks else []
        return {name: opening for name in names if (opening := self.systems.sweeps.opening(name))}

    @cached_property
    def _shared_folders(self) -> dict[str, Path]:
        """By front-end, the place for its opening's output. That of any other opening goes, as it is large."""
        root = self.work_dir / "data/shared"
        digests = {name: xxh64_hexdigest(one.model_dump_json().encode()) for name, one in self._openings.items()}
        for stamp in () if self.scheduler.dry_run else list(root.glob(f"*/[!.]*/{STAMP}")):
            if stamp.parts[-3] not in digests.values():
                remove_output(stamp.parent)
        return {name: root / digest for name, digest in digests.items()}

    @planned_once
    def _shared(self, folder: Path, group: str) -> Path:
        sharers = [name for name, own in self._shared_folders.items() if own == folder]
        members = sorted({meeting for name in sharers for meeting in self._members(name, None, group)})
        opening, recordings = self._openings[sharers[0]], [self._recording(sharers[0], one) for one in members]
        source, output = self.data.source, self.data.place(folder, group)
        job = steps.RUN_OPENING(opening, recordings, source.array, self.settings.device, out_dir=output)
        size = 2 * BYTES_A_SECOND * self._seconds(members) * (opening.microphones or source.array_size or 1)
        job = job.needing(reads=(*opening.input_files(), *self.data.awaited), size=round(size))
        return self.add(job.on_gpu(any(block.uses_gpu for block in opening.blocks))).output

    @planned_once
    def _audio_files(self, frontend: str) -> dict[str, Path]:
        """The files of audio that was enhanced elsewhere: by recording, or else by segment."""
        from farfield.experiment.foreign_audio import files_for

        folder, data = self.systems.audio_folder(frontend), self.data
        parts = {part: data.part(part.set, part.name) for part in self.systems.parts_through(frontend)}
        return files_for(folder, parts) if folder and data.is_known else {}

    @planned_once
    def _imported(self, frontend: str, group: str) -> Job:
        members, files = self._members(frontend, None, group), self._audio_files(frontend)
        segments = self.data.segments_of((one for one in members if one not in files), self._wanted_ids(frontend))
        recordings = [replace(self._recording(frontend, one), sources=()) for one in members]
        own = {name: files[name] for name in (*members, *(segment.id for segment in segments)) if name in files}
        output = self.data.place(self.folder_of(frontend) / "audio", group)
        job = steps.IMPORT_AUDIO(recordings, segments, own, is_shard(group), out_dir=output)
        return self.add(job.needing(reads=self.data.awaited, size=round(self._seconds(members) * BYTES_A_SECOND)))

    def foreign_words(self, row: ForeignRow) -> Job:
        """The job that stores a file of hypotheses as a decode."""
        data, output = self.data, self.folder_of(row.name, row.turns) / f"hypotheses.{row.set}"
        manifest, form = data.manifest(row.set, "test"), data.source.settings.text
        job = steps.IMPORT_HYPOTHESES(row.path.absolute(), manifest, data.supervisions, form, row.turns, out_dir=output)
        return self.add(job.needing(size=10**6))

    def _by_meeting(self, part: Part, job_of: Callable[[str], Job]) -> dict[str, Path]:
        return {one: job_of(self.data.group_of[one]).output for one in self.data.meetings_in(part.set, part.name)}

    @planned_once
    def audio(self, part: Part) -> tuple[dict[str, Path], tuple[Path, ...]]:
        groups = self.data.groups_in(part.set, part.name)
        originals = (path for group in groups for path in self._originals(part.frontend, part.turns, group))
        return self._by_meeting(part, lambda group: self._enhanced(part.frontend, part.turns, group)), tuple(originals)

    def _originals(self, frontend: str, turns: Turns, group: str) -> tuple[Path, ...]:
        copied = self.systems.frontends[frontend].copies_audio or self.systems.audio_folder(frontend)
        return () if copied else tuple(self._enhanced(frontend, turns, group).inputs)

    def seconds(self, part: Part) -> float:
        guess = self._seconds(self.data.meetings_in(part.set, part.name)) * (1.0 if part.name == "train" else 0.1)
        return sum(segment.seconds for segment in self.data.part(part.set, part.name)) or guess

    def _features_folder(self, frontend: str, turns: Turns, features: str, speed: float) -> Path:
        return self.folder_of(frontend, turns) / features / ("" if speed == 1 else f"speed{speed:g}")

    def _feature_bytes(self, frontend: str, features: str, seconds: float) -> int:
        width = self.systems.features[features].dimension * self.systems.frontends[frontend].streams
        return round(seconds * width * _FEATURE_BYTES_A_SECOND)

    @planned_once
    def _extracted(self, frontend: str, turns: Turns, features: str, group: str, speed: float) -> Job:
        output = self.data.place(self._features_folder(frontend, turns, features, speed) / "meetings", group)
        enhanced, wanted = self._enhanced(frontend, turns, group).output, self._decoded(frontend, turns, group)
        job = steps.EXTRACT(enhanced, wanted, self.systems.features[features], speed, out_dir=output)
        size = self._feature_bytes(frontend, features, self._seconds(wanted.meetings))
        return self.add(job.needing(reads=self._originals(frontend, turns, group), size=size))

    @planned_once
    def features(self, part: Part, features: str, speed: float = 1.0) -> Path:
        output = self._features_folder(part.frontend, part.turns, features, speed) / f"{part.set}.{part.name}"
        meetings = self._by_meeting(part, lambda one: self._extracted(part.frontend, part.turns, features, one, speed))
        size = self._feature_bytes(part.frontend, features, self.seconds(part))
        return self.add(steps.GATHER(self.manifest(part), meetings, out_dir=output).needing(size=size)).output

    @cached_property
    def estimates_classes(self) -> bool:
        wanted = self._experiment.classes
        return wanted == "estimated" or (
            wanted == "auto" and not self.data.source.has_classes and bool(self.data.source.array)
        )

    @planned_once
    def _tested_meetings(self) -> set[str]:
        return {one for name in self.systems.tested_sets for one in self.data.meetings_in(name, "test")}

    @planned_once
    def _movement(self, group: str) -> Job:
        members = [meeting for meeting in self.data.groups[group] if meeting in self._tested_meetings()]
        arrays = [recording for one in members if (recording := self.data.meetings[one].array)]
        output = self.data.place(self.work_dir / "data/movement", group)
        assert self.data.source.array, "checked before any planning"
        job = steps.ESTIMATE_MOVEMENT(arrays, self.data.segments_of(members), self.data.source.array, out_dir=output)
        return self.add(job.needing(reads=self.data.awaited))

    @planned_once
    def scored_manifest(self, name: str) -> Path:
        """A set's test part, with the classes that the tables show."""
        manifest = self.data.manifest(name, "test")
        if not self.estimates_classes:
            return manifest
        labels = [self._movement(group).output for group in self.data.groups_in(name, "test")]
        output = self.work_dir / "data/movement" / f"{name}.test"
        return self.add(steps.RELABEL(manifest, labels, out_dir=output)).output / "segments.jsonl.gz"

    def scored_turns(self, row: SystemKey) -> Path:
        """The manifest by whose ids `words` gives them."""
        return self.turns.of_part(row.test) / TURNS if row.turns == "estimated" else self.manifest(row.test)

    def words(self, row: SystemKey) -> Job:
        """The job that gives a row's words as they are scored."""
        decode = self.decode(row)
        if not row.whole:
            return decode
        output = decode.output.with_name(decode.output.name.replace(".decode.", ".by_turn.", 1))
        (enhanced, originals), decoded = self.audio(row.test), self.manifest(row.test)
        job = steps.WORDS_BY_TURN(decode.output, decoded, self.scored_turns(row), enhanced, out_dir=output)
        return self.add(job.needing(reads=originals))

    def runtimes(self, rows: Iterable[SystemKey]) -> list[Job]:
        """The jobs that make whole the folders of these rows' trained models."""
        models = dict.fromkeys(row.model for row in rows if self.trained(row.model))
        return [self.runtime(row for row in self.systems.rows if row.model == model) for model in models]

    def signal_measures(self, key: SystemKey) -> list[Job]:
        """SDR and STOI of a system's test segments, where it has one signal and a simulator left the true one."""
        measurable = self.data.is_known and self.data.rooms and self.systems.frontends[key.frontend].streams == 1
        if not (self._experiment.measure_signals and measurable) or key.whole:
            return []
        return [job for group in self.data.groups_in(key.set, "test") if (job := self._measured(key.frontend, group))]

    @planned_once
    def _measured(self, frontend: str, group: str) -> Job | None:
        corpus, enhanced = self.data.source.corpus_dir, self._enhanced(frontend, "given", group)
        members, tested = self._members(frontend, "given", group), self._wanted_ids(frontend, ("test",))
        truths = {one: sorted((corpus / one).glob("audio/*.Direct-*.wav")) for one in members}
        if not (segments := self.data.segments_of((one for one, truth in truths.items() if truth), tested)):
            return None
        folder = corpus if is_shard(group) else corpus / group
        reads = (*(path for truth in truths.values() for path in truth), *enhanced.inputs)
        output = self.data.place(self.folder_of(frontend) / "signal", group)
        job = steps.MEASURE(enhanced.output, folder, segments, out_dir=output)
        return self.add(job.needing(reads=reads, only={folder: ()}))
