"""Where an experiment's corpus comes from and what it has."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from farfield.audio.geometry import ArrayGeometry, load_array
from farfield.corpus import ami
from farfield.corpus.layout import ARRAY_FILE, find_audio
from farfield.corpus.own.checks import has_amis_layout
from farfield.corpus.own.conversion import by_shard
from farfield.corpus.own.importer import VALIDATOR
from farfield.corpus.own.survey import CONVERTED, CorpusSurvey, Surveyor
from farfield.corpus.tables import Problems
from farfield.errors import InputError
from farfield.experiment import steps
from farfield.experiment.settings import CorpusSettings
from farfield.experiment.state import Sources
from farfield.experiment.sweeps import MODEL, variants_of
from farfield.frontend.chain import Frontend
from farfield.jobs.outputs import STAMP, remove_output
from farfield.jobs.scheduler import Scheduler
from farfield.recognisers.finding import Models
from farfield.simulate.records import MeasuredArray
from farfield.simulate.responses import measured_array


def _is_ready_made(model: str) -> bool:
    """Whether a model needs neither training nor the experiment's language model."""
    variants = [MODEL.parse("", one.content, one.origin) for one in variants_of(MODEL, model)]
    needs = [recogniser.needs() for recogniser in variants or [Models()[model]]]
    return all(not one.training and one.decoders[:1] == ("greedy",) for one in needs)


def default_experiment(sources: Sources, models: Sequence[str] = ()) -> str:
    """The experiment that runs when none is named. `models` are those that --model gives."""
    if not sources.corpus or has_amis_layout(sources.corpus):
        return "demo"
    return "room" if models and all(map(_is_ready_made, models)) else "own"


class CorpusSource:
    def __init__(self, corpus: CorpusSettings, sources: Sources, work_dir: Path, scheduler: Scheduler) -> None:
        self._data_dir, self._scheduler = work_dir / "data", scheduler
        self.settings, self.sources = corpus, sources
        self.corpus_dir = sources.corpus or work_dir / "corpus"
        self.simulation = None if sources.corpus else corpus.simulate
        self.download = None if sources.corpus else corpus.download
        self._check_sources()

    def _check_sources(self) -> None:
        sources, name = self.sources, self.settings.name
        for option, path in sources:
            if path and not path.exists():
                raise InputError(f"--{option} {path}: no such file or folder")
        if not (sources.corpus or self.simulation or self.download):
            raise InputError(f"the experiment neither simulates nor downloads '{name}'; give --corpus DIR")
        for option in ("speech", "responses"):
            if getattr(sources, option) and not self.simulation:
                raise InputError(f"--{option} is for simulating meetings, and this run has a corpus already")
        if self.simulation and self.settings.needs_responses and not sources.responses:
            raise InputError(f"'{name}' is simulated in measured rooms; give --responses DIR")
        if self.simulation and self.settings.needs_speech and not sources.speech:
            raise InputError(f"'{name}' is simulated from recorded speech; give --speech DIR")
        if sources.annotations and self.own:
            raise InputError(f"--annotations is for AMI's layout, and {sources.corpus} has transcripts of its own")

    @cached_property
    def own(self) -> CorpusSurvey | None:
        """A corpus that is not in AMI's layout, read before any work so that its faults are refused at once."""
        if not self.sources.corpus or has_amis_layout(self.corpus_dir):
            return None
        surveyor = Surveyor(self.corpus_dir, self.settings.run_commands, self._data_dir)
        survey = surveyor.survey(remember=not self._scheduler.dry_run)
        # A problem may lie in converted audio that is out of date, unless there is none yet.
        if not survey.problems or survey.pending < len(survey.conversions):
            survey = surveyor.survey(remember=True) if self._convert(survey) else survey
        Problems(survey.problems).refuse(VALIDATOR)
        return survey

    def _convert(self, survey: CorpusSurvey) -> bool:
        """Bring the converted audio up to date. False if there is none, or this is a dry run."""
        folder, jobs = self._data_dir / CONVERTED, []
        for shard, own in by_shard(survey.conversions).items():
            jobs.append(self._scheduler.add(steps.CONVERT(own, out_dir=folder / shard)))
        self._scheduler.run(jobs)
        if self._scheduler.dry_run:
            return False
        for stale in {stamp.parent for stamp in folder.glob(f"?/{STAMP}")} - {job.output for job in jobs}:
            remove_output(stale)
        return bool(jobs)

    @cached_property
    def test_parts(self) -> list[str]:
        """Where there are several, each is a set in place of `official`."""
        return self.own.tests if self.own and self.settings.split not in ("test", "dev", "pretrained") else []

    @cached_property
    def _measured(self) -> MeasuredArray | None:
        return None if self.own else measured_array(self.sources.responses, self.sources.corpus)

    @cached_property
    def has_headsets(self) -> bool:
        if self.own:
            return self.own.has_headsets
        return not self.sources.corpus or any(files.headset for files in find_audio(self.corpus_dir).values())

    @cached_property
    def has_classes(self) -> bool:
        return not self.own or self.own.has_classes

    @cached_property
    def array_size(self) -> int | None:
        """The most channels that a recording has; None if there are only headsets."""
        if self.own:
            return max(map(len, self.own.layouts.values()), default=None)
        return self._measured.size if self._measured else ami.ARRAY_SIZE

    @cached_property
    def array(self) -> ArrayGeometry | None:
        """The geometry that the experiment names, or else the corpus's own. Only AMI's layout implies AMI's circle."""
        name = self.settings.array
        if "array" not in self.settings.model_fields_set:
            beside = self.corpus_dir / ARRAY_FILE
            if self._measured and not beside.is_file():
                return self._measured.geometry
            name = str(beside) if beside.is_file() else None if self.own else name
        array = load_array(name) if name else None
        if array and self.own:
            self.own.check_geometry(array, f"array {name}")
        return array

    def suits(self, frontend: Frontend) -> bool:
        """Whether every recording has what a front-end works with, so that none is refused or dropped for it."""
        if frontend.uses_headsets:
            return self.has_headsets and not (self.own and self.own.without_headset)
        if self.lack(frontend) or (frontend.needs_geometry and not self.array):
            return False
        layouts = self.own.layouts.values() if self.own else [list(range(self.array_size or 0))]
        combines = any(block.gives != "streams" for block in frontend.blocks)
        wanted = set(frontend.array_channels or ())
        return all(wanted <= set(channels) and (len(channels) > 1 or not combines) for channels in layouts)

    def lack(self, frontend: Frontend) -> str | None:
        """The kind of microphone that a front-end needs and a user's corpus does not have."""
        from farfield.frontend.beamformer import SteeredBeamformer

        if not (corpus := self.own) or (frontend.uses_headsets and corpus.has_headsets):
            return None
        if frontend.uses_headsets:
            meeting, speaker = corpus.without_headset
            return f"{frontend.name} needs headsets, and {speaker} has none in {meeting}"
        if not corpus.layouts:
            return f"{frontend.name} needs an array, and there are only headsets"
        single = [name for name, channels in corpus.layouts.items() if len(channels) == 1]
        if single and not corpus.pending and any(isinstance(block, SteeredBeamformer) for block in frontend.blocks):
            return f"{frontend.name} needs two or more channels, and {single[0]} has one"
        return None
