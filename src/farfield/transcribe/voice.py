"""Telling a voice from other sound, so that a recogniser is not asked for the words of hiss or chords.

Two witnesses are heard, since each errs alone. Silero's network takes some notes for speech, and doubts speech under
music. A plain test for sound that comes and goes like syllables passes knocks and drums, but no held note.
"""

from collections.abc import Callable
from functools import cache
from importlib.metadata import distribution
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy.ndimage import maximum_filter1d, uniform_filter1d

from farfield.audio import SAMPLE_RATE
from farfield.networks import open_network
from farfield.transcribe.speech import FRAME

_SECOND = round(SAMPLE_RATE / FRAME)  # frames
_BLOCK = 60 * _SECOND
_LEVEL, _CONTEXT = 0.1, 64  # the network's input: RMS of the loudest frame nearby, and samples before each frame
_BINS = slice(6, 256)  # 100 to 4,000 Hz
_LAG, _RISE, _LEAST_BINS = 5, 4, 4
_SURE_ALONE, _SURE, _LIKELY, _POSSIBLE = 0.8, 0.6, 0.1, 0.01  # the network's probabilities


class _Evidence(NamedTuple):
    """For each frame."""

    probability: np.ndarray
    fleeting: np.ndarray


@cache
def _network() -> Any:
    # The package itself is not imported: that would load torch and set its threads.
    file = distribution("silero-vad").locate_file("silero_vad/data/silero_vad_16k_sequence.onnx")
    return open_network(Path(str(file)), any_length=True)


def _levelled(frames: np.ndarray) -> np.ndarray:
    """A quiet talker is made as loud as the others. Each frame comes with the samples before it."""
    frames = frames * (_LEVEL / maximum_filter1d(frames.std(1), 2 * _SECOND + 1).clip(1e-6))[:, None]
    return np.hstack([np.roll(frames[:, -_CONTEXT:], 1, axis=0), frames]).astype(np.float32)


def _fleeting_bins(frames: np.ndarray) -> np.ndarray:
    """How many bins of each frame, and of the last, stand 6 dB over what is there both 160 ms earlier and later."""
    pairs = np.hstack([np.roll(frames, 1, axis=0), frames])
    power = np.abs(np.fft.rfft(pairs * np.hanning(2 * FRAME))[:, _BINS]) ** 2
    around = np.pad(maximum_filter1d(uniform_filter1d(power, 3, axis=1), 3, axis=0), [(_LAG, _LAG), (0, 0)], "edge")
    held = np.maximum(np.maximum(around[: -2 * _LAG], around[2 * _LAG :]), 1e-4 * power.max(1, keepdims=True))
    risen = power > _RISE * held
    return (risen & np.roll(risen, 1, axis=0)).sum(1)


def _listen(read: Callable[[int, int], np.ndarray], num_samples: int) -> _Evidence:
    count, state = -(-num_samples // FRAME), [np.zeros((1, 1, 128), np.float32)] * 2
    probabilities, bins = [], []
    for start in range(0, count, _BLOCK):
        first, last = max(0, start - _SECOND), min(count, start + _BLOCK + _SECOND)
        streams = read(first * FRAME, min(last * FRAME, num_samples))
        loudest = streams[streams.std(1).argmax()]
        frames = np.pad(loudest, (0, -len(loudest) % FRAME), "reflect").reshape(-1, FRAME)
        own = slice(start - first, start - first + _BLOCK)
        bins.append(_fleeting_bins(frames)[own])
        inputs = {"input": _levelled(frames)[own], "h": state[0], "c": state[1]}
        probability, *state = _network().run(["speech_probs", "hn", "cn"], inputs)
        probabilities.append(probability.ravel())
    return _Evidence(
        uniform_filter1d(np.concatenate(probabilities, dtype=float), 7, mode="constant"),
        9 * uniform_filter1d(np.concatenate(bins), 9, output=float, mode="constant") > _LEAST_BINS - 0.5,
    )


def _within(seconds: int, marked: np.ndarray) -> np.ndarray:
    return maximum_filter1d(marked, 2 * seconds * _SECOND + 1)


def voiced_frames(read: Callable[[int, int], np.ndarray], num_samples: int) -> np.ndarray:
    """For each FRAME of a recording, whether a voice may be near. The nearer sure speech is, the less is asked.

    `read(start, end)` gives [streams, samples].
    """
    probability, fleeting = _listen(read, num_samples)
    sure = fleeting & (probability > _SURE)
    likely = fleeting & (probability > np.where(_within(10, sure), _POSSIBLE, _LIKELY))
    return _within(2, likely & _within(60, sure))


def holds_voice(samples: np.ndarray) -> bool:
    """The same for a turn [streams, samples], in which someone is said to speak; so little is asked."""
    probability, fleeting = _listen(lambda start, end: samples[:, start:end], samples.shape[1])
    hummed = len(probability) < 1.5 * _SECOND  # "mm" is a held note
    return bool((probability > np.where(fleeting | hummed, _LIKELY, _SURE_ALONE)).any())
