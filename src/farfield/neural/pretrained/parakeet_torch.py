"""Parakeet's FastConformer in torch, for a GPU or for float32 and bfloat16, on utterances laid end to end."""

from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import safe_open
from torch import Tensor, nn
from torch.nn import functional

from farfield.choices import Device
from farfield.neural.pretrained.encoder_kernels import EPSILON
from farfield.neural.pretrained.linear import fast_linear
from farfield.neural.pretrained.parakeet_arrays import sinusoids
from farfield.training.devices import choose_device


class _StoredLayers:
    """The tensors whose names start with a prefix, and the layers that they make."""

    def __init__(self, path: Path, prefix: str, precision: str, device: torch.device) -> None:
        self._precision, self._prefix = precision, prefix
        with safe_open(path, "pt") as file:
            names = [name for name in file.keys() if name.startswith(prefix)]  # noqa: SIM118
            self._tensors = {name[len(prefix) :]: file.get_tensor(name).to(device, torch.float32) for name in names}

    def __getitem__(self, name: str) -> Tensor:
        """A copy, so that the file's pages are released with this object."""
        return self._stored(name).clone()

    def _stored(self, name: str) -> Tensor:
        if name not in self._tensors:
            raise KeyError(self._prefix + name)
        return self._tensors[name]

    def pair(self, name: str) -> tuple[Tensor, Tensor]:
        weight = self[f"{name}.weight"]
        return weight, self[f"{name}.bias"] if f"{name}.bias" in self._tensors else weight.new_zeros(len(weight))

    def linear(self, name: str, precision: str | None = None) -> nn.Module:
        """Also of a convolution of width one."""
        weight, bias = self._stored(f"{name}.weight"), self._tensors.get(f"{name}.bias")
        return fast_linear(weight.flatten(1), None if bias is None else bias.clone(), precision or self._precision)

    def norm(self, name: str) -> Callable[[Tensor], Tensor]:
        weight, bias = self.pair(name)
        return lambda x: functional.layer_norm(x, weight.shape, weight, bias, EPSILON)


class _Subsampling:
    def __init__(self, weights: _StoredLayers) -> None:
        self._first, *self._rest = (weights.pair(f"layers.{index}") for index in (0, 2, 3, 5, 6))
        self._out = weights.linear("linear", "float32")

    def __call__(self, features: Tensor) -> Tensor:
        """[frames, mel bins] to [frames / 8, width]."""
        x = features[None, :, :, None].permute(0, 3, 1, 2)  # channels last, where depthwise convolutions are fastest
        x = functional.conv2d(x, *self._first, stride=2, padding=1).relu_()
        for depthwise, pointwise in zip(self._rest[::2], self._rest[1::2], strict=True):
            x = functional.conv2d(x, *depthwise, stride=2, padding=1, groups=x.shape[1])
            x = functional.conv2d(x, *pointwise).relu_()
        return self._out(x[0].transpose(0, 1).flatten(1))


class _Attention:
    def __init__(self, weights: _StoredLayers) -> None:
        self._norm = weights.norm("norm_self_att")
        self._query, self._key, self._value, self._out, self._relative = (
            weights.linear(f"self_attn.{name}_proj") for name in ("q", "k", "v", "o", "relative_k")
        )
        self._content_bias, self._position_bias = (weights[f"self_attn.bias_{name}"][:, None] for name in "uv")
        self._relative_keys = cache(self._project_distances)

    def _by_head(self, x: Tensor) -> Tensor:
        return x.unflatten(1, (len(self._content_bias), -1)).transpose(0, 1)

    def _project_distances(self, reach: int) -> Tensor:
        """[heads, 2 * reach - 1, head width], for the distances from reach - 1 down to 1 - reach."""
        distances = self._content_bias.new_tensor(sinusoids(reach, self._content_bias.numel()))
        return self._by_head(self._relative(distances))

    def __call__(self, x: Tensor, lengths: list[int]) -> Tensor:
        x = self._norm(x)
        reach = max(256, 1 << (max(lengths) - 1).bit_length())
        table, attended = self._relative_keys(reach), []
        projected = (self._by_head(layer(x)).split(lengths, 1) for layer in (self._query, self._key, self._value))
        for query, key, value in zip(*projected, strict=True):
            heads, frames, width = query.shape
            by_distance = (query + self._position_bias) @ table[:, reach - frames : reach + frames - 1].mT
            # Frame i finds frame j in column frames - 1 - i + j.
            by_frame = by_distance.as_strided(
                (heads, frames, frames), (by_distance.stride(0), 2 * frames - 2, 1), frames - 1
            )
            scores = torch.baddbmm(by_frame, query + self._content_bias, key.mT, beta=width**-0.5, alpha=width**-0.5)
            attended.append((scores.softmax(-1) @ value).transpose(0, 1))
        return self._out(torch.cat(attended).flatten(1))


class _Convolution:
    def __init__(self, weights: _StoredLayers) -> None:
        self._norm = weights.norm("norm_conv")
        self._widen, self._out = weights.linear("conv.pointwise_conv1"), weights.linear("conv.pointwise_conv2")
        (taps, bias), (gain, shift) = weights.pair("conv.depthwise_conv"), weights.pair("conv.norm")
        gain *= (weights["conv.norm.running_var"] + EPSILON).rsqrt()
        self._taps = (taps * gain[:, None, None])[..., None]
        self._bias = (bias - weights["conv.norm.running_mean"]) * gain + shift

    def __call__(self, x: Tensor, lengths: list[int]) -> Tensor:
        x, gap = functional.glu(self._widen(self._norm(x))), self._taps.shape[2] // 2
        # Zeros between the utterances keep each from hearing the next.
        utterance = torch.arange(len(lengths)).repeat_interleave(torch.tensor(lengths))
        rows = (torch.arange(len(x)) + gap * utterance).to(x.device)
        spaced = x.new_zeros(len(x) + gap * (len(lengths) - 1), x.shape[1]).index_copy_(0, rows, x)
        image = spaced[None, :, None].permute(0, 3, 1, 2)
        x = functional.conv2d(image, self._taps, self._bias, padding=(gap, 0), groups=x.shape[1])[0, :, :, 0].T
        return self._out(functional.silu(x.index_select(0, rows), inplace=True))


def _feed_forward(weights: _StoredLayers, name: str) -> Callable[[Tensor], Tensor]:
    norm, up, down = weights.norm(f"norm_{name}"), weights.linear(f"{name}.linear1"), weights.linear(f"{name}.linear2")
    return lambda x: down(functional.silu(up(norm(x)), inplace=True))


class _Block:
    def __init__(self, weights: _StoredLayers) -> None:
        self._before, self._after = _feed_forward(weights, "feed_forward1"), _feed_forward(weights, "feed_forward2")
        self._attention, self._convolution = _Attention(weights), _Convolution(weights)
        self._norm = weights.norm("norm_out")

    def __call__(self, x: Tensor, lengths: list[int]) -> Tensor:
        x.add_(self._before(x), alpha=0.5)
        x.add_(self._attention(x, lengths))
        x.add_(self._convolution(x, lengths))
        return self._norm(x.add_(self._after(x), alpha=0.5))


class TorchEncoder:
    def __init__(
        self, folder: Path, encoder: dict[str, Any], output_layer: str, precision: str, device: Device
    ) -> None:
        def weights(prefix: str) -> _StoredLayers:
            return _StoredLayers(folder / "model.safetensors", prefix, precision, self._device)

        self._device = choose_device(device)
        self._scale = encoder["hidden_size"] ** 0.5 if encoder.get("scale_input", True) else 1.0
        self._subsample = _Subsampling(weights("encoder.subsampling."))
        self._blocks = [_Block(weights(f"encoder.layers.{index}.")) for index in range(encoder["num_hidden_layers"])]
        self._head = weights(output_layer).linear("", "float32")

    @torch.inference_mode()
    def __call__(self, utterances: Sequence[np.ndarray]) -> list[np.ndarray]:
        """Each utterance's [frames, mel bins] to [frames / 8, outputs]: logits, or a joint network's input."""
        pieces = [self._subsample(torch.from_numpy(features).to(self._device)) for features in utterances]
        x, lengths = torch.cat(pieces).mul_(self._scale), [len(piece) for piece in pieces]
        for block in self._blocks:
            x = block(x, lengths)
        return [one.numpy() for one in self._head(x).cpu().split(lengths)]
