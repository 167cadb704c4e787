"""Generalised cross-correlation with the phase transform (GCC-PHAT), for every pair of channels."""

import math
from functools import lru_cache, reduce
from operator import iadd

import numpy as np
import scipy.fft

_TINY = np.float32(1e-20)
_FRAMES_AT_ONCE = 32  # so that a long average stays in the cache
_MAX_DIRECT_LAGS = 400  # beyond this many, an inverse FFT is cheaper than a matrix product


def channel_pairs(num_channels: int) -> tuple[np.ndarray, np.ndarray]:
    """The first and the second channel of each pair, in the order that results come in."""
    first, second = np.triu_indices(num_channels, 1)
    return first, second


def band_bins(low: float, high: float, rate: int, size: int) -> slice:
    """The bins from `low` to `high` Hz, both included, of a transform of `size` samples."""
    return slice(math.ceil(low * size / rate), math.floor(high * size / rate) + 1)


def onset_share(power: np.ndarray, audible: np.ndarray | float) -> np.ndarray:
    """The share of the power that is neither echo nor below `audible` [bins]: [1 + frames, bins] -> [frames, bins].

    As weights, these favour the starts of sounds, where the direct path has arrived and its echoes have not.
    """
    # Above a recording's bandwidth there is no noise, but only leakage from below, whose phases mislead.
    leakage = 1e-6 * power[1:].max(axis=1, keepdims=True)
    novel = power[1:] - np.maximum(2 * power[:-1], audible + leakage)
    return np.maximum(novel, 0) / (power[1:] + 1e-30)


def _cross_phases(spectra: np.ndarray, weights: np.ndarray | None, frames: slice) -> np.ndarray:
    """The phase differences [pairs, ..., bins], summed over some of the frames."""
    spectra = spectra[..., frames, :]
    channels, *batch, _, bins = spectra.shape
    scale = np.abs(spectra)
    scale += _TINY
    np.divide(1 if weights is None else np.sqrt(weights[..., frames, :]), scale, out=scale)
    phases = spectra * scale
    cross = np.empty((channels * (channels - 1) // 2, *batch, bins), np.complex64)
    product, done = np.empty_like(phases[1:]), 0
    for first in range(channels - 1):
        later = channels - 1 - first
        np.multiply(phases[first + 1 :], phases[first].conj(), out=product[:later])
        product[:later].sum(axis=-2, out=cross[done : done + later])
        done += later
    return cross


def gcc_phat(
    spectra: np.ndarray, max_lag: int, upsample: int = 1, weights: np.ndarray | None = None, band: slice = slice(None)
) -> np.ndarray:
    """GCC-PHAT, mean over frames: [channels, ..., frames, bins] -> float32 [pairs, ..., 2 * max_lag * upsample + 1].

    Index i holds the lag `i / upsample - max_lag`, in samples; a peak at a positive lag means that the pair's second
    channel hears the sound later. A pure delay peaks at 1, or at the mean of `weights` [..., frames, bins] if those
    are given. A silent channel gives zeros. Only the bins in `band` count, and only they have weights.
    """
    size = 2 * (spectra.shape[-1] - 1)
    low, high, _ = band.indices(spectra.shape[-1])
    spectra = spectra[..., low:high]
    *_, frames, bins = spectra.shape
    pieces = (slice(first, first + _FRAMES_AT_ONCE) for first in range(0, frames, _FRAMES_AT_ONCE))
    cross = reduce(iadd, (_cross_phases(spectra, weights, piece) for piece in pieces))
    real_bins = [edge - low for edge in (0, size // 2) if low <= edge < high]  # they say nothing of delay
    cross[..., real_bins] = 0
    cross *= np.float32(1 / (frames * (bins - len(real_bins))))
    reach = max_lag * upsample
    if 2 * reach < _MAX_DIRECT_LAGS:
        correlations = cross.view(np.float32).reshape(-1, 2 * bins) @ _lag_basis(size, low, high, reach, upsample)
        return correlations.reshape(*cross.shape[:-1], 2 * reach + 1)
    from_zero = np.pad(cross, [(0, 0)] * (cross.ndim - 1) + [(low, 0)]) if low else cross
    circular = scipy.fft.irfft(from_zero, size * upsample, norm="forward")
    return np.concatenate([circular[..., -reach:], circular[..., : reach + 1]], axis=-1) / 2


@lru_cache(maxsize=8)
def _lag_basis(size: int, low: int, high: int, reach: int, upsample: int) -> np.ndarray:
    """A matrix [2 * bins, lags] from interleaved real and imaginary parts to the real part of the inverse transform."""
    angles = np.outer(np.linspace(0, np.pi, size // 2 + 1)[low:high], np.arange(-reach, reach + 1) / upsample)
    return np.stack([np.cos(angles), -np.sin(angles)], axis=1).reshape(2 * (high - low), -1).astype(np.float32)
