"""Where a beam to the channel `h` points, given the channels `others` of terminals that hear it.

All are on the beam's own antennas, and an information terminal's is divided by its noise's root.
"""

import numpy as np

from formulations.arrays import Complexes

_NOTHING_LEFT = 1e-9


def mrt(h: Complexes, others: Complexes, regularization: float) -> Complexes:
    """Maximum ratio transmission: `h`."""
    return h


def zf(h: Complexes, others: Complexes, regularization: float) -> Complexes:
    """Zero forcing: the part of `h` that is orthogonal to every `h_j`, or 0 if it has none."""
    sizes = np.linalg.norm(others, axis=1, keepdims=True)
    _, values, rows = np.linalg.svd(others / np.where(sizes, sizes, 1), full_matrices=False)
    span = rows[values > 1e-12]
    rest = h - (span.conj() @ h) @ span
    return rest * (np.linalg.norm(rest) > _NOTHING_LEFT * np.linalg.norm(h))


def rzf(h: Complexes, others: Complexes, regularization: float) -> Complexes:
    """Regularised zero forcing: `(α I + Σ_j h_j h_jᴴ)⁻¹ h`, times α."""
    _, values, span = np.linalg.svd(others, full_matrices=False)
    along = span.conj() @ h
    return h - along @ span + (along * regularization / (regularization + values**2)) @ span
