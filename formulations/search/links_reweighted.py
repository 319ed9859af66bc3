"""`links="reweighted"`: the reweighted ℓ1 heuristic, then rounding and repair."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from formulations.arrays import Bools, Floats
from formulations.fixed_links import proven_answer
from formulations.problem import families
from formulations.problem.case import Case
from formulations.problem.fronthaul import can_link_all, capacity, overloaded, usable_links
from formulations.problem.interface import Answer, DualPoint, LinkWeights, Solver, ask
from formulations.proof.audit import rrh_powers
from formulations.proof.certificate import infeasibility_threshold
from formulations.proof.solution import Solution, Status
from formulations.proof.status import verdict

GAVE_UP = "reweighting found no link set"
"""How the message starts when the heuristic, not the solver, is why there is no answer."""

MAX_ROUNDS = 20
SETTLED = 0.01
"""The rounds end when no link's soft count `P_ni / (P_ni + ε_i)` moves by more than this."""
EPSILON = 1e-3
"""`ε_i`, as a share of beam i's power with every link."""
EASING = (0.0, 0.5, 0.75, 0.9)
"""A round with no answer is tried again, sparing this share of each RRH's excess load."""


def solve_reweighted(
    relaxed: Solution, solver: Solver, gap: float, penalty: float, max_solves: float
) -> Solution:
    """Reweight, round and repair, from the solution with every link. That one gives the bound.

    `max_solves` counts that one too. The first rounded set is solved in any event.
    """
    case, counts = relaxed.case, Counter(relaxed.counts)
    if relaxed.status in (Status.INFEASIBLE, Status.FAILED):
        return relaxed
    if not can_link_all(case):
        return verdict(case, Answer(), np.inf, gap, fronthaul=True)
    first = rrh_powers(case, relaxed.beams)
    powers, broke_off = reweight(case, solver, first, penalty, counts, max_solves - 1)

    links: Bools | None = rounded(case, powers[-1], sparse=penalty > 0)
    tried: list[bytes] = []
    while links is not None and len(tried) < links.size:
        tried.append(links.tobytes())
        answer, bound = proven_answer(solver, case, links, gap)
        counts.update(answer.counts, solves=1)
        reason = "; ".join(filter(None, ["reweighting is a heuristic", broke_off]))
        if answer.beams is None:
            last = "infeasible" if bound > infeasibility_threshold(case) else answer.reason
            reason = f"{GAVE_UP} that it could serve (the last one: {last})"
        answer = replace(answer, reason=reason, counts=counts)
        solution = verdict(case, answer, relaxed.lower_bound, gap, fronthaul=True)
        if solution.status != Status.FAILED or counts["solves"] >= max_solves:
            break
        nearby = repairs(case, links, powers[-1], answer.dual)
        links = next((each for each in nearby if each.tobytes() not in tried), None)
    return replace(solution, _round_powers=tuple(powers))


def reweight(
    case: Case, solver: Any, first: Floats, penalty: float, counts: Counter[str], max_solves: float
) -> tuple[list[Floats], str]:
    """`P_ni` in each round, starting with `first`, and why the rounds broke off, if they did.

    Each round limits `Σ_i ξ_ni · rate_i · P_ni`, with `ξ_ni = 1 / (P_ni + ε_i)` from the last.
    They stop once `counts` has `max_solves` solves.
    """
    epsilon = EPSILON * first.sum(axis=0)
    links = usable_links(case)
    powers = [first]
    while len(powers) < MAX_ROUNDS:
        xi = 1 / (powers[-1] + epsilon)
        load = xi * case.rates
        excess = np.maximum(
            (load * powers[-1]).sum(axis=1) / case.fronthaul_bps_hz.clip(1e-9) - 1, 0
        )
        for spared in EASING:
            if counts["solves"] >= max_solves:
                return powers, f"no solve was left for round {len(powers) + 1}"
            weights = LinkWeights(load=load / (1 + spared * excess[:, None]), penalty=penalty * xi)
            answer = ask(solver.solve_weighted, case, links.copy(), weights)
            counts.update(answer.counts, solves=1)
            if answer.beams is not None:
                break
        if answer.beams is None:
            return powers, f"round {len(powers) + 1} found no beams ({answer.reason})"
        powers.append(rrh_powers(case, answer.beams))
        if np.abs(powers[-1] / (powers[-1] + epsilon) - powers[-2] * xi).max() < SETTLED:
            break
    return powers, ""


def rounded(case: Case, power: Floats, sparse: bool) -> Bools:
    """The links with the largest shares of their beams that fit, a first for each terminal first.

    Spare fronthaul is filled, unless `sparse`: then links with a share below `EPSILON` stay out.
    """
    share = power / power.sum(axis=0)
    links, room = np.zeros(share.shape, bool), capacity(case)
    usable = usable_links(case)
    ranked = [divmod(k, share.shape[1]) for k in np.argsort(-share, axis=None, kind="stable")]
    for first_links in (True, False):
        for n, i in ranked:
            wanted = not links[:, i].any() if first_links else not sparse or share[n, i] > EPSILON
            if wanted and usable[n, i] and not links[n, i] and case.rates[i] <= room[n]:
                links[n, i] = True
                room[n] -= case.rates[i]
    return links


def repairs(case: Case, links: Bools, power: Floats, dual: DualPoint | None) -> Iterator[Bools]:
    """Link sets that fit, near one that could not be served, the likeliest first.

    The terminal with the largest multiplier gains its strongest missing link, and that RRH's
    weakest links make room. A terminal that loses its only link gets one in exchange.
    """
    strength = rrh_powers(case, families.sinr(case).columns)
    pressure = -(strength * links).sum(axis=0) if dual is None else dual.sinr
    worth = power / power.sum(axis=0)
    worth[:, links.sum(axis=0) == 1] += 1  # a terminal's only link goes last
    usable, room = usable_links(case), capacity(case)
    for i in np.argsort(-pressure, kind="stable"):
        for n in np.argsort(-strength[:, i], kind="stable"):
            if usable[n, i] and not links[n, i]:
                changed = links.copy()
                for other in np.argsort(worth[n], kind="stable"):
                    if changed[n] @ case.rates + case.rates[i] > room[n]:
                        changed[n, other] = False
                changed[n, i] = True
                for orphan in np.flatnonzero(links[n] & ~changed.any(axis=0)).tolist():
                    _hand_over(changed, links[:, i] & usable[:, orphan], i, orphan, strength)
                served = changed.any(axis=0) >= links.any(axis=0)
                if served.all() and not overloaded(case, changed).any():
                    yield changed


def _hand_over(links: Bools, offered: Bools, giver: int, taker: int, strength: Floats) -> None:
    """Move to `taker` the offered link of `giver` that suits it best, if there is one."""
    if offered.any():
        n = np.argmax(np.where(offered, strength[:, taker], -1))
        links[n, giver], links[n, taker] = False, True
