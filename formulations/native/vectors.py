"""The one vector operation that the solver's linear algebra is built from.

    out = Σ_k weights[k] · rows[k]

LLVM does not vectorise loops as short as ours well, and a BLAS call costs more than the work. So
the loop is written with LLVM's portable vector type, and keeps its sums in registers.

`out` and each row must be contiguous. The length is rounded up to a multiple of `LANES`, so both
need that much room behind them: make such arrays with `padded`, and slice them from a multiple of
`LANES`. What lands in the padding is never read into a real entry.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from formulations.arrays import Complexes
from formulations.compiling import allocating, kernel

LANES = 4
_WIDE = 3 * LANES  # enough independent sums to hide the latency of a multiply-add
_FUSED = ("contract",)


@allocating
def padded(blocks: int, rows: int, length: int) -> Complexes:
    """Zeros of shape blocks × rows × (`length` rounded up), each row on its own cache lines."""
    width = (length + LANES - 1) // LANES * LANES
    size = blocks * rows * width
    flat = np.zeros(size + LANES, np.complex128)
    skip = -np.int64(flat.ctypes.data) % 64 // 16
    return flat[skip : skip + size].reshape((blocks, rows, width))


@kernel
def times(real: float, value: complex) -> complex:
    """`real · value`, which numba would compute as a product of two complex numbers."""
    return complex(real * value.real, real * value.imag)


@kernel
def inner(one: complex, other: complex) -> float:
    """`Re(conj(one) · other)`."""
    return one.real * other.real + one.imag * other.imag


def _emit_chunk(
    builder: Any, arrays: list[Any], first: Any, width: int, conjugate: bool, subtract: bool
) -> None:
    """Emit the sum for `width` complex entries from `first`, held as (re, im, re, im, …)."""
    out, weights, rows = arrays
    doubles = 2 * width
    vector = ir.VectorType(ir.DoubleType(), doubles)

    def shuffled(value: Any, order: list[int]) -> Any:
        mask = ir.Constant(ir.VectorType(ir.IntType(32), doubles), order)
        return builder.shuffle_vector(value, value, mask)

    def row_of(array: Any, k: Any) -> Any:
        offset = builder.mul(k, builder.extract_value(array.strides, 0))
        bytes_ = builder.bitcast(array.data, ir.IntType(8).as_pointer())
        return builder.bitcast(builder.gep(bytes_, [offset]), array.data.type)

    def chunk_of(pointer: Any) -> Any:
        return builder.bitcast(builder.gep(pointer, [first]), vector.as_pointer())

    zeros = ir.Constant(vector, [0.0] * doubles)
    sums = [cgutils.alloca_once_value(builder, zeros) for _ in ("real", "imaginary")]
    with cgutils.for_range(builder, builder.extract_value(weights.shape, 0)) as loop:
        row = builder.load(chunk_of(row_of(rows, loop.index)), align=8)
        weight = builder.load(row_of(weights, loop.index))
        for part, total in enumerate(sums):
            alone = builder.insert_element(
                zeros, builder.extract_value(weight, part), ir.IntType(32)(0)
            )
            product = builder.fmul(shuffled(alone, [0] * doubles), row, flags=_FUSED)
            builder.store(builder.fadd(builder.load(total), product, flags=_FUSED), total)

    # Multiplying by ±i swaps the parts and changes one sign.
    signs = ir.Constant(vector, ([1.0, -1.0] if conjugate else [-1.0, 1.0]) * width)
    swapped = shuffled(builder.load(sums[1]), [k ^ 1 for k in range(doubles)])
    result = builder.fadd(builder.load(sums[0]), builder.fmul(swapped, signs))
    if subtract:
        result = builder.fsub(builder.load(chunk_of(out.data), align=8), result)
    builder.store(result, chunk_of(out.data), align=8)


def _operation(conjugate: bool, subtract: bool) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        arrays = [
            context.make_array(kind)(context, builder, value)
            for kind, value in zip(signature.args, values, strict=True)
        ]
        length = builder.extract_value(arrays[0].shape, 0)
        index = length.type
        rounded = builder.add(length, index(LANES - 1))
        wide_end = builder.sub(rounded, builder.urem(rounded, index(_WIDE)))
        for start, stop, width in ((index(0), wide_end, _WIDE), (wide_end, length, LANES)):
            with cgutils.for_range_slice(builder, start, stop, index(width)) as (first, _):
                _emit_chunk(builder, arrays, first, width, conjugate, subtract)
        return context.get_dummy_value()

    def operation(typing_context: Any, out: Any, weights: Any, rows: Any) -> Any:
        return types.void(out, weights, rows), emit

    return intrinsic(operation)


combine = _operation(conjugate=False, subtract=False)
"""`combine(out, weights, rows)`: `out = Σ_k weights[k] · rows[k]`."""

combine_conjugates = _operation(conjugate=True, subtract=False)
"""`out = Σ_k conj(weights[k]) · rows[k]`."""

subtract_conjugates = _operation(conjugate=True, subtract=True)
"""`out −= Σ_k conj(weights[k]) · rows[k]`."""
