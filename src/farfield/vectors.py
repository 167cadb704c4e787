"""Vectors of float32 for numba, which cannot keep an array of sums in registers and has no vector `exp` or `log`.

A function on `Value`s writes machine code when it is called, so its Python loops are unrolled. LLVM maps a vector of
any width onto the registers that the processor has. Kernels hold 16 lanes as one `Lanes` value, with + - * and /.
"""

import math
import operator
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partialmethod
from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

WIDTH = 16
FLOAT, INDEX = ir.FloatType(), ir.IntType(64)
_FLOATS, _INTEGERS = ir.VectorType(FLOAT, WIDTH), ir.VectorType(ir.IntType(32), WIDTH)
_MANTISSA_BITS, _EXPONENT_BIAS = 23, 127


class Value:
    """A number, a vector or an address in the generated code, with Python's operators."""

    def __init__(self, builder: ir.IRBuilder, value: ir.Value) -> None:
        self.builder, self.value = builder, value

    def emit(self, instruction: str, *operands: Any, **options: Any) -> Value:
        """The result of an LLVM instruction whose first operand is this value."""
        return Value(self.builder, getattr(self.builder, instruction)(self.value, *operands, **options))

    def _arithmetic(self, name: str, other: Value | float) -> Value:
        operand = other.value if isinstance(other, Value) else self.value.type(other)
        if getattr(operand.type, "element", operand.type) == FLOAT:
            return self.emit(f"f{name}", operand, flags=("contract",))
        return self.emit(name, operand)

    __add__ = __radd__ = partialmethod(_arithmetic, "add")
    __sub__ = partialmethod(_arithmetic, "sub")
    __mul__ = partialmethod(_arithmetic, "mul")
    __truediv__ = partialmethod(_arithmetic, "div")

    def _pointer(self, kind: ir.Type) -> Value:
        return self.emit("inttoptr" if self.value.type == INDEX else "bitcast", kind.as_pointer())

    def load(self, kind: ir.Type) -> Value:
        return self._pointer(kind).emit("load", align=4)

    def store(self, item: Value) -> None:
        item.emit("store", self._pointer(item.value.type).value, align=4)

    def splat(self, width: int = WIDTH) -> Value:
        """This float in every lane."""
        first = self.builder.insert_element(ir.VectorType(FLOAT, width)(None), self.value, INDEX(0))
        return Value(self.builder, first).emit("shuffle_vector", first, ir.VectorType(ir.IntType(32), width)(None))

    def total(self) -> Value:
        """The sum of the lanes."""
        name, kind = f"llvm.vector.reduce.fadd.v{self.value.type.count}f32", [FLOAT, self.value.type]
        add = cgutils.get_or_insert_function(self.builder.module, ir.FunctionType(FLOAT, kind), name)
        return Value(self.builder, self.builder.call(add, [FLOAT(-0.0), self.value], fastmath=("reassoc",)))

    def maximum(self, other: Value) -> Value:
        larger = self.builder.fcmp_ordered(">", self.value, other.value)
        return Value(self.builder, larger).emit("select", self.value, other.value)

    @contextmanager
    def loop(self) -> Iterator[Value]:
        """Repeat the block for 0 up to this integer."""
        with cgutils.for_range(self.builder, self.value) as loop:
            yield Value(self.builder, loop.index)


class Lanes(types.Type):
    """Numba's type for `WIDTH` floats."""


_LANES = Lanes("Lanes")
register_model(Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, _FLOATS))


def _in_kernels(signature: Any, function: Callable[..., Value | None]) -> tuple[Any, Any]:
    """What an intrinsic returns, for a function on `Value`s. An array becomes the address of its data."""

    def generate(context: Any, builder: ir.IRBuilder, _: Any, arguments: list[ir.Value]) -> ir.Value | None:
        if isinstance(kind := signature.args[0], types.Array):
            if kind.dtype != types.float32 or kind.layout != "C":
                raise TypeError(f"lanes need a contiguous float32 array, not {kind}")
            arguments = [context.make_array(kind)(context, builder, arguments[0]).data, *arguments[1:]]
        result = function(*(Value(builder, argument) for argument in arguments))
        return result.value if result else None

    return signature, generate


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """The lanes that start at a flat index of an array. Bounds are not checked."""
    return _in_kernels(_LANES(array, types.int64), lambda data, at: data.emit("gep", [at.value]).load(_FLOATS))


@intrinsic
def store(_: Any, array: Any, index: Any, value: Any) -> Any:
    signature = types.void(array, types.int64, _LANES)
    return _in_kernels(signature, lambda data, at, lanes: data.emit("gep", [at.value]).store(lanes))


def _unary(function: Callable[[Value], Value], result: Any = _LANES, argument: Any = _LANES) -> Any:
    return intrinsic(lambda _, value: _in_kernels(result(argument), function))


def _binary(function: Callable[[Value, Value], Value]) -> Any:
    return intrinsic(lambda _, left, right: _in_kernels(_LANES(_LANES, _LANES), function))


def _define_operator(symbol: Any) -> None:
    apply = _binary(symbol)
    overload(symbol)(lambda left, right: (lambda left, right: apply(left, right)) if left == right == _LANES else None)


def _power_of_two(exponent: Value) -> Value:
    return (exponent + _EXPONENT_BIAS).emit("shl", _INTEGERS(_MANTISSA_BITS)).emit("bitcast", _FLOATS)


@_unary
def exp(x: Value) -> Value:
    """e^x for x <= 0, to a relative 1e-5; anything below -80 counts as -80."""
    x = x.maximum(Value(x.builder, _FLOATS(-80.0)))
    whole = (x * (1 / np.log(2)) - 0.5).emit("fptosi", _INTEGERS)
    rest = x - whole.emit("sitofp", _FLOATS) * np.log(2)
    series = 1 / 6 + rest * (1 / 24 + rest * (1 / 120))
    return (1.0 + rest * (1.0 + rest * (0.5 + rest * series))) * _power_of_two(whole)


@_unary
def log(x: Value) -> Value:
    """ln x for positive normal x, to an absolute 1e-6."""
    whole = (x * np.sqrt(2)).emit("bitcast", _INTEGERS).emit("lshr", _INTEGERS(_MANTISSA_BITS)) - _EXPONENT_BIAS
    scale = _power_of_two(whole)
    ratio = (x - scale) / (x + scale)
    square = ratio * ratio
    series = 2.0 + square * (2 / 3 + square * (2 / 5 + square * (2 / 7)))
    return ratio * series + whole.emit("sitofp", _FLOATS) * np.log(2)


splat = _unary(Value.splat, argument=types.float32)
total = _unary(Value.total, result=types.float32)
maximum = _binary(Value.maximum)
for _symbol in (operator.add, operator.sub, operator.mul, operator.truediv):
    _define_operator(_symbol)


def aligned_empty(*shape: int) -> np.ndarray:
    """A float32 array that starts on a cache line, so that no vector load straddles two."""
    size = math.prod(shape)
    spare = np.empty(size + WIDTH, np.float32)
    return spare[-spare.ctypes.data % 64 // 4 :][:size].reshape(shape)


@njit(cache=True)
def aligned_zeros(size: int) -> np.ndarray:
    """A flat array of zeros, aligned likewise, which kernels too can make."""
    spare = np.zeros(size + WIDTH, np.float32)
    skip = WIDTH - np.int64(spare.ctypes.data // 4) % WIDTH
    return spare[skip : skip + size]
