"""Reduce each RRH's antennas to the span of the columns there. Power outside it is wasted."""

import numpy as np

from formulations.arrays import Complexes, Ints
from formulations.jit import kernel
from formulations.native.vectors import inner, subtract_conjugates, times
from formulations.native.workspace import padded, zeros


@kernel
def reduce_antennas(
    cursor: Ints, columns: Complexes, antennas: Ints
) -> tuple[Complexes, Complexes, Ints]:
    """The columns in an orthonormal basis of each RRH, the bases, and where each RRH starts.

    An RRH with no more antennas than there are columns keeps its own.
    """
    count, rrhs = len(columns), len(antennas)
    first = zeros(cursor, (rrhs + 1,), np.int64)
    most = 0
    for n in range(rrhs):
        first[n + 1] = first[n] + min(antennas[n], count)
        most = max(most, antennas[n])
    reduced = padded(cursor, 1, count, first[rrhs])[0]
    basis = padded(cursor, 1, first[rrhs] + 1, most)[0]  # a spare row, to map beams back in
    scratch = padded(cursor, 1, 2, max(most, count))[0]
    start = 0
    for n in range(rrhs):
        block = columns[:, start : start + antennas[n]]
        if antennas[n] > count:
            own = slice(first[n], first[n + 1])
            _orthonormalise(block, basis[own], reduced[:, own], scratch)
        else:
            for a in range(antennas[n]):
                basis[first[n] + a, a] = 1
                for t in range(count):
                    reduced[t, first[n] + a] = block[t, a]
        start += antennas[n]
    return reduced, basis, first


@kernel
def _orthonormalise(
    block: Complexes, basis: Complexes, coordinates: Complexes, scratch: Complexes
) -> None:
    """Gram–Schmidt, twice over. A dependent column leaves a row of zeros in the basis."""
    length, rest, overlaps = block.shape[1], scratch[0], scratch[1]
    for t in range(len(block)):
        for a in range(length):
            rest[a] = block[t, a]
        before = after = 0.0
        for _ in range(2):
            for r in range(t):
                overlap = 0j
                for a in range(length):
                    overlap += rest[a].conjugate() * basis[r, a]
                overlaps[r] = overlap
                coordinates[t, r] += overlap.conjugate()
            subtract_conjugates(rest[:length], overlaps[:t], basis)
            before, after = after, 0.0
            for a in range(length):
                after += inner(rest[a], rest[a])
        # If the second pass still took much away, the first had left only rounding error.
        if after > 0.25 * before:
            norm = np.sqrt(after)
            coordinates[t, t] = norm
            for a in range(length):
                basis[t, a] = times(1 / norm, rest[a])
