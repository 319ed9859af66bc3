"""The fronthaul constraint: `Σ_i link_ni · log2(1 + γ_i) ≤ fronthaul_n`."""

import numpy as np

from formulations.arrays import Bools, Floats
from formulations.problem.case import Case

_SLACK = 1 + 1e-9  # rates that fill a fronthaul exactly still fit after rounding


def capacity(case: Case) -> Floats:
    """What each RRH's links may add up to."""
    return case.fronthaul_bps_hz * _SLACK


def overloaded(case: Case, links: Bools) -> Bools:
    """The RRHs whose links do not fit."""
    return links @ case.rates > capacity(case)


def can_overload(case: Case) -> bool:
    """Whether links have to be chosen at all."""
    return bool(overloaded(case, case.allowed_links).any())


def usable_links(case: Case) -> Bools:
    """The allowed links, less those whose rate alone is too much for the RRH."""
    return case.allowed_links & (case.rates <= capacity(case)[:, None])


def can_link_all(case: Case) -> bool:
    """False if counting alone shows that some terminal must go without a link."""
    room, rates = capacity(case), case.rates
    enough = room.sum() >= rates.sum() and np.floor(room / rates.min()).sum() >= len(rates)
    return bool(enough and usable_links(case).any(axis=0).all())
