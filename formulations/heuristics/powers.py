"""The cheapest powers for beams whose directions are given. That is a linear program."""

import numpy as np

from formulations.arrays import Complexes, Floats
from formulations.problem.case import Case
from formulations.problem.dispatch import cheapest
from formulations.problem.families import powers_alone, stack_of
from formulations.proof.audit import rrh_powers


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
