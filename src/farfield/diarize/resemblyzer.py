"""Resemblyzer's voice network, an LSTM of three layers. Torch is imported only to convert its weights, once."""

from collections.abc import Sequence
from functools import cache
from hashlib import sha256
from importlib.metadata import distribution
from io import BytesIO
from pathlib import Path

import numpy as np

from farfield.audio import SAMPLE_RATE
from farfield.converted import Converted, converted_once
from farfield.errors import InputError
from farfield.features.mel import FRAME_LENGTH

_SHA256 = "39373b86598fa3da9fcddee6142382efe09777e8d37dc9c0561f41f0070f134e"
_LAYERS, _WIDTH, _BANDS = 3, 256, 40


def _convert(file: Path) -> Converted:
    import torch
    from torchaudio.functional import melscale_fbanks

    content = file.read_bytes()
    # Torch has no safe reader for so old a checkpoint, so only the one file that is known to hold no code is unpickled.
    if sha256(content).hexdigest() != _SHA256:
        raise InputError(f"{file}: not the weights of resemblyzer 0.1.4; install that release again")
    weights = torch.load(BytesIO(content), map_location="cpu", weights_only=False)["model_state"]
    weights["filters"] = melscale_fbanks(FRAME_LENGTH // 2 + 1, 0, 8000, _BANDS, SAMPLE_RATE, "slaney", "slaney")
    return Converted({name: tensor.numpy() for name, tensor in weights.items()}, {})


@cache
def _weights() -> dict[str, np.ndarray]:
    """The package itself is not imported: that would load librosa and more."""
    file = Path(str(distribution("resemblyzer").locate_file("resemblyzer/pretrained.pt")))
    return converted_once(file, [file], lambda: _convert(file)).arrays


def _lstm(layer: int, x: np.ndarray, steps: Sequence[slice]) -> np.ndarray:
    """`x` [rows, inputs] holds a frame of each clip that has not ended, step after step, the longest clips first."""
    # A sigmoid is (1 + tanh(x / 2)) / 2, so one tanh serves all four gates.
    halves = np.repeat(np.array([0.5, 0.5, 1, 0.5], np.float32), _WIDTH)
    from_input, from_output, *biases = (
        np.multiply(_weights()[f"lstm.{name}_l{layer}"].T, halves, order="C")
        for name in ("weight_ih", "weight_hh", "bias_ih", "bias_hh")
    )
    driven, outputs = x @ from_input, np.empty((len(x), _WIDTH), np.float32)
    driven += sum(biases)
    output = cell = np.zeros((steps[0].stop, _WIDTH), np.float32)
    for step in steps:
        count = step.stop - step.start
        gates = np.tanh(driven[step] + output[:count] @ from_output) * halves + (1 - halves)
        enter, keep, new, leave = gates.reshape(count, 4, _WIDTH).transpose(1, 0, 2)
        cell = keep * cell[:count] + enter * new
        outputs[step] = output = leave * np.tanh(cell)
    return outputs


def clip_vectors(powers: Sequence[np.ndarray]) -> np.ndarray:
    """[clips, 2, 256], from each clip's power spectra [frames, bins]: the network's vector, and the mean state of its
    last layer, which also holds what was heard early on."""
    weights, lengths = _weights(), np.array([len(power) for power in powers])
    ranks = np.argsort(np.argsort(-lengths, stable=True))
    counts = (np.arange(lengths.max())[:, None] < lengths).sum(1)
    starts = np.cumsum(counts) - counts
    x = np.empty((lengths.sum(), _BANDS), np.float32)
    for power, rank in zip(powers, ranks, strict=True):
        x[starts[: len(power)] + rank] = power @ weights["filters"]
    steps = [slice(start, start + count) for start, count in zip(starts, counts, strict=True)]
    for layer in range(_LAYERS):
        x = _lstm(layer, x, steps)
    vectors = np.maximum(x[starts[lengths - 1] + ranks] @ weights["linear.weight"].T + weights["linear.bias"], 0)
    settled = [x[starts[length // 4 : length] + rank].mean(0) for length, rank in zip(lengths, ranks, strict=True)]
    return np.stack([vectors, settled], 1)
