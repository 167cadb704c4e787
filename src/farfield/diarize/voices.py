"""Voice models, which turn speech into vectors that point alike for one talker."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.fft import dct

from farfield.audio import SAMPLE_RATE
from farfield.audio.stft import frame_spectra
from farfield.diarize.networks import run_network
from farfield.diarize.resemblyzer import clip_vectors
from farfield.features.extract import extract
from farfield.features.mel import FFT_SIZE, FRAME_LENGTH, FRAME_SHIFT, mel_filters
from farfield.features.settings import FeatureSettings

RESEMBLYZER = "resemblyzer"
VOICE_SPACE_FILE = Path(__file__).with_name("voice_space.npz")
_CLIP = 160 * FRAME_SHIFT  # the length that Resemblyzer was trained on
_SHORTEST = SAMPLE_RATE // 4
_LEVEL = 0.05  # RMS; its features are not logarithms, so the level matters
_BATCH = 64
CEPSTRA = 30
_BANDS = mel_filters(40, 60, 7600)[0]
_FBANK = FeatureSettings(kind="fbank", mel_bins=80, window="hamming", low_hz=20, high_hz=8000)


def _levelled(samples: np.ndarray) -> np.ndarray:
    return np.resize(samples, max(len(samples), _SHORTEST)) * np.float32(_LEVEL / max(samples.std(), 1e-12))


def _by_resemblyzer(speech: Sequence[np.ndarray]) -> np.ndarray:
    powers, owners = [], []
    for index, samples in enumerate(speech):
        for clip in np.array_split(samples, max(1, round(len(samples) / _CLIP + 0.2))):
            powers.append(np.abs(frame_spectra(_levelled(clip), FRAME_LENGTH, FRAME_SHIFT)) ** 2)
            owners.append(index)
    sums = np.zeros((len(speech), 2, 256), np.float32)
    for first in range(0, len(powers), _BATCH):
        np.add.at(sums, owners[first : first + _BATCH], unit(clip_vectors(powers[first : first + _BATCH])))
    return unit(sums)


def _mean_cepstrum(samples: np.ndarray) -> np.ndarray:
    """Of the frames that are not pauses, without the level."""
    bands = np.abs(frame_spectra(_levelled(samples), FFT_SIZE, FFT_SIZE // 2)[:, :-1]) ** 2 @ _BANDS.T
    power = bands.sum(1)
    logarithms = np.log(bands[power >= 0.02 * np.quantile(power, 0.9)] + 1e-4 * bands.mean() + 1e-20)
    return dct(logarithms.mean(0), norm="ortho")[1 : 1 + CEPSTRA]


def voice_features(speech: Sequence[np.ndarray]) -> np.ndarray:
    """Resemblyzer's vectors and the mean cepstrum of each signal. They err in different ways."""
    cepstra = np.reshape([_mean_cepstrum(samples) for samples in speech], (len(speech), CEPSTRA))
    return np.hstack([*_by_resemblyzer(speech).swapaxes(0, 1), cepstra])


def _by_network(name: str, samples: np.ndarray) -> np.ndarray:
    """As WeSpeaker's and 3D-Speaker's take it: Kaldi's 80 log mel energies, less their mean."""
    features = extract(_levelled(samples), _FBANK)
    return run_network(name, (features - features.mean(0))[None]).ravel()


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-20)


class VoiceSpace(NamedTuple):
    """A linear map of `voice_features` that plays down what varies in one voice: words, place, room and length.

    Its origin is the average voice, and a usual one lies at 1. benchmarks/diarization_weights.py fits it.
    """

    mean: np.ndarray
    matrix: np.ndarray

    def apply(self, features: np.ndarray) -> np.ndarray:
        return (features - self.mean) @ self.matrix


@cache
def _voice_space() -> VoiceSpace:
    with np.load(VOICE_SPACE_FILE) as stored:
        return VoiceSpace(stored["mean"], stored["matrix"].astype(np.float32))


def voice_vectors(model: str, speech: Sequence[np.ndarray]) -> np.ndarray:
    """A vector for each signal. Those of a user's network have length 1."""
    if model == RESEMBLYZER:
        return _voice_space().apply(voice_features(speech))
    return unit(np.array([_by_network(model, samples) for samples in speech]))


class VoiceScale(NamedTuple):
    """A voice model's usual cosine between some ten seconds each of two talkers, and of one."""

    other: float
    same: float

    def likeness(self, cosines: np.ndarray) -> np.ndarray:
        """About 0 for two talkers, and 1 for one."""
        return (cosines - self.other) / (self.same - self.other)

    @staticmethod
    def centred(voices: np.ndarray, seconds: np.ndarray) -> np.ndarray:
        """Unit vectors. If a recording's average lies further out than a voice does, the excess is its microphone's
        doing, and would make all of its talkers alike."""
        average = np.average(voices, 0, seconds)
        return unit(voices - average * max(1 - 1 / (np.linalg.norm(average) + 1e-20), 0))
