"""The delays at which an array hears one talker, step by step, from the frames that a mask gives that talker."""

import numpy as np

from farfield.audio import SAMPLE_RATE
from farfield.audio.gcc import band_bins, channel_pairs, gcc_phat
from farfield.frontend.calibration import Calibration
from farfield.frontend.delays import UPSAMPLE, delay_candidates
from farfield.frontend.kernels.frames import TINY
from farfield.frontend.kernels.moving_beamformer import in_steps
from farfield.frontend.kernels.shares import Shares
from farfield.localize.srp import plane_wave_delays

_BAND = (190, 6250)  # Hz
_MOST_PLACES = 192  # of those that the steps suggest
_MOST_BACKGROUND = 0.75  # of a peak; in a quiet room the background is the talker's own sound
_LEAKAGE = 1e-6  # a bin with less of the loudest one's power is above the recording's bandwidth; its phases mislead
_STILL = 0.97  # a talker has not moved if one place gathers this much of what the track does
_MOVE_COST = 0.2  # of a change of delays by a sample, where a step's best place scores 1
_AZIMUTHS, _ELEVATIONS = np.arange(0.0, 360, 4), np.array([[15.0], [35.0]])


def _smoothed(values: np.ndarray) -> np.ndarray:
    """Averaged with their neighbours on the first axis."""
    padded = np.concatenate([values[:1], values, values[-1:]])
    return (padded[:-2] + padded[2:]) / 4 + values / 2


def _onset_weights(novelty: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Where the talker's sound rises above the noise and its own echo, the direct path dominates: (F, T)."""
    power = novelty.T + TINY
    before = _smoothed(_smoothed(np.pad(power, [(4, 0), (0, 0)], "edge")[:-4]))
    noise = np.quantile(power, 0.3, axis=0)
    return np.sqrt(mask) * ((1 - np.minimum(before, power) / power) * (1 - np.minimum(2 * noise, power) / power)).T


def _correlations(spectrum: np.ndarray, shares: Shares, step: int, max_lag: int) -> tuple[np.ndarray, np.ndarray]:
    """GCC-PHAT of the talker, [steps, pairs, lags]: as heard, and less what noise, echo and other talkers add."""
    band = band_bins(*_BAND, SAMPLE_RATE, 2 * (len(spectrum) - 1))
    own, others = _onset_weights(shares.novelty[band], shares.own[band]), 1 - shares.own[band]
    power = np.square(np.abs(spectrum[band, :, ::4])).mean((1, 2))
    own[power < _LEAKAGE * power.max()] = 0
    others *= (own.mean(1) / (others.mean(1) + TINY))[:, None]
    frames, weights = np.ascontiguousarray(in_steps(spectrum, step).transpose(2, 1, 3, 0)), in_steps(own, step)
    found = gcc_phat(frames, max_lag, UPSAMPLE, weights.transpose(1, 2, 0), band).swapaxes(0, 1)
    every_other = frames.reshape(len(frames), -1, len(spectrum))[:, : spectrum.shape[2] : 2]
    background = gcc_phat(every_other, max_lag, UPSAMPLE, others.T[::2], band)
    expected = (weights.mean((0, 2)) / (own.mean() + TINY))[:, None, None] * background
    return found, found - expected.clip(0, _MOST_BACKGROUND * found.clip(min=0))


def _best_path(scores: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Viterbi's search through scores [steps, places], in which a move costs more the farther it goes."""
    distance = np.sqrt(np.square(places[:, None] - places).mean(-1))
    cost, total, sources = _MOVE_COST * (distance + distance**2), scores[0], []
    for row in scores[1:]:
        arrivals = total - cost
        sources.append(arrivals.argmax(1))
        total = arrivals.max(1) + row
    path = [total.argmax()]
    for source in reversed(sources):
        path.append(source[path[-1]])
    return np.array(path[::-1])


def _unless_still(path: np.ndarray, gathered: np.ndarray) -> np.ndarray:
    """The best of the path's places throughout, unless the path gathers more of the talker: [steps, its places].

    A path through noise always suits the steps that chose it, so each place is judged by the steps next to its own.
    """
    along = (gathered.trace(1) + gathered.trace(-1) + gathered[0, 0] + gathered[-1, -1]) / 2
    at_rest = gathered.sum(0)
    return path if at_rest.max() < _STILL * along else np.full_like(path, path[at_rest.argmax()])


def follow_talker(
    spectrum: np.ndarray, shares: Shares, step: int, calibration: Calibration, positions: np.ndarray | None
) -> np.ndarray:
    """Each channel's delay after their mean, in samples, for every `step` frames: (F, D, T) -> (steps, D).

    Each step suggests a place, and `positions` add those all around the array. The track runs through these places.
    """
    channels = spectrum.shape[1]
    max_lag = min(calibration.max_lag, len(spectrum) // 2)
    heard, correlations = _correlations(spectrum, shares, step, max_lag)
    suggesting = _smoothed(_smoothed(correlations))[:: -(-2 * len(correlations) // _MOST_PLACES)]
    places = np.concatenate([delay_candidates(one[None], calibration.order, 2)[0] for one in suggesting])
    if positions is not None:
        around = plane_wave_delays(positions, _AZIMUTHS, _ELEVATIONS).reshape(-1, channels) * SAMPLE_RATE * UPSAMPLE
        places = np.concatenate([places, np.rint(around - around[:, :1]).astype(np.intp)])
    places = np.unique(places, axis=0)
    (first, second), reach = channel_pairs(channels), max_lag * UPSAMPLE
    lags = np.clip(places[:, second] - places[:, first] + reach, 0, 2 * reach)
    centred = (places - places.mean(1, keepdims=True)).astype(np.float32) / UPSAMPLE

    def scores_of(steps: np.ndarray, chosen: np.ndarray) -> np.ndarray:
        return np.array([row[np.arange(len(first)), chosen].sum(1) for row in steps])

    scores = scores_of(correlations, lags)
    path = _best_path(scores / (np.abs(scores).max(1).mean() + TINY), centred)
    return _smoothed(centred[_unless_still(path, scores_of(heard, lags[path]))])
