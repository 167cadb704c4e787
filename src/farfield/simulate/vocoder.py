"""The half of a Piper voice that turns latent frames into sound: VITS's flow and its HiFi-GAN generator.

It is five sixths of a voice's time in ONNX Runtime, and runs about twice as fast on `Convolution`.
"""

import re
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import onnx

from farfield.simulate.convolution import Convolution
from farfield.vectors import WIDTH

_SLOPE, _LAST_SLOPE = 0.1, 0.01  # of the generator's leaky rectifiers


@dataclass(frozen=True)
class _Layer:
    weights: np.ndarray
    bias: np.ndarray
    dilation: int
    stride: int

    def convolution(self) -> Convolution:
        return Convolution.of(self.weights, self.bias, self.dilation)


def _read_layers(graph: onnx.GraphProto) -> dict[str, _Layer]:
    """The convolutions in the order of their use, by names such as `dec/ups.0`."""
    tensors, layers = {tensor.name: tensor for tensor in graph.initializer}, {}
    for node in graph.node:
        if found := re.fullmatch(r"/((?:flow|dec)/.+)/Conv(?:Transpose)?", node.name):
            weights, *bias = (onnx.numpy_helper.to_array(tensors[name]) for name in node.input[1:])
            (dilation,), (stride,) = (onnx.helper.get_node_attr_value(node, name) for name in ("dilations", "strides"))
            layers[found[1]] = _Layer(weights, bias[0] if bias else np.zeros(len(weights)), dilation, stride)
    return layers


def _grouped(layers: dict[str, _Layer], pattern: str) -> list[dict[str, _Layer]]:
    """The layers whose names start with `pattern`, grouped by its one group, under the rest of their names."""
    groups: dict[str, dict[str, _Layer]] = defaultdict(dict)
    for name, layer in layers.items():
        if found := re.match(pattern, name):
            groups[found[1]][name[found.end() :]] = layer
    return list(groups.values())


class _Coupling:
    """One step of the flow, backwards: it takes from half of the channels what a WaveNet makes of the others."""

    def __init__(self, layers: dict[str, _Layer]) -> None:
        self._first, *inner, self._last = (layer.convolution() for layer in layers.values())
        self._gates = list(zip(inner[::2], inner[1::2], strict=True))

    def __call__(self, latent: np.ndarray) -> np.ndarray:
        kept, changed = np.hsplit(latent[:, ::-1], 2)
        hidden = self._first(kept)
        width, skipped = hidden.shape[1], np.zeros_like(hidden)
        for gate, mix in self._gates:
            opened = gate(hidden)
            sigmoid = 0.5 + 0.5 * np.tanh(0.5 * opened[:, width:])
            mixed = mix(np.tanh(opened[:, :width]) * sigmoid)
            hidden += mixed[:, :width]  # the last layer has only skipped channels, and `hidden` is not used again
            skipped += mixed[:, -width:]
        return np.hstack([kept, changed - self._last(skipped)])


class _Stage:
    """A transposed convolution that raises the rate, and then the mean of several residual blocks."""

    def __init__(self, up: _Layer, blocks: list[dict[str, _Layer]]) -> None:
        inputs, outputs, taps = up.weights.shape
        if taps != 2 * up.stride:
            raise ValueError(f"an upsampling by {up.stride} with {taps} taps")
        # Each input sample and the one before it give `stride` output samples, here as so many sets of channels.
        phases = up.weights.reshape(inputs, outputs, 2, up.stride)[:, :, ::-1].transpose(3, 1, 0, 2)
        self._up = Convolution.of(phases.reshape(-1, inputs, 2), np.tile(up.bias, up.stride))
        self._stride = up.stride
        self._blocks = [[[layer.convolution() for layer in step] for step in _steps(block)] for block in blocks]

    def __call__(self, signal: np.ndarray) -> np.ndarray:
        raised = self._up(signal, _SLOPE, more=1).reshape((len(signal) + 1) * self._stride, -1)
        raised = raised[self._stride // 2 : -self._stride // 2]
        total, *others = (_residual(steps, raised) for steps in self._blocks)
        for other in others:
            total += other
        total /= len(self._blocks)
        return total


def _steps(block: dict[str, _Layer]) -> list[list[_Layer]]:
    """A step has one convolution in a medium voice, as `convs.0`, and two in a high one: `convs1.0` and `convs2.0`."""
    steps = defaultdict(list)
    for name, layer in block.items():
        steps[name.rpartition(".")[2]].append(layer)
    return list(steps.values())


def _residual(steps: list[list[Convolution]], signal: np.ndarray) -> np.ndarray:
    for *earlier, last in steps:
        inner = signal
        for convolution in earlier:
            inner = convolution(inner, _SLOPE)
        signal = last(inner, _SLOPE, added=signal)
    return signal


class Vocoder:
    def __init__(self, graph: onnx.GraphProto) -> None:
        layers = _read_layers(graph)
        self._couplings = [_Coupling(own) for own in _grouped(layers, r"flow/flows\.(\d+)/")]
        self._first = layers["dec/conv_pre"].convolution()
        ups = [layer for name, layer in layers.items() if name.startswith("dec/ups.")]
        blocks = _grouped(layers, r"dec/resblocks\.(\d+)/")
        each = len(blocks) // len(ups)
        self._stages = [_Stage(up, blocks[index * each : (index + 1) * each]) for index, up in enumerate(ups)]
        # One output would leave fifteen lanes empty, so each tap gets a lane, and the lanes are shifted and added.
        last = layers["dec/conv_post"].weights[0].T
        self._taps = len(last)
        self._last = Convolution.of(np.pad(last, ((0, WIDTH - len(last)), (0, 0)))[..., None], np.zeros(WIDTH))

    def __call__(self, latent: np.ndarray) -> np.ndarray:
        """The samples for `latent` [frames, channels]."""
        for coupling in self._couplings:
            latent = coupling(latent)
        signal = self._first(latent)
        for stage in self._stages:
            signal = stage(signal)
        by_tap, samples = self._last(signal, _LAST_SLOPE), np.zeros(len(signal) + self._taps - 1, np.float32)
        for tap in range(self._taps):
            samples[self._taps - 1 - tap :][: len(signal)] += by_tap[:, tap]
        return np.tanh(samples[self._taps // 2 :][: len(signal)])


def cut_before_flow(graph: onnx.GraphProto) -> None:
    """Make the latent frames [1, channels, frames] the graph's only output, and drop all that follows them."""
    first = next(index for index, node in enumerate(graph.node) if node.name.startswith("/flow/"))
    latent = next(node.input[0] for node in graph.node[first:] if node.input)
    del graph.node[first:], graph.output[:]
    graph.output.add(name=latent)
    used = {name for node in graph.node for name in node.input}
    for index in reversed(range(len(graph.initializer))):
        if graph.initializer[index].name not in used:
            del graph.initializer[index]
