"""Three inner loops over frames, written as vector instructions for numba.

Each keeps up to `GROUP` complex sums in registers, which neither BLAS (the matrices are too thin) nor the
auto-vectoriser (the number of sums varies) does. Arguments are addresses of float32 data, strides are in bytes, the
imaginary part of a row lies `plane` bytes after its real part, and a row is `vectors` times `LANES` frames long.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from inspect import signature
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from farfield.jobs.processor import HAS_AVX512

LANES, GROUP = (16, 10) if HAS_AVX512 else (8, 5)
_FLOAT, _INDEX = ir.FloatType(), ir.IntType(64)
_VECTOR = ir.VectorType(_FLOAT, LANES)


class _Value:
    """An integer or a vector of the generated code, with Python's operators."""

    def __init__(self, builder: ir.IRBuilder, value: ir.Value) -> None:
        self.builder, self.value = builder, value

    def _apply(self, name: str, other: "_Value | int") -> "_Value":
        operand = _INDEX(other) if isinstance(other, int) else other.value
        if self.value.type == _INDEX:
            return _Value(self.builder, getattr(self.builder, name)(self.value, operand))
        return _Value(self.builder, getattr(self.builder, f"f{name}")(self.value, operand, flags=("contract",)))

    def __add__(self, other: "_Value | int") -> "_Value":
        return self._apply("add", other)

    def __sub__(self, other: "_Value | int") -> "_Value":
        return self._apply("sub", other)

    def __mul__(self, other: "_Value | int") -> "_Value":
        return self._apply("mul", other)

    def load(self, kind: ir.Type = _VECTOR) -> "_Value":
        return _Value(self.builder, self.builder.load(self.builder.inttoptr(self.value, kind.as_pointer()), align=4))

    def store(self, item: "_Value") -> None:
        self.builder.store(item.value, self.builder.inttoptr(self.value, item.value.type.as_pointer()), align=4)

    def splat(self) -> "_Value":
        """The float at this address in every lane."""
        first = self.builder.insert_element(_VECTOR(None), self.load(_FLOAT).value, _INDEX(0))
        return _Value(
            self.builder, self.builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))
        )

    @contextmanager
    def loop(self) -> Iterator["_Value"]:
        """Repeat the block for 0 up to this integer."""
        with cgutils.for_range(self.builder, self.value) as loop:
            yield _Value(self.builder, loop.index)


class _Sum:
    """A vector that starts at zero and changes in a loop."""

    def __init__(self, builder: ir.IRBuilder) -> None:
        self.builder, self.slot = builder, cgutils.alloca_once_value(builder, _VECTOR(None))

    def get(self) -> _Value:
        return _Value(self.builder, self.builder.load(self.slot))

    def set(self, item: _Value) -> None:
        self.builder.store(item.value, self.slot)

    def total(self) -> _Value:
        kind = ir.FunctionType(_FLOAT, [_FLOAT, _VECTOR])
        add = cgutils.get_or_insert_function(self.builder.module, kind, f"llvm.vector.reduce.fadd.v{LANES}f32")
        return _Value(self.builder, self.builder.call(add, [_FLOAT(-0.0), self.get().value], fastmath=("reassoc",)))


def _unrolled(emit: Callable[..., None]) -> Any:
    """Make `emit(count, *integers)` callable from numba as `f(count, (*integers))`, with code for each count."""
    arguments = types.UniTuple(types.int64, len(signature(emit).parameters) - 1)

    def generate(context: Any, builder: ir.IRBuilder, _: Any, given: list[ir.Value]) -> None:
        values = [_Value(builder, value) for value in cgutils.unpack_tuple(builder, given[1])]
        for count in range(1, GROUP + 1):
            with builder.if_then(builder.icmp_signed("==", given[0], _INDEX(count))):
                emit(count, *values)

    return intrinsic(lambda context, count, values: (types.void(types.int64, arguments), generate))


def _sums(count: int, beside: _Value) -> list[tuple[_Sum, _Sum]]:
    return [(_Sum(beside.builder), _Sum(beside.builder)) for _ in range(count)]


def _times_conjugate(a: _Value, b: _Value, plane: _Value) -> tuple[_Value, _Value]:
    a_real, a_imag, b_real, b_imag = a.load(), (a + plane).load(), b.load(), (b + plane).load()
    return a_real * b_real + a_imag * b_imag, a_imag * b_real - a_real * b_imag


@_unrolled
def weighted_products(
    count: int, a: _Value, b: _Value, plane: _Value, vectors: _Value, weights: _Value, out: _Value
) -> None:
    """out[k] = sum over t of weights[k][t] a[t] conj(b[t]); `weights` is a table of addresses, `out` complex64."""
    rows, sums = [(weights + 8 * k).load(_INDEX) for k in range(count)], _sums(count, a)
    with vectors.loop() as index:
        t = index * (4 * LANES)
        product = _times_conjugate(a + t, b + t, plane)
        for row, parts in zip(rows, sums, strict=True):
            weight = (row + t).load()
            for part, term in zip(parts, product, strict=True):
                part.set(part.get() + weight * term)
    for k, (real, imag) in enumerate(sums):
        (out + 8 * k).store(real.total())
        (out + 8 * k + 4).store(imag.total())


@_unrolled
def mix_rows(
    count: int,
    rows: _Value,
    inputs: _Value,
    plane: _Value,
    vectors: _Value,
    gains: _Value,
    out: _Value,
    stride: _Value,
) -> None:
    """out[k][t] = sum over r of gains[r, k] rows[r][t]; `rows` is a table of addresses, `gains` complex64."""
    with vectors.loop() as index:
        t, sums = index * (4 * LANES), _sums(count, out)
        with inputs.loop() as r:
            row = (rows + r * 8).load(_INDEX) + t
            row_real, row_imag = row.load(), (row + plane).load()
            for k, (real, imag) in enumerate(sums):
                gain = gains + (r * count + k) * 8
                gain_real, gain_imag = gain.splat(), (gain + 4).splat()
                real.set(real.get() + gain_real * row_real - gain_imag * row_imag)
                imag.set(imag.get() + gain_real * row_imag + gain_imag * row_real)
        for k, (real, imag) in enumerate(sums):
            (out + stride * k + t).store(real.get())
            (out + stride * k + t + plane).store(imag.get())


@_unrolled
def mix_products(
    count: int,
    pairs: _Value,
    inputs: _Value,
    plane: _Value,
    vectors: _Value,
    gains: _Value,
    out: _Value,
    stride: _Value,
) -> None:
    """out[k][t] = real part of the sum over p of conj(gains[p, k]) a[t] conj(b[t]), where (a, b) = pairs[p]."""
    with vectors.loop() as index:
        t, sums = index * (4 * LANES), _sums(count, out)
        with inputs.loop() as p:
            a, b = (pairs + p * 16).load(_INDEX), (pairs + p * 16 + 8).load(_INDEX)
            product = _times_conjugate(a + t, b + t, plane)
            for k, parts in enumerate(sums):
                for offset, part, term in zip((0, 4), parts, product, strict=True):
                    part.set(part.get() + (gains + (p * count + k) * 8 + offset).splat() * term)
        for k, (real, imag) in enumerate(sums):
            (out + stride * k + t).store(real.get() + imag.get())
