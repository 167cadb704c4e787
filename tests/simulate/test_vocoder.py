"""The voices' convolutions on integers, against plain sums and against ONNX Runtime."""

import numpy as np
import onnx
import pytest

from farfield.errors import InputError
from farfield.networks import open_network
from farfield.simulate.convolution import Convolution
from farfield.simulate.vocoder import Vocoder, cut_before_flow
from farfield.simulate.voices import voice_files


def error_db(found, expected):
    return 10 * np.log10(np.sum((found - expected) ** 2) / np.sum(expected**2))


@pytest.mark.parametrize(("length", "taps", "dilation"), [(1, 7, 12), (5, 1, 1), (384, 3, 2), (1001, 7, 12)])
def test_a_convolution_equals_the_plain_sums(length, taps, dilation):
    rng = np.random.default_rng(length)
    weights, bias = rng.normal(size=(32, 16, taps)), rng.normal(size=32)
    signal, added = (rng.normal(size=(length, width)).astype(np.float32) for width in (16, 32))
    padded = np.pad(np.where(signal > 0, signal, 0.1 * signal), [(taps // 2 * dilation,) * 2, (0, 0)])
    expected = bias + added + sum(padded[tap * dilation :][:length] @ weights[..., tap].T for tap in range(taps))
    assert error_db(Convolution.of(weights, bias, dilation)(signal, 0.1, added), expected) < -65


@pytest.mark.parametrize("level", [0.0, 1e-6, -1e6])
def test_the_largest_sums_do_not_overflow(level):
    convolution = Convolution.of(np.ones((16, 512, 11)), np.zeros(16))
    assert convolution(np.full((11, 512), level, np.float32))[5] == pytest.approx(512 * 11 * level, rel=0.02)


def test_a_voice_sounds_as_in_onnx_runtime():
    try:
        network = onnx.load(voice_files("en_US-john-medium")[0])
    except InputError as error:
        pytest.skip(str(error))
    cut = onnx.GraphProto(node=network.graph.node)
    cut_before_flow(cut)
    network.graph.output.extend(cut.output)
    symbols = np.random.default_rng(0).integers(14, 39, (1, 41)) * (np.arange(41) % 2)
    inputs = {"input": symbols, "input_lengths": np.array([41]), "scales": np.array([0.667, 1, 0.8], np.float32)}
    expected, latent = open_network(network.SerializeToString(), optimised=False).run(None, inputs)
    assert error_db(Vocoder(network.graph)(latent[0].T), expected.ravel()) < -45
