"""What the networks see of a span of audio."""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numba
import numpy as np
from scipy import fft

from farfield.audio import SAMPLE_RATE, to_samples
from farfield.audio.gcc import band_bins, gcc_phat
from farfield.audio.stft import frame_spectra, hann
from farfield.localize.designs import FRAME

_MAX_LAG, _UPSAMPLE = to_samples(0.002), 3  # lags are those of audio at 48 kHz
LAGS = 2 * _MAX_LAG * _UPSAMPLE + 1
_GCC_BAND = band_bins(0, 4000, SAMPLE_RATE, FRAME)

MAX_BEAMS = 8  # a larger array is reduced to as many in each band
_BANDS, _KNEE = 120, 1500  # bands widen in proportion to their frequency plus the knee, in Hz
_LOADING = 1e-3  # of a microphone's power: whitening lifts nothing by more than 30 dB
_MASKING = 0.8  # how much of a sound's power still hides an onset one frame later
_FADE = to_samples(0.002)
_SPANS_AT_ONCE = 32  # so that their spectra stay in the cache


def gcc_features(spans: np.ndarray, pairs: tuple[tuple[int, int], ...]) -> np.ndarray:
    """GCC-PHAT up to 4 kHz, at lags within 2 ms: [count, channels, FRAME] -> [count, pairs * LAGS]."""
    spectra = frame_spectra(spans, FRAME, FRAME).swapaxes(0, 1)[np.transpose(pairs)]
    correlations = gcc_phat(spectra, _MAX_LAG, _UPSAMPLE, band=_GCC_BAND)[0]
    return correlations.swapaxes(0, 1).reshape(len(spans), -1)


class Analysis(NamedTuple):
    """One way to sum a span's spectra into a covariance for each band.

    A frame counts by its loudness. With `onsets`, a point counts as far as it rises above what came before it, and so
    precedes its echoes.
    """

    size: int  # of the frames, which overlap by half
    onsets: bool

    def spectra(self, spans: np.ndarray) -> np.ndarray:
        """Spectra [..., frames, bins] of spans. A weak span often has its speech at one end, so frames overhang it."""
        half = self.size // 2
        if self.onsets:
            return frame_spectra(spans, self.size, half)
        padded = np.zeros((*spans.shape[:-1], spans.shape[-1] + self.size), np.float32)
        padded[..., half:-half] = spans
        padded[..., half : half + _FADE] *= hann(2 * _FADE)[:_FADE]
        padded[..., -half - _FADE : -half] *= hann(2 * _FADE)[_FADE:]
        return frame_spectra(padded, self.size, half)

    @property
    def edges(self) -> np.ndarray:
        return _band_edges(self.size)


@cache
def _band_edges(size: int) -> np.ndarray:
    hertz = np.geomspace(_KNEE, _KNEE + SAMPLE_RATE / 2, _BANDS + 1) - _KNEE
    return np.unique(np.maximum(np.round(hertz * size / SAMPLE_RATE), 1)).astype(np.intp)


def analyses(span: int) -> tuple[Analysis, ...]:
    """A span's analyses. Frames of 50 ms resolve a voice's harmonics, and frames of 10 ms its onsets."""
    return (Analysis(FRAME, False),) if span == FRAME else (Analysis(to_samples(0.05), False), Analysis(FRAME, True))


def num_bands(span: int) -> int:
    return sum(len(analysis.edges) - 1 for analysis in analyses(span))


def whiteners(noise: np.ndarray) -> np.ndarray:
    """Spans of diffuse noise [count, channels, span] -> complex64 [bands, beams, channels], which make it white.

    Close microphones hear almost the same. Whitening brings out the small differences, where the direction lies.
    """
    covariances = []
    for analysis in analyses(noise.shape[-1]):
        points = analysis.spectra(noise).transpose(3, 1, 0, 2).astype(np.complex128)
        points = points.reshape(*points.shape[:2], -1)
        by_bin = points @ points.conj().swapaxes(1, 2) / points.shape[-1]
        covariances.append(np.add.reduceat(by_bin[: analysis.edges[-1]], analysis.edges[:-1]))
    powers, vectors = np.linalg.eigh(np.concatenate(covariances))
    powers += _LOADING * powers.mean(axis=1, keepdims=True) + 1e-8 * powers.mean()
    return (vectors.conj() / np.sqrt(powers[:, None])).swapaxes(1, 2)[:, -MAX_BEAMS:].astype(np.complex64)


def _split_whitening(whitening: np.ndarray, span: int) -> Iterator[tuple[Analysis, int, np.ndarray]]:
    """Each analysis, its first band, and its part of `whitening` as `_fill_bands` takes it."""
    first = 0
    for analysis in analyses(span):
        widths = np.diff(analysis.edges)
        by_bin = np.repeat(whitening[first : first + len(widths)], widths, axis=0).transpose(1, 2, 0)
        yield analysis, first, np.ascontiguousarray([by_bin.real, by_bin.imag])
        first += len(widths)


def covariance_features(spans: np.ndarray, whitening: np.ndarray) -> np.ndarray:
    """Covariances: [count, channels, span] -> [count, beams ** 2 + 2, bands], whatever the audio's level.

    A band has its whitened covariance, with a trace of 1 and less that of white noise; the size of what then remains;
    and its log power beside the other bands'. The inner product of two covariances is that of the matrices.
    """
    bands, beams, _ = whitening.shape
    out = np.empty((len(spans), beams**2 + 2, bands), np.float32)
    parts = list(_split_whitening(whitening, spans.shape[-1]))
    for start in range(0, len(spans), _SPANS_AT_ONCE):
        some = slice(start, start + _SPANS_AT_ONCE)
        levelled = spans[some] / (np.abs(spans[some]).max(axis=(1, 2), keepdims=True) + np.float32(1e-30))
        for analysis, first, part in parts:
            spectra = np.ascontiguousarray(analysis.spectra(levelled))
            _fill_bands(spectra, part, analysis.edges - 1, analysis.onsets, out[some], first)
    return out


def lone_source_covariances(impulses: np.ndarray, whitening: np.ndarray, span: int) -> np.ndarray:
    """Responses [directions, channels, taps] -> [directions, beams ** 2, bands], as `covariance_features` has them."""
    bands, beams, _ = whitening.shape
    out = np.empty((len(impulses), beams**2 + 2, bands), np.float32)
    for analysis, first, part in _split_whitening(whitening, span):
        finer = impulses.shape[-1] // analysis.size + 1
        spectra = fft.rfft(impulses, finer * analysis.size)[:, :, None, ::finer]
        _fill_bands(np.ascontiguousarray(spectra, np.complex64), part, analysis.edges - 1, False, out, first)
    return out[:, :-2] * (np.sqrt(1 - 1 / beams) / np.maximum(out[:, -2:-1], 1e-3)).astype(np.float32)


@numba.njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _fill_bands(
    spectra: np.ndarray, whitening: np.ndarray, edges: np.ndarray, onsets: bool, out: np.ndarray, first: int
) -> None:
    """spectra [count, channels, frames, 1 + bins], whitening [real and imaginary, beams, channels, bins]."""
    count, channels, frames, _ = spectra.shape
    _, beams, _, bins = whitening.shape
    bands = len(edges) - 1
    observed, beamed = np.empty((2, channels, bins), np.float32), np.empty((2, beams, bins), np.float32)
    sums, power = np.empty((beams * beams + 1, bins), np.float32), np.empty((frames, bins), np.float32)
    weight, masker = np.ones(bins, np.float32), np.empty(bins, np.float32)
    tiny = np.float32(1e-30)
    for n in range(count):
        sums[:], power[:], masker[:] = 0, 0, 0
        for t in range(frames):
            for c in range(channels):
                for f in range(bins):
                    observed[0, c, f], observed[1, c, f] = spectra[n, c, t, f + 1].real, spectra[n, c, t, f + 1].imag
            beamed[:] = 0
            for k in range(beams):
                re, im = beamed[0, k], beamed[1, k]
                for c in range(channels):
                    a, b, x, y = whitening[0, k, c], whitening[1, k, c], observed[0, c], observed[1, c]
                    for f in range(bins):
                        re[f] += a[f] * x[f] - b[f] * y[f]
                        im[f] += a[f] * y[f] + b[f] * x[f]
                for f in range(bins):
                    power[t, f] += re[f] * re[f] + im[f] * im[f]
            if onsets:
                if t < 2:  # a frame is compared with those that it does not overlap
                    continue
                for f in range(bins):
                    masker[f] = max(power[t - 2, f], np.float32(_MASKING) * masker[f])
                    weight[f] = max(np.float32(1) - masker[f] / (power[t, f] + tiny), np.float32(0)) ** 4
                    sums[-1, f] += power[t, f]
            else:
                weight[:] = power[t, : bins // 2].mean()
            # Real parts lie on and below the diagonal, and imaginary parts above it.
            for k in range(beams):
                for j in range(beams):
                    a, b, x, y, total = beamed[0, k], beamed[1, k], beamed[0, j], beamed[1, j], sums[k * beams + j]
                    if j <= k:
                        for f in range(bins):
                            total[f] += weight[f] * (a[f] * x[f] + b[f] * y[f])
                    else:
                        for f in range(bins):
                            total[f] += weight[f] * (b[f] * x[f] - a[f] * y[f])
        floor, mean_level = np.float32(1e-9) * sums[: -1 : beams + 1].sum() / bands + tiny, 0.0
        for band in range(bands):
            column = out[n, :, first + band]
            for row in range(beams * beams + 1):
                value = np.float32(0)
                for f in range(edges[band], edges[band + 1]):
                    value += sums[row, f]
                column[row] = value
            trace = np.float32(0)
            for k in range(beams):
                trace += column[k * beams + k]
            for k in range(beams):
                column[k * beams + k] -= trace / beams
            # Where there was hardly an onset, the covariance fades to nothing.
            divisor, size = trace + np.float32(0.01) * column[-2] + floor, np.float32(0)
            for row in range(beams * beams):
                column[row] *= (1 if row % (beams + 1) == 0 else np.sqrt(2)) / divisor
                size += column[row] * column[row]
            column[-2], column[-1] = np.sqrt(size), np.log(divisor)
            mean_level += column[-1] / bands
        for band in range(bands):
            out[n, -1, first + band] -= mean_level
