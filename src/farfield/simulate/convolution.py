"""Convolutions in time on 16-bit integers, of which a processor multiplies twice as many at once as of floats.

Each output channel's weights, and each short run of samples, have a scale of their own.
Signals are float32 [samples, channels].
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic

from farfield.vectors import INDEX, WIDTH, Value, aligned_empty, aligned_zeros, load, maximum, splat, store, total

_ROWS = 6  # samples whose sums, for WIDTH output channels, fit the registers
_RUN = 64 * _ROWS  # samples that are rounded together, and stay in the cache
# A sum is at most the product of its samples' and its weights' Euclidean norms, which is below 2**31.
_SAMPLES_NORM, _WEIGHTS_NORM, _LARGEST_WEIGHT = 32_000, 65_000, 32_000
_INT16, _INT32 = ir.IntType(16), ir.IntType(32)
_HALF = WIDTH // 2
_PAIRS, _SUMS = ir.VectorType(_INT16, WIDTH), ir.VectorType(_INT32, _HALF)
_NOTHING = np.empty((0, 0), np.float32)


def _pair_products(left: Value, right: Value, has_avx2: bool) -> Value:
    """The sums of neighbouring lanes' products. LLVM does not find AVX2's instruction for it by itself."""
    builder = left.builder
    if has_avx2:
        kind = ir.FunctionType(_SUMS, [_PAIRS, _PAIRS])
        instruction = cgutils.get_or_insert_function(builder.module, kind, "llvm.x86.avx2.pmadd.wd")
        return Value(builder, builder.call(instruction, [left.value, right.value]))
    wide = ir.VectorType(_INT32, WIDTH)
    products = left.emit("sext", wide) * right.emit("sext", wide)
    even, odd = (products.emit("shuffle_vector", products.value, _SUMS(list(range(at, WIDTH, 2)))) for at in (0, 1))
    return even + odd


@intrinsic
def _sum_tile(
    _: Any, samples: Any, first: Any, weights: Any, packed: Any, out: Any, channels: Any, taps: Any, dilation: Any
) -> Any:
    """Fill float32 `out` [_ROWS, WIDTH] from int16 `samples` and `weights`, from flat indices `first` and `packed`."""
    signature = types.void(samples, types.int64, weights, types.int64, out, types.int64, types.int64, types.int64)

    def generate(context: Any, builder: ir.IRBuilder, _: Any, arguments: list[ir.Value]) -> None:
        def as_integer(kind: Any, value: ir.Value) -> Value:
            if isinstance(kind, types.Array):
                value = builder.ptrtoint(context.make_array(kind)(context, builder, value).data, INDEX)
            return Value(builder, value)

        integers = map(as_integer, signature.args, arguments, strict=True)
        samples, first, weights, packed, out, channels, taps, dilation = integers
        samples, weights = samples + first * 2, weights + packed * 2
        has_avx2 = "+avx2" in context.codegen().magic_tuple()[2].split(",")
        sums = [[cgutils.alloca_once_value(builder, _SUMS(None)) for _ in range(2)] for _ in range(_ROWS)]
        pairs, row_bytes = channels.emit("lshr", channels.value.type(1)), channels * 2
        with taps.loop() as tap, pairs.loop() as pair:
            halves = [(weights + ((tap * pairs + pair) * 2 + half) * (2 * WIDTH)).load(_PAIRS) for half in range(2)]
            for row, own in enumerate(sums):
                two = (samples + (tap * dilation + row) * row_bytes + pair * 4).load(_INT32)
                lane = builder.insert_element(_SUMS(None), two.value, _INT32(0))
                spread = Value(builder, builder.shuffle_vector(lane, lane, _SUMS(None))).emit("bitcast", _PAIRS)
                for cell, half in zip(own, halves, strict=True):
                    builder.store(builder.add(builder.load(cell), _pair_products(spread, half, has_avx2).value), cell)
        for index, cell in enumerate(cell for own in sums for cell in own):
            floats = builder.sitofp(builder.load(cell), ir.VectorType(ir.FloatType(), _HALF))
            (out + index * _HALF * 4).store(Value(builder, floats))

    return signature, generate


@njit(cache=True, error_model="numpy")
def _round(values: np.ndarray, channels: int, taps: int, slope: np.float32, out: np.ndarray) -> np.float32:
    """Round the leaky rectification of `values` into `out`. Returns what 1 then stands for."""
    most_energy = np.float32(1e-30)
    for row in range(0, len(values), channels):
        energy = splat(0.0)
        for index in range(row, row + channels, WIDTH):
            rectified = maximum(load(values, index), load(values, index) * splat(slope))
            energy = energy + rectified * rectified
        most_energy = max(most_energy, total(energy))
    scale = np.float32(_SAMPLES_NORM / np.sqrt(taps * most_energy))
    for index in range(len(values)):
        value = values[index]
        out[index] = np.int32(np.rint(value * (scale if value > 0 else scale * slope)))
    return np.float32(1 / scale)


@njit(cache=True, nogil=True, error_model="numpy")
def _convolve(
    signal: np.ndarray,
    slope: np.float32,
    weights: np.ndarray,
    scales: np.ndarray,
    bias: np.ndarray,
    dilation: int,
    lead: int,
    added: np.ndarray,
    out: np.ndarray,
) -> None:
    (length, channels), (groups, taps) = signal.shape, weights.shape[:2]
    reach, values = (taps - 1) * dilation, signal.reshape(-1)
    rounded, tile = np.empty((_RUN + reach) * channels, np.int16), aligned_zeros(_ROWS * WIDTH)
    for start in range(0, len(out), _RUN):
        first, last = max(start - lead, 0), min(start - lead + _RUN + reach, length)
        if last - first < _RUN + reach:
            rounded[:] = 0
        inside = rounded[(first - start + lead) * channels :]
        unit = _round(values[first * channels : last * channels], channels, taps, slope, inside)
        stop = min(start + _RUN, len(out))
        for group in range(groups):
            scale, offset = load(scales, group * WIDTH) * splat(unit), load(bias, group * WIDTH)
            packed = group * taps * channels * WIDTH
            for top in range(start, stop, _ROWS):
                _sum_tile(rounded, (top - start) * channels, weights, packed, tile, channels, taps, dilation)
                for row in range(min(_ROWS, stop - top)):
                    at, result = ((top + row) * groups + group) * WIDTH, load(tile, row * WIDTH) * scale + offset
                    store(out, at, result + load(added, at) if len(added) else result)


@dataclass(frozen=True)
class Convolution:
    """With zeros beyond the signal's ends, so that the output is as long as the input."""

    weights: np.ndarray  # int16 [groups of outputs, taps, pairs of inputs, WIDTH outputs, 2]
    scales: np.ndarray
    bias: np.ndarray
    dilation: int

    @classmethod
    def of(cls, weights: np.ndarray, bias: np.ndarray, dilation: int = 1) -> Self:
        """`weights` is [outputs, inputs, taps], where the first two are multiples of 16."""
        outputs, inputs, taps = weights.shape
        if outputs % WIDTH or inputs % WIDTH:
            raise ValueError(f"a convolution of {inputs} channels into {outputs}, which are not multiples of {WIDTH}")
        sizes = np.abs(weights).reshape(outputs, -1)
        scales = np.maximum(np.linalg.norm(sizes, axis=1) / _WEIGHTS_NORM, sizes.max(axis=1) / _LARGEST_WEIGHT) + 1e-30
        rounded = np.rint(weights / scales[:, None, None]).astype(np.int16)
        packed = aligned_empty(weights.size // 2).view(np.int16).reshape(outputs // WIDTH, taps, inputs // 2, WIDTH, 2)
        packed[:] = rounded.reshape(outputs // WIDTH, WIDTH, inputs // 2, 2, taps).transpose(0, 4, 2, 1, 3)
        return cls(packed, scales.astype(np.float32), np.array(bias, np.float32).reshape(outputs), dilation)

    def __call__(
        self, signal: np.ndarray, slope: float = 1.0, added: np.ndarray = _NOTHING, more: int = 0
    ) -> np.ndarray:
        """The convolution of `signal`, whose negative samples count `slope` (at most 1) times, plus `added`.

        `more` lengthens the output by so many samples.
        """
        _, taps, pairs, *_ = self.weights.shape
        out = aligned_empty(len(signal) + more, len(self.bias))
        if signal.shape[1] != 2 * pairs or added.shape not in (out.shape, _NOTHING.shape):
            raise ValueError(f"a convolution of {2 * pairs} channels into {len(self.bias)} got {signal.shape[1]}")
        signal, lead = np.ascontiguousarray(signal), taps // 2 * self.dilation
        _convolve(signal, np.float32(slope), self.weights, self.scales, self.bias, self.dilation, lead, added, out)
        return out
