"""Linear layers for inference that take and give float32, and multiply in a cheaper precision."""

import platform

import torch
from torch import Tensor, nn

from farfield.errors import InputError
from farfield.training.devices import has_bfloat16

# Without VNNI, two products of a byte and a weight are added in 16 bits: 2 * 255 * 64 is the most that fits.
_LARGEST_WEIGHT = 64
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


class Int8Linear(nn.Module):
    """Weights have a scale for each output, and inputs a scale and an offset for each frame.

    So a loud frame costs its neighbours no accuracy, and a frame's result does not depend on its batch.
    """

    def __init__(self, weight: Tensor, bias: Tensor) -> None:
        super().__init__()
        self._scales = weight.abs().amax(1).clamp_(min=_TINY) / _LARGEST_WEIGHT
        self._zeros = torch.zeros(len(weight), dtype=torch.long)
        steps = (weight / self._scales[:, None]).round_()
        self._packed = torch.ops.onednn.qlinear_prepack(steps.to(torch.int8), None)
        self._offset_terms = torch.stack([steps.sum(1) * self._scales, bias])

    def forward(self, x: Tensor) -> Tensor:
        frames = x.reshape(-1, x.shape[-1])
        low = frames.amin(1, keepdim=True)
        step = (frames.amax(1, keepdim=True) - low).clamp_(min=_TINY) / 255
        levels = (frames - (low - step / 2)).div_(step).to(torch.uint8)
        out = torch.ops.onednn.qlinear_pointwise(
            levels, 1.0, 0, self._packed, self._scales, self._zeros, None, 1.0, 0, torch.float32, "none", [], ""
        )
        out.mul_(step).addmm_(torch.cat([low, torch.ones_like(low)], 1), self._offset_terms)
        return out.view(*x.shape[:-1], -1)


def fast_linear(weight: Tensor, bias: Tensor | None, precision: str) -> nn.Module:
    """`weight` is [outputs, inputs]."""
    bias = weight.new_zeros(len(weight)) if bias is None else bias
    return Int8Linear(weight, bias) if precision == "int8" else FloatLinear(weight, bias, getattr(torch, precision))


def replace_linears(network: nn.Module, precision: str) -> None:
    for name, child in network.named_children():
        if isinstance(child, nn.Linear):
            setattr(network, name, fast_linear(child.weight.data, child.bias, precision))
        else:
            replace_linears(child, precision)
