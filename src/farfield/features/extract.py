"""Static MF-PLP, MFCC and log mel filterbank features, equal to Kaldi's."""

from functools import cache
from typing import NamedTuple

import numpy as np
import xxhash

from farfield.errors import InputError
from farfield.features.kernels import LANES, Array, lpc_cepstra, power_spectra, scale_and_dither
from farfield.features.mel import FFT_SIZE, FRAME_LENGTH, FRAME_SHIFT, frame_count, mel_filters
from farfield.features.settings import FeatureSettings
from farfield.vectors import aligned_empty

BLOCK_FRAMES = 16 * LANES
ENERGY_FLOOR = np.finfo(np.float32).eps
LOUDNESS_EXPONENT = 0.33333


class _Tables(NamedTuple):
    window: Array  # [FRAME_LENGTH]
    filters: Array  # [mel bins, FFT_SIZE / 2]
    cosines: Array  # [cepstra or lags, mel bins]
    lifter: Array  # [cepstra, 1]


@cache
def _tables(settings: FeatureSettings) -> _Tables:
    hann = np.hanning(FRAME_LENGTH)
    window = {"povey": hann**0.85, "hanning": hann, "hamming": np.hamming(FRAME_LENGTH)}[settings.window]
    bins, index = settings.mel_bins, np.arange(settings.cepstra)[:, None]
    filters, centres = mel_filters(bins, settings.low_hz, settings.high_hz)
    if settings.kind == "plp":
        square = centres[:, None] ** 2
        filters *= (square / (square + 1.6e5)) ** 2 * (square + 1.44e6) / (square + 9.61e6)  # equal loudness
        # The inverse transform of a spectrum whose end bands are repeated at 0 Hz and at the Nyquist frequency.
        basis = np.cos(np.pi / (bins + 1) * np.outer(np.arange(settings.lpc_order + 1), np.arange(bins + 2)))
        basis[:, [1, -2]] += basis[:, [0, -1]] / 2
        cosines = basis[:, 1:-1] / (bins + 1)
    else:
        cosines = np.sqrt(np.where(index, 2, 1) / bins) * np.cos(np.pi / bins * index * (np.arange(bins) + 0.5))
    lifter = 1 + settings.lifter / 2 * np.sin(np.pi * index / (settings.lifter or 1))
    return _Tables(*(np.ascontiguousarray(table, np.float32) for table in (window, filters, cosines, lifter)))


def _from_mel(energies: Array, settings: FeatureSettings, tables: _Tables) -> Array:
    """Features, [dimension, frames], from mel energies, [mel bins, frames]."""
    np.maximum(energies, ENERGY_FLOOR, out=energies)
    if settings.kind == "fbank":
        return np.log(energies)
    if settings.kind == "mfcc":
        return tables.lifter * (tables.cosines @ np.log(energies))
    autocorrelation = tables.cosines @ np.exp(LOUDNESS_EXPONENT * np.log(energies))
    cepstra = np.zeros_like(autocorrelation)
    lpc_cepstra(autocorrelation, np.zeros_like(autocorrelation), cepstra)
    cepstra[0] = np.log(np.maximum(cepstra[0], 1.0))  # Kaldi's c0 is never negative
    return tables.lifter * cepstra[: settings.cepstra]


def extract(samples: Array, settings: FeatureSettings) -> Array:
    """Features, [frames, dimension], of one channel at 16 kHz and full scale 1.0: 25 ms frames every 10 ms."""
    if samples.ndim != 1 or samples.dtype.kind != "f":
        raise ValueError(f"expected one channel of floating-point samples, not {samples.dtype}{list(samples.shape)}")
    tables = _tables(settings)
    features = np.empty((frame_count(len(samples)), settings.dimension), np.float32)
    signal = np.zeros((LANES + 2) * FRAME_SHIFT, np.float32)
    hops, work = np.empty((FRAME_SHIFT, LANES + 2), np.float32), aligned_empty(2, FFT_SIZE // 2, LANES)
    power, preemphasis = aligned_empty(FFT_SIZE // 2, LANES), np.float32(settings.preemphasis)
    # Each segment gets its own noise: frames of digital silence that repeated would draw a Gaussian onto themselves.
    seed = xxhash.xxh32_intdigest(samples[:: 1 + len(samples) // 1024].astype(np.float32).tobytes(), len(samples))
    for first in range(0, len(features), BLOCK_FRAMES):
        block = features[first : first + BLOCK_FRAMES]
        energies = np.empty((settings.mel_bins, len(block) + -len(block) % LANES), np.float32)
        for t in range(0, len(block), LANES):
            start = (first + t) * FRAME_SHIFT
            piece = np.ascontiguousarray(samples[start : start + len(signal)], np.float32)
            scale_and_dither(piece, seed + start, settings.dither, signal)
            power_spectra(signal, tables.window, preemphasis, hops, work, power)
            np.matmul(tables.filters, power, out=energies[:, t : t + LANES])
        if not np.isfinite(energies[:, : len(block)]).all():
            raise InputError("the audio has samples that are not finite numbers")
        block[:] = _from_mel(energies, settings, tables).T[: len(block)]
    return features
