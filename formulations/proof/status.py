"""The only place where an answer gets its status."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from formulations.problem import supply
from formulations.problem.case import Case, least_draw_w
from formulations.problem.families import stack_of
from formulations.problem.flow_limits import useful_flows
from formulations.problem.interface import Answer, DualPoint
from formulations.problem.solution import Solution, Status
from formulations.proof import certificate
from formulations.proof.audit import TOLERANCE, Audit, audit, signal_to_noise


def verdict(
    case: Case,
    answer: Answer,
    bound: float,
    gap: float,
    fronthaul: bool,
    audit: Callable[..., Audit] = audit,
) -> Solution:
    """Audit an answer from `ask`, given a bound that is already proven.

    `gap` is what `optimal` needs, and `fronthaul` says whether that constraint counts.
    """
    report = None
    if answer.beams is not None and answer.energy_beams is not None:
        report = audit(case, answer.beams, answer.energy_beams, fronthaul, answer.flows)
    served = report is not None and report.passed
    if report is not None and served and bound > report.cost:
        if not bound - report.cost <= _allowance(case, answer, report):
            reason = f"the bound {bound:.7g} is above {report.cost:.7g}, the cost of valid beams"
            return _unanswered(case, answer, Status.FAILED, reason, supply.cost_floor(case))
        served = False
    if not served and bound > certificate.infeasibility_threshold(case):
        return _unanswered(case, answer, Status.INFEASIBLE, _obstacle(case, answer.dual), np.inf)
    if not (report is not None and report.passed and report.cost - bound < gap * report.scale):
        bound = max(bound, supply.cost_floor(case))
    if report is None or answer.beams is None or answer.energy_beams is None:
        reason = answer.reason or "the solver gave neither beams nor a proof that there are none"
        return _unanswered(case, answer, Status.FAILED, reason, bound)
    if not report.passed:
        reason = _joined(report.finding, answer.reason)
        failed = _unanswered(case, answer, Status.FAILED, reason, bound)
        return replace(failed, violation=report.violation)

    bound = min(bound, report.cost)
    if report.scale:
        found = (report.cost - bound) / report.scale
    else:  # nothing is consumed, but flows may still earn
        found = 0.0 if report.cost - bound <= _rounding(case, report) else np.inf
    optimal = found <= gap
    return Solution(
        case=case,
        status=Status.OPTIMAL if optimal else Status.FEASIBLE,
        message=f"proven within {gap:g} of the optimum"
        if optimal
        else _joined(f"the gap proven is {found:.1e}, not {gap:g}", answer.reason),
        cost=report.cost,
        lower_bound=bound,
        gap=found,
        scale=report.scale,
        violation=report.violation,
        beams=answer.beams,
        energy_beams=answer.energy_beams,
        links=report.links,
        transmit_w=report.transmit_w,
        flow_w=report.flow_w,
        sinr=report.sinr,
        harvest_w=report.harvest_w,
        dual=answer.dual,
        counts={"solves": 1, **answer.counts},
    )


def _allowance(case: Case, answer: Answer, report: Audit) -> float:
    """How far below a true bound the cost of beams can be, if they use the audit's tolerance.

    That is the tolerance times each multiplier times the size of its constraint. A bound that is
    any higher is false, whatever gave it.
    """
    sizes, dual = report.scale, answer.dual
    if dual is not None and answer.beams is not None:
        stack = stack_of(case)
        size = np.abs(stack.rows.bound)
        size[: len(case.sinr)] = signal_to_noise(case, answer.beams) / report.sinr
        limits = dual.power @ case.max_transmit_w + (dual.cap and dual.cap * case.grid_cap_w)
        sizes += float(stack.multipliers(dual) @ size + limits)
    return float(TOLERANCE * sizes + _rounding(case, report))


def _rounding(case: Case, report: Audit) -> float:
    traded = case.price_spot @ (case.renewable_w + case.ahead_w)
    flows = useful_flows(case)
    flowing = (np.abs(flows.price) + case.price_spot.max()) @ flows.max_w
    return float(1e-12 * (abs(report.cost) + traded + flowing))


def _joined(finding: str, reason: str) -> str:
    return f"{finding}: {reason}" if reason else finding


def _unanswered(case: Case, answer: Answer, status: Status, message: str, bound: float) -> Solution:
    return Solution(
        case=case,
        status=status,
        message=message,
        cost=np.nan,
        lower_bound=bound,
        gap=np.nan,
        scale=np.nan,
        violation=np.nan,
        beams=np.zeros(case.channel.shape, complex),
        energy_beams=np.zeros((0, case.channel.shape[1]), complex),
        links=np.zeros(case.allowed_links.shape, bool),
        transmit_w=np.full(case.rrhs, np.nan),
        flow_w=np.full(len(case.flows), np.nan),
        sinr=np.full(len(case.sinr), np.nan),
        harvest_w=np.full(len(case.min_harvest_w), np.nan),
        dual=answer.dual,
        counts={"solves": 1, **answer.counts},
    )


def _obstacle(case: Case, dual: DualPoint | None) -> str:
    """Name the constraints that a proof of infeasibility rests on. A search's has no one point."""
    if dual is None and case.sleep_w is not None:
        return "no choice of links and sleeping RRHs meets every constraint"
    if dual is None:
        return "no choice of links that fits the fronthaul can serve every terminal"
    idle_w = least_draw_w(case) - case.renewable_w + useful_flows(case).drawn_range()[0]
    idle_draw_w = np.maximum(idle_w, case.ahead_w).sum()
    if idle_draw_w > case.grid_cap_w:
        return (
            f"the grid cap of {case.grid_cap_w:g} W is below the {idle_draw_w:g} W that "
            "purchases and circuits draw before anything is radiated"
        )
    weights: dict[str, float] = {}
    limits = ["the transmit power limits"]
    if dual.cap > 0 and not _proves_without_cap(case, dual):
        limits = ["the grid cap", *limits]
    stack = stack_of(case)
    for name, y, bound in zip(
        stack.rows.names, stack.multipliers(dual), stack.rows.bound, strict=True
    ):
        if bound < 0:
            weights[name] = weights.get(name, 0) - y * bound
        elif y > 0:
            limits.append(name)
    demands = [name for name, weight in weights.items() if weight >= 0.05 * max(weights.values())]
    demands = demands or ["the circuits' needs"]  # flows that cannot reach them all at once
    return f"{_listed(demands)} cannot be met within {_listed(list(dict.fromkeys(limits)))}"


def _proves_without_cap(case: Case, dual: DualPoint) -> bool:
    """Whether the proof holds with `τ = 0`, once what `ν` loses has moved to `ρ`."""
    energy = np.minimum(dual.energy, case.price_spot)
    power = dual.power + (dual.energy - energy) / case.amplifier_efficiency
    uncapped = replace(dual, energy=energy, power=power, cap=0.0)
    return certificate.dual_value(case, uncapped) > supply.cost_ceiling(case)


def _listed(names: list[str]) -> str:
    shown = names if len(names) <= 4 else [*names[:3], f"{len(names) - 3} more"]
    return " and ".join(filter(None, [", ".join(shown[:-1]), shown[-1]]))
