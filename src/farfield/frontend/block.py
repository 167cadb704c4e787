"""What a block of a front-end is, and what it is told about the meeting."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Literal

import numpy as np

from farfield.audio.signal import Signal
from farfield.choices import Device
from farfield.corpus.manifests import Segment
from farfield.errors import InputError
from farfield.jobs.own_files import paths_in
from farfield.settings import Settings


@dataclass(frozen=True)
class Context:
    """All that a block knows besides its audio."""

    name: str = "audio"  # of the meeting or file, for messages
    activity: Sequence[Segment] = ()  # who speaks when, in order of time, cut to the audio's length
    wanted: Sequence[Segment] = ()  # what a per-segment block must give; ordered and cut likewise, and none is empty
    positions: np.ndarray | None = None  # [channels, 3] in metres, one row for each row of the block's audio
    device: Device = "auto"
    side_dir: Path | None = None

    def save(self, name: str, **arrays: np.ndarray) -> None:
        """Keep a side output as `<name>.npz` beside the enhanced audio, if the caller keeps any."""
        if self.side_dir is not None:
            np.savez(self.side_dir / f"{name}.npz", allow_pickle=False, **arrays)


class Block(Settings):
    """A step of a front-end. Its fields are its settings in the YAML file.

    `gives` is one "signal" for the recording, several "streams", or one signal for each of the wanted "segments".
    """

    gives: ClassVar[Literal["signal", "streams", "segments"]] = "signal"
    uses_gpu: ClassVar[bool] = False  # True if it runs on `context.device`; only then does its job get a GPU
    copies_audio: ClassVar[bool] = True  # False if `process` only ever returns `audio.select(...)`

    @property
    def needs_activity(self) -> bool:
        return False

    @property
    def needs_geometry(self) -> bool:
        return False

    def input_files(self) -> Iterable[Path]:
        """The files and folders that it reads, whose change redoes its jobs; by default, those in its settings."""
        return paths_in(self)

    def output_channels(self, given: int | None) -> int | None:
        """How many channels come out when `given` go in; None if that depends on the recording."""
        return given if self.gives == "streams" else 1

    def process(self, audio: Signal, context: Context) -> Signal | Iterable[np.ndarray]:
        """Yield consecutive pieces [channels, samples] (or [samples]), aligned with `audio` and as long in all.

        A block that only chooses channels returns `audio.select(rows)`. `audio` may be read many times and in any
        order at the cost of reading a file: earlier blocks are not run again.
        """
        raise NotImplementedError(f"{type(self).__name__} must define process()")


class SegmentBlock(Block):
    """A block that gives one signal a segment, and so ends its chain. Override either method."""

    gives = "segments"

    def process_segment(self, audio: Signal, segment: Segment, context: Context) -> np.ndarray:
        """One segment's signal, of `segment.end - segment.start` samples."""
        raise NotImplementedError(f"{type(self).__name__} must define process_segment()")

    def process_segments(self, audio: Signal, context: Context) -> Iterator[tuple[Segment, np.ndarray | Exception]]:
        """Each of `context.wanted`, in any fixed order, with its samples or the exception that stopped it."""
        for segment in context.wanted:
            try:
                yield segment, self.process_segment(audio, segment, context)
            except InputError, OSError, MemoryError:  # not the segment's doing, and so not to be scored as its loss
                raise
            except Exception as error:
                yield segment, error
