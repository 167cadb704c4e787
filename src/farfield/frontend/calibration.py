"""What excerpts of a recording tell about its array: gains, reference channel, noise and the range of delays."""

import logging
import math
from dataclasses import dataclass

import numpy as np

from farfield.audio import SAMPLE_RATE
from farfield.audio.gcc import channel_pairs, gcc_phat
from farfield.audio.geometry import MAX_LAG, SPEED_OF_SOUND, distances
from farfield.audio.signal import Signal
from farfield.audio.stft import frame_spectra
from farfield.jobs.threads import ordered_map

EXCERPT = 8192
NOISE_FRAME = 512
_MAX_EXCERPTS = 96
_LEAST_LAG = 16  # searched whatever the excerpts show, as they may have missed a talker
_LONG_FRAME = 2048
_CHANCE_PEAK = 0.05  # unrelated channels peak near 0.03
_FAINT = 1e-3  # of the loudest channel's power

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Calibration:
    gains: np.ndarray  # [channels]: bring all to one level; 0 for a channel that is left out
    order: list[int]  # the reference channel, then the others, those that best tell directions apart first
    max_lag: int  # samples, between any two channels
    noise: np.ndarray  # [channels, bins]: the power in pauses, before the gains, in frames of NOISE_FRAME


def excerpt_starts(num_samples: int, most: int) -> np.ndarray:
    """Where up to `most` evenly spread excerpts begin."""
    count = min(-(-num_samples // EXCERPT), most)
    return np.linspace(0, max(num_samples - EXCERPT, 0), count).astype(int)


def _measure(samples: np.ndarray) -> tuple[np.ndarray, ...]:
    """Power [channels, quarters, bins], then for each pair the height and lag of its peak, and whether it is a copy."""
    correlations = gcc_phat(frame_spectra(samples, _LONG_FRAME, _LONG_FRAME // 2), MAX_LAG)
    power = np.square(np.abs(frame_spectra(samples, NOISE_FRAME, NOISE_FRAME)))
    copies = [np.array_equal(samples[i], samples[j]) for i, j in zip(*channel_pairs(len(samples)), strict=True)]
    power = power.reshape(len(samples), 4, -1, power.shape[-1]).mean(axis=2)
    return power, correlations.max(axis=-1), correlations.argmax(axis=-1) - MAX_LAG, np.array(copies, bool)


def _masked_quantile(values: np.ndarray, valid: np.ndarray, quantile: float) -> np.ndarray:
    """For each column of [excerpts, columns], the quantile of its valid entries, or 0."""
    pairs = zip(values.T, valid.T, strict=True)
    return np.array([np.quantile(column[keep], quantile) if keep.any() else 0.0 for column, keep in pairs])


def _symmetric(by_pair: np.ndarray, num_channels: int) -> np.ndarray:
    matrix = np.zeros((num_channels, num_channels))
    matrix[channel_pairs(num_channels)] = by_pair
    return matrix + matrix.T


def _gains(levels: np.ndarray, related: np.ndarray) -> np.ndarray:
    """Gains from the power [moments, channels]. A channel that shares no sound with another is never amplified."""
    if not related.any():
        return np.ones(len(related))
    live = levels > 0
    decibels = np.log(levels, where=live, out=np.zeros_like(levels))
    voters = live & related
    typical = _masked_quantile(decibels.T, voters.T, 0.5)
    has_voters = voters.any(axis=1)
    loud = has_voters & (typical >= (np.median(typical[has_voters]) if has_voters.any() else 0))
    gains = np.exp(_masked_quantile(typical[:, None] - decibels, live & loud[:, None], 0.5) / 2)
    return np.where(related, gains, np.minimum(gains, 1))


def _lag_range(lags: np.ndarray, clear: np.ndarray, positions: np.ndarray | None, name: str) -> int:
    """The lags to search, from the size of each pair's lag [excerpts, pairs] and which of those to believe."""
    if positions is not None:
        allowed = math.ceil(distances(positions).max() / SPEED_OF_SOUND * SAMPLE_RATE) + 1
        if (usual := _masked_quantile(lags, clear, 0.5).max(initial=0)) <= allowed:
            return min(allowed, MAX_LAG)
        log.warning(
            "%s: channels lie %d samples apart, where the array's size allows %d; following the audio. "
            "Are they out of step, or is the array file not in metres?",
            *(name, usual, allowed),
        )
    return min(max(math.ceil(1.5 * _masked_quantile(lags, clear, 0.75).max(initial=0)), _LEAST_LAG), MAX_LAG)


def calibrate(audio: Signal, positions: np.ndarray | None, name: str) -> Calibration:
    """Look at evenly spread excerpts, so that the cost does not grow with the recording."""
    count = audio.num_channels
    starts = excerpt_starts(audio.num_samples, _MAX_EXCERPTS)
    measures = ordered_map(lambda start: _measure(audio.read(start, start + EXCERPT)), starts)
    power, heights, lags, equal = map(np.array, zip(*measures, strict=True))
    power = power.swapaxes(1, 2).reshape(-1, count, power.shape[-1])  # [moments, channels, bins]
    levels = power[..., 4:].sum(axis=-1, dtype=np.float64)  # without offset and hum
    live = (levels > 0).any(axis=0)

    copies = np.triu(_symmetric(equal.min(axis=0), count)).any(axis=0) & live
    first, second = channel_pairs(count)
    heights[:, copies[first] | copies[second]] = 0

    # The share of clear peaks needed is small, as a meeting may be mostly silence; a lone one may be chance.
    clear = (heights > _CHANCE_PEAK) & (heights >= np.median(heights, axis=0))
    clear &= clear.mean(axis=0) > 0.03
    agreement = _symmetric((heights * clear).mean(axis=0), count).sum(axis=1)
    loudness = levels.mean(axis=0)
    faint = live & (agreement == 0) & (loudness < _FAINT * loudness.max())
    faults = {
        "is silent": ~live,  # not left out, as it may sound between the excerpts
        "repeats another channel, and is left out": copies,
        "holds only faint noise, and is left out": faint & ~copies,
    }
    for fault, found in faults.items():
        for row in np.flatnonzero(found):
            log.warning("%s: channel %d %s", name, audio.channels[row] + 1, fault)
    gains = np.where(copies | faint, 0, _gains(levels, agreement > 0))
    reference = max(range(count), key=lambda row: (agreement[row], loudness[row]))
    spread = _symmetric(_masked_quantile(np.abs(lags), clear, 0.75), count)[reference]
    others = [int(row) for row in np.argsort(-spread, kind="stable") if row != reference]

    noise = np.zeros(power.shape[1:], np.float32)
    for row in np.flatnonzero(live):
        sounding = levels[:, row] > 0
        noise[row] = power[sounding & (levels[:, row] <= np.quantile(levels[sounding, row], 0.1)), row].mean(axis=0)
    return Calibration(
        gains.astype(np.float32), [reference, *others], _lag_range(np.abs(lags), clear, positions, name), noise
    )
