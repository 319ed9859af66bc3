"""Parse a long column of text quickly, through the few shapes that its cells have.

A cell's shape is its text with every digit turned to 0. Ten years of timestamps have a handful
of shapes, so each is matched once, and NumPy gathers the digits of all the cells that share it.
"""

from collections.abc import Callable, Iterator

import numpy as np
import pyarrow as pa

from formulations.arrays import Bools, Ints

_ZEROS = bytes.maketrans(b"123456789", b"0" * 9)


def shape_of(cell: str) -> str:
    """One cell's shape."""
    return cell.encode().translate(_ZEROS).decode()


class Shapes:
    """The shapes of an Arrow array of strings that has no nulls."""

    def __init__(self, cells: pa.StringArray) -> None:
        _, offsets, data = cells.buffers()
        raw = data.to_pybytes() if data else b""
        zeroed = raw.translate(_ZEROS)
        self._bytes = np.frombuffer(raw, np.uint8)
        self._starts = starts = np.frombuffer(offsets, np.int32)[cells.offset :]
        count = len(cells)
        first = zeroed[starts[0] : starts[1]] if count else b""
        is_even = count and (np.diff(starts[: count + 1]) == len(first)).all()
        self.distinct: list[str]
        if is_even and zeroed.startswith(first * count, starts[0]):  # as times mostly are
            self._codes, self.distinct = np.zeros(count, np.int32), [first.decode()]
            return
        encoded = pa.StringArray.from_buffers(
            count, offsets, pa.py_buffer(zeroed), offset=cells.offset
        ).dictionary_encode()
        self._codes, self.distinct = encoded.indices.to_numpy(), encoded.dictionary.to_pylist()

    def mask(self, test: Callable[[str], object]) -> Bools:
        """Which cells have a shape that passes the test."""
        passed = np.array([bool(test(shape)) for shape in self.distinct], bool)
        if passed.all() or not passed.any():
            return np.full(len(self._codes), passed.any())
        return passed.take(self._codes)

    def groups(self) -> Iterator[tuple[str, Ints]]:
        """Each shape, with the rows that have it."""
        # NumPy sorts short integers in linear time.
        codes = self._codes.astype(np.min_scalar_type(len(self.distinct)))
        order = np.argsort(codes, kind="stable")
        ends = np.bincount(self._codes).cumsum()[:-1]
        return zip(self.distinct, np.split(order, ends), strict=False)

    def digits(self, rows: Ints, span: tuple[int, int]) -> Ints:
        """The integer in a span of bytes of each of these rows."""
        first, width = self._starts[0], self._starts[1] - self._starts[0]
        starts = slice(first, first + len(rows) * width, width)  # cells of one shape lie evenly
        where = starts if len(self.distinct) == 1 else self._starts[rows].astype(np.int64)
        number = np.zeros(len(rows), np.int16)  # no field has over four digits
        for place in range(*span):
            number = 10 * number + (self._bytes[place:][where] - ord("0"))
        return number.astype(np.int64)
