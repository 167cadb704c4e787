"""Linear layers for inference that take and give float32, and multiply in a cheaper precision."""

import platform
from collections.abc import Container, Iterator
from contextlib import ExitStack, contextmanager

import numpy as np
import torch
from numba import njit
from torch import Tensor, nn

from farfield.errors import InputError
from farfield.training.devices import has_bfloat16

_TINY = 1e-12


def choose_precision(asked: str, device: torch.device) -> str:
    """Settle `auto`: bfloat16 where the hardware has it, else int8 on x86, else float32."""
    x86 = device.type == "cpu" and platform.machine().lower() in ("x86_64", "amd64")
    if asked == "int8" and not x86:
        raise InputError("precision int8 is for x86 processors; set 'precision: auto', or the device to cpu")
    if asked != "auto":
        return asked
    # The processor may have the instructions while oneDNN is told not to use them.
    native = has_bfloat16(device) and (device.type == "cuda" or torch.ops.mkldnn._is_mkldnn_bf16_supported())
    return "bfloat16" if native else "int8" if x86 else "float32"


class FloatLinear(nn.Module):
    def __init__(self, weight: Tensor, bias: Tensor, dtype: torch.dtype) -> None:
        super().__init__()
        self.weight, self.bias = weight.to(dtype), bias

    def forward(self, x: Tensor) -> Tensor:
        return nn.functional.linear(x.to(self.weight.dtype), self.weight).float().add_(self.bias)


@njit(cache=True, nogil=True, fastmath=True)
def _quantise(weight: np.ndarray, spreads: np.ndarray, means: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """`weight * spreads` as int8 [outputs, inputs] with each output's scale, and `weight @ means`, in one reading.

    Without VNNI, the products of two neighbours are added in 16 bits, so the sum of two must fit a byte as well.
    """
    outputs, inputs = weight.shape
    steps, scales, shifts = (
        np.empty(weight.shape, np.int8),
        np.empty(outputs, np.float32),
        np.empty(outputs, np.float32),
    )
    row, sizes = np.zeros(inputs + 1, np.float32), np.empty(inputs, np.float32)
    bits = sizes.view(np.int32)
    for out in range(outputs):
        shift = np.float32(0)
        for at in range(inputs):
            row[at] = weight[out, at] * spreads[at]
            shift += weight[out, at] * means[at]
        for at in range(inputs):
            sizes[at] = max(abs(row[at]), abs(row[at] + row[at + 1]))
        # Positive floats are ordered as their bits are, and a maximum of integers is vectorised.
        largest = np.int32(0)
        for at in range(inputs):
            largest = max(largest, bits[at])
        scales[out], shifts[out] = (np.int32(largest).view(np.float32) + _TINY) / 127, shift
        gain = np.float32(1) / scales[out]
        for at in range(inputs):
            steps[out, at] = np.int32(np.rint(row[at] * gain))
    return steps, scales, shifts


class Int8Linear(nn.Module):
    """Its first input calibrates it, so give it typical frames before threads share it.

    A few of a transformer's channels are a hundred times the rest. So each channel's mean goes into the bias, and half
    of its spread, in decibels, into the weights (SmoothQuant, Xiao et al. 2023). Then weights have a scale for each
    output, and inputs a scale and an offset for each frame, which makes a frame's result independent of its batch.
    """

    def __init__(self, weight: Tensor, bias: Tensor) -> None:
        super().__init__()
        self._exact: tuple[Tensor, Tensor] | None = weight, bias

    def _calibrate(self, frames: Tensor, weight: Tensor, bias: Tensor) -> None:
        spread, mean = torch.std_mean(frames, 0, correction=0)
        self._gains = spread.clamp_(min=float(spread.median()) / 2 + _TINY).rsqrt_()
        self._shifts = -mean * self._gains
        arrays = (tensor.numpy() for tensor in (weight, 1 / self._gains, mean))
        steps, self._scales, shifts = map(torch.from_numpy, _quantise(*arrays))
        self._packed = torch.ops.onednn.qlinear_prepack(steps, None)
        self._zeros = torch.zeros(len(weight), dtype=torch.long)
        self._row_sums = self._multiply(torch.ones(1, weight.shape[1], dtype=torch.uint8))[0]
        self._bias, self._exact = bias + shifts, None

    def _multiply(self, levels: Tensor) -> Tensor:
        return torch.ops.onednn.qlinear_pointwise(
            levels, 1.0, 0, self._packed, self._scales, self._zeros, None, 1.0, 0, torch.float32, "none", [], ""
        )

    def forward(self, x: Tensor) -> Tensor:
        frames = x.reshape(-1, x.shape[-1])
        if self._exact:
            self._calibrate(frames, *self._exact)
        frames = torch.addcmul(self._shifts, frames, self._gains)
        low = frames.amin(1, keepdim=True)
        step = (frames.amax(1, keepdim=True) - low).clamp_(min=_TINY) / 255
        out = self._multiply(frames.sub_(low - step / 2).div_(step).to(torch.uint8)).mul_(step)
        return out.addcmul_(low, self._row_sums).add_(self._bias).view(*x.shape[:-1], -1)


def fast_linear(weight: Tensor, bias: Tensor | None, precision: str) -> nn.Module:
    """`weight` is [outputs, inputs]."""
    bias = weight.new_zeros(len(weight)) if bias is None else bias
    return Int8Linear(weight, bias) if precision == "int8" else FloatLinear(weight, bias, getattr(torch, precision))


def replace_linears(network: nn.Module, precision: str, spared: Container[nn.Module] = ()) -> None:
    for name, child in network.named_children():
        if not isinstance(child, nn.Linear):
            replace_linears(child, precision, spared)
        elif child not in spared:
            setattr(network, name, fast_linear(child.weight.data, child.bias, precision))


@contextmanager
def uncalled_linears(network: nn.Module) -> Iterator[set[nn.Module]]:
    """Those that the block does not call. Their owners use their weights directly, as WavLM's attention does."""
    found: set[nn.Module] = {module for module in network.modules() if isinstance(module, nn.Linear)}
    with ExitStack() as hooks:
        for module in found:
            hooks.enter_context(module.register_forward_pre_hook(lambda called, _: found.discard(called)))
        yield found
