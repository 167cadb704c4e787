"""Where an experiment's corpus comes from and what it has, with the jobs that get and prepare it."""

import logging
import shutil
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from rich.filesize import decimal

from farfield.audio.geometry import ArrayGeometry, load_array
from farfield.corpus import ami
from farfield.corpus.layout import ARRAY_FILE, corpus_files, find_audio
from farfield.corpus.manifests import PARTS, UNLABELLED
from farfield.corpus.own.checks import OwnCorpus, read_corpus, reader_of
from farfield.corpus.own.importer import VALIDATOR, ImportSettings
from farfield.corpus.prepare import PrepareSettings
from farfield.errors import InputError
from farfield.experiment import steps
from farfield.experiment.state import Sources
from farfield.experiment.systems import Systems
from farfield.frontend.chain import Frontend
from farfield.frontend.run import check_channels
from farfield.jobs.job import Job
from farfield.jobs.outputs import STAMP, remove_output
from farfield.jobs.scheduler import Scheduler
from farfield.simulate.planning import estimated_bytes, plan_inputs
from farfield.simulate.records import TIMELINE_FILE
from farfield.simulate.render import meeting_inputs

logger = logging.getLogger(__name__)

ALL_MEETINGS = "<meetings>"  # stands for the meetings in a dry run, before they are known


def _lack(corpus: OwnCorpus, frontend: Frontend) -> str | None:
    """The kind of microphone that a front-end needs and a corpus does not have."""
    from farfield.frontend.beamformer import SteeredBeamformer

    if frontend.uses_headsets:
        if corpus.has_headsets:
            return None
        meeting, speaker = min(corpus.without_headset.items())
        return f"{frontend.name} needs headsets, and {speaker} has none in {meeting}"
    if not corpus.arrays:
        return f"{frontend.name} needs an array, and there are only headsets"
    single = [name for name, recording in corpus.arrays.items() if len(recording.channels) == 1]
    if single and any(isinstance(block, SteeredBeamformer) for block in frontend.blocks):
        return f"{frontend.name} needs two or more channels, and {single[0]} has one"
    return None


def default_experiment(sources: Sources) -> str:
    """The experiment that runs when none is named."""
    return "own" if sources.corpus and reader_of(sources.corpus) else "demo"


class Source:
    def __init__(self, systems: Systems, sources: Sources, work_dir: Path, scheduler: Scheduler) -> None:
        self.sources, self._work_dir, self._scheduler = sources, work_dir, scheduler
        self._experiment, self._corpus = systems.experiment, systems.experiment.corpus
        self.corpus_dir = sources.corpus or work_dir / "corpus"
        self.simulation = None if sources.corpus else self._corpus.simulate
        self._download = None if sources.corpus else self._corpus.download
        self._systems = systems
        self._undownloaded = 0  # bytes, in a dry run
        self._check_sources()
        if self.own:
            self._leave_out_unusable(self.own)

    def _check_sources(self) -> None:
        sources, name = self.sources, self._corpus.name
        for option, path in sources:
            if path and not path.exists():
                raise InputError(f"--{option} {path}: no such file or folder")
        if not (sources.corpus or self.simulation or self._download):
            raise InputError(f"the experiment neither simulates nor downloads '{name}'; give --corpus DIR")
        if sources.speech and not self.simulation:
            raise InputError("--speech is for simulating meetings, and this run has a corpus already")
        if self.simulation and self._corpus.needs_speech and not sources.speech:
            raise InputError(f"'{name}' is simulated from recorded speech; give --speech DIR")
        if sources.annotations and self.own:
            raise InputError(f"--annotations is for AMI's layout, and {sources.corpus} has transcripts of its own")
        if self._channels and self._channels[-1] >= ami.ARRAY_SIZE and not self.own:
            raise InputError(f"a front-end reads channel {self._channels[-1] + 1}; the array has {ami.ARRAY_SIZE}")

    def _leave_out_unusable(self, corpus: OwnCorpus) -> None:
        """So that any experiment runs on a plainer corpus. A front-end that `--frontend` asks for is refused later."""
        systems = self._systems
        named = sorted({systems.frontends.add(one) for grid in self._experiment.systems for one in grid.frontend})
        lacks = {name: lack for name in named if (lack := _lack(corpus, systems.frontends[name]))}
        if lacks and (usable := [key for key in systems.rows if key.frontend not in lacks]):
            systems.rows = usable
            for lack in lacks.values():
                logger.warning("%s, so its rows are left out", lack)

    @cached_property
    def own(self) -> OwnCorpus | None:
        """A corpus that is not in AMI's layout, read before any work so that its faults are refused at once."""
        if not (self.sources.corpus and reader_of(self.corpus_dir)):
            return None
        corpus = read_corpus(self.corpus_dir)
        corpus.problems.refuse(VALIDATOR)
        return corpus

    @property
    def _frontends(self) -> list[Frontend]:
        return [self._systems.frontends[name] for name in self._systems.frontend_names()]

    @property
    def _channels(self) -> tuple[int, ...]:
        """Those of AMI's array that the front-ends read."""
        read = (range(ami.ARRAY_SIZE) if one.array_channels is None else one.array_channels for one in self._frontends)
        return tuple(sorted({channel for channels in read for channel in channels}))

    @property
    def _headsets(self) -> bool:
        return any(one.uses_headsets for one in self._frontends)

    @cached_property
    def has_headsets(self) -> bool:
        if self.own:
            return self.own.has_headsets
        return not self.sources.corpus or any(files.headset for files in find_audio(self.corpus_dir).values())

    @cached_property
    def has_classes(self) -> bool:
        return not self.own or any(segment.movement != UNLABELLED for segment in self.own.segments)

    @cached_property
    def array_size(self) -> int | None:
        """The most channels that a recording has; None if there are only headsets."""
        if self.own:
            return max((len(recording.channels) for recording in self.own.arrays.values()), default=None)
        return ami.ARRAY_SIZE

    @cached_property
    def array(self) -> ArrayGeometry | None:
        """The geometry that the experiment names, or else the corpus's own. Only AMI's layout implies AMI's circle."""
        name = self._corpus.array
        if "array" not in self._corpus.model_fields_set:
            beside = self.corpus_dir / ARRAY_FILE
            name = str(beside) if beside.is_file() else None if self.own else name
        array = load_array(name) if name else None
        if array and self.own:
            self.own.check_geometry(array, f"array {name}")
        return array

    def download(self, dry_run: bool, allowed: bool) -> int:
        """Complete the download, if this corpus is one. Returns the bytes that a dry run leaves to fetch."""
        if not self._download:
            return 0
        from farfield.corpus.download import download_ami, plan_download

        wanted, annotations = (self._download.meetings, self._channels, self._headsets), self.sources.annotations
        used = self._systems.parts_used()
        is_partial = {name for name, _ in used} == {"official"} and len(used) < len(PARTS)
        parts = [part for _, part in used] if is_partial else None
        plan = plan_download(*wanted, self.corpus_dir, annotations, parts)
        if plan.files and not allowed:
            raise InputError(
                f"{self.corpus_dir} lacks {plan.size / 1e9:.1f} GB of the corpus; run with --stage 0 to download it, "
                "or give --corpus DIR"
            )
        if not dry_run:
            download_ami(self.corpus_dir, *wanted, self._download.url, annotations, parts)
        self._undownloaded = plan.size if dry_run else 0
        return self._undownloaded

    @cached_property
    def _simulated_bytes(self) -> int:
        speech, annotations = self.sources.speech, self.sources.annotations
        return estimated_bytes(self.simulation, speech, annotations) if self.simulation else 0

    @cached_property
    def corpus_jobs(self) -> list[Job]:
        if not self.simulation:
            return []
        add, origin = self._scheduler.add, (self.sources.speech, self.sources.annotations)
        reads = tuple(plan_inputs(*origin))
        plan = add(Job(steps.PLAN_MEETINGS, self._work_dir / "data/plans", (self.simulation, *origin), reads))
        if not self._scheduler.makes([plan]):
            output = self.corpus_dir / ALL_MEETINGS
            return [add(Job(steps.RENDER_MEETING, output, (plan.output,), size=self._simulated_bytes))]
        plans = sorted(plan.output.glob("[!.]*.json"), key=lambda path: (-path.stat().st_size, path))
        missing = sum(not (self.corpus_dir / path.stem).exists() for path in plans)
        size = self._simulated_bytes // len(plans) if missing or self._scheduler.dry_run else 0
        if not self._scheduler.dry_run and missing * size > (free := shutil.disk_usage(self._work_dir).free):
            raise InputError(
                f"{self._work_dir}: has {decimal(free)} free, but simulating needs about {decimal(missing * size)}"
            )
        meetings = [
            add(Job(steps.RENDER_MEETING, self.corpus_dir / path.stem, (path,), tuple(meeting_inputs(path)), size=size))
            for path in plans
        ]
        outputs = sorted(job.output for job in meetings)
        timelines = dict.fromkeys(outputs, (TIMELINE_FILE,))
        jobs = [*meetings, add(Job(steps.ANNOTATE, self.corpus_dir / "annotations", (outputs,), only=timelines))]
        if not self._scheduler.dry_run:
            for stale in {stamp.parent for stamp in self.corpus_dir.glob(f"[!.]*/{STAMP}")} - {j.output for j in jobs}:
                remove_output(stale)
        return jobs

    def _imported(self, corpus: OwnCorpus) -> Job:
        for frontend in self._frontends:
            if lack := _lack(corpus, frontend):
                raise InputError(f"{self.corpus_dir}: {lack}")
            for recording in corpus.arrays.values():
                check_channels(frontend, recording.channels, recording.id)
        settings = ImportSettings(split=self._corpus.split, text=self._corpus.text, headsets=self._headsets)
        reads, only = (*corpus.texts, *sorted(corpus.audio)), {self.corpus_dir: ()}
        return Job(steps.IMPORT, self._work_dir / "data/corpus", (self.corpus_dir, settings), reads, only, size=1 << 20)

    @cached_property
    def prepared(self) -> Job:
        job = self._imported(self.own) if self.own else self._prepared_ami()
        return self._scheduler.add(replace(job, salt=str(self.corpus_dir)))  # the manifests hold absolute paths

    def _prepared_ami(self) -> Job:
        annotations = None if self.simulation else self.sources.annotations
        reads = [job.output for job in self.corpus_jobs]
        if self._scheduler.makes(self.corpus_jobs):
            reads = (
                [self.corpus_dir / ALL_MEETINGS] if self._undownloaded else corpus_files(self.corpus_dir, annotations)
            )
        settings = PrepareSettings(
            strict_head_gestures=self._corpus.strict_head_gestures,
            paper_meetings=self._corpus.paper_meetings,
            array_channels=self._channels,
            headsets=self._headsets,
        )
        arguments = (self.corpus_dir, annotations, settings)
        return Job(steps.PREPARE, self._work_dir / "data/corpus", arguments, tuple(reads), size=1 << 20)

    @property
    def estimated_bytes(self) -> int:
        """Of the audio in AMI's layout, for a dry run."""
        on_disk = [] if self.simulation else [path for path in self.prepared.reads if path.is_file()]
        return self._simulated_bytes + self._undownloaded + sum(path.stat().st_size for path in on_disk)
