"""Parakeet's FastConformer (Rekesh et al. 2023) on numpy's arrays, for int8 on a processor. It imports no torch.

Utterances are laid end to end without padding. `parakeet_torch` is the same network for the other precisions.
"""

from collections.abc import Sequence
from functools import cache
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from farfield.neural.pretrained.encoder_kernels import (
    EPSILON,
    add_and_normalise,
    attention_weights,
    gated_convolution,
    halve_depthwise,
    silu,
)
from farfield.neural.pretrained.layers import Layers, Linear, float_linear

_QUERIES = 96  # at a time; they need the keys of only so many distances more than there are frames
_PIECE = 32  # frames that the subsampling gives at a time, so that its large inner arrays stay in the cache


class _Subsampling:
    def __init__(self, layers: Layers, name: str) -> None:
        first, bias = layers.pair(f"{name}.layers.0.weight")
        self._first = np.vstack([first.reshape(len(first), -1).T, bias])
        pairs = [layers.pair(f"{name}.layers.{index}.weight") for index in (2, 3, 5, 6)]
        self._depthwise = [(np.ascontiguousarray(taps[:, 0].transpose(1, 2, 0)), bias) for taps, bias in pairs[::2]]
        self._pointwise = [float_linear(*pair) for pair in pairs[1::2]]
        self._out = float_linear(*layers.pair(f"{name}.linear.weight"))

    def _convolved(self, features: np.ndarray) -> np.ndarray:
        patches = np.lib.stride_tricks.sliding_window_view(np.pad(features, 1), (3, 3))[::2, ::2]
        with_ones = np.pad(patches.reshape(-1, 9), [(0, 0), (0, 1)], constant_values=1)
        x = (with_ones @ self._first).reshape(*patches.shape[:2], -1)
        for depthwise, pointwise in zip(self._depthwise, self._pointwise, strict=True):
            x = halve_depthwise(x, *depthwise)
            x = pointwise(x.reshape(-1, x.shape[2])).reshape(x.shape)
        return np.maximum(x, 0).mT.reshape(len(x), -1)

    def __call__(self, features: np.ndarray) -> np.ndarray:
        """[frames, mel bins] to [frames / 8, width]."""
        pieces = [self._convolved(features[: 8 * _PIECE])]
        for start in range(8 * _PIECE, len(features), 8 * _PIECE):  # a frame hears the seven features before its own
            pieces.append(self._convolved(features[start - 8 : start + 8 * _PIECE])[1:])
        return self._out(np.concatenate(pieces))


@cache
def sinusoids(reach: int, width: int) -> np.ndarray:
    """[2 * reach - 1, width], for the distances from reach - 1 down to 1 - reach."""
    angles = np.arange(reach - 1, -reach, -1)[:, None] * 10_000 ** -(np.arange(0, width, 2) / width)
    return np.stack([np.sin(angles), np.cos(angles)], -1).reshape(-1, width).astype(np.float32)


class _Attention:
    def __init__(self, layers: Layers, name: str) -> None:
        self._query, self._key, self._value, self._out = (layers.linear(f"{name}.{one}_proj.weight") for one in "qkvo")
        self._relative = layers.linear(f"{name}.relative_k_proj.weight", calibrated=False)
        self._content_bias, self._position_bias = (layers[f"{name}.bias_{one}"][:, None] for one in "uv")
        self._table = np.empty((0, 0, 0), np.float32)

    def _by_head(self, x: np.ndarray) -> np.ndarray:
        return x.reshape(len(x), len(self._content_bias), -1).transpose(1, 0, 2)

    def _relative_keys(self, frames: int) -> np.ndarray:
        """[heads, 2 * frames - 1, head width]. They are kept, and projected again only for a longer utterance."""
        if (table := self._table).shape[1] < 2 * frames - 1:
            distances = sinusoids(1 << (frames - 1).bit_length(), self._content_bias.size)
            self._table = table = np.ascontiguousarray(self._by_head(self._relative(distances)))
        middle = table.shape[1] // 2
        return table[:, middle - frames + 1 : middle + frames]

    def __call__(self, x: np.ndarray, utterances: Sequence[slice]) -> np.ndarray:
        attended = np.empty_like(x)
        by_head = [self._by_head(one) for one in (self._query(x), self._key(x), self._value(x), attended)]
        for own in sorted(utterances, key=lambda own: own.start - own.stop):
            queries, keys, values, out = (one[:, own] for one in by_head)
            _, frames, width = queries.shape
            table, blocks = self._relative_keys(frames), -(-frames // _QUERIES)
            for start, end in pairwise(frames * block // blocks for block in range(blocks + 1)):
                scores = (queries[:, start:end] + self._content_bias) @ keys.mT
                distances = table[:, frames - end : 2 * frames - 1 - start]
                attention_weights(scores, (queries[:, start:end] + self._position_bias) @ distances.mT, width**-0.5)
                np.matmul(scores, values, out=out[:, start:end])
        return self._out(attended)


class _Convolution:
    def __init__(self, layers: Layers, name: str) -> None:
        self._widen, self._out = (layers.linear(f"{name}.pointwise_conv{number}.weight") for number in (1, 2))
        (taps, bias), (gain, shift) = layers.pair(f"{name}.depthwise_conv.weight"), layers.pair(f"{name}.norm.weight")
        gain = gain / np.sqrt(layers[f"{name}.norm.running_var"] + EPSILON)
        self._taps = np.ascontiguousarray(taps[:, 0].T * gain)
        self._bias = (bias - layers[f"{name}.norm.running_mean"]) * gain + shift

    def __call__(self, x: np.ndarray, utterances: Sequence[slice]) -> np.ndarray:
        wide, out = self._widen(x), np.empty_like(x)
        for own in utterances:
            gated_convolution(wide[own], self._taps, self._bias, out[own])
        return self._out(silu(out))


def _feed_forward(layers: Layers, name: str) -> Linear:
    up, down = layers.linear(f"{name}.linear1.weight"), layers.linear(f"{name}.linear2.weight")
    return lambda x: down(silu(up(x)))


class _Block:
    def __init__(self, layers: Layers, name: str) -> None:
        self._before, self._after = (_feed_forward(layers, f"{name}.feed_forward{number}") for number in (1, 2))
        self._attention, self._convolution = (
            _Attention(layers, f"{name}.self_attn"),
            _Convolution(layers, f"{name}.conv"),
        )
        parts = ("feed_forward1", "self_att", "conv", "feed_forward2", "out")
        self._norms = {part: layers.pair(f"{name}.norm_{part}.weight") for part in parts}

    def __call__(self, x: np.ndarray, utterances: Sequence[slice]) -> np.ndarray:
        normal = add_and_normalise(x, np.zeros_like(x), 0.0, *self._norms["feed_forward1"])
        normal = add_and_normalise(x, self._before(normal), 0.5, *self._norms["self_att"])
        normal = add_and_normalise(x, self._attention(normal, utterances), 1.0, *self._norms["conv"])
        normal = add_and_normalise(x, self._convolution(normal, utterances), 1.0, *self._norms["feed_forward2"])
        return add_and_normalise(x, self._after(normal), 0.5, *self._norms["out"])


class ArrayEncoder:
    def __init__(self, layers: Layers, config: dict[str, Any], output_layer: str) -> None:
        """`config` is the encoder's."""
        self._scale = config["hidden_size"] ** 0.5 if config.get("scale_input", True) else 1.0
        self._subsample = _Subsampling(layers, "encoder.subsampling")
        self._blocks = [_Block(layers, f"encoder.layers.{index}") for index in range(config["num_hidden_layers"])]
        self._head = float_linear(*layers.pair(f"{output_layer}.weight"))

    def __call__(self, utterances: Sequence[np.ndarray]) -> list[np.ndarray]:
        """Each utterance's [frames, mel bins] to [frames / 8, outputs]: logits, or a joint network's input."""
        pieces = [self._subsample(features) for features in utterances]
        spans = [slice(*span) for span in pairwise(accumulate(map(len, pieces), initial=0))]
        x = np.concatenate(pieces) * np.float32(self._scale)
        for block in self._blocks:
            x = block(x, spans)
        return [self._head(x[own]) for own in spans]
