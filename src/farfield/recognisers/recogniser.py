"""What a recogniser is: it says what it needs, plans its own jobs, and can be loaded for use."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Self

import numpy as np

from farfield.audio import to_samples
from farfield.choices import Decoder, Device
from farfield.corpus.manifests import Segment
from farfield.decode.hypotheses import Hypotheses, equal_spans
from farfield.errors import InputError
from farfield.jobs.job import Job
from farfield.jobs.own_files import files_behind, paths_in
from farfield.neural.pretrained.writer import Written
from farfield.recognisers import steps
from farfield.recognisers.keys import ModelKey, SystemKey
from farfield.settings import Settings

if TYPE_CHECKING:
    from farfield.recognisers.plan import Catalogue, Plan


class Needs(NamedTuple):
    features: str | None = None  # its usual ones, in conf/features; None if it hears audio
    streams: int | Literal["as trained", "any"] = 1
    training: bool = False
    gpu: bool = False  # whether `train` and `load` use their `device`; only then do their jobs get a GPU
    adaptation: str | None = None  # its usual one, if it takes those of conf/adaptation
    decoders: tuple[Decoder, ...] = ("greedy",)  # its own first. With none, it always uses the language model
    own_lm: str = "none"  # what the tables call its language model, where it does not use the experiment's
    seed: bool = False  # whether its front-end must be in the experiment's `start_from`
    skips_speech: bool = False  # whether it may pass over whole sentences, which `transcribe` then gives it again

    def takes(self, streams: int) -> bool:
        return self.streams in (streams, "as trained", "any")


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


def one_by_one(
    recognise: Callable[[np.ndarray], str | Iterable[tuple[str, float, float]]], english: bool = False
) -> Recognise:
    """Wrap a function of one segment's [samples] that gives a text, or each word with its start and end in seconds."""
    from farfield.decode.written import scored_words

    def written(samples: np.ndarray) -> list[Written]:
        if not isinstance(found := recognise(samples), str):
            return [Written(text, to_samples(start), to_samples(end), english) for text, start, end in found]
        spans = equal_spans(0, len(samples), len(found.split()))
        return [Written(text, *span, english) for text, span in zip(found.split(), spans, strict=True)]

    return lambda utterances: {segment.id: scored_words(written(audio[0]), segment) for segment, audio in utterances}


class Recogniser(Settings):
    """A kind of model. Its fields are the settings in its file in `conf/model`."""

    def needs(self) -> Needs:
        return Needs(training=type(self).train is not Recogniser.train)

    def load(self, folder: Path | None, device: Device) -> Recognise:
        """Do all that is needed only once. `folder` is what training made, if it is trained."""
        raise NotImplementedError(f"{type(self).__name__} must define load()")

    def train(self, utterances: Utterances, device: Device, folder: Path) -> None:
        """Learn from the segments' audio and words, and store the result in `folder`."""
        raise NotImplementedError(f"{type(self).__name__} must define train()")

    def input_files(self) -> Iterable[Path]:
        """The files and folders that it reads, whose change redoes its jobs; by default, those in its settings."""
        return paths_in(self)

    def own_files(self) -> list[Path]:
        """For a user's class, its source files and those that it reads."""
        return files_behind(self, Recogniser, self.input_files()) if self._is_own() else []

    def _is_own(self) -> bool:
        return not type(self).__module__.startswith("farfield.")

    def describe(self) -> dict[str, Any]:
        """All its settings, as a file in `conf/model` would give them."""
        method = {"method": f"{type(self).__module__}:{type(self).__qualname__}"} if self._is_own() else {}
        return self.model_dump(mode="json", by_alias=True) | method

    def speaking(self, language: str) -> Self:
        """The recogniser as it must be set for a language."""
        if not re.fullmatch(r"en([-_]\w+)?|english", language.lower()):
            raise InputError(f"the model knows only its training's language; for '{language}', give --model whisper")
        return self

    def parent(self, catalogue: Catalogue, key: ModelKey) -> ModelKey | None:
        """The model that training starts from."""
        return None

    def earlier_rows(self, catalogue: Catalogue, row: SystemKey) -> list[SystemKey]:
        """Rows for the stages of training that lead to this one."""
        return []

    def training_job(self, plan: Plan, key: ModelKey) -> Job:
        """The job that fills `plan.model_folder(key)`."""
        (enhanced, originals), manifest = plan.audio(key.train), plan.manifest(key.train)
        job = steps.TRAIN_ANY(self, manifest, enhanced, plan.settings.device, out_dir=plan.model_folder(key))
        return job.on_gpu(self.needs().gpu).needing(reads=originals)

    def decoding_job(self, plan: Plan, row: SystemKey) -> Job:
        """The job that writes hypotheses and a summary into `plan.decode_folder(row)`."""
        (enhanced, originals), manifest, model = plan.audio(row.test), plan.manifest(row.test), plan.trained(row.model)
        job = steps.DECODE_ANY(self, model, manifest, enhanced, plan.settings.device, out_dir=plan.decode_folder(row))
        return job.on_gpu(self.needs().gpu).needing(reads=originals)

    def graph(self, plan: Plan, row: SystemKey) -> Path | None:
        """The folder of the graph through which a row is decoded."""
        return None
