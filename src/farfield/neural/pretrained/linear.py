"""Linear layers for inference in torch, which take and give float32, and multiply in a cheaper precision."""

from collections.abc import Container, Iterator
from contextlib import ExitStack, contextmanager

import torch
from torch import Tensor, nn

from farfield.neural.pretrained.int8 import Int8Linear


class FloatLinear(nn.Module):
    def __init__(self, weight: Tensor, bias: Tensor, dtype: torch.dtype) -> None:
        super().__init__()
        self.weight, self.bias = weight.to(dtype), bias

    def forward(self, x: Tensor) -> Tensor:
        return nn.functional.linear(x.to(self.weight.dtype), self.weight).float().add_(self.bias)


class _CalibratingInt8(nn.Module):
    """Its first input calibrates it, so give it typical frames before threads share it."""

    def __init__(self, weight: Tensor, bias: Tensor) -> None:
        super().__init__()
        self._exact = [weight.numpy(), bias.detach().numpy()]

    def forward(self, x: Tensor) -> Tensor:
        frames = x.reshape(-1, x.shape[-1]).numpy()
        if self._exact:
            weight, bias = self._exact
            self._layer, self._exact = Int8Linear.of(weight, bias, frames), []
        return torch.from_numpy(self._layer(frames)).contiguous().view(*x.shape[:-1], -1)


def fast_linear(weight: Tensor, bias: Tensor | None, precision: str) -> nn.Module:
    """`weight` is [outputs, inputs]."""
    bias = weight.new_zeros(len(weight)) if bias is None else bias
    if precision == "int8":
        return _CalibratingInt8(weight, bias)
    return FloatLinear(weight, bias, getattr(torch, precision))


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
