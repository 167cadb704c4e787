"""What evenly spread excerpts tell of two channels that are roughly in step: their lag, drift and polarity."""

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
_DIRECT = 16  # lags on each side of a peak that belong to the direct path
_LEAST_TOTAL = 2.0  # samples of drift, from the first excerpt to the last, that are worth mending
_USUAL_DRIFT = 2.5e-4  # a faster change of lag is likelier a talker's
_ECHO_PROOF, _ECHO_SHARE = 12.0, 0.04  # standard deviations, and of the whole; talkers who move reach 9, or 0.03
_MAX_MOVEMENT = 24  # samples by which a talker can change the lag in a compact array


def spread_starts(first: int, last: int, count: int) -> np.ndarray:
    """Where up to `count` excerpts begin, at equal distances and overlapping by half at most."""
    room = max(last - first - EXCERPT, 0)
    count = min(count, 2 * room // EXCERPT + 1)
    return first + np.arange(count) * (room // max(count - 1, 1))


def phases(samples: np.ndarray) -> np.ndarray:
    """[..., EXCERPT] -> spectra of unit size, but smaller in bins that hold only leakage, and zero in silence."""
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
        """Far apart in a room, a chance peak of either sign may be the largest, so only a wide lead counts."""
        highs, lows = self.correlations[self.clear].max(axis=1), -self.correlations[self.clear].min(axis=1)
        return bool(np.sum(lows**4) > 1.5**4 * np.sum(highs**4))

    @property
    def holds_throughout(self) -> bool:
        """Whether the channels share sound within REACH, and over so long a time that no drift can have escaped."""
        if self.clear.sum() < max(len(self.clear) / 8, 1):
            return False
        span = np.ptp(self.starts)
        return bool(np.ptp(self.starts[self.clear]) >= span / 2 or span * MAX_DRIFT < REACH / 2)

    @property
    def steady(self) -> bool:
        """Whether drift is ruled out: the lag hardly changes, or it comes back to the same values much later."""
        times, lags, span = self.starts[self.clear], self.lags[self.clear], np.ptp(self.starts)
        if span < 2 * EXCERPT or (len(lags) > 1 and np.ptp(lags) <= min(len(lags) - 1, _LEAST_TOTAL)):
            return True
        later, earlier = np.nonzero(times[:, None] - times > span / 4)
        changes, shares = lags[later] - lags[earlier], (times[later] - times[earlier]) / span
        rivals = (changes / shares)[np.abs(changes) > _LEAST_TOTAL]
        votes = np.sum(np.abs(changes - np.r_[0, rivals][:, None] * shares) <= 1, axis=1)
        return bool(votes[0] >= max(0.6 * votes.max(), 3))

    def _echoes(self) -> np.ndarray:
        """A clock moves their pattern as a whole, whereas a talker who moves, or another talker, changes it."""
        lags, peaks = np.arange(-REACH, REACH + 1), self.lags[:, None]
        # What is symmetric about the peak comes from the voice's spectrum, and moves with the talker.
        opposite = 2 * peaks - lags
        mirrored = np.take_along_axis(self.correlations, np.clip(opposite, -REACH, REACH) + REACH, axis=1)
        inside = (np.abs(opposite) <= REACH) & (np.abs(lags - peaks) > _DIRECT)
        return np.where(self.clear[:, None], (self.correlations - mirrored) * inside / 2, self.correlations)

    def drift(self, own_clock: bool, max_lag: float | None = None) -> float:
        """The change of lag a sample, or 0 unless it stands out from what a talker's movement could do.

        Less proof is asked of a channel that is known to have its `own_clock`. Sound cannot cause over `max_lag`.
        """
        if len(self.starts) < 4:
            return 0.0
        span, fineness = int(np.ptp(self.starts)), 8 if own_clock else 1
        steps = int(min(MAX_DRIFT * span, 2 * REACH) * fineness)
        totals = np.arange(-steps, steps + 1) / fineness
        echoes = self._echoes()
        of_echoes, of_all = _agreement(echoes, totals, fineness), _agreement(self.correlations, totals, fineness)
        echoes_tell = of_echoes.max() > max(_ECHO_PROOF * _chance(echoes), _ECHO_SHARE * of_all.max())
        scores = of_echoes if echoes_tell else of_all
        total = float(totals[scores.argmax()])
        if abs(total) < _LEAST_TOTAL or scores.max() < (1.1 if own_clock else 1.5) * scores[steps]:
            return 0.0
        return total / span if own_clock or echoes_tell or self._beyond_movement(total / span, max_lag) else 0.0

    def _beyond_movement(self, drift: float, max_lag: float | None) -> bool:
        """Whether the peaks follow a line that goes further than a talker would take them."""
        times, lags = self.starts[self.clear], self.lags[self.clear]
        if len(lags) < 4:
            return False
        rests = lags - drift * times
        ends = np.median(rests) + drift * times[[0, -1]]
        if np.quantile(np.abs(rests - np.median(rests)), 0.8) > np.ptp(ends) / 4:
            return False
        if max_lag is not None:
            return bool(np.abs(ends).max() > max_lag)
        if np.ptp(ends) > REACH / 4:
            return True
        compact = np.quantile(np.abs(rests), 0.8) < 0.75 * _MAX_MOVEMENT
        return bool(compact and np.ptp(ends) > _MAX_MOVEMENT and abs(drift) <= _USUAL_DRIFT)


def _agreement(correlations: np.ndarray, totals: np.ndarray, fineness: int) -> np.ndarray:
    """For each total drift, how alike all pairs of excerpts are once it is undone. Those of one talker decide."""
    count, size = len(correlations), 4 * REACH
    spectra = scipy.fft.fft(scipy.fft.rfft(correlations, size), 2 * count, axis=0)
    by_distance = scipy.fft.ihfft(spectra.real**2 + spectra.imag**2, axis=0)[1:count]
    likeness = scipy.fft.irfft(by_distance, size * fineness) * fineness
    shifts = np.rint(np.arange(1, count)[:, None] * (totals * fineness / (count - 1))).astype(np.intp)
    return np.take_along_axis(likeness, shifts, axis=1).sum(axis=0)


def _chance(correlations: np.ndarray) -> float:
    """The standard deviation of `_agreement` for unrelated excerpts."""
    power = np.square(np.abs(scipy.fft.rfft(correlations, 4 * REACH)), dtype=float)
    return float(np.sqrt(np.sum(np.square(power.sum(axis=0)) - np.square(power).sum(axis=0))) / (4 * REACH))


def compare(first: np.ndarray, second: np.ndarray, starts: np.ndarray) -> Comparison:
    """From the `phases` [excerpts, bins] of two channels."""
    cross = np.zeros((len(starts), EXCERPT // 2 + 1), np.complex64)
    np.multiply(second, first.conj(), out=cross[:, _BAND])
    circular = scipy.fft.irfft(cross)
    lags = (np.abs(circular).argmax(axis=1) + EXCERPT // 2) % EXCERPT - EXCERPT // 2
    correlations = np.concatenate([circular[:, -REACH:], circular[:, : REACH + 1]], axis=1)
    sizes = np.abs(correlations)
    clear = (np.abs(lags) <= REACH) & (sizes.max(axis=1) > _CLEAR * np.sqrt(np.pi / 2) * sizes.mean(axis=1))
    return Comparison(starts, correlations, lags, clear)
