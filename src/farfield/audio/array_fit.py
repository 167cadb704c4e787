"""Whether the delays between channels can come from sources around the array that a file describes."""

import numpy as np

from farfield.audio import SAMPLE_RATE
from farfield.audio.gcc import band_bins, channel_pairs, gcc_phat, onset_share
from farfield.audio.geometry import SPEED_OF_SOUND, distances, unit_vectors
from farfield.audio.signal import Signal
from farfield.audio.stft import frame_spectra
from farfield.audio.sync.comparison import EXCERPT, spread_starts

SAMPLES_A_METRE = SAMPLE_RATE / SPEED_OF_SOUND
_EXCERPTS = 32
_UPSAMPLE = 8
_LEAST_EXCERPTS = 3
_RANGES = (0.15, 0.3, 0.45, 0.6, 0.8, 1.1, 1.5, 2.2, 3.5, 7, 100)  # of a source from the centre, in array widths
_MAX_STRETCH = 1.5  # round a head or a sphere, sound takes longer than the straight line
_TOLERATED, _LEAST_TOLERATED = 0.1, 0.25  # root mean square misfit: a share of the array's width, and samples


def arrival_times(audio: Signal, max_lag: int) -> np.ndarray:
    """Times [excerpts, channels] in samples from their mean, in the excerpts where all pairs agree on one source."""
    count, size = audio.num_channels, max(512, 1 << (4 * max_lag).bit_length())
    first, second = channel_pairs(count)
    band, found = band_bins(300, 7000, SAMPLE_RATE, size), []
    for start in spread_starts(0, audio.num_samples, _EXCERPTS).tolist():
        spectra = frame_spectra(audio.read(start, start + EXCERPT), size, size // 2)
        power = np.square(np.abs(spectra)).sum(axis=0)
        weights = onset_share(power, 0.0)[:, band]
        correlations = gcc_phat(spectra[:, 1:], max_lag, _UPSAMPLE, weights, band)
        lags = np.zeros((count, count))
        lags[first, second] = correlations.argmax(axis=1) / _UPSAMPLE - max_lag
        times = (lags - lags.T).mean(axis=0)
        disagreement = np.abs(times[second] - times[first] - lags[first, second])
        # Three channels or more cannot agree by chance, unless on no delay at all, which fits any flat array.
        if correlations.max(axis=1).min() > 0.15 * weights.mean() > 0 and np.quantile(disagreement, 0.9) < 0.4:
            found.append(times)
    return np.reshape(found, (-1, count))


def _misfits(times: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Each excerpt's misfit in samples, for the best place of a source."""
    positions = positions - positions.mean(axis=0)
    rays = unit_vectors(np.arange(0, 360, 4), np.arange(-90, 91, 10)[:, None]).reshape(-1, 3)
    places = np.multiply.outer(np.array(_RANGES) * distances(positions).max(), rays).reshape(-1, 1, 3)
    expected = np.linalg.norm(places - positions, axis=-1) * SAMPLES_A_METRE
    expected -= expected.mean(axis=1, keepdims=True)
    products, squares = times @ expected.T, np.square(expected).sum(axis=1) + 1e-12
    stretch = np.clip(products / squares, 0, _MAX_STRETCH)  # echoes draw the delays towards zero
    errors = np.square(times).sum(axis=1) - (2 * stretch * products - stretch**2 * squares).max(axis=1)
    return np.sqrt(np.maximum(errors, 0) / len(positions))


def fits(times: np.ndarray, positions: np.ndarray) -> bool:
    """Whether the geometry fits: False only if many of the excerpts' `arrival_times` fit no source."""
    tolerated = max(_TOLERATED * distances(positions).max() * SAMPLES_A_METRE, _LEAST_TOLERATED)
    wrong = int(np.sum(_misfits(times, positions) > tolerated))
    return wrong < max(_LEAST_EXCERPTS, len(times) / 3)


def timing_errors(times: np.ndarray, positions: np.ndarray, exact: list[int]) -> np.ndarray | None:
    """How much later each channel hears the sources than the rows `exact` predict; None if those cannot tell."""
    design = np.c_[positions, np.ones(len(positions))]

    def dimensions(rows: np.ndarray) -> int:
        return int(np.linalg.matrix_rank(rows - rows.mean(axis=0), tol=1e-3))

    if not len(times) or dimensions(positions[exact]) < dimensions(positions):
        return None
    waves = np.linalg.lstsq(design[exact], times[:, exact].T, rcond=1e-3)[0]
    return np.median(times - (design @ waves).T, axis=0)
