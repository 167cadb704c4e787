"""Training the post-filter of `tracked`."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from farfield.frontend import post_filter
from farfield.frontend.kernels.frames import TINY
from farfield.frontend.post_filter import LOUDNESS, network_inputs, talkers_level
from farfield.frontend.post_filter_examples import make_examples
from farfield.settings import Settings
from farfield.simulate.settings import SimulationSettings
from farfield.training.loop import fit
from farfield.training.settings import TrainingSettings

_EXCERPTS, _FRAMES = 4, 96  # of a batch
_SHORT_TURNS = 0.25  # of the excerpts are taken as whole turns, whose level is less certain
_FLOOR = 1e-3  # of the talker's level; nothing needs to be made quieter


class PostFilterSettings(Settings):
    simulate: SimulationSettings
    steps_per_epoch: int = Field(ge=1)
    training: TrainingSettings


def _convolve(values: Tensor, weights: Tensor, biases: Tensor, dilation: tuple[int, int]) -> Tensor:
    return functional.conv2d(values, weights, biases, padding="same", dilation=dilation)


class PostFilterNet(nn.ModuleList):
    def __init__(self) -> None:
        super().__init__(nn.Conv2d(inputs, outputs, size) for outputs, inputs, size, _ in post_filter.SHAPES)

    def forward(self, inputs: Tensor) -> Tensor:
        inputs = inputs.contiguous(memory_format=torch.channels_last)
        return post_filter.network(inputs, [(layer.weight, layer.bias) for layer in self], _convolve)

    def layers(self) -> list[post_filter.Layer]:
        return [tuple(part.numpy(force=True).copy() for part in layer.parameters()) for layer in self]


def _at_output_level(example: np.ndarray) -> np.ndarray:
    """With the direct sound scaled in each band to the talker's part of the output, as colouring is no error."""
    direct = example[-1] / (example[-1].mean(1, keepdims=True) + TINY)
    scale = np.sqrt(example[1] * direct).sum(1, keepdims=True) / (direct.sum(1, keepdims=True) + TINY)
    return np.concatenate([example[:-1], [scale**2 * direct]])


class _Task:
    def __init__(self, examples: Sequence[np.ndarray], batches: int) -> None:
        self._examples, self._batches = [_at_output_level(one) for one in examples if one.shape[-1] >= _FRAMES], batches
        lengths = np.array([one.shape[-1] for one in self._examples])
        self._chances = lengths / lengths.sum()

    def batches(self, rng: np.random.Generator) -> Sequence[None]:
        return [None] * self._batches

    def size(self, batch: None) -> float:
        return 1

    def _excerpt(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The network's inputs, and the loudness of the beamformer's output and of what it should be."""
        example = self._examples[rng.choice(len(self._examples), p=self._chances)]
        start = rng.integers(example.shape[-1] - _FRAMES + 1)
        excerpt = example[..., start : start + _FRAMES]
        level = talkers_level(excerpt if rng.random() < _SHORT_TURNS else example)
        loudness = (excerpt[0] / level) ** LOUDNESS, (excerpt[-1] / level + _FLOOR) ** LOUDNESS
        return network_inputs(excerpt[:-1], level), *loudness

    def load(self, batch: None, rng: np.random.Generator) -> list[np.ndarray]:
        return [np.stack(part) for part in zip(*(self._excerpt(rng) for _ in range(_EXCERPTS)), strict=True)]

    def loss(self, net: PostFilterNet, arrays: Sequence[Tensor]) -> tuple[Tensor, float]:
        inputs, given, wanted = arrays
        return (net(inputs)[:, 0].float().sigmoid() * given - wanted).square().sum(), math.prod(wanted.shape)


def learn_post_filter(examples: Sequence[np.ndarray], settings: PostFilterSettings, out_dir: Path) -> None:
    torch.manual_seed(settings.training.seed)
    batches = settings.steps_per_epoch * settings.training.batches_per_step
    fit(net := PostFilterNet(), _Task(examples, batches), settings.training, out_dir)
    post_filter.write_layers(net.layers(), out_dir / post_filter.FILE_NAME)


def train_post_filter(settings: PostFilterSettings, speech: Path | None, responses: Path | None, out_dir: Path) -> None:
    learn_post_filter(list(make_examples(settings.simulate, speech, responses)), settings, out_dir)
