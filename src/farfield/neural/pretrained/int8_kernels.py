"""Products of int8 matrices on x86, with their sums kept in 16 bits for as long as they are sure to fit.

Libraries widen each pair of products to 32 bits at once, which takes a second multiplication. Here 32 products are
added first. Their sum is at most the product of the two factors' lengths as vectors, and `quantise` keeps both
lengths under the root of 2**15. So no sum overflows, whatever the input, and every processor gives the same integers.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic

from farfield.vectors import FLOAT, INDEX, WIDTH, Value, aligned_zeros, load, maximum, splat, store, total

STEP = 4  # inputs that one instruction multiplies for each of WIDTH outputs, as two pairs
GROUP = 16 * STEP  # inputs between two widenings; their first pairs make one sum, and their second pairs another
ZERO = 128  # the processor wants one factor without a sign, so inputs are stored with this added
ROWS = 6  # of a tile, whose sums fill AVX2's registers
_LINE = 64  # bytes
_ROWS_IN_CACHE = 32 * ROWS
_LONGEST, _LARGEST = 178, 126  # rounding adds at most 2.83 to a length, and 1 to a pair's sum
_TINY = 1e-30
_IN_FIRST_PAIR = np.tile(np.array([1, 1, 0, 0], np.float32), WIDTH // STEP)
_BEGINS_PAIR = np.tile(np.array([1, 0], np.float32), WIDTH // 2)


@njit(inline="always")
def _rotate(row: np.ndarray, size: int) -> None:
    """Hadamard's transform across the vectors of a row, unscaled. It spreads an outlier over up to 64 places."""
    stride = WIDTH
    while size % (4 * stride) == 0:
        for start in range(0, size, 4 * stride):
            for at in range(start, start + stride, WIDTH):
                a, b = load(row, at), load(row, at + stride)
                c, d = load(row, at + 2 * stride), load(row, at + 3 * stride)
                store(row, at, (a + b) + (c + d))
                store(row, at + stride, (a - b) + (c - d))
                store(row, at + 2 * stride, (a + b) - (c + d))
                store(row, at + 3 * stride, (a - b) - (c - d))
        stride *= 4


def rotation_gain(size: int) -> int:
    """By how much the product of two rows of this size grows when both are rotated."""
    return 1 if size % (4 * WIDTH) else 4 * rotation_gain(size // 4)


@njit(inline="always")
def _least_step(row: np.ndarray, size: int, is_weight: bool, lanes: np.ndarray) -> np.float32:
    """The finest step at which a row keeps to the bounds. Two neighbouring weights must fit a byte together as well."""
    first, begins = load(_IN_FIRST_PAIR, 0), load(_BEGINS_PAIR, 0)
    peaks, longest = splat(np.float32(0)), np.float32(0)
    for start in range(0, size, GROUP):
        squares = splat(np.float32(0))
        for at in range(start, start + GROUP, WIDTH):
            x = load(row, at)
            squares, peaks = squares + x * x, maximum(peaks, x * x)
            if is_weight:
                pair = (x + load(row, at + 1)) * begins
                peaks = maximum(peaks, pair * pair)
        longest = max(longest, total(squares * first), total(squares - squares * first))
    store(lanes, 0, peaks)
    largest = np.float32(0)
    for lane in range(WIDTH):
        largest = max(largest, lanes[lane])
    return np.float32(np.sqrt(max(longest / _LONGEST**2, largest / _LARGEST**2, _TINY)))  # type: ignore[call-overload]


@njit(cache=True, nogil=True, error_model="numpy")
def quantise(
    x: np.ndarray, gains: np.ndarray, shifts: np.ndarray, is_weight: bool, levels: np.ndarray, steps: np.ndarray
) -> None:
    """`x * gains + shifts` [rows, inputs], cut into sections and rotated, as `(levels - ZERO) * steps`.

    `levels` is [sections, rows or more, inputs of a section], and `steps` [sections, rows or more].
    """
    sections, _, size = levels.shape
    row, lanes = np.zeros(size + 1, np.float32), np.empty(WIDTH, np.float32)
    for index in range(len(x)):
        for section in range(sections):
            start = section * size
            given, gain, shift = x[index, start : start + size], gains[start:], shifts[start:]
            for at in range(len(given)):
                row[at] = given[at] * gain[at] + shift[at]
            for at in range(len(given), size):
                row[at] = 0
            _rotate(row, size)
            steps[section, index] = step = _least_step(row, size, is_weight, lanes)
            out, scale = levels[section, index], np.float32(1) / step
            for at in range(size):
                out[at] = np.int32(row[at] * scale + np.float32(ZERO + 0.5))


def _vector(bits: int, size: int) -> ir.VectorType:
    """Of integers, `size` bytes in all."""
    return ir.VectorType(ir.IntType(bits), 8 * size // bits)


def _call(name: str, result: ir.Type, *operands: Value) -> Value:
    builder, values = operands[0].builder, [operand.value for operand in operands]
    kind = ir.FunctionType(result, [value.type for value in values])
    return Value(builder, builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values))


def _prefetch(address: Value) -> None:
    reading, to_second_level, data = (Value(address.builder, ir.IntType(32)(flag)) for flag in (0, 2, 1))
    pointer = address.emit("inttoptr", ir.IntType(8).as_pointer())
    _call("llvm.prefetch.p0", ir.VoidType(), pointer, reading, to_second_level, data)


def _group_sums(rows: list[Value], weights: Value, size: int) -> list[Value]:
    """For each row and each vector of `size` bytes in a line of outputs, the 32-bit sums over one group of inputs."""
    builder, parts = weights.builder, range(0, _LINE, size)
    octets, shorts, integers, floats = *(_vector(bits, size) for bits in (8, 16, 32)), size // 4
    pairs, widen = (
        ("avx2.pmadd.ub.sw", "avx2.pmadd.wd") if size == 32 else ("avx512.pmaddubs.w.512", "avx512.pmaddw.d.512")
    )
    sums = [(weights + part).load(shorts) for _ in rows for part in parts]  # they start at what cancels ZERO
    for step in range(GROUP // STEP):
        line = [(weights + ((step + 1) * _LINE + part)).load(octets) for part in parts]
        for index, row in enumerate(rows):
            inputs = (row + step * STEP).load(FLOAT).splat(floats).emit("bitcast", octets)
            for at, vector in enumerate(line, index * len(line)):
                sums[at] = _pinned(sums[at] + _call(f"llvm.x86.{pairs}", shorts, inputs, vector))
    return [_call(f"llvm.x86.{widen}", integers, one, Value(builder, shorts(1))) for one in sums]


def _pinned(vector: Value) -> Value:
    """The same value, hidden from the compiler, which would else reorder the sums until they outgrow the registers."""
    kind = ir.FunctionType(vector.value.type, [vector.value.type])
    return Value(vector.builder, vector.builder.asm(kind, "", "=v,0", [vector.value], side_effect=True))


@intrinsic
def _tile(_: Any, levels: Any, size: Any, weights: Any, ahead: Any, out: Any) -> Any:
    """ROWS rows of `size` levels times a panel of weights, as floats [ROWS, WIDTH]. All but `size` are addresses.

    Meanwhile `2 * size` bytes from `ahead` on are fetched.
    """

    def generate(context: Any, builder: ir.IRBuilder, _: Any, arguments: list[ir.Value]) -> None:
        levels, size, weights, ahead, out = (Value(builder, argument) for argument in arguments)
        vector_size = 64 if "+avx512bw" in context.codegen().magic_tuple()[2] else 32
        integers, floats = _vector(32, vector_size), ir.VectorType(FLOAT, vector_size // 4)
        places = [out + offset for offset in range(0, ROWS * _LINE, vector_size)]
        for place in places:
            place.store(Value(builder, integers(0)))
        with size.emit("udiv", INDEX(GROUP)).loop() as group:
            for line in range(2):
                _prefetch(ahead + (group * 2 + line) * _LINE)
            rows = [levels + size * row + group * GROUP for row in range(ROWS)]
            sums = _group_sums(rows, weights + group * (GROUP * WIDTH + _LINE), vector_size)
            for place, part in zip(places, sums, strict=True):
                place.store(place.load(integers) + part)
        for place in places:
            place.store(place.load(integers).emit("sitofp", floats))

    return types.void(*[types.int64] * 5), generate


@intrinsic
def _fetch(_: Any, address: Any) -> Any:
    return types.void(types.int64), lambda _, builder, __, arguments: _prefetch(Value(builder, arguments[0]))


@njit(cache=True, nogil=True, fastmath={"contract"})
def multiply(
    levels: np.ndarray, steps: np.ndarray, panels: np.ndarray, scales: np.ndarray, bias: np.ndarray, out: np.ndarray
) -> None:
    """`out` [rows, outputs] from what `quantise` gave, with rows to fill the last tile.

    `panels` is [sections, outputs / WIDTH, bytes], and `scales` [sections, outputs].
    """
    sections, _, size = levels.shape
    count, outputs = out.shape
    sums = aligned_zeros(ROWS * WIDTH)
    blocks = max(1, (count + _ROWS_IN_CACHE // 2) // _ROWS_IN_CACHE)
    block = ROWS * max(1, -(-count // (blocks * ROWS)))
    for first in range(0, count, block):
        for section in range(sections):
            for panel in range(outputs // WIDTH):
                column = panel * WIDTH
                weights = panels.ctypes.data + section * panels.strides[0] + panel * panels.strides[1]
                ahead, scale = weights + panels.strides[1], load(scales, section * outputs + column)
                for top in range(first, min(first + block, count), ROWS):
                    for row in range(top, top + ROWS):
                        _fetch(out.ctypes.data + row * out.strides[0] + column * out.itemsize)
                    inputs = levels.ctypes.data + section * levels.strides[0] + top * size
                    _tile(inputs, size, weights, ahead, sums.ctypes.data)
                    ahead = min(ahead + 2 * size, weights + 2 * panels.strides[1])
                    for row in range(top, min(top + ROWS, count)):
                        at = row * outputs + column
                        before = load(out, at) if section else load(bias, column)
                        store(out, at, before + load(sums, (row - top) * WIDTH) * scale * splat(steps[section, row]))
