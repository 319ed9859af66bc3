"""Check beams against every constraint of problem (16), in plain NumPy."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from formulations.arrays import Bools, Complexes, Floats
from formulations.problem import supply
from formulations.problem.case import Case, first_antennas
from formulations.problem.dispatch import settled
from formulations.problem.fronthaul import overloaded

TOLERANCE = 1e-6
"""How far a constraint may be broken, relative to its right-hand side."""

_TINY = 1e-300  # stands for a right-hand side of 0


class Audit(NamedTuple):
    """What a set of beams really does."""

    transmit_w: Floats
    flow_w: Floats
    sinr: Floats
    harvest_w: Floats
    links: Bools
    cost: float
    scale: float
    violation: float
    """The worst relative excess over any constraint, or 0."""
    violated: str = ""
    """The kind of constraint with that excess."""
    excess: Mapping[str, Any] = {}
    """That of each terminal or RRH, by the kind of constraint, for those that are built in."""

    @property
    def passed(self) -> bool:
        return self.violation <= TOLERANCE

    @property
    def finding(self) -> str:
        """Why the beams do not pass; empty if they do."""
        broken = f"the beams break a constraint ({self.violated}) by {self.violation:.1e}"
        return "" if self.passed else broken


def audit(
    case: Case,
    beams: Complexes,
    energy_beams: Complexes,
    fronthaul: bool = True,
    offered_w: Floats | None = None,
) -> Audit:
    """Measure finite beams, with a solver's flows or else the cheapest for them.

    `fronthaul=False` leaves that constraint out.
    """
    radiated = np.concatenate([beams, energy_beams])
    transmit_w = rrh_powers(case, radiated).sum(axis=1)
    flow_w = settled(case, transmit_w, offered_w)  # always within their limits
    links = np.logical_or.reduceat(beams != 0, first_antennas(case), axis=1).T
    sinr, harvest_w = achieved_sinr(case, radiated), harvested(case, radiated)

    excess = {
        "SINR": 1 - sinr / case.sinr,
        "harvest": (case.min_harvest_w - harvest_w) / (case.min_harvest_w + _TINY),
        "transmit power": transmit_w / case.max_transmit_w - 1,
        "allowed links": links > case.allowed_links,
    }
    if case.grid_cap_w < np.inf:
        excess["grid cap"] = _grid_cap_excess(case, transmit_w, flow_w)
    if fronthaul:
        excess["fronthaul"] = overloaded(case, links)
    worst = [(float(values.max(initial=0)), kind) for kind, values in excess.items()]
    worst += [found for check in CHECKS for found in check(case, radiated)]
    # An overflow gives NaN, which `max` would pass over.
    violation, violated = max((np.inf if v != v else v, kind) for v, kind in worst)

    return Audit(
        transmit_w=transmit_w,
        flow_w=flow_w,
        sinr=sinr,
        harvest_w=harvest_w,
        links=links,
        cost=supply.cost(case, transmit_w, flow_w),
        scale=supply.scale(case, transmit_w),
        violation=violation,
        violated=violated if violation > 0 else "",
        excess=excess,
    )


def rrh_powers(case: Case, beams: Complexes) -> Floats:
    """`P_ni`, the power of each beam at each RRH: N × beams."""
    return np.add.reduceat(np.abs(beams) ** 2, first_antennas(case), axis=1).T


def achieved_sinr(case: Case, radiated: Complexes) -> Floats:
    """`|h_iᴴw_i|² / (Σ_j≠i |h_iᴴw_j|² + h_iᴴ V h_i + Σ_n ε_in P_n + noise_i)`.

    The information beams come first.
    """
    received = np.abs(case.channel.conj() @ radiated.T) ** 2
    signal = received.diagonal().copy()
    # Subtracting the signal from the sum would cancel at a high SINR.
    np.fill_diagonal(received, 0)
    noise_w = case.noise_w
    if case.error_variance is not None:
        noise_w = noise_w + case.error_variance @ rrh_powers(case, radiated).sum(axis=1)
    return signal / (received.sum(axis=1) + noise_w)


def signal_to_noise(case: Case, beams: Complexes) -> Floats:
    """`|h_iᴴ w_i|² / noise_i`."""
    return np.abs(np.sum(case.channel.conj() * beams, axis=1)) ** 2 / case.noise_w


def harvested(case: Case, radiated: Complexes) -> Floats:
    """`efficiency · g_kᴴ R g_k`."""
    received = np.abs(case.energy_channel.conj() @ radiated.T) ** 2
    return case.harvest_efficiency * received.sum(axis=1)


def _grid_cap_excess(case: Case, transmit_w: Floats, flow_w: Floats) -> Floats:
    """`Σ (B_n + spot_n) ≤ cap`. A cap of 0 is measured against consumption."""
    need_w = supply.net_need(case, transmit_w, flow_w)
    drawn_w = np.maximum(need_w, case.ahead_w).sum(keepdims=True)
    unit_w = case.grid_cap_w or supply.consumption(case, transmit_w).sum() + _TINY
    return (drawn_w - case.grid_cap_w) / unit_w


def _own_excess(case: Case, radiated: Complexes) -> Iterator[tuple[float, str]]:
    """`tr(M R) ≤ b`. A bound of 0 is measured against a thousandth of `max|M| · tr R`."""
    for constraint in case.constraints:
        value = np.vdot(radiated, radiated @ constraint.matrix.T).real
        power_w = np.vdot(radiated, radiated).real
        unit = abs(constraint.bound) or 1e-3 * np.abs(constraint.matrix).max() * power_w + _TINY
        yield float((value - constraint.bound) / unit), constraint.name


CHECKS = [_own_excess]
"""For each family after SINR and harvest: its constraints' relative excesses, with their names.

They do not read `families.py`, so that a mistake there cannot pass here too.
"""
