"""What a recogniser may ask of an experiment while it plans its jobs."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Literal

from pydantic import Field

from farfield.choices import Device, Turns
from farfield.decode.k2_settings import K2Settings
from farfield.decode.settings import DecodeSettings
from farfield.errors import InputError
from farfield.features.settings import load_features
from farfield.frontend.chain import load_frontend
from farfield.gmm.settings import load_adaptation
from farfield.jobs.job import Job
from farfield.jobs.outputs import RUNTIME
from farfield.lang.settings import LangSettings
from farfield.recognisers import steps
from farfield.recognisers.finding import Models
from farfield.recognisers.keys import ModelKey, Part, SystemKey
from farfield.recognisers.recogniser import Recogniser
from farfield.settings import Confs, Settings

planned_once = cache  # however many jobs rest on one; a plan lives as long as its process


class RecognitionSettings(Settings):
    """The keys of an experiment file that recognisers read."""

    start_from: dict[str, str] = Field(default_factory=dict)  # front-ends, and whose models theirs start from
    lang: LangSettings = Field(default_factory=LangSettings)
    decode: DecodeSettings = Field(default_factory=DecodeSettings)
    k2: K2Settings = Field(default_factory=K2Settings)
    device: Device = "auto"
    gmm_device: Literal["cpu", "cuda"] = "cpu"  # for GMMs' likelihoods and statistics


class Catalogue(ABC):
    """An experiment's conf files, and which model starts from which."""

    def __init__(self, settings: RecognitionSettings) -> None:
        self.frontends = Confs("frontend", load_frontend)
        self.features = Confs("features", load_features)
        self.models = Models()
        self.adaptations = Confs("adaptation", load_adaptation)
        self.seeds = {self.frontends.add(one): self.frontends.add(seed) for one, seed in settings.start_from.items()}

    @abstractmethod
    def has_headsets(self) -> bool: ...

    def ancestry(self, model: ModelKey) -> list[ModelKey]:
        """The models that lead to this one, from the flat start to itself."""
        line = [model]
        while parent := self.models[line[0].name].parent(self, line[0]):
            if parent in line:
                raise InputError(f"model '{parent.name}' comes after itself; check 'after' in conf/model")
            line.insert(0, parent)
        return line


class Plan(ABC):
    """Each method plans the jobs behind what it returns."""

    def __init__(self, settings: RecognitionSettings, catalogue: Catalogue, work_dir: Path) -> None:
        self.settings, self.catalogue, self.work_dir = settings, catalogue, work_dir

    @abstractmethod
    def add(self, job: Job) -> Job: ...

    @abstractmethod
    def lang(self, training: str, rescoring: LangSettings | None = None) -> Job: ...

    @abstractmethod
    def manifest(self, part: Part) -> Path: ...

    @abstractmethod
    def audio(self, part: Part) -> tuple[dict[str, Path], tuple[Path, ...]]:
        """The enhanced folders by meeting, and the original files that they point to."""

    @abstractmethod
    def features(self, part: Part, features: str, speed: float = 1.0) -> Path: ...

    @abstractmethod
    def seconds(self, part: Part) -> float:
        """The length of its speech; a guess in a dry run before the sets are drawn."""

    def folder_of(self, frontend: str, turns: Turns = "given") -> Path:
        return self.work_dir / "exp" / (frontend if turns == "given" else f"{frontend}.{turns}")

    def model_folder(self, key: ModelKey, ending: str = "") -> Path:
        return self.part_folder(key, key.train, ending)

    def part_folder(self, key: ModelKey, part: Part, ending: str) -> Path:
        """A place for what a model makes of a part."""
        inputs = f"{key.features}/{key.training}.{key.norm}" if key.features else f"pretrained/{key.training}"
        borrowed = "" if key.frontend == part.frontend else f".of_{key.frontend}"
        return self.folder_of(part.frontend, part.turns) / inputs / f"{key.name}{borrowed}{ending}"

    def decode_folder(self, row: SystemKey) -> Path:
        tested = f"{row.set}.for_{row.trained_for}" if row.trained_for else row.set
        tested += ".dev" if row.on_dev else ""
        return self.part_folder(row.model, row.test, f".decode.{tested}.{row.decoder or row.adaptation}")

    def _add_for(self, recogniser: Recogniser, job: Job) -> Job:
        """An edit to a user's class, or the choice of another one, redoes its jobs."""
        if files := recogniser.own_files():
            job = job.needing(reads=(*job.reads, *files), salt=(job.salt, recogniser.describe()))
        return self.add(job)

    @planned_once
    def model(self, key: ModelKey) -> Path:
        recogniser = self.catalogue.models[key.name]
        return self._add_for(recogniser, recogniser.training_job(self, key)).output

    def trained(self, key: ModelKey) -> Path | None:
        """A model's folder, unless it is used as it comes."""
        return self.model(key) if self.catalogue.models[key.name].needs().training else None

    @planned_once
    def decode(self, row: SystemKey) -> Job:
        recogniser = self.catalogue.models[row.model.name]
        job = recogniser.decoding_job(self, row)
        return self._add_for(recogniser, job.needing(size=job.size or 10**6))

    def runtime(self, rows: Iterable[SystemKey]) -> Job:
        """The job that makes a model's folder whole, given its rows. The weights are those of its own front-end."""
        row = min(rows, key=lambda one: (not one.uses_lm, one.frontend != one.model.frontend, self.decode_folder(one)))
        recogniser, model = self.catalogue.models[row.model.name], self.model(row.model)
        graph = recogniser.graph(self, row)
        job = steps.WRITE_RUNTIME(
            recogniser.describe(),
            self.catalogue.frontends[row.model.frontend],
            lang_and_graph=(self.lang(row.model.training).output, graph) if graph else (),
            search=self.settings.decode,
            decode_dir=self.decode(row).output if graph else None,
            out_dir=model / RUNTIME,
        )
        return self.add(job.needing(reads=(model,)))
