"""Rough needs of one solve, from the case's sizes alone. Factors come from measured solves."""

import numpy as np

from formulations.arrays import Bools, Floats
from formulations.problem.case import Case
from formulations.problem.families import stack_of

_IMPORTS = 150e6  # Python with cvxpy loaded


def bytes_needed(
    solver: str, semidefinite: bool, case: Case, links: Bools, reduce: bool = True
) -> float:
    """Peak memory. Clarabel holds a dense square of each block's entries: the fourth power."""
    sizes = _block_sizes(case, links, reduce)
    rows = len(case.sinr) + len(stack_of(case).rows.bound) + case.rrhs
    if not semidefinite:
        entries = _cone_entries(case, sizes)
        return _IMPORTS + min(4 * entries**2, 350e6) + 1000 * entries  # compiling, then solving
    dense = 50 * np.sum((sizes * (2 * sizes + 1)) ** 2) if solver == "clarabel" else 0
    return float(_IMPORTS + dense + 1500 * rows * np.sum(sizes**2))


def seconds_needed(solver: str, semidefinite: bool, case: Case) -> float:
    """Time on one core, to within a factor of three or so."""
    sizes = _block_sizes(case, case.allowed_links)
    if not semidefinite:
        wanting = stack_of(case).negative_end - len(case.sinr)
        rounds = 10 + 8 * wanting if wanting else 1
        return rounds * (0.004 + 2e-8 * _cone_entries(case, sizes) ** 1.5)
    if solver == "clarabel":
        return float(0.02 + np.sum(2.5e-6 * sizes**4 + 6e-9 * sizes**6))
    return float(0.02 + np.sum(sizes**3) * (1.5e-4 if solver == "scs" else 4e-5))


def too_large(solver: str, needed: float, allowed: float) -> str:
    """Why a solve is refused."""
    return (
        f"{solver} would need about {needed / 1e9:.2g} GB for this case, and "
        f'{allowed / 1e9:.2g} GB is allowed or free. solver="native" needs far less'
    )


def _block_sizes(case: Case, links: Bools, reduce: bool = True) -> Floats:
    """The linked antennas of each information beam, and all of them for the energy beams."""
    columns = len(stack_of(case).rows.columns)
    widths = np.minimum(case.antennas, columns) if reduce and columns else case.antennas
    return np.append(widths @ links, widths.sum()).astype(float)


def _cone_entries(case: Case, sizes: Floats) -> float:
    """The numbers in a cone program's matrix."""
    rows = stack_of(case).rows
    others = len(rows.bound) - len(case.sinr)
    beams = len(case.sinr) + np.sqrt(others)
    return float((2 * np.count_nonzero(rows.weight > 0) + others) * 2 * sizes[-1] * beams)
