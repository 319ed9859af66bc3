"""The usual baselines: beams with fixed directions, and the cheapest powers for those."""

from dataclasses import dataclass
from functools import partial
from importlib import import_module

import numpy as np

from formulations.arrays import Bools, Complexes, Floats
from formulations.problem import families
from formulations.problem.case import Case
from formulations.problem.dispatch import cheapest
from formulations.problem.families import powers_alone, stack_of
from formulations.problem.interface import Answer, Traits
from formulations.proof.audit import rrh_powers


@dataclass(frozen=True)
class Heuristic:
    """A beam for each terminal, of either kind, in the direction that the rule `name` gives."""

    name: str
    regularization: float | None = None
    """α for `rzf`, in 1/W. By default `I / Σ_i p_i`, where terminal i alone would take `p_i`."""

    traits = Traits(load=partial(import_module, "scipy.optimize"))

    def solve_fixed(self, case: Case, links: Bools) -> Answer:
        aims, terminals = self._directions(case, links), len(case.sinr)
        sizes = np.linalg.norm(aims, axis=1)
        for i in np.flatnonzero(sizes[:terminals] == 0):
            cause = "too few antennas to null the others" if self.name == "zf" else "no signal"
            return Answer(
                reason=f"{self.name} has no beam for terminal {i + 1}: its links have {cause}"
            )
        aims = aims[sizes > 0] / sizes[sizes > 0, None]
        try:
            beams = aims * np.sqrt(cheapest_powers(case, aims))[:, None]
        except NoPowersError as error:
            return Answer(reason=f"in the directions of {self.name}, {error}")
        energy = beams[terminals:]
        return Answer(beams=beams[:terminals], energy_beams=energy[energy.any(axis=1)])

    def _directions(self, case: Case, links: Bools) -> Complexes:
        """An energy beam carries no data, so it uses every antenna."""
        rule, h = _RULES[self.name], families.sinr(case).columns
        antennas = links.repeat(case.antennas, axis=0).T
        alone_w = case.sinr @ (1 / (np.abs(h * antennas) ** 2).sum(axis=1).clip(1e-300))
        alpha = self.regularization or len(h) / (alone_w or 1.0) or 1.0
        information = np.zeros_like(h)
        for i, used in enumerate(antennas):
            information[i, used] = rule(h[i, used], h[np.arange(len(h)) != i][:, used], alpha)
        harvest = families.harvest(case)
        energy = [rule(g, h, alpha) for g in harvest.columns] if harvest else []
        return np.vstack([information, *energy])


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


_RULES = {"mrt": mrt, "zf": zf, "rzf": rzf}


class NoPowersError(Exception):
    """No powers meet the constraints in these directions. Other directions may."""


def cheapest_powers(case: Case, directions: Complexes) -> Floats:
    """The watts in each unit direction: first the information beams, then the energy beams."""
    rows, terminals = stack_of(case).rows, len(case.sinr)
    watts = rrh_powers(case, directions)
    uses = rows.per_watt @ watts  # what a watt in each beam adds to each row
    heard = np.abs(rows.columns.conj() @ directions.T) ** 2
    own = np.diag_indices(terminals)
    heard[own] /= -case.sinr
    np.add.at(uses, rows.row, rows.weight[:, None] * heard)
    least, rises = meeting_sinr(uses[:terminals])
    uses, bound = uses[terminals:], rows.bound[terminals:]
    if (watts @ least > case.max_transmit_w).any():
        raise NoPowersError("the SINR targets take more than the transmit power limits")
    if (uses @ least <= bound).all():  # more power never costs less
        return least
    extra = _cheapest_extra(case, watts @ least, watts @ rises, uses @ rises, bound - uses @ least)
    return least + rises @ extra


def meeting_sinr(uses: Floats) -> tuple[Floats, Floats]:
    """All the powers that meet the SINR targets are `least + rises · x`, for some `x ≥ 0`.

    With `u_ij` what a watt in beam j adds to terminal i's row, `−Σ_j u_ij p_j = 1 + x_i`.
    An energy beam's power is its `x`. So the targets hold whatever the program's tolerance.
    """
    terminals, beams = uses.shape
    system = np.eye(beams)
    system[:terminals] = -uses
    try:
        rises = np.linalg.inv(system)
    except np.linalg.LinAlgError:
        rises = np.zeros_like(system)
    least = rises[:, :terminals].sum(axis=1)
    if not (least[:terminals] > 0).all():
        raise NoPowersError("interference keeps the SINR targets out of reach at any power")
    rises = rises.clip(0)
    return least.clip(0), rises / rises.sum(axis=0)


def _cheapest_extra(
    case: Case, least_w: Floats, watts: Floats, uses: Floats, room: Floats
) -> Floats:
    """The cheapest `x` that keeps the other families' rows and the transmit limits."""
    unit_w = max(powers_alone(case, case.allowed_links).max(initial=0), least_w.sum()) or 1.0
    matrix, room = np.vstack([uses, watts]), np.append(room, case.max_transmit_w - least_w)
    sizes = np.where(room, np.abs(room), np.abs(matrix).max(axis=1, initial=0) * unit_w)
    sizes = sizes.clip(1e-300)
    found = cheapest(case, least_w, unit_w, watts, (matrix / sizes[:, None], room / sizes))
    if found is None:
        raise NoPowersError("no powers meet the harvest targets and the limits together")
    return found[0]
