"""Each RRH's antennas, reduced to the span of the channels there."""

import numpy as np

from formulations.arrays import Complexes
from formulations.problem.case import Case, first_antennas


def antenna_bases(case: Case, channels: Complexes, reduce: bool = True) -> list[Complexes]:
    """For each RRH, orthonormal columns that span the channels there. No beam needs more."""
    return [
        np.linalg.qr(block.T)[0]
        if reduce and block.shape[1] > len(block) > 0
        else np.eye(block.shape[1], dtype=complex)
        for block in np.split(channels, first_antennas(case)[1:], axis=1)
    ]


def in_bases(case: Case, bases: list[Complexes], channels: Complexes) -> Complexes:
    """The channels' coordinates in each RRH's basis."""
    blocks = np.split(channels, first_antennas(case)[1:], axis=1)
    return np.concatenate([b @ basis.conj() for b, basis in zip(blocks, bases, strict=True)], 1)
