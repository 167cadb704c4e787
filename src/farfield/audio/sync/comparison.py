"""What evenly spread excerpts tell of two channels that are roughly in step: their lag and polarity."""

from dataclasses import dataclass

import numpy as np
import scipy.fft

from farfield.audio import SAMPLE_RATE
from farfield.audio.gcc import band_bins
from farfield.audio.stft import hann
from farfield.audio.sync.clocks import MAX_DRIFT

EXCERPT = 8192
REACH = 512  # lags on each side that are looked at closely
_BAND = band_bins(100, 5000, SAMPLE_RATE, EXCERPT)
_CLEAR = 7.0  # standard deviations of a correlation; unrelated channels peak near 4
LEAST_CHANGE = 2  # samples by which a lag may change throughout a recording, and count as steady


def spread_starts(first: int, last: int, count: int) -> np.ndarray:
    """Where up to `count` excerpts begin, at equal distances and overlapping by half at most."""
    room = max(last - first - EXCERPT, 0)
    count = min(count, 2 * room // EXCERPT + 1)
    return first + np.arange(count) * (room // max(count - 1, 1))


def phases(samples: np.ndarray) -> np.ndarray:
    """Unit spectra of samples [..., EXCERPT]: smaller in bins that hold only leakage, and zero in silence."""
    samples = samples - samples[..., :1]
    samples *= hann(EXCERPT)
    spectra = scipy.fft.rfft(samples)[..., _BAND]
    sizes = np.abs(spectra)
    sizes += np.float32(1e-4) * sizes.max(axis=-1, keepdims=True) + np.float32(1e-30)
    return spectra * np.reciprocal(sizes, out=sizes)


@dataclass(frozen=True)
class Comparison:
    starts: np.ndarray  # [excerpts]
    correlations: np.ndarray  # [excerpts, 2 * REACH + 1]: GCC-PHAT, peaking at the lag of the second channel
    lags: np.ndarray  # [excerpts]: of the largest peak of either sign, which may lie beyond REACH
    clear: np.ndarray  # [excerpts]: whether that peak lies within REACH and is no chance

    @property
    def lag(self) -> float:
        """The usual one; 0 if no excerpt tells."""
        return float(np.quantile(self.lags[self.clear], 0.5, method="nearest")) if self.clear.any() else 0.0

    @property
    def inverted(self) -> bool:
        """Whether polarity is reversed. Only a wide lead counts: far apart, a chance peak of either sign may win."""
        highs, lows = self.correlations[self.clear].max(axis=1), -self.correlations[self.clear].min(axis=1)
        return bool(np.sum(lows**4) > 1.5**4 * np.sum(highs**4))

    @property
    def holds_throughout(self) -> bool:
        """Whether the channels share sound within REACH, and over so long a time that no drift can have escaped."""
        sounding = self.starts[self.correlations.any(axis=1)]
        if self.clear.sum() < max(len(sounding) / 8, 1):
            return False
        span = np.ptp(sounding)
        return bool(np.ptp(self.starts[self.clear]) >= span / 2 or span * MAX_DRIFT < REACH / 2)

    @property
    def steady(self) -> bool:
        """Whether drift is ruled out: the lag hardly changes, or it comes back to the same values much later."""
        times, lags, span = self.starts[self.clear], self.lags[self.clear], np.ptp(self.starts)
        if span < 2 * EXCERPT or (len(lags) > 1 and np.ptp(lags) <= min(len(lags) - 1, LEAST_CHANGE)):
            return True
        later, earlier = np.nonzero(times[:, None] - times > span / 4)
        changes, shares = lags[later] - lags[earlier], (times[later] - times[earlier]) / span
        rivals = (changes / shares)[np.abs(changes) > LEAST_CHANGE]
        votes = np.sum(np.abs(changes - np.r_[0, rivals][:, None] * shares) <= 1, axis=1)
        return bool(votes[0] >= max(0.6 * votes.max(), 3))


def compare(first: np.ndarray, second: np.ndarray, starts: np.ndarray) -> Comparison:
    """How alike two channels are, from their `phases` [excerpts, bins]."""
    cross = np.zeros((len(starts), EXCERPT // 2 + 1), np.complex64)
    np.multiply(second, first.conj(), out=cross[:, _BAND])
    circular = scipy.fft.irfft(cross)
    lags = (np.abs(circular).argmax(axis=1) + EXCERPT // 2) % EXCERPT - EXCERPT // 2
    correlations = np.concatenate([circular[:, -REACH:], circular[:, : REACH + 1]], axis=1)
    sizes = np.abs(correlations)
    clear = (np.abs(lags) <= REACH) & (sizes.max(axis=1) > _CLEAR * np.sqrt(np.pi / 2) * sizes.mean(axis=1))
    return Comparison(starts, correlations, lags, clear)
