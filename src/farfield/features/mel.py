"""The frame grid and the mel filters."""

import numpy as np
from numpy.typing import NDArray

from farfield.audio import SAMPLE_RATE

FRAME_LENGTH = 400
FRAME_SHIFT = 160
FFT_SIZE = 512


def frame_count(samples: int) -> int:
    """How many whole frames fit. Frame t covers the samples from t * FRAME_SHIFT on."""
    return max(0, 1 + (samples - FRAME_LENGTH) // FRAME_SHIFT)


def mel_filters(count: int, low_hz: float, high_hz: float) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Triangles evenly spaced in mel, [count, FFT_SIZE / 2], and their centres in hertz."""
    edges, step = np.linspace(np.log1p(low_hz / 700), np.log1p(high_hz / 700), count + 2, retstep=True)
    bins = np.log1p(np.arange(FFT_SIZE // 2) * SAMPLE_RATE / FFT_SIZE / 700)
    return np.maximum(0.0, 1 - np.abs(bins - edges[1:-1, None]) / step), 700 * np.expm1(edges[1:-1])
