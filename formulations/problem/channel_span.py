"""Replace each RRH's antennas by a basis for the span of the channels at that RRH.

Power sent outside that span reaches nobody, so no optimal beam has any. With more antennas than
channels, the problem is smaller in these coordinates.
"""

import numpy as np

from formulations.arrays import Complexes
from formulations.problem.case import Case, first_antennas


def antenna_bases(case: Case, channels: Complexes, reduce: bool = True) -> list[Complexes]:
    """Return orthonormal columns for each RRH that span its part of `channels`.

    The basis is the identity where it would save nothing, or if `reduce` is false.
    """
    bases = []
    for block in _split_by_rrh(case, channels):
        channel_count, antennas = block.shape
        if reduce and 0 < channel_count < antennas:
            bases.append(np.linalg.qr(block.T)[0])
        else:
            bases.append(np.eye(antennas, dtype=complex))
    return bases


def in_bases(case: Case, bases: list[Complexes], channels: Complexes) -> Complexes:
    """Return the channels' coordinates in the RRHs' bases."""
    pairs = zip(_split_by_rrh(case, channels), bases, strict=True)
    return np.concatenate([block @ basis.conj() for block, basis in pairs], axis=1)


def _split_by_rrh(case: Case, channels: Complexes) -> list[Complexes]:
    return np.split(channels, first_antennas(case)[1:], axis=1)
