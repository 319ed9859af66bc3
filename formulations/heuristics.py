"""The usual baselines `zf`, `rzf` and `mrt`: fixed beam directions, with the cheapest powers.

A rule gives each beam its direction. With the directions fixed, problem (16) is a linear program in
the beams' powers. These solvers give no dual point, so they prove nothing.
"""

from dataclasses import dataclass
from functools import partial
from importlib import import_module

import numpy as np

from formulations.arrays import Bools, Complexes, Floats
from formulations.problem import families
from formulations.problem.case import Case
from formulations.problem.dispatch import cheapest_dispatch
from formulations.problem.interface import Answer, Traits
from formulations.proof.audit import rrh_powers

_NEGLIGIBLE = 1e-9  # relative to the channel; zero forcing takes a shorter direction for none


# Each rule gives the direction of a beam to the channel `h`. The rows `h_j` of `others` are the
# channels of the information terminals that it would disturb. All are restricted to the beam's own
# antennas, and an information terminal's channel is divided by the square root of its noise.


def mrt(h: Complexes, others: Complexes, regularization: float) -> Complexes:
    """Maximum ratio transmission: `h`."""
    return h


def zf(h: Complexes, others: Complexes, regularization: float) -> Complexes:
    """Zero forcing: the part of `h` that is orthogonal to every `h_j`, or 0 if it has none."""
    norms = np.linalg.norm(others, axis=1, keepdims=True)
    unit_others = others / np.where(norms > 0, norms, 1)
    _, singular_values, basis = np.linalg.svd(unit_others, full_matrices=False)
    span = basis[singular_values > 1e-12]
    orthogonal = h - (span.conj() @ h) @ span
    if np.linalg.norm(orthogonal) > _NEGLIGIBLE * np.linalg.norm(h):
        return orthogonal
    return np.zeros_like(h)


def rzf(h: Complexes, others: Complexes, regularization: float) -> Complexes:
    """Regularised zero forcing: `α (α I + Σ_j h_j h_jᴴ)⁻¹ h`, where α is `regularization`."""
    _, singular_values, span = np.linalg.svd(others, full_matrices=False)
    in_span = span.conj() @ h
    damped = in_span * regularization / (regularization + singular_values**2)
    return h - in_span @ span + damped @ span


_RULES = {"mrt": mrt, "zf": zf, "rzf": rzf}


@dataclass(frozen=True)
class HeuristicSolver:
    """Sends one beam to each terminal, of either kind, in the direction of the rule `name`."""

    name: str
    regularization: float | None = None
    """α for `rzf`, in 1/W. By default `I / Σ_i p_i`, where terminal i alone would take `p_i`."""

    traits = Traits(load=partial(import_module, "scipy.optimize"))

    def solve_fixed(self, case: Case, links: Bools) -> Answer:
        terminals = len(case.sinr)
        directions = self._directions(case, links)
        norms = np.linalg.norm(directions, axis=1)
        unserved = np.flatnonzero(norms[:terminals] == 0)
        if len(unserved):
            number = unserved[0] + 1
            cause = "too few antennas to null the others" if self.name == "zf" else "no signal"
            return Answer(
                reason=f"{self.name} has no beam for terminal {number}: its links have {cause}"
            )

        # An energy beam without a direction is dropped. Other beams may still reach its terminal.
        directions = directions[norms > 0] / norms[norms > 0, None]
        try:
            beams = directions * np.sqrt(_cheapest_powers(case, directions))[:, None]
        except NoPowersError as error:
            return Answer(reason=f"in the directions of {self.name}, {error}")
        energy_beams = beams[terminals:]
        return Answer(beams=beams[:terminals], energy_beams=energy_beams[energy_beams.any(axis=1)])

    def _directions(self, case: Case, links: Bools) -> Complexes:
        """Return a row for each information beam, and then one for each energy beam."""
        rule = _RULES[self.name]
        h = families.sinr(case).columns
        linked_antennas = links.repeat(case.antennas, axis=0).T
        alpha = self.regularization
        if alpha is None:
            alpha = _default_regularization(case, h * linked_antennas)

        information = np.zeros_like(h)
        for i, linked in enumerate(linked_antennas):
            others = h[np.arange(len(h)) != i]
            information[i, linked] = rule(h[i, linked], others[:, linked], alpha)
        harvest = families.harvest(case)
        if harvest is None:
            return information
        # An energy beam carries no data, so it needs no link and uses every antenna.
        return np.vstack([information, *(rule(g, h, alpha) for g in harvest.columns)])


def _default_regularization(case: Case, h: Complexes) -> float:
    """`I / Σ_i p_i`, where `p_i = γ_i / ‖h_i‖²` is the power that terminal i would take alone."""
    gains = (np.abs(h) ** 2).sum(axis=1).clip(1e-300)
    total_w = float(case.sinr @ (1 / gains))
    return len(h) / total_w if 0 < total_w < np.inf else 1.0


class NoPowersError(Exception):
    """No powers meet the constraints in these directions. Other directions may."""


def _cheapest_powers(case: Case, directions: Complexes) -> Floats:
    """Return the watts for each unit direction: first the information beams, then the others."""
    rows = families.stack_of(case).rows
    terminals = len(case.sinr)
    rrh_shares = rrh_powers(case, directions)

    # `coefficients[r, j]` is what a watt in beam j adds to the left side of constraint row r.
    coefficients = rows.per_watt @ rrh_shares
    received = np.abs(rows.columns.conj() @ directions.T) ** 2
    received[np.diag_indices(terminals)] /= -case.sinr  # a terminal's own beam is its signal
    np.add.at(coefficients, rows.row, rows.weight[:, None] * received)

    least_w, increments = _powers_meeting_sinr(coefficients[:terminals])
    least_transmit_w = rrh_shares @ least_w
    if (least_transmit_w > case.max_transmit_w).any():
        raise NoPowersError("the SINR targets take more than the transmit power limits")
    other_rows = coefficients[terminals:]
    room = rows.bound[terminals:] - other_rows @ least_w
    if (room >= 0).all():
        return least_w  # more power never costs less
    extra_w = _cheapest_extra_power(
        case, least_transmit_w, rrh_shares @ increments, other_rows @ increments, room
    )
    return least_w + increments @ extra_w


def _powers_meeting_sinr(coefficients: Floats) -> tuple[Floats, Floats]:
    """Write all the powers `p` that meet the SINR targets as `least + increments · x`, `x ≥ 0`.

    With `u_ij` the coefficient of beam j in terminal i's row, `−Σ_j u_ij p_j = 1 + x_i`. An energy
    beam's power is its own `x`. The targets then hold whatever the linear program's tolerance is.
    Each column of `increments` is scaled to one watt in all.
    """
    terminals, beams = coefficients.shape
    system = np.eye(beams)
    system[:terminals] = -coefficients
    try:
        inverse = np.linalg.inv(system)
    except np.linalg.LinAlgError:
        inverse = np.zeros_like(system)
    least_w = inverse[:, :terminals].sum(axis=1)
    if not (least_w[:terminals] > 0).all():
        raise NoPowersError("interference keeps the SINR targets out of reach at any power")
    increments = inverse.clip(0)
    return least_w.clip(0), increments / increments.sum(axis=0)


def _cheapest_extra_power(
    case: Case, least_transmit_w: Floats, rrh_shares: Floats, coefficients: Floats, room: Floats
) -> Floats:
    """Return the cheapest `x ≥ 0` with `coefficients · x ≤ room`, within the transmit limits.

    The RRHs then radiate `least_transmit_w + rrh_shares · x`.
    """
    largest_demand_w = families.powers_alone(case, case.allowed_links).max(initial=0)
    unit_w = max(largest_demand_w, least_transmit_w.sum())
    if unit_w == 0:
        unit_w = 1.0
    matrix = np.vstack([coefficients, rrh_shares])
    room = np.append(room, case.max_transmit_w - least_transmit_w)
    # Each row is scaled to a right side of ±1, or by its largest term where that side is 0.
    largest_terms = np.abs(matrix).max(axis=1, initial=0) * unit_w
    row_units = np.where(room != 0, np.abs(room), largest_terms).clip(1e-300)
    limits = (matrix / row_units[:, None], room / row_units)
    dispatch = cheapest_dispatch(case, least_transmit_w, unit_w, rrh_shares, limits)
    if dispatch is None:
        raise NoPowersError("no powers meet the harvest targets and the limits together")
    return dispatch.extra_w
