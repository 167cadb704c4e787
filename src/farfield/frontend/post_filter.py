"""A small network that takes from a beamformer's output the noise, echo and other voices that are left in it.

It sees only the powers of 64 bands, relative to the talker's own, so it serves any array, level and microphone.
"""

from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from farfield.errors import InputError
from farfield.frontend.kernels.frames import TINY, Array
from farfield.frontend.kernels.shares import Shares

FORMAT_VERSION = 1
FILE_NAME = "post_filter.safetensors"
BUILT_IN = Path(__file__).with_name(FILE_NAME)
BANDS, INPUTS, WIDTH = 64, 8, 16
DILATIONS = ((1, 1), (2, 2), (4, 4), (8, 1), (1, 8), (1, 1))  # of each layer, in bands and frames
SHAPES = [(WIDTH, INPUTS, 3, 3), *[(WIDTH, WIDTH, 3, 3)] * 4, (1, WIDTH, 1, 1)]
LOUDNESS = 0.17  # the power of a band's power that the network scales; like hearing, it nearly takes a logarithm

Layer = tuple[Array, Array]  # weights and biases


@cache
def band_weights(bins: int) -> np.ndarray:
    """Triangles [BANDS, bins] that widen with frequency, and add up to 1 in every bin."""
    pitch = np.log1p(np.linspace(0, 8, bins)) * (BANDS - 1) / np.log1p(8)
    return np.maximum(0, 1 - np.abs(pitch - np.arange(BANDS)[:, None])).astype(np.float32)


def band_measures(output: np.ndarray, spectrum: np.ndarray, shares: Shares) -> np.ndarray:
    """[7, BANDS, T] from a beamformer's output (F, T) and input (F, D, T): six powers, and the talker's share."""
    power, own, weights = np.square(np.abs(output)), shares.own, band_weights(len(output))
    rest = ((1 - own) * power).sum(1, keepdims=True) / ((1 - own).sum(1, keepdims=True) + 1e-6)
    heard = np.square(np.abs(spectrum)).mean(1)
    powers = (power, own * power, own * own * own * power, shares.noise * power, shares.novelty * rest, heard)
    return np.stack([*(weights @ one for one in powers), weights @ own / (weights.sum(1, keepdims=True) + TINY)])


def talkers_level(measures: np.ndarray) -> np.ndarray:
    """The mean power in each band, [BANDS, 1], to which all else is relative."""
    return (measures[1] + 0.05 * measures[0]).mean(1, keepdims=True) + TINY


def network_inputs(measures: np.ndarray, level: np.ndarray) -> np.ndarray:
    """[INPUTS, BANDS, T]"""
    power = measures[0]
    ratios = np.minimum(measures[1:-1] / (power + 1e-6 * level + TINY), 1e4)
    height = np.broadcast_to(np.linspace(-1, 1, BANDS, dtype=np.float32)[:, None], power.shape)
    return np.stack([np.log(power / level + 1e-4) / 2, *(np.log(ratios + 0.01) / 2), 2 * measures[-1], height])


def network(inputs: Array, layers: Sequence[Layer], convolve: Callable[..., Array]) -> Array:
    """Logits [..., 1, BANDS, T] of the share of each band's loudness to keep, with numpy's or torch's convolution."""
    first, *middle, last = ((*layer, dilation) for layer, dilation in zip(layers, DILATIONS, strict=True))
    hidden = convolve(inputs, *first).clip(min=0)
    for layer in middle:
        hidden = hidden + convolve(hidden, *layer).clip(min=0)
    return convolve(hidden, *last)


def convolve(values: np.ndarray, weights: np.ndarray, biases: np.ndarray, dilation: tuple[int, int]) -> np.ndarray:
    """[channels, bands, frames], padded with zeros to keep its size."""
    _, bands, frames = values.shape
    up, ahead = (weights.shape[-1] // 2 * apart for apart in dilation)
    # In flat rows with a spare one, each shifted copy is a slice that BLAS reads in place.
    rows, width = np.pad(values, [(0, 0), (up, up + 1), (ahead, ahead)]).reshape(len(values), -1), frames + 2 * ahead
    total = np.repeat(biases[:, None], bands * width, 1)
    for band, frame in np.ndindex(weights.shape[2:]):
        start = band * dilation[0] * width + frame * dilation[1]
        total += np.ascontiguousarray(weights[..., band, frame]) @ rows[:, start : start + bands * width]
    return total.reshape(-1, bands, width)[..., :frames]


def gains(layers: Sequence[Layer], measures: np.ndarray, bins: int, least: float) -> np.ndarray:
    """What each bin of the output is multiplied by: (F, T)."""
    logits = network(network_inputs(measures, talkers_level(measures)), layers, convolve)[0]
    kept = (1 + np.tanh(logits / 2)) / 2
    return band_weights(bins).T @ np.maximum(kept ** (0.5 / LOUDNESS), least)


def write_layers(layers: Sequence[Layer], path: Path) -> None:
    named = {f"{kind}{at}": part for at, layer in enumerate(layers) for kind, part in zip("wb", layer, strict=True)}
    path.write_bytes(save(named, {"version": str(FORMAT_VERSION)}))


def read_layers(path: Path) -> list[Layer]:
    """From a file, or the folder that training filled."""
    path = path / FILE_NAME if path.is_dir() else path
    stored: Any
    try:
        with safe_open(path, "numpy") as stored:
            if (version := (stored.metadata() or {}).get("version")) != str(FORMAT_VERSION):
                raise InputError(f"{path}: has format version {version}, but this farfield reads {FORMAT_VERSION}")
            return [(stored.get_tensor(f"w{at}"), stored.get_tensor(f"b{at}")) for at in range(len(SHAPES))]
    except SafetensorError as error:
        raise InputError(f"{path}: is no post-filter from steps/train_post_filter.py ({error})") from None
