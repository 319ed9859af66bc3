"""Which constraints a proof of infeasibility rests on.

The proof is a dual point at which the demands are worth more than the limits can supply. A
constraint's *blame* is its multiplier times its limit, as a share of the sum of those products.
"""

from dataclasses import replace

import numpy as np

from formulations.arrays import Floats
from formulations.problem import supply
from formulations.problem.case import Case, least_draw_w
from formulations.problem.families import stack_of
from formulations.problem.flow_limits import useful_flows
from formulations.problem.interface import DualPoint
from formulations.proof import certificate

AMPLE = 1e6
"""Power is not to blame if the proof also holds with this many times the transmit limits."""
WORTH_NAMING = 0.05
"""A demand is named if it has at least this share of the blame of the worst one."""
_LEAST_SHARE = 1e-3  # of the demands' blame, for a limit of the user's to be named


def shares(case: Case, dual: DualPoint) -> dict[str, Floats]:
    """Each constraint's blame: by the name of its family of rows, "transmit" and "grid_cap"."""
    stack = stack_of(case)
    dual = _without_needless_cap(case, dual)
    terms = stack.by_name(stack.multipliers(dual) * np.abs(stack.rows.bound))
    terms["transmit"] = _worth_of_power(case, dual)
    if _idle_draw_w(case) > case.grid_cap_w:
        terms = {name: np.zeros_like(each) for name, each in terms.items()}
        return terms | {"grid_cap": np.ones(1)}
    terms["grid_cap"] = np.array([dual.cap * case.grid_cap_w if dual.cap > 0 else 0.0])
    total = sum(each.sum() for each in terms.values())
    return {name: each / total for name, each in terms.items()}


def blames_power(case: Case, dual: DualPoint) -> bool:
    """Whether the proof needs the transmit limits, or the grid cap."""
    dual = _without_needless_cap(case, dual)
    return dual.cap > 0 or _needs_transmit_limits(case, dual)


def why_infeasible(case: Case, dual: DualPoint | None) -> str:
    """Name the constraints with the most blame."""
    if dual is None:  # a search proves it with many dual points, and reports none
        if case.sleep_w is not None:
            return "no choice of links and sleeping RRHs meets every constraint"
        return "no choice of links that fits the fronthaul can serve every terminal"
    if _idle_draw_w(case) > case.grid_cap_w:
        return (
            f"the grid cap of {case.grid_cap_w:g} W is below the {_idle_draw_w(case):g} W that "
            "purchases and circuits draw before anything is radiated"
        )

    dual = _without_needless_cap(case, dual)
    demands, names_all = _demands_to_blame(case, dual)
    if not demands:  # then it is the flows that cannot supply all the circuits at once
        demands = ["the circuits' needs"]
    limits = []
    if dual.cap > 0:
        limits.append("the grid cap")
    if _needs_transmit_limits(case, dual):
        limits.append("the transmit power limits")
    limits += _own_limits_to_blame(case, dual)
    finding = f"{_in_words(demands)} cannot be met"
    if not names_all:  # a terminal with a strong channel has little blame, but may be needed
        finding += " along with the others"
    if not limits:
        return f"{finding}, even with a million times the power"
    return f"{finding} within {_in_words(limits)}"


def _demands_to_blame(case: Case, dual: DualPoint) -> tuple[list[str], bool]:
    """Those that are worth naming, and whether they are all that the proof uses."""
    stack = stack_of(case)
    worth = stack.multipliers(dual) * np.maximum(-stack.rows.bound, 0)
    is_named = worth > WORTH_NAMING * worth.max(initial=0)
    named = stack.by_name(np.where(is_named, worth, 0))
    demands = []
    if named["sinr"].any():
        demands.append(_targets("SINR", "terminal", named["sinr"]))
    if named["harvest"].any():
        demands.append(_targets("harvest", "energy terminal", named["harvest"]))
    is_of_a_terminal = stack.kept < len(case.sinr) + len(case.min_harvest_w)
    others = [stack.rows.names[row] for row in np.flatnonzero(is_named & ~is_of_a_terminal)]
    return demands + list(dict.fromkeys(others)), bool((is_named == (worth > 0)).all())


def _targets(kind: str, owner: str, worth: Floats) -> str:
    """Such as "the SINR targets of terminals 5 and 2", with the worst first."""
    worst_first = np.argsort(-worth, kind="stable")[: np.count_nonzero(worth)]
    numbers = _in_words([str(index + 1) for index in worst_first])
    if len(worst_first) == 1:
        return f"the {kind} target of {owner} {numbers}"
    return f"the {kind} targets of {owner}s {numbers}"


def _own_limits_to_blame(case: Case, dual: DualPoint) -> list[str]:
    """The upper limits among the rows. A limit of 0 has no share, so it is always named."""
    stack = stack_of(case)
    y, bound = stack.multipliers(dual), stack.rows.bound
    worth_of_demands = y @ np.maximum(-bound, 0)
    is_named = (y * bound > _LEAST_SHARE * worth_of_demands) | ((bound == 0) & (y > 0))
    return list(dict.fromkeys(stack.rows.names[row] for row in np.flatnonzero(is_named)))


def _idle_draw_w(case: Case) -> float:
    """What the network takes from the grid before anything is radiated."""
    least_flow_draw_w, _ = useful_flows(case).drawn_range()
    idle_need_w = least_draw_w(case) - case.renewable_w + least_flow_draw_w
    return float(np.maximum(idle_need_w, case.ahead_w).sum())


def _worth_of_power(case: Case, dual: DualPoint) -> Floats:
    """Each transmit limit counts in the bound through `ρ`, and in the highest cost through `π`."""
    return (dual.power + case.price_spot / case.amplifier_efficiency) * case.max_transmit_w


def _needs_transmit_limits(case: Case, dual: DualPoint) -> bool:
    margin = certificate.dual_value(case, dual) - supply.cost_ceiling(case)
    return bool(margin <= (AMPLE - 1) * _worth_of_power(case, dual).sum())


def _without_needless_cap(case: Case, dual: DualPoint) -> DualPoint:
    """The point with `dual.cap = 0`, if it is then still a proof.

    Then `dual.energy` can be at most the spot price, so `dual.power` rises to make up for it.
    """
    if dual.cap == 0:
        return dual
    energy = np.minimum(dual.energy, case.price_spot)
    power = dual.power + (dual.energy - energy) / case.amplifier_efficiency
    uncapped = replace(dual, energy=energy, power=power, cap=0.0)
    if certificate.dual_value(case, uncapped) > supply.cost_ceiling(case):
        return uncapped
    return dual


def _in_words(names: list[str]) -> str:
    """Join names as "a, b and c". More than four become "a, b, c and 2 more"."""
    if len(names) == 1:
        return names[0]
    if len(names) > 4:
        names = [*names[:3], f"{len(names) - 3} more"]
    return f"{', '.join(names[:-1])} and {names[-1]}"
