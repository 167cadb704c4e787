"""Voice models, which turn speech into vectors that point alike for one talker."""

from collections.abc import Sequence
from functools import cache
from hashlib import sha256
from importlib.metadata import distribution
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np

from farfield.audio import SAMPLE_RATE
from farfield.audio.stft import frame_spectra
from farfield.diarize.networks import run_network
from farfield.errors import InputError
from farfield.features.extract import extract
from farfield.features.mel import FRAME_LENGTH, FRAME_SHIFT
from farfield.features.settings import FeatureSettings
from farfield.jobs.threads import limit_torch

RESEMBLYZER = "resemblyzer"
_RESEMBLYZER_SHA256 = "39373b86598fa3da9fcddee6142382efe09777e8d37dc9c0561f41f0070f134e"
_CLIP = 160 * FRAME_SHIFT  # the length that Resemblyzer was trained on
_SHORTEST = SAMPLE_RATE // 4
_LEVEL = 0.05  # RMS; its features are not logarithms, so the level matters
_BATCH = 64
_FBANK = FeatureSettings(kind="fbank", mel_bins=80, window="hamming", low_hz=20, high_hz=8000)


@cache
def _resemblyzer() -> tuple[Any, np.ndarray]:
    """The network, and its mel filters. The package itself is not imported: that would load librosa and more."""
    import torch
    from torchaudio.functional import melscale_fbanks

    file = Path(str(distribution("resemblyzer").locate_file("resemblyzer/pretrained.pt")))
    content = file.read_bytes()
    # Torch has no safe reader for so old a checkpoint, so only the one file that is known to hold no code is unpickled.
    if sha256(content).hexdigest() != _RESEMBLYZER_SHA256:
        raise InputError(f"{file}: not the weights of resemblyzer 0.1.4; install that release again")
    weights = torch.load(BytesIO(content), map_location="cpu", weights_only=False)["model_state"]
    # On no device, so that the caller's random numbers are not drawn on.
    layers = {"lstm": torch.nn.LSTM(40, 256, 3, device="meta"), "linear": torch.nn.Linear(256, 256, device="meta")}
    network = torch.nn.ModuleDict(layers)
    network.load_state_dict({name: weights[name] for name in network.state_dict()}, assign=True)
    return network, melscale_fbanks(FRAME_LENGTH // 2 + 1, 0, 8000, 40, SAMPLE_RATE, "slaney", "slaney").numpy()


def _levelled(samples: np.ndarray) -> np.ndarray:
    return np.resize(samples, max(len(samples), _SHORTEST)) * np.float32(_LEVEL / max(samples.std(), 1e-12))


def _by_resemblyzer(speech: Sequence[np.ndarray]) -> np.ndarray:
    import torch

    limit_torch()
    network, filters = _resemblyzer()
    mels, owners = [], []
    for index, samples in enumerate(speech):
        for start in np.linspace(0, max(len(samples) - _CLIP, 0), max(1, round(2 * len(samples) / _CLIP - 1))):
            spectra = frame_spectra(_levelled(samples[int(start) :][:_CLIP]), FRAME_LENGTH, FRAME_SHIFT)
            mels.append(torch.from_numpy(np.abs(spectra) ** 2 @ filters))
            owners.append(index)
    sums = np.zeros((len(speech), 256), np.float32)
    for first in range(0, len(mels), _BATCH):
        batch = mels[first : first + _BATCH]
        with torch.inference_mode():
            states = network["lstm"](torch.nn.utils.rnn.pad_sequence(batch))[0]
            vectors = network["linear"](states[[len(mel) - 1 for mel in batch], range(len(batch))]).relu()
        np.add.at(sums, owners[first : first + _BATCH], unit(vectors.numpy()))
    return sums


def _by_network(name: str, samples: np.ndarray) -> np.ndarray:
    """As WeSpeaker's and 3D-Speaker's take it: Kaldi's 80 log mel energies, less their mean."""
    features = extract(_levelled(samples), _FBANK)
    return run_network(name, (features - features.mean(0))[None]).ravel()


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-20)


def voice_vectors(model: str, speech: Sequence[np.ndarray]) -> np.ndarray:
    """A unit vector for each signal."""
    return unit(_by_resemblyzer(speech) if model == RESEMBLYZER else np.array([_by_network(model, x) for x in speech]))
