"""Sixteen float32 lanes as one numba value.

Numba cannot keep an accumulator array in registers, and has no vector `exp` or `log`. LLVM maps these lanes onto
whatever vector width the processor has.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

WIDTH = 16
_FLOATS = ir.VectorType(ir.FloatType(), WIDTH)
_INTEGERS = ir.VectorType(ir.IntType(32), WIDTH)
_MANTISSA_BITS, _EXPONENT_BIAS = 23, 127


class Lanes(types.Type):
    def __init__(self) -> None:
        super().__init__("Lanes")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _FLOATS)


_LANES = Lanes()


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    return builder.bitcast(builder.gep(data, [arguments[1]]), _FLOATS.as_pointer())


def _is_flat_float32(array: Any) -> bool:
    return bool(array.dtype == types.float32 and array.layout == "C")


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """The lanes that start at a flat index of a contiguous float32 array. Bounds are not checked."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=4)

    return (_LANES(array, types.int64), generate) if _is_flat_float32(array) else None


@intrinsic
def store(_: Any, array: Any, index: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, signature, arguments), align=4)

    return (types.void(array, types.int64, _LANES), generate) if _is_flat_float32(array) else None


@intrinsic
def splat(_: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first = builder.insert_element(ir.Constant(_FLOATS, None), arguments[0], ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, ir.Constant(_INTEGERS, None))

    return _LANES(types.float32), generate


@intrinsic
def total(_: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = ir.FunctionType(ir.FloatType(), [ir.FloatType(), _FLOATS])
        reduce = cgutils.get_or_insert_function(builder.module, kind, f"llvm.vector.reduce.fadd.v{WIDTH}f32")
        return builder.call(reduce, [ir.FloatType()(-0.0), arguments[0]], fastmath=("reassoc",))

    return types.float32(_LANES), generate


def _binary(instruction: Callable[..., Any]) -> Any:
    @intrinsic
    def apply(_: Any, left: Any, right: Any) -> Any:
        return _LANES(_LANES, _LANES), lambda context, builder, signature, arguments: instruction(builder, *arguments)

    return apply


def _unary(instruction: Callable[..., Any]) -> Any:
    @intrinsic
    def apply(_: Any, value: Any) -> Any:
        return _LANES(_LANES), lambda context, builder, signature, arguments: instruction(builder, *arguments)

    return apply


def _define_operator(symbol: Any, name: str) -> None:
    apply = _binary(lambda builder, left, right: getattr(builder, name)(left, right, flags=("contract",)))

    @overload(symbol)
    def choose(left, right):  # type: ignore[no-untyped-def]  # numba wants this signature to equal the lambda's
        return (lambda left, right: apply(left, right)) if left == right == _LANES else None


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")


def _integers(value: int) -> Any:
    return ir.Constant(_INTEGERS, [value] * WIDTH)


def _emit_power_of_two(builder: Any, whole: Any) -> Any:
    biased = builder.add(builder.fptosi(whole, _INTEGERS), _integers(_EXPONENT_BIAS))
    return builder.bitcast(builder.shl(biased, _integers(_MANTISSA_BITS)), _FLOATS)


def _emit_exponent(builder: Any, value: Any) -> Any:
    biased = builder.lshr(builder.bitcast(value, _INTEGERS), _integers(_MANTISSA_BITS))
    return builder.sitofp(builder.sub(biased, _integers(_EXPONENT_BIAS)), _FLOATS)


maximum = _binary(lambda builder, left, right: builder.select(builder.fcmp_ordered(">", left, right), left, right))
_truncate = _unary(lambda builder, value: builder.sitofp(builder.fptosi(value, _INTEGERS), _FLOATS))
_power_of_two = _unary(_emit_power_of_two)
_exponent = _unary(_emit_exponent)


@njit(cache=True)
def exp(x: Any) -> Any:
    """For x <= 0, to a relative 1e-5; anything below -80 counts as -80."""
    x = maximum(x, splat(-80.0))
    whole = _truncate(x * splat(1 / np.log(2)) - splat(0.5))
    rest = x - whole * splat(np.log(2))
    series = splat(1 / 6) + rest * (splat(1 / 24) + rest * splat(1 / 120))
    return (splat(1.0) + rest * (splat(1.0) + rest * (splat(0.5) + rest * series))) * _power_of_two(whole)


@njit(cache=True)
def log(x: Any) -> Any:
    """For positive normal x, to an absolute 1e-6."""
    whole = _exponent(x * splat(np.sqrt(2)))
    scale = _power_of_two(whole)
    ratio = (x - scale) / (x + scale)
    square = ratio * ratio
    series = splat(2.0) + square * (splat(2 / 3) + square * (splat(2 / 5) + square * splat(2 / 7)))
    return ratio * series + whole * splat(np.log(2))


@njit(cache=True)
def aligned_zeros(size: int) -> np.ndarray:
    """A flat float32 array that starts on a cache line, so that no load straddles two."""
    spare = np.zeros(size + WIDTH, np.float32)
    skip = WIDTH - np.int64(spare.ctypes.data // 4) % WIDTH
    return spare[skip : skip + size]
