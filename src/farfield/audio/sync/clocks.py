"""Channels that were recorded by other clocks, read in the time of one."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
import scipy.fft
from numpy.lib.stride_tricks import sliding_window_view

from farfield.audio.signal import Signal

MAX_DRIFT = 5e-4
_FRAME, _TAPS = 256, 64
_RUN = _FRAME - _TAPS  # samples that share a delay; at 100 ppm it changes by a fiftieth of a sample within them
_PHASES = 256


@dataclass(frozen=True, slots=True)
class Clock:
    """What sounds at sample n of the common time is at `n + lag(n)` in a channel."""

    offset: float = 0.0
    drift: float = 0.0

    def lag(self, samples: np.ndarray | float) -> np.ndarray:
        return self.offset + self.drift * np.asarray(samples)

    def common_time(self, own_sample: float) -> int:
        return round((own_sample - self.offset) / (1 + self.drift))


@cache
def _interpolators() -> np.ndarray:
    """Windowed sincs [phases, bins] that advance a frame by `_TAPS / 2` samples and a fraction."""
    places = np.arange(_TAPS + 1) - _TAPS // 2 - np.arange(_PHASES)[:, None] / _PHASES
    taps = np.sinc(places) * np.cos(np.pi * places / (_TAPS + 2)) ** 2
    return scipy.fft.rfft(taps.astype(np.float32), _FRAME).conj()


def read_by_clock(audio: Signal, clock: Clock, start: int, stop: int) -> np.ndarray:
    """Samples [channels, stop - start] of the common time. A whole number of samples is shifted exactly."""
    if not clock.drift and clock.offset % 1 == 0:
        return audio.read(start + int(clock.offset), stop + int(clock.offset))
    runs = np.arange(start // _RUN, -(-stop // _RUN)) * _RUN
    whole, phases = np.divmod(np.rint(clock.lag(runs + _RUN / 2) * _PHASES).astype(int), _PHASES)
    firsts = runs + whole - _TAPS // 2
    frames = sliding_window_view(audio.read(firsts[0], firsts[-1] + _FRAME), _FRAME, axis=1)[:, firsts - firsts[0]]
    moved = scipy.fft.irfft(scipy.fft.rfft(frames) * _interpolators()[phases])[..., :_RUN]
    return moved.reshape(len(frames), -1)[:, start - runs[0] : stop - runs[0]]


class Mended(Signal):
    """Each row of `audio` by its clock, times its sign; a sign of 0 silences it. The length stays the same."""

    def __init__(self, audio: Signal, clocks: Sequence[Clock], signs: Sequence[int]) -> None:
        super().__init__(audio.channels, audio.num_samples)
        self._audio, self.clocks, self.signs = audio, clocks, signs

    @property
    def ends(self) -> list[int]:
        pairs = zip(self.clocks, self._audio.ends, strict=True)
        return [min(max(clock.common_time(end), 1), self.num_samples) for clock, end in pairs]

    def _fill(self, out: np.ndarray, start: int, rows: Sequence[int]) -> None:
        sharing = defaultdict(list)
        for place, row in enumerate(rows):
            if self.signs[row]:
                sharing[self.clocks[row]].append(place)
        for clock, places in sharing.items():
            chosen = [rows[place] for place in places]
            signs = np.array([[self.signs[row]] for row in chosen], np.float32)
            out[places] = signs * read_by_clock(self._audio.select(chosen), clock, start, start + out.shape[1])
