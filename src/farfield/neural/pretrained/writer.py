"""What Whisper and the transducers share: they write text as people do."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from farfield.audio import SAMPLE_RATE
from farfield.corpus.manifests import Segment

Read = Callable[[Segment], np.ndarray | None]  # [samples], or None where there is no audio

# A short remark is often taken for another language, so only a longer one may depart from the usual language.
LEAST_TO_SWITCH = 3 * SAMPLE_RATE


class Written(NamedTuple):
    """A word as a model writes it. Times are samples from the start of its segment."""

    text: str
    start: int
    end: int
    english: bool = False


class Writer(Protocol):
    precision: str

    def write(self, segments: Sequence[Segment], read: Read) -> tuple[dict[Segment, list[Written]], str | None]:
        """The words of those segments that have audio, and their usual language if the model can tell."""


def with_audio(segments: Iterable[Segment], read: Read) -> Iterator[tuple[Segment, np.ndarray]]:
    return ((segment, samples) for segment in segments if (samples := read(segment)) is not None)
