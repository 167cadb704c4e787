"""Multi-channel audio at 16 kHz that is read a piece at a time, wherever it is kept."""

import os
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from farfield.audio import SAMPLE_RATE

CHUNK_SAMPLES = 10 * SAMPLE_RATE


class Signal(ABC):
    """Audio with random access and full scale 1.0. Any number of threads may read at once."""

    def __init__(self, channels: Iterable[int], num_samples: int) -> None:
        self.channels = tuple(channels)  # for each row, the recording's channel number, from 0
        self.num_channels = len(self.channels)
        self.num_samples = num_samples

    @property
    def ends(self) -> list[int]:
        """For each row, the sample from which on it is only padding."""
        return [self.num_samples] * self.num_channels

    def read(self, start: int = 0, stop: int | None = None) -> np.ndarray:
        """A new float32 [channels, stop - start]; zeros where the range lies before 0 or past the end."""
        stop = self.num_samples if stop is None else stop
        out = np.zeros((self.num_channels, max(stop - start, 0)), np.float32)
        first, last = max(start, 0), min(stop, self.num_samples)
        if first < last:
            self._fill(out[:, first - start : last - start], first, range(self.num_channels))
        return out

    def chunks(self, size: int = CHUNK_SAMPLES) -> Iterator[np.ndarray]:
        """The whole signal in consecutive pieces [channels, size]; the last may be shorter."""
        for start in range(0, self.num_samples, size):
            yield self.read(start, min(start + size, self.num_samples))

    def select(self, rows: Iterable[int]) -> Signal:
        """Some of the rows, in the given order. Nothing is copied."""
        return SomeChannels(self, list(rows))

    @abstractmethod
    def _fill(self, out: np.ndarray, start: int, rows: Sequence[int]) -> None:
        """Put `rows`, from sample `start`, into the zeroed `out`, which lies within the signal."""


class SomeChannels(Signal):
    """A view of some rows of another signal."""

    def __init__(self, whole: Signal, rows: list[int]) -> None:
        super().__init__((whole.channels[row] for row in rows), whole.num_samples)
        self._whole, self._rows = whole, rows

    @property
    def ends(self) -> list[int]:
        ends = self._whole.ends
        return [ends[row] for row in self._rows]

    def is_view_of(self, signal: Signal) -> bool:
        return self._whole is signal or (isinstance(self._whole, SomeChannels) and self._whole.is_view_of(signal))

    def _fill(self, out: np.ndarray, start: int, rows: Sequence[int]) -> None:
        self._whole._fill(out, start, [self._rows[row] for row in rows])


class Excerpt(Signal):
    """A view of another signal from `start` to `stop`."""

    def __init__(self, whole: Signal, start: int, stop: int) -> None:
        super().__init__(whole.channels, stop - start)
        self._whole, self._start = whole, start

    @property
    def ends(self) -> list[int]:
        return [min(max(end - self._start, 0), self.num_samples) for end in self._whole.ends]

    def _fill(self, out: np.ndarray, start: int, rows: Sequence[int]) -> None:
        self._whole._fill(out, self._start + start, rows)


class ArraySignal(Signal):
    """Samples [channels, samples] that are already in memory."""

    def __init__(self, samples: np.ndarray) -> None:
        super().__init__(range(len(samples)), samples.shape[1])
        self._samples = samples

    def _fill(self, out: np.ndarray, start: int, rows: Sequence[int]) -> None:
        out[:] = self._samples[rows, start : start + out.shape[1]]


class _Spool(Signal):
    def __init__(self, descriptor: int, width: int, num_samples: int) -> None:
        super().__init__(range(width), num_samples)
        self._descriptor = descriptor

    def _fill(self, out: np.ndarray, start: int, rows: Sequence[int]) -> None:
        # Not a memory map, whose pages would count as this process's memory.
        frame = 4 * self.num_channels
        for offset in range(0, out.shape[1], CHUNK_SAMPLES):
            part = out[:, offset : offset + CHUNK_SAMPLES]
            data = os.pread(self._descriptor, part.shape[1] * frame, (start + offset) * frame)
            part[:] = np.frombuffer(data, np.float32).reshape(-1, self.num_channels).T[rows]


@contextmanager
def spool(chunks: Iterable[np.ndarray], folder: Path | None) -> Iterator[Signal]:
    """Keep consecutive pieces [channels, samples] in a nameless file in `folder`, which no kill can leave behind."""
    with tempfile.TemporaryFile(dir=folder) as file:
        width = length = 0
        for chunk in chunks:
            file.write(np.ascontiguousarray(chunk.T, np.float32).data)
            width, length = len(chunk), length + chunk.shape[1]
        file.flush()
        yield _Spool(file.fileno(), width, length)
