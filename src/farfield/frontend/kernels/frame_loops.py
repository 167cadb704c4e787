"""Three inner loops over frames, written as vector instructions for numba.

Each keeps up to `GROUP` complex sums in registers, which neither BLAS (the matrices are too thin) nor the
auto-vectoriser (the number of sums varies) does. Arguments are addresses of float32 data, strides are in bytes, the
imaginary part of a row lies `plane` bytes after its real part, and a row is `vectors` times `LANES` frames long.
"""

from collections.abc import Callable
from inspect import signature
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from farfield.jobs.processor import HAS_AVX512
from farfield.vectors import FLOAT, INDEX, Value

LANES, GROUP = (16, 10) if HAS_AVX512 else (8, 5)
_VECTOR = ir.VectorType(FLOAT, LANES)


class _Sum:
    """A vector that starts at zero and changes in a loop."""

    def __init__(self, builder: ir.IRBuilder) -> None:
        self.slot = Value(builder, cgutils.alloca_once_value(builder, _VECTOR(None)))

    def get(self) -> Value:
        return self.slot.load(_VECTOR)

    def set(self, item: Value) -> None:
        self.slot.store(item)


def _unrolled(emit: Callable[..., None]) -> Any:
    """Make `emit(count, *integers)` callable from numba as `f(count, (*integers))`, with code for each count."""
    arguments = types.UniTuple(types.int64, len(signature(emit).parameters) - 1)

    def generate(context: Any, builder: ir.IRBuilder, _: Any, given: list[ir.Value]) -> None:
        values = [Value(builder, value) for value in cgutils.unpack_tuple(builder, given[1])]
        for count in range(1, GROUP + 1):
            with builder.if_then(builder.icmp_signed("==", given[0], INDEX(count))):
                emit(count, *values)

    return intrinsic(lambda context, count, values: (types.void(types.int64, arguments), generate))


def _sums(count: int, beside: Value) -> list[tuple[_Sum, _Sum]]:
    return [(_Sum(beside.builder), _Sum(beside.builder)) for _ in range(count)]


def _load_complex(address: Value, plane: Value) -> tuple[Value, Value]:
    return address.load(_VECTOR), (address + plane).load(_VECTOR)


def _times_conjugate(a: Value, b: Value, plane: Value) -> tuple[Value, Value]:
    (a_real, a_imag), (b_real, b_imag) = _load_complex(a, plane), _load_complex(b, plane)
    return a_real * b_real + a_imag * b_imag, a_imag * b_real - a_real * b_imag


@_unrolled
def weighted_products(count: int, a: Value, b: Value, plane: Value, vectors: Value, weights: Value, out: Value) -> None:
    """out[k] = sum over t of weights[k][t] a[t] conj(b[t]); `weights` is a table of addresses, `out` complex64."""
    rows, sums = [(weights + 8 * k).load(INDEX) for k in range(count)], _sums(count, a)
    with vectors.loop() as index:
        t = index * (4 * LANES)
        product = _times_conjugate(a + t, b + t, plane)
        for row, parts in zip(rows, sums, strict=True):
            weight = (row + t).load(_VECTOR)
            for part, term in zip(parts, product, strict=True):
                part.set(part.get() + weight * term)
    for k, (real, imag) in enumerate(sums):
        (out + 8 * k).store(real.get().total())
        (out + 8 * k + 4).store(imag.get().total())


@_unrolled
def mix_rows(
    count: int, rows: Value, inputs: Value, plane: Value, vectors: Value, gains: Value, out: Value, stride: Value
) -> None:
    """out[k][t] = sum over r of gains[r, k] rows[r][t]; `rows` is a table of addresses, `gains` complex64."""
    with vectors.loop() as index:
        t, sums = index * (4 * LANES), _sums(count, out)
        with inputs.loop() as r:
            row_real, row_imag = _load_complex((rows + r * 8).load(INDEX) + t, plane)
            for k, (real, imag) in enumerate(sums):
                gain = gains + (r * count + k) * 8
                gain_real, gain_imag = gain.load(FLOAT).splat(LANES), (gain + 4).load(FLOAT).splat(LANES)
                real.set(real.get() + gain_real * row_real - gain_imag * row_imag)
                imag.set(imag.get() + gain_real * row_imag + gain_imag * row_real)
        for k, (real, imag) in enumerate(sums):
            (out + stride * k + t).store(real.get())
            (out + stride * k + t + plane).store(imag.get())


@_unrolled
def mix_products(
    count: int, pairs: Value, inputs: Value, plane: Value, vectors: Value, gains: Value, out: Value, stride: Value
) -> None:
    """out[k][t] = real part of the sum over p of conj(gains[p, k]) a[t] conj(b[t]), where (a, b) = pairs[p]."""
    with vectors.loop() as index:
        t, sums = index * (4 * LANES), _sums(count, out)
        with inputs.loop() as p:
            a, b = (pairs + p * 16).load(INDEX), (pairs + p * 16 + 8).load(INDEX)
            product = _times_conjugate(a + t, b + t, plane)
            for k, parts in enumerate(sums):
                for offset, part, term in zip((0, 4), parts, product, strict=True):
                    part.set(part.get() + (gains + (p * count + k) * 8 + offset).load(FLOAT).splat(LANES) * term)
        for k, (real, imag) in enumerate(sums):
            (out + stride * k + t).store(real.get() + imag.get())
