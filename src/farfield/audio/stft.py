"""The short-time Fourier transform, in single precision, and its exact inverse."""

from functools import cache

import numpy as np
import scipy.fft
from numpy.lib.stride_tricks import sliding_window_view


@cache
def hann(size: int) -> np.ndarray:
    """The periodic Hann window."""
    return np.hanning(size + 1)[:-1].astype(np.float32)


@cache
def _synthesis_window(size: int, hop: int) -> np.ndarray:
    if size % hop or size < 2 * hop:
        raise ValueError(f"the frame size ({size}) must be a multiple of the hop ({hop}), and at least twice it")
    return hann(size) / np.tile(np.square(hann(size)).reshape(-1, hop).sum(axis=0), size // hop)


def num_frames(num_samples: int, size: int, hop: int) -> int:
    """The STFT's length. Frame t covers the samples from `(t + 1) * hop - size` up to `(t + 1) * hop`."""
    return -(-(num_samples + size - hop) // hop)


def frame_spectra(samples: np.ndarray, size: int, hop: int) -> np.ndarray:
    """Spectra of the Hann-windowed frames that fit: [..., samples] -> complex64 [..., frames, size // 2 + 1]."""
    frames = sliding_window_view(samples.astype(np.float32, copy=False), size, axis=-1)[..., ::hop, :]
    return scipy.fft.rfft(frames * hann(size))


def stft(samples: np.ndarray, size: int = 1024, hop: int = 256) -> np.ndarray:
    """The STFT, padded so that `size // hop` frames see each sample: [..., samples] -> [..., frames, bins]."""
    length = samples.shape[-1]
    padding = (size - hop, num_frames(length, size, hop) * hop - length)
    return frame_spectra(np.pad(samples, [(0, 0)] * (samples.ndim - 1) + [padding]), size, hop)


def istft(spectra: np.ndarray, num_samples: int, hop: int = 256) -> np.ndarray:
    """The inverse of `stft`: [..., frames, bins] -> float32 [..., num_samples]."""
    *batch, count, bins = spectra.shape
    size = 2 * (bins - 1)
    frames = scipy.fft.irfft(spectra.astype(np.complex64, copy=False))
    frames *= _synthesis_window(size, hop)
    overlap = size // hop
    out = np.zeros((*batch, count + overlap - 1, hop), np.float32)
    for part in range(overlap):
        out[..., part : part + count, :] += frames[..., part * hop : (part + 1) * hop]
    return out.reshape(*batch, -1)[..., size - hop : size - hop + num_samples]
