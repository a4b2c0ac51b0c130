"""Matrix products that skip the zeros of their left side, compiled by Numba.

The work goes in squares of 64 by 64. One square of the right side stays in the fastest cache, and each row of the left
side adds up those of its rows that the bits of a mask name. Arrays are float32, and their widths are multiples of 64.
Shapes: M rows, K terms of each sum, N columns.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

from sparring.compiling import compiler

TILE = 64  # floats: eight of AVX2's registers, and a bit each in a mask
_ROWS_AT_ONCE = 2048
_ROWS_AHEAD = 3
_LINE_BYTES = 64
_FLOAT, _INT32, _INT64 = ir.FloatType(), ir.IntType(32), ir.IntType(64)
_VECTOR = ir.VectorType(_FLOAT, TILE)
_compiled = compiler(__file__, nogil=True)
_intrinsic: Any = extending.intrinsic  # Numba passes the first argument itself, which its type hints do not say


def _load_tile(builder: Any, address: Any) -> Any:
    return builder.load(builder.inttoptr(address, _VECTOR.as_pointer()), align=4)


def _spread(builder: Any, value: Any) -> Any:
    first = builder.insert_element(_VECTOR(None), value, _INT32(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INT32, TILE)(None))


@_intrinsic
def _nonzero_bits(_: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(builder.fcmp_unordered("!=", _load_tile(builder, *arguments), _VECTOR(None)), _INT64)

    return types.uint64(types.int64), generate


@_intrinsic
def _prefetch_tile(_: Any, address: Any) -> Any:
    """A hint, so any address will do."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[_INT32] * 3])
        prefetch = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        for line in range(0, 4 * TILE, _LINE_BYTES):
            pointer = builder.inttoptr(builder.add(*arguments, _INT64(line)), cgutils.voidptr_t)
            builder.call(prefetch, [pointer, _INT32(0), _INT32(3), _INT32(1)])  # to read, to keep, data

    return types.void(types.int64), generate


@_intrinsic
def _add_rows(_: Any, out: Any, start: Any, square: Any, factors: Any, stride: Any, mask: Any, floor: Any) -> Any:
    """`out = max(floor, start + sum(factors[k] * square[k] for each bit k of mask))`, given addresses of tiles.

    It is written in LLVM's own terms because only so does the sum stay in registers.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        out, start, square, factors, stride, mask, floor = arguments
        fma = cgutils.get_or_insert_function(builder.module, ir.FunctionType(_VECTOR, [_VECTOR] * 3), "llvm.fma.v64f32")
        total = cgutils.alloca_once_value(builder, _load_tile(builder, start))
        remaining = cgutils.alloca_once_value(builder, mask)
        test, body, end = (builder.append_basic_block() for _ in range(3))
        builder.branch(test)
        with builder.goto_block(test):
            bits = builder.load(remaining)
            builder.cbranch(builder.icmp_unsigned("!=", bits, _INT64(0)), body, end)
        with builder.goto_block(body):
            k = builder.cttz(bits, cgutils.true_bit)
            factor = builder.load(builder.inttoptr(builder.add(factors, builder.mul(k, stride)), _FLOAT.as_pointer()))
            row = _load_tile(builder, builder.add(square, builder.mul(k, _INT64(4 * TILE))))
            builder.store(builder.call(fma, [_spread(builder, factor), row, builder.load(total)]), total)
            builder.store(builder.and_(bits, builder.sub(bits, _INT64(1))), remaining)
            builder.branch(test)
        builder.position_at_end(end)
        sums, floors = builder.load(total), _spread(builder, floor)
        bounded = builder.select(builder.fcmp_ordered("<", sums, floors), floors, sums)  # NaN stays NaN
        builder.store(bounded, builder.inttoptr(out, _VECTOR.as_pointer()), align=4)

    return types.void(*[types.int64] * 5, types.uint64, types.float32), generate


@_compiled
def row_masks(left: np.ndarray) -> np.ndarray:
    """[K / 64, M] where the rows of a packed [M, K] are not zero."""
    masks = np.empty((left.shape[1] // TILE, len(left)), np.uint64)
    for row in range(len(left)):
        for tile in range(len(masks)):
            masks[tile, row] = _nonzero_bits(np.int64(left.ctypes.data) + 4 * (row * left.shape[1] + tile * TILE))
    return masks


@_compiled
def gate(gradient: np.ndarray, outputs: np.ndarray, gated: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Writes ReLU's gradient [M, N] to `gated`. Gives its sums [N], and the masks [M / 64, N] of its transpose."""
    sums = np.zeros(gated.shape[1], np.float32)
    masks = np.zeros(((len(gated) + TILE - 1) // TILE, gated.shape[1]), np.uint64)
    for row in range(len(gated)):
        given, output, kept = gradient[row], outputs[row], gated[row]
        for column in range(len(kept)):
            value = given[column]
            kept[column] = np.float32(0) if output[column] <= 0 else value
        bit, own = np.uint64(1) << np.uint64(row % TILE), masks[row // TILE]
        for column in range(len(kept)):
            sums[column] += kept[column]
            own[column] |= bit if kept[column] != 0 else np.uint64(0)
    return sums, masks


@_compiled
def _copy(source: np.ndarray, square: np.ndarray) -> None:
    if source.strides[1] == 4:
        for k in range(len(source)):
            for n in range(TILE):
                square[k, n] = source[k, n]
    else:  # read a transposed source in its own order
        for n in range(TILE):
            for k in range(len(source)):
                square[k, n] = source[k, n]


@_compiled
def product(
    left: np.ndarray, masks: np.ndarray, right: np.ndarray, bias: np.ndarray, floor: float, out: np.ndarray
) -> None:
    """`out = max(floor, left @ right + bias)`. `bias` [N] and `out` [M, N] are packed, and K may be any number."""
    spare = np.empty(TILE * TILE + 16, np.float32)
    square = spare[-np.int64(spare.ctypes.data) % 64 // 4 :][: TILE * TILE].reshape(TILE, TILE)  # on a cache line
    row_stride, term_stride = left.strides
    for first_row in range(0, len(left), _ROWS_AT_ONCE):
        for term in range(0, len(right), TILE):
            least = np.float32(floor if term + TILE >= len(right) else -np.inf)
            for column in range(0, right.shape[1], TILE):
                _copy(right[term : term + TILE, column : column + TILE], square)
                for row in range(first_row, min(first_row + _ROWS_AT_ONCE, len(left))):
                    tile = np.int64(out.ctypes.data) + row * out.strides[0] + 4 * column
                    start = tile if term else np.int64(bias.ctypes.data) + 4 * column
                    factors = np.int64(left.ctypes.data) + row * row_stride + term * term_stride
                    _prefetch_tile(tile + _ROWS_AHEAD * out.strides[0])
                    _prefetch_tile(factors + _ROWS_AHEAD * row_stride)
                    mask = masks[term // TILE, row]
                    _add_rows(tile, start, np.int64(square.ctypes.data), factors, term_stride, mask, least)
