"""What a recogniser is: it says what it needs, plans its own jobs, and can be loaded for use."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple, Self

import numpy as np

from farfield.choices import Decoder, Device
from farfield.corpus.manifests import Segment
from farfield.decode.hypotheses import Hypotheses
from farfield.errors import InputError
from farfield.jobs.job import Job
from farfield.recognisers.keys import ModelKey, SystemKey
from farfield.settings import Settings

if TYPE_CHECKING:
    from farfield.recognisers.plan import Catalogue, Plan


class Needs(NamedTuple):
    features: str | None = None  # its usual ones, in conf/features; None if it hears audio
    streams: Literal["one", "as trained", "any"] = "one"
    training: bool = False
    adaptation: bool = False  # whether it takes those of conf/adaptation
    decoders: tuple[Decoder, ...] = ("greedy",)  # its own first. With none, it always uses the language model
    seed: bool = False  # whether its front-end must be in the experiment's `start_from`


@dataclass(frozen=True)
class Utterances:
    """Segments of enhanced audio. Those of one speaker are normalised and adapted to together."""

    segments: Sequence[Segment]
    read: Callable[[Segment], np.ndarray | None]  # float32 [streams, samples] at 16 kHz; None where it failed
    scratch: Path | None = None  # for temporary files

    def read_one(self, segment: Segment) -> np.ndarray | None:
        """[samples], for a recogniser of one stream."""
        return None if (streams := self.read(segment)) is None else streams[0]

    def __iter__(self) -> Iterator[tuple[Segment, np.ndarray]]:
        """Each segment that has audio, with its samples."""
        return ((segment, samples) for segment in self.segments if (samples := self.read(segment)) is not None)


Recognise = Callable[[Utterances], Hypotheses]  # a segment that it leaves out has failed


class Recogniser(Settings):
    """A kind of model. Its fields are the settings in its file in `conf/model`."""

    def needs(self) -> Needs:
        return Needs()

    def load(self, folder: Path | None, device: Device) -> Recognise:
        """Do all that is needed only once. `folder` is what training made, if it is trained."""
        raise NotImplementedError(f"{type(self).__name__} must define load()")

    def speaking(self, language: str) -> Self:
        """The recogniser as it must be set for a language."""
        if not re.fullmatch(r"en([-_]\w+)?|english", language.lower()):
            raise InputError(f"the model knows only its training's language; for '{language}', give --model whisper")
        return self

    def parent(self, catalogue: "Catalogue", key: ModelKey) -> ModelKey | None:
        """The model that training starts from."""
        return None

    def earlier_rows(self, catalogue: "Catalogue", row: SystemKey) -> list[SystemKey]:
        """Rows for the stages of training that lead to this one."""
        return []

    def training_job(self, plan: "Plan", key: ModelKey) -> Job:
        """The job that fills `plan.model_folder(key)`."""
        raise NotImplementedError

    def decoding_job(self, plan: "Plan", row: SystemKey) -> Job:
        """The job that writes hypotheses and a summary into `plan.decode_folder(row)`."""
        raise NotImplementedError
