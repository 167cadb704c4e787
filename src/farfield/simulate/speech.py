"""Dry speech, whether synthetic or recorded."""

from dataclasses import dataclass

import numpy as np
from scipy import fft

from farfield.audio import SAMPLE_RATE, to_samples

_FRAME = 160
_EDGE = 0.06  # seconds of sound kept on either side of the words


@dataclass(frozen=True)
class Spoken:
    samples: np.ndarray  # of unit power
    times: np.ndarray  # (tokens, 2): each token's start and end, in seconds from the first sample


def resample(samples: np.ndarray, rate: float) -> np.ndarray:
    """One utterance at 16 kHz. `rate` need not be a whole number."""
    size = fft.next_fast_len(len(samples) + 256, real=True)
    return fft.irfft(fft.rfft(samples, size), round(size * SAMPLE_RATE / rate))[
        : int(len(samples) * SAMPLE_RATE / rate)
    ]


def audible_span(samples: np.ndarray) -> tuple[float, float]:
    """The seconds from the first to the last 10 ms that are within 40 dB of the loudest."""
    power = np.square(np.pad(samples, (0, -len(samples) % _FRAME))).reshape(-1, _FRAME).mean(axis=1)
    audible = np.flatnonzero(power >= 1e-4 * power.max())
    return audible[0] * _FRAME / SAMPLE_RATE, (audible[-1] + 1) * _FRAME / SAMPLE_RATE


def trim(samples: np.ndarray, times: np.ndarray) -> Spoken:
    """Cut away what lies beyond the words, with short fades, and set the level."""
    edge = to_samples(_EDGE)
    kept = np.pad(samples, (edge, 2 * edge))[to_samples(times[0, 0]) : to_samples(times[-1, 1]) + 2 * edge]
    fade = np.linspace(0, 1, edge // 2, dtype=np.float32)
    kept[: len(fade)] *= fade
    kept[-len(fade) :] *= fade[::-1]
    return Spoken(kept / np.sqrt(np.mean(kept**2) + 1e-20), times - times[0, 0] + _EDGE)
