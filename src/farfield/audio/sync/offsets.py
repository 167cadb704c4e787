"""Searching for one channel's sound in another that may have started up to a minute apart."""

from functools import cached_property

import numpy as np
import scipy.fft

from farfield.audio import SAMPLE_RATE
from farfield.audio.signal import Signal
from farfield.audio.stft import istft, stft
from farfield.audio.sync.clocks import MAX_DRIFT, Clock
from farfield.audio.sync.comparison import REACH

MAX_OFFSET = 60  # seconds
_DECIMATION = 8  # at 2 kHz, drift hardly blurs a block
_BLOCK = 2**16
_FRAME = 128  # at the low rate
_CANDIDATES, _BLOCKS = 96, 12
_CHANCE = 6.0  # standard deviations that the highest of a block's lags reaches in unrelated speech
_PROOF = 5.0  # the sum of what the peaks on one line have above that


class Sketch:
    """One channel at a low rate with all its frequencies equally loud, made block by block as it is needed."""

    def __init__(self, channel: Signal) -> None:
        self._channel = channel
        self.count = -(-channel.ends[0] // _BLOCK)
        self._blocks: dict[int, np.ndarray] = {}

    def block(self, index: int) -> np.ndarray:
        if index not in self._blocks:
            samples = self._channel.read(index * _BLOCK, (index + 1) * _BLOCK)
            spectra = stft(samples.reshape(-1, _DECIMATION) @ np.ones(_DECIMATION, np.float32), _FRAME, _FRAME // 4)
            spectra[:, :4] = 0  # offset and hum
            sizes = np.abs(spectra)
            spectra /= sizes + 1e-4 * sizes.max(axis=1, keepdims=True) + 1e-30
            self._blocks[index] = istft(spectra, _BLOCK // _DECIMATION, _FRAME // 4)
        return self._blocks[index]

    @cached_property
    def events(self) -> dict[int, int]:
        """For blocks throughout the channel, how many frames of 32 ms rise 10 dB above the block's quiet ones."""
        counts = {}
        for index in np.unique(np.linspace(0, self.count - 1, _CANDIDATES).round().astype(int)).tolist():
            power = self._channel.read(index * _BLOCK, (index + 1) * _BLOCK).reshape(-1, 512).var(axis=1)
            counts[index] = int(np.sum(power > 10 * np.quantile(power[power > 0], 0.1))) if power.any() else 0
        return counts

    @property
    def num_events(self) -> int:
        return sum(self.events.values())

    def telling_blocks(self) -> list[int]:
        """The most eventful of each part of the channel."""
        parts = np.array_split(list(self.events), min(_BLOCKS, len(self.events)))
        return [max(part.tolist(), key=self.events.__getitem__) for part in parts]


def _best_lag(first: Sketch, second: Sketch, index: int) -> tuple[int, float]:
    """Where a block of `first` is in `second`, and by how many standard deviations that lag stands out."""
    reach = int((MAX_OFFSET * SAMPLE_RATE + MAX_DRIFT * index * _BLOCK) // _BLOCK) + 1
    others = range(max(index - reach, 0), min(index + reach + 1, second.count))
    if not others:
        return 0, 0.0
    block = first.block(index)
    around = np.concatenate([np.zeros_like(block), *map(second.block, others)])
    size = scipy.fft.next_fast_len(len(around), real=True)
    spectrum = scipy.fft.rfft(around, size) * scipy.fft.rfft(block, size).conj()
    sizes = np.abs(scipy.fft.irfft(spectrum, size)[: len(around)])
    lags = (others[0] - 1 - index) * _BLOCK + _DECIMATION * np.arange(len(sizes))
    # Hum raises the spread above that of unrelated noise, and lags at which only silence overlaps lower its estimate.
    found = np.square(sizes).reshape(len(others) + 1, -1).mean(axis=1).max()
    expected = (block @ block) * (around @ around) / max(np.count_nonzero(around), 1)
    # Far apart in a room an echo may beat the direct path, and a sound may be played twice: no offset is likelier.
    sizes[np.abs(lags) < REACH] *= 1.5
    best = int(sizes.argmax())
    return int(lags[best]), float(sizes[best] / (np.sqrt(max(found, expected)) + 1e-30))


def find_clock(first: Sketch, second: Sketch) -> Clock | None:
    """Roughly the clock of `second` in the time of `first`; None if they share no sound."""
    indices = first.telling_blocks()
    lags, heights = np.array([_best_lag(first, second, index) for index in indices]).T
    times, proofs = (np.array(indices) + 0.5) * _BLOCK, np.maximum(heights - _CHANCE, 0)
    best, most = np.zeros(len(times), bool), _PROOF
    for one in np.flatnonzero(proofs):
        others = (proofs > 0) & (times != times[one])
        for drift in [0, *np.clip((lags[others] - lags[one]) / (times[others] - times[one]), -MAX_DRIFT, MAX_DRIFT)]:
            on_line = (proofs > 0) & (np.abs(lags - lags[one] - drift * (times - times[one])) < REACH)
            if proofs[on_line].sum() > most:
                best, most = on_line, proofs[on_line].sum()
    if not best.any():
        return None
    times, lags = times[best], lags[best]
    earlier, later = np.triu_indices(len(times), 1)
    drift = float(np.median((lags[later] - lags[earlier]) / (times[later] - times[earlier]))) if len(later) > 1 else 0
    # A smaller change may be that from one talker to another, and is left to a closer look.
    if abs(drift) * np.ptp(times) < REACH or abs(drift) > MAX_DRIFT:
        drift = 0.0
    clock = Clock(round(np.median(lags - drift * times)), drift)
    # Two meetings may share a chime or a played clip, but a microphone shares much of what it could have heard.
    overlapping = [index for index in indices if 0 <= index + 0.5 + clock.offset / _BLOCK < second.count]
    chances = sum(first.events[index] > 0 for index in overlapping)
    return clock if len(times) >= chances / 4 or abs(clock.offset) < REACH else None
