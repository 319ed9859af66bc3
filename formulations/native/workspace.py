"""Working memory: one block from Python, cut into arrays before the first iteration.

The compiled code then needs none of numba's runtime, which makes it quicker to compile and to run.
"""

from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numba.np.arrayobj import populate_array

from formulations.arrays import Complexes, Ints
from formulations.jit import inlined_early
from formulations.native.vectors import LANES

_LINE = 64  # bytes in a cache line, and in a vector


@inlined_early
def cursor_of(block: Ints) -> Ints:
    """The block's first two entries, set to the next free address and the end."""
    address = np.int64(block.ctypes.data)
    block[0], block[1] = address + 16, address + 8 * len(block)
    return block[:2]


def _claim(cursor: Ints, size_bytes: int) -> int:
    address = (cursor[0] + _LINE - 1) // _LINE * _LINE
    cursor[0] = address + size_bytes
    if cursor[0] > cursor[1]:
        raise MemoryError("the native solver's working memory was sized too small")
    return address


def _take(typing_context: Any, cursor: Any, shape: Any, dtype: Any) -> Any:
    kind = types.Array(dtype.dtype, len(shape), "C")

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        item = context.get_data_type(kind.dtype)
        sizes = cgutils.unpack_tuple(builder, values[1])
        strides = [context.get_constant(types.intp, context.get_abi_sizeof(item))]
        for size in reversed(sizes):
            strides.insert(0, builder.mul(strides[0], size))
        claiming = types.intp(cursor, types.intp)
        address = context.compile_internal(builder, _claim, claiming, [values[0], strides[0]])
        data = builder.inttoptr(address, item.as_pointer())
        cgutils.memset(builder, data, strides[0], 0)
        array = context.make_array(kind)(context, builder)
        populate_array(array, data, sizes, strides[1:], strides[-1], meminfo=None)
        return array._getvalue()

    return kind(cursor, types.UniTuple(types.intp, len(shape)), dtype), emit


zeros: Any = intrinsic(_take)
"""`zeros(cursor, shape, dtype)`: an array from the block."""


@inlined_early
def padded(cursor: Ints, blocks: int, rows: int, length: int) -> Complexes:
    """Complex zeros of shape blocks × rows × `length`, rounded up as `vectors` needs."""
    return zeros(cursor, (blocks, rows, (length + LANES - 1) // LANES * LANES), np.complex128)
