"""Stretches of frames in which one talker is taken to speak."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Stretch:
    start: int  # frames from the recording's start
    share: np.ndarray  # for each frame, how much of it is this talker's

    @property
    def end(self) -> int:
        return self.start + len(self.share)

    def part(self, first: int, last: int) -> Stretch:
        """Counted from its own start."""
        return Stretch(self.start + first, self.share[first:last])

    def within(self, start: int, frames: int) -> np.ndarray:
        """The share of so many frames from `start`."""
        out = np.zeros(frames, np.float32)
        first, last = max(start, self.start), min(start + frames, self.end)
        if first < last:
            out[first - start : last - start] = self.share[first - self.start : last - self.start]
        return out


def joined(parts: Sequence[Stretch]) -> Stretch:
    start, end = min(part.start for part in parts), max(part.end for part in parts)
    return Stretch(start, np.sum([part.within(start, end - start) for part in parts], axis=0))


def runs(marked: np.ndarray, gap: int = 0) -> list[tuple[int, int]]:
    """Start and end of each run of True. Gaps of up to `gap` do not end one."""
    where = np.flatnonzero(marked)
    parts = np.split(where, np.flatnonzero(np.diff(where) > gap + 1) + 1)
    return [(int(part[0]), int(part[-1]) + 1) for part in parts if len(part)]
