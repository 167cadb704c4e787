"""Telling a clock that drifts from talkers who take turns or move.

Under drift, one talker's correlations are the same in all excerpts but for a shift that grows with time. The shift
includes the pattern of the room's echoes, whereas a talker who moves changes that pattern.
"""

from dataclasses import dataclass

import numpy as np
import scipy.fft

from farfield.audio.sync.clocks import MAX_DRIFT
from farfield.audio.sync.comparison import EXCERPT, LEAST_CHANGE, REACH, Comparison

_SIZE = 4 * REACH
_DIRECT = 16  # lags on each side of a peak that belong to the direct path
_ECHO_PROOF, _ECHO_SHARE = 12.0, 0.03  # standard deviations, and of the whole, that moving talkers do not both reach
_USUAL_DRIFT = 2.5e-4  # a faster change of lag is likelier a talker's
_MAX_MOVEMENT = 24  # samples by which a talker can change the lag in a compact array


@dataclass(frozen=True)
class Drift:
    rate: float = 0.0  # the change of lag a sample; 0 if talkers may have caused it
    gain: float = 1.0  # how many times as alike the likeliest drift makes the excerpts


def _echoes(comparison: Comparison) -> np.ndarray:
    """The correlations without their peaks, or what is symmetric about them, which comes from the voice's spectrum."""
    lags, peaks, whole = np.arange(-REACH, REACH + 1), comparison.lags[:, None], comparison.correlations
    opposite = 2 * peaks - lags
    mirrored = np.take_along_axis(whole, np.clip(opposite, -REACH, REACH) + REACH, axis=1)
    inside = (np.abs(opposite) <= REACH) & (np.abs(lags - peaks) > _DIRECT)
    return np.where(comparison.clear[:, None], (whole - mirrored) * inside / 2, whole)


def _agreement(spectra: np.ndarray, starts: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """For each total drift, how alike all pairs of excerpts are once it is undone. Those of one talker decide."""
    count = len(starts)
    distances = np.flatnonzero(starts - starts[0] >= EXCERPT)  # excerpts that overlap are alike whatever the drift
    over_time = scipy.fft.fft(spectra, 2 * count, axis=0)
    by_distance = scipy.fft.ihfft(over_time.real**2 + over_time.imag**2, axis=0)[distances]
    likeness = scipy.fft.irfft(by_distance, _SIZE)
    shifts = np.rint(distances[:, None] * (totals / (count - 1))).astype(np.intp)
    return np.take_along_axis(likeness, shifts, axis=1).sum(axis=0)


def _chance(spectra: np.ndarray) -> float:
    """The standard deviation of `_agreement` for unrelated excerpts."""
    power = np.square(np.abs(spectra), dtype=float)
    return float(np.sqrt(np.abs(np.sum(np.square(power.sum(axis=0)) - np.square(power).sum(axis=0)))) / _SIZE)


def _polished(spectra: np.ndarray, starts: np.ndarray, total: float) -> float:
    """Near `total`, the drift at which the excerpts that are most alike agree best; other talkers' pairs mislead."""
    turns = np.outer((starts - starts[0]) / np.ptp(starts), np.linspace(0, np.pi, spectra.shape[1])).astype(np.float32)
    apart = np.abs(starts - starts[:, None]) >= EXCERPT

    def score(total: float) -> float:
        moved = (spectra * np.exp(np.complex64(1j * total) * turns)).view(np.float32)
        return float(np.sum(np.maximum(moved @ moved.T, 0)[apart].astype(float) ** 4))

    for step in (2, 0.5, 0.125):
        total = max((total + step * np.arange(-3, 4)).tolist(), key=score)
    return total


def _beyond_movement(comparison: Comparison, rate: float, max_lag: float | None) -> bool:
    """Whether the peaks follow a line that goes further than a talker would take them."""
    times, lags = comparison.starts[comparison.clear], comparison.lags[comparison.clear]
    if len(lags) < 4:
        return False
    rests = lags - rate * times
    ends = np.median(rests) + rate * times[[0, -1]]
    if np.quantile(np.abs(rests - np.median(rests)), 0.8) > np.ptp(ends) / 4:
        return False
    if max_lag is not None:
        return bool(np.abs(ends).max() > max_lag)
    compact = np.quantile(np.abs(rests), 0.8) < 0.75 * _MAX_MOVEMENT and abs(rate) <= _USUAL_DRIFT
    return bool(np.ptp(ends) > (_MAX_MOVEMENT if compact else REACH / 2))


def find_drift(comparison: Comparison, max_lag: float | None, own_clock: bool = False) -> Drift:
    """A channel's drift. One known to have its `own_clock` needs less proof. Sound cannot cause over `max_lag`."""
    starts = comparison.starts
    if len(starts) < 4:
        return Drift()
    span = int(np.ptp(starts))
    steps = int(min(MAX_DRIFT * span, 2 * REACH))
    totals = np.arange(-steps, steps + 1)
    echoes, whole = (scipy.fft.rfft(part, _SIZE) for part in (_echoes(comparison), comparison.correlations))
    of_echoes, of_whole = (_agreement(part, starts, totals) for part in (echoes, whole))
    echoes_tell = bool(of_echoes.max() > max(_ECHO_PROOF * _chance(echoes), _ECHO_SHARE * of_whole.max()))
    scores = of_echoes if echoes_tell else of_whole
    total = float(totals[scores.argmax()])
    if abs(total) < LEAST_CHANGE or scores.max() <= 0:
        return Drift()
    gain = float(scores.max() / max(scores[steps], scores.max() / 100))
    proven = gain > 1.5 and (echoes_tell or _beyond_movement(comparison, total / span, max_lag))
    if not (proven or (own_clock and gain > 1.1)):
        return Drift(0.0, gain)
    return Drift(_polished(echoes if echoes_tell else whole, starts, total) / span, gain)
