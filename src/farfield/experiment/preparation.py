"""The jobs that get a corpus and write its manifests, as far as the systems need it."""

import shutil
from functools import cached_property
from pathlib import Path

from rich.filesize import decimal

from farfield.corpus.layout import corpus_files, side_files
from farfield.corpus.manifests import PARTS
from farfield.corpus.own.importer import ImportSettings
from farfield.corpus.own.survey import CorpusSurvey
from farfield.corpus.prepare import PrepareSettings
from farfield.errors import InputError
from farfield.experiment import steps
from farfield.experiment.source import CorpusSource
from farfield.experiment.systems import Systems
from farfield.frontend.chain import Frontend
from farfield.frontend.run import check_channels
from farfield.jobs.job import Job
from farfield.jobs.outputs import STAMP, remove_output
from farfield.jobs.scheduler import Scheduler
from farfield.simulate.planning import estimated_bytes, plan_inputs
from farfield.simulate.records import TIMELINE_FILE
from farfield.simulate.render import meeting_inputs

ALL_MEETINGS = "<meetings>"  # stands for the meetings in a dry run, before they are known


class Preparation:
    def __init__(self, source: CorpusSource, systems: Systems, work_dir: Path, scheduler: Scheduler) -> None:
        self.source, self._systems, self._work_dir, self._scheduler = source, systems, work_dir, scheduler
        self._corpus_dir, self._simulation = source.corpus_dir, source.simulation
        self.undownloaded = 0  # bytes, in a dry run
        if not source.own and self._channels and self._channels[-1] >= (size := source.array_size or 0):
            raise InputError(f"a front-end reads channel {self._channels[-1] + 1}; the array has {size}")

    @property
    def _frontends(self) -> list[Frontend]:
        return [self._systems.frontends[name] for name in self._systems.frontend_names()]

    @property
    def _channels(self) -> tuple[int, ...]:
        """Those of AMI's array that the front-ends read."""
        every = range(self.source.array_size or 0)
        read = (every if one.array_channels is None else one.array_channels for one in self._frontends)
        return tuple(sorted({channel for channels in read for channel in channels}))

    @property
    def _headsets(self) -> bool:
        return any(one.uses_headsets for one in self._frontends)

    def download(self, dry_run: bool, allowed: bool) -> int:
        """Complete the download, if this corpus is one. Returns the bytes that a dry run leaves to fetch."""
        if not self.source.download:
            return 0
        from farfield.corpus.download import download_ami, plan_download

        wanted, annotations = (
            (self.source.download.meetings, self._channels, self._headsets),
            self.source.sources.annotations,
        )
        used = self._systems.parts_used()
        is_partial = {name for name, _ in used} == {"official"} and len(used) < len(PARTS)
        parts = [part for _, part in used] if is_partial else None
        plan = plan_download(*wanted, self._corpus_dir, annotations, parts)
        if plan.files and not allowed:
            raise InputError(
                f"{self._corpus_dir} lacks {plan.size / 1e9:.1f} GB of the corpus; run with --stage 0 to download it, "
                "or give --corpus DIR"
            )
        if not dry_run:
            download_ami(self._corpus_dir, *wanted, self.source.download.url, annotations, parts)
        self.undownloaded = plan.size if dry_run else 0
        return self.undownloaded

    @cached_property
    def _simulated_bytes(self) -> int:
        speech, annotations = self.source.sources.speech, self.source.sources.annotations
        return estimated_bytes(self._simulation, speech, annotations) if self._simulation else 0

    @cached_property
    def corpus_jobs(self) -> list[Job]:
        if not self._simulation:
            return []
        add, sources = self._scheduler.add, self.source.sources
        origin, plans_dir = (sources.speech, sources.annotations), self._work_dir / "data/plans"
        planning = steps.PLAN_MEETINGS(self._simulation, *origin, responses=sources.responses, out_dir=plans_dir)
        plan = add(planning.needing(reads=tuple(plan_inputs(*origin, responses=sources.responses))))
        if not self._scheduler.makes([plan]):
            output = self._corpus_dir / ALL_MEETINGS
            return [add(steps.RENDER_MEETING(plan.output, out_dir=output).needing(size=self._simulated_bytes))]
        plans = sorted(plan.output.glob("[!.]*.json"), key=lambda path: (-path.stat().st_size, path))
        missing = sum(not (self._corpus_dir / path.stem).exists() for path in plans)
        size = self._simulated_bytes // len(plans) if missing or self._scheduler.dry_run else 0
        if missing * size > (free := shutil.disk_usage(self._work_dir).free):
            raise InputError(
                f"{self._work_dir}: has {decimal(free)} free, but simulating needs about {decimal(missing * size)}"
            )
        renders = {path: steps.RENDER_MEETING(path, out_dir=self._corpus_dir / path.stem) for path in plans}
        meetings = [add(job.needing(reads=tuple(meeting_inputs(path)), size=size)) for path, job in renders.items()]
        outputs = sorted(job.output for job in meetings)
        annotating = steps.ANNOTATE(outputs, out_dir=self._corpus_dir / "annotations")
        jobs = [*meetings, add(annotating.needing(only=dict.fromkeys(outputs, (TIMELINE_FILE,))))]
        if not self._scheduler.dry_run:
            for stale in {stamp.parent for stamp in self._corpus_dir.glob(f"[!.]*/{STAMP}")} - {j.output for j in jobs}:
                remove_output(stale)
        return jobs

    def _imported(self, survey: CorpusSurvey) -> Job:
        for frontend in self._frontends:
            if lack := self.source.lack(frontend):
                raise InputError(f"{self._corpus_dir}: {lack}")
            for name, channels in survey.layouts.items() if not survey.pending else ():
                check_channels(frontend, channels, name)
        chosen = self.source.settings.model_dump(include=set(ImportSettings.model_fields))
        if chosen["split"] == "pretrained":
            chosen["split"] = "dev" if self._systems.has_sweeps else "test"
        settings, data_dir = ImportSettings(**chosen, headsets=self._headsets), self._work_dir / "data"
        job = steps.IMPORT(self._corpus_dir, settings, data_dir=data_dir, out_dir=data_dir / "corpus")
        # The survey stands for all that is read from the corpus, but for the files that are read again.
        only = dict.fromkeys((self._corpus_dir, data_dir), ())
        return job.needing(reads=tuple(side_files(self._corpus_dir)), only=only, salt=survey.digest, size=1 << 20)

    @cached_property
    def prepared(self) -> Job:
        return self._scheduler.add(self._imported(self.source.own) if self.source.own else self._prepared_ami())

    def _prepared_ami(self) -> Job:
        annotations = None if self._simulation else self.source.sources.annotations
        reads = [job.output for job in self.corpus_jobs]
        if self._scheduler.makes(self.corpus_jobs):
            reads = (
                [self._corpus_dir / ALL_MEETINGS] if self.undownloaded else corpus_files(self._corpus_dir, annotations)
            )
        settings = PrepareSettings(
            strict_head_gestures=self.source.settings.strict_head_gestures,
            paper_meetings=self.source.settings.paper_meetings,
            speakers=self.source.settings.speakers,
            array_channels=self._channels,
            headsets=self._headsets,
        )
        job = steps.PREPARE(self._corpus_dir, annotations, settings, out_dir=self._work_dir / "data/corpus")
        salt = str(self._corpus_dir)  # the manifests hold absolute paths
        return job.needing(reads=tuple(reads), salt=salt, size=1 << 20)

    @property
    def estimated_bytes(self) -> int:
        """Of the audio in AMI's layout, for a dry run."""
        on_disk = [] if self._simulation else [path for path in self.prepared.reads if path.is_file()]
        return self._simulated_bytes + self.undownloaded + sum(path.stat().st_size for path in on_disk)
