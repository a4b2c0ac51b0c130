"""Float32 matrix products for small layers, compiled by Numba for this CPU's vectors.

torch's BLAS leaves half of AVX-512 unused on AMD, and needs more passes for a bias and a ReLU. Here the right side is
first laid out in panels, and a tile of the result stays in registers until it is whole. A result's rows are padded to
whole vectors, so it may not be contiguous. Shapes: M rows, K terms of each sum, N columns.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils, codegen, config

from sparring.compiling import compiler

_FEATURES = (vars(config)["CPU_FEATURES"] or codegen.get_host_cpu_features()).split(",")
LANES = 16 if "+avx512f" in _FEATURES else 8 if "+avx" in _FEATURES else 4  # floats in a register
_PANEL = LANES * (2 if LANES == 8 else 4)  # AVX2 has 16 registers, and AVX-512 and NEON have 32
_ROWS, _NARROW_ROWS = 6, 8  # of a tile as wide as a panel, and of a narrower one
_ROWS_AT_ONCE, _TERMS_AT_ONCE = 96, 128  # so that the left side stays in the cache from one panel to the next
_FLOAT, _INT32, _INT64 = ir.FloatType(), ir.IntType(32), ir.IntType(64)
_compiled = compiler(__file__, nogil=True)
_intrinsic: Any = extending.intrinsic  # Numba passes the first argument itself, which its type hints do not say


def _tile(rows: int, columns: int) -> Any:
    """Makes `out = max(floor, start + left @ panel)` for one tile, in LLVM's own terms, so that it stays in registers.

    `out`, `start` and `left` are each an address and a row's stride. Rows past `last` repeat that row.
    """
    vector = ir.VectorType(_FLOAT, columns)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        out, out_row, start, start_row, left, left_row, left_term, panel, terms, last, floor = arguments
        kind = ir.FunctionType(vector, [vector] * 3)
        multiply_add = cgutils.get_or_insert_function(builder.module, kind, f"llvm.fmuladd.v{columns}f32")

        def at(base: Any, stride: Any, index: Any, kind: Any = vector) -> Any:
            return builder.inttoptr(builder.add(base, builder.mul(stride, index)), kind.as_pointer())

        def spread(value: Any) -> Any:
            first = builder.insert_element(vector(None), value, _INT32(0))
            return builder.shuffle_vector(first, first, ir.VectorType(_INT32, columns)(None))

        places = [builder.select(builder.icmp_signed("<", last, row), last, row) for row in map(_INT64, range(rows))]
        sums = [cgutils.alloca_once_value(builder, builder.load(at(start, start_row, n), align=4)) for n in places]
        with cgutils.for_range(builder, terms) as loop:
            right = builder.load(at(panel, _INT64(4 * _PANEL), loop.index), align=4)
            column = builder.add(left, builder.mul(left_term, loop.index))
            for place, total in zip(places, sums, strict=True):
                factor = spread(builder.load(at(column, left_row, place, _FLOAT)))
                builder.store(builder.call(multiply_add, [factor, right, builder.load(total)]), total)
        floors = spread(floor)
        for place, total in zip(places, map(builder.load, sums), strict=True):
            bounded = builder.select(builder.fcmp_ordered("<", total, floors), floors, total)  # NaN stays NaN
            builder.store(bounded, at(out, out_row, place), align=4)

    def typed(_: Any, a: Any, b: Any, c: Any, d: Any, e: Any, f: Any, g: Any, h: Any, i: Any, j: Any, k: Any) -> Any:
        return types.void(*[types.int64] * 10, types.float32), generate

    return _intrinsic(typed)


_wide_tile, _half_tile, _thin_tile = _tile(_ROWS, _PANEL), _tile(_NARROW_ROWS, _PANEL // 2), _tile(_NARROW_ROWS, LANES)


@_intrinsic
def _copy_floats(_: Any, target: Any, source: Any, count: Any) -> Any:
    """Between addresses."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        target, source = (builder.inttoptr(address, cgutils.voidptr_t) for address in arguments[:2])
        cgutils.raw_memcpy(builder, target, source, arguments[2], 4)

    return types.void(*[types.int64] * 3), generate


@_compiled("f4[:, ::1](i8, i8)")
def _aligned(rows: int, columns: int) -> np.ndarray:
    """An empty array that starts on a cache line."""
    spare = np.empty(rows * columns + 16, np.float32)
    first = -np.int64(spare.ctypes.data) % 64 // 4
    return spare[first : first + rows * columns].reshape(rows, columns)


@_compiled("f4[:, ::1](f4[:, :], f4[:])")
def panels_of(right: np.ndarray, bias: np.ndarray) -> np.ndarray:
    """Lays out `right` [K, N] and `bias`, which is [N] or empty, as panels of K + 1 rows."""
    terms, columns = right.shape
    panels = _aligned((columns + _PANEL - 1) // _PANEL * (terms + 1), _PANEL)
    source, target = np.int64(right.ctypes.data), np.int64(panels.ctypes.data)
    for first in range(0, columns, _PANEL):
        top, width = first // _PANEL * (terms + 1), min(_PANEL, columns - first)
        if width % LANES:
            panels[top : top + terms] = 0
        for term in range(terms):
            if right.strides[1] == 4:
                _copy_floats(target + 4 * _PANEL * (top + term), source + term * right.strides[0] + 4 * first, width)
            else:
                for column in range(width):
                    panels[top + term, column] = right[term, first + column]
        for column in range(_PANEL):
            panels[top + terms, column] = bias[first + column] if first + column < len(bias) else 0
    return panels


@_compiled("void(f4[:, :], f4[:, ::1], f4, b1, f4[:, ::1])")
def _multiply(left: np.ndarray, panels: np.ndarray, floor: float, adds: bool, out: np.ndarray) -> None:
    """If it `adds`, the sums start from `out` and not from the bias."""
    (rows, terms), (left_row, left_term), out_row = left.shape, left.strides, out.strides[0]
    for first in range(0, rows, _ROWS_AT_ONCE):
        column, stop = 0, min(first + _ROWS_AT_ONCE, rows)
        while column < out.shape[1]:
            spare = out.shape[1] - column
            width = _PANEL if spare >= _PANEL else _PANEL // 2 if spare >= _PANEL // 2 else LANES
            panel = np.int64(panels.ctypes.data) + 4 * (column // _PANEL * (terms + 1) * _PANEL + column % _PANEL)
            for row in range(first, stop, _ROWS if width == _PANEL else _NARROW_ROWS):
                tile, factors = np.int64(out.ctypes.data) + row * out_row + 4 * column, np.int64(left.ctypes.data)
                start, start_row = (tile, out_row) if adds else (panel + 4 * terms * _PANEL, 0)
                factors, last = factors + row * left_row, stop - 1 - row
                if width == _PANEL:
                    _wide_tile(tile, out_row, start, start_row, factors, left_row, left_term, panel, terms, last, floor)
                elif width == LANES:
                    _thin_tile(tile, out_row, start, start_row, factors, left_row, left_term, panel, terms, last, floor)
                else:
                    _half_tile(tile, out_row, start, start_row, factors, left_row, left_term, panel, terms, last, floor)
            column += width


@_compiled("f4[:, :](f4[:, :], f4[:, ::1], i8, b1)")
def layer(inputs: np.ndarray, panels: np.ndarray, columns: int, relu: bool) -> np.ndarray:
    """[M, N] `inputs @ right + bias`, given the panels of those two."""
    if len(panels) != (columns + _PANEL - 1) // _PANEL * (inputs.shape[1] + 1):
        raise ValueError("the inputs do not fit the layer")
    out = _aligned(len(inputs), columns + -columns % LANES)
    _multiply(inputs, panels, np.float32(0 if relu else -np.inf), False, out)
    return out[:, :columns]


@_compiled("f4[:, :](f4[:, :], f4[:, :], f4[:], b1)")
def linear(inputs: np.ndarray, weight: np.ndarray, bias: np.ndarray, relu: bool) -> np.ndarray:
    """As `layer`, for a `weight` [N, K] that is used once. A few inputs are quicker to lay out than it is."""
    if len(inputs) > _PANEL:
        return layer(inputs, panels_of(weight.T, bias), len(weight), relu)
    swapped, out = layer(weight, panels_of(inputs.T, bias[:0]), len(inputs), False), _aligned(len(inputs), len(weight))
    for row in range(len(out)):
        for column in range(len(weight)):
            value = swapped[column, row] + bias[column]
            out[row, column] = 0 if relu and value < 0 else value
    return out


@_compiled("Tuple((f4[:, :], f4[:, :], f4[::1]))(f4[:, ::1], f4[:, :], f4[:, :], f4[:, ::1], b1)")
def layer_gradients(
    gradient: np.ndarray, inputs: np.ndarray, weight: np.ndarray, outputs: np.ndarray, wants_inputs: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Those of the inputs [M, K], the weight [N, K] and the bias. `outputs` is empty unless a ReLU made them."""
    (columns, terms), rows = weight.shape, len(inputs)
    nothing, no_floor, padded = np.empty(0, np.float32), np.float32(-np.inf), terms + -terms % LANES
    by_inputs, by_weight = _aligned(rows * wants_inputs, padded), _aligned(columns, padded)
    by_bias, weight_panels = np.zeros(columns, np.float32), panels_of(weight[: columns * wants_inputs], nothing)
    scratch = _aligned(_TERMS_AT_ONCE, columns)
    for first in range(0, rows, _TERMS_AT_ONCE):
        block = slice(first, first + _TERMS_AT_ONCE)
        gated = gradient[block]
        if len(outputs):
            given, output, gated = gated.ravel(), outputs[block].ravel(), scratch[: len(gated)]
            kept = gated.ravel()
            for place in range(len(kept)):
                value = given[place]
                kept[place] = np.float32(0) if output[place] <= 0 else value
        for row in range(len(gated)):
            for column in range(columns):
                by_bias[column] += gated[row, column]
        _multiply(gated.T, panels_of(inputs[block], nothing), no_floor, first > 0, by_weight)
        if wants_inputs:
            _multiply(gated, weight_panels, no_floor, False, by_inputs[block])
    return by_inputs[:, :terms], by_weight[:, :terms], by_bias
