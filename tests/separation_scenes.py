"""Small mixtures with known sources, for the separation tests."""

import numpy as np
from scipy.signal import fftconvolve

from farfield.corpus.manifests import Segment

RATE = 16_000


def error_db(found, truth):
    return 10 * np.log10(np.sum(np.abs(found - truth) ** 2) / np.sum(np.abs(truth) ** 2) + 1e-30)


def sdr(found, truth, taps=256):
    """The energy that a short two-sided filter of `truth` explains, against the rest, in dB."""
    shifted = np.lib.stride_tricks.sliding_window_view(np.pad(truth, (taps - 33, 32)), taps)[::3]
    explained = shifted @ np.linalg.solve(shifted.T @ shifted, shifted.T @ found[::3])
    return -error_db(found[::3], explained)


def babble(rng, samples):
    """Noise in bursts of a syllable's length."""
    knots = np.maximum(rng.normal(size=samples // 1200 + 2), 0.03) ** 1.5
    return 0.05 * rng.normal(size=samples) * np.interp(np.arange(samples) / 1200, np.arange(len(knots)), knots)


def response(rng, channels, tail):
    """A direct path within 8 samples, and 0.4 s of decay with `tail` times its energy."""
    decay = rng.normal(size=(channels, 6400)) * np.exp(-np.arange(6400) / 1200) * (np.arange(6400) > 600)
    decay *= np.sqrt(tail / np.sum(decay**2, axis=1, keepdims=True))
    decay[np.arange(channels), rng.integers(0, 8, channels)] = 1
    return decay


def meeting(turns, seconds, channels=4, tail=0.02, noise=1e-4, seed=0):
    """Audio for `turns` of (speaker, start, end) in seconds, their segments, and each one's dry signal by id."""
    rng = np.random.default_rng(seed)
    audio = noise * rng.normal(size=(channels, round(seconds * RATE)))
    responses = {speaker: response(rng, channels, tail) for speaker in sorted({turn[0] for turn in turns})}
    segments, dry = [], {}
    for index, (speaker, start, end) in enumerate(turns):
        segment = Segment(f"{speaker}{index}", "m", speaker, round(start * RATE), round(end * RATE), "")
        dry[segment.id] = babble(rng, segment.end - segment.start)
        image = fftconvolve(dry[segment.id][None], responses[speaker], axes=1)[:, : audio.shape[1] - segment.start]
        audio[:, segment.start : segment.start + image.shape[1]] += image
        segments.append(segment)
    return audio.astype(np.float32), segments, dry
