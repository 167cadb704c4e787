"""Parakeet's features, as transformers computes them, but without that library or torch."""

from typing import NamedTuple

import numpy as np

_FLOOR, _LEAST_SPREAD = 2**-24, 1e-5


class MelFeatures(NamedTuple):
    filters: np.ndarray  # [mel bins, FFT bins]
    hop_length: int
    win_length: int
    preemphasis: float

    def __call__(self, samples: np.ndarray) -> np.ndarray:
        """[frames, mel bins], each bin with a mean of 0 and a variance of 1."""
        size, count = 2 * (self.filters.shape[1] - 1), len(samples) // self.hop_length
        emphasised = np.append(samples[:1], samples[1:] - np.float32(self.preemphasis) * samples[:-1])
        padded = np.pad(emphasised, size // 2)[(size - self.win_length) // 2 :]
        frames = np.lib.stride_tricks.sliding_window_view(padded, self.win_length)[:: self.hop_length][:count]
        spectra = np.fft.rfft(frames * np.hanning(self.win_length).astype(np.float32), size)
        logs = np.log((spectra.real**2 + spectra.imag**2) @ self.filters.T + _FLOOR)
        # In float32 the mean of a silent bin would miss its value by more than the least spread.
        centred = logs - logs.mean(0, np.float64).astype(np.float32)
        return (centred / (centred.std(0, ddof=1) + _LEAST_SPREAD)).astype(np.float32, copy=False)
