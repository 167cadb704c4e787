"""Linear layers on arrays, which take and give float32 and multiply in int8. This module imports no torch."""

from typing import NamedTuple, Self

import numpy as np

from farfield.neural.pretrained.int8_kernels import GROUP, ROWS, STEP, ZERO, multiply, quantise, rotation_gain
from farfield.vectors import WIDTH, aligned_empty

_SECTION = 1024  # inputs at most, so that their weights for WIDTH outputs stay in the first-level cache
_TINY = 1e-12


def _rounded_up(number: int, unit: int) -> int:
    return -(-number // unit) * unit


def _quantised(x: np.ndarray, gains: np.ndarray, shifts: np.ndarray, is_weight: bool) -> tuple[np.ndarray, np.ndarray]:
    sections = -(-x.shape[1] // _SECTION)
    size, rows = _rounded_up(-(-x.shape[1] // sections), GROUP), _rounded_up(len(x), WIDTH if is_weight else ROWS)
    levels, steps = np.empty((sections, rows, size), np.uint8), np.zeros((sections, rows), np.float32)
    levels[:, len(x) :] = ZERO
    quantise(np.ascontiguousarray(x, np.float32), gains, shifts, is_weight, levels, steps)
    return levels, steps


def _panels(levels: np.ndarray) -> np.ndarray:
    """Weights in the order in which they are read. Before each group's stands what cancels the inputs' ZERO."""
    sections, outputs, size = levels.shape
    steps = (levels - np.uint8(ZERO)).view(np.int32).reshape(sections, -1, WIDTH, size // GROUP, GROUP // STEP)
    lines = np.ascontiguousarray(steps.transpose(0, 1, 3, 4, 2)).view(np.int8)
    sums = lines.sum(3, np.int16, keepdims=True)
    starts = (sums[..., ::2] + sums[..., 1::2]) * np.int16(-ZERO)  # it may wrap round, as the sums will
    return np.concatenate([starts.view(np.int8), lines], 3).reshape(sections, outputs // WIDTH, -1)


class Int8Linear(NamedTuple):
    """Each frame is scaled on its own, which makes its result independent of its batch.

    A few of a transformer's channels are a hundred times the rest. So each channel's mean goes into the bias, and half
    of its spread, in decibels, into the weights (SmoothQuant, Xiao et al. 2023). A rotation of both inputs and weights
    then evens out what is left.
    """

    gains: np.ndarray
    shifts: np.ndarray
    panels: np.ndarray
    scales: np.ndarray
    bias: np.ndarray

    @classmethod
    def of(cls, weight: np.ndarray, bias: np.ndarray, typical: np.ndarray | None = None) -> Self:
        """`weight` is [outputs, inputs]. `typical` [frames, inputs] shows the channels' means and spreads."""
        zeros = np.zeros(weight.shape[1], np.float32)
        # Inputs of one sign would else be rotated into one place.
        gains, means = np.random.default_rng(0).choice(np.array([-1, 1], np.float32), len(zeros)), zeros
        if typical is not None:
            spreads, means = typical.std(0), typical.mean(0)
            gains /= np.sqrt(spreads.clip(np.median(spreads) / 2 + np.float32(_TINY)))
        levels, scales = _quantised(weight, 1 / gains, zeros, is_weight=True)
        return cls(
            gains, -means * gains, _panels(levels), scales / rotation_gain(levels.shape[2]), bias + weight @ means
        )

    def __call__(self, x: np.ndarray) -> np.ndarray:
        """[frames, inputs] to [frames, outputs]."""
        if x.shape[1:] != self.gains.shape:
            raise ValueError(f"a layer of {len(self.gains)} inputs is given {x.shape[1]}")
        out = aligned_empty(len(x), self.scales.shape[1])
        bias = np.concatenate([self.bias, np.zeros(-len(self.bias) % WIDTH, np.float32)])
        multiply(*_quantised(x, self.gains, self.shifts, is_weight=False), self.panels, self.scales, bias, out)
        return out[:, : len(self.bias)]
