"""The usual heuristic: group-sparse beamforming, after Shi, Zhang and Letaief (2014).

Reweighting drives some RRHs' total power towards zero. They are then put to sleep, weakest first.
"""

from collections import Counter
from dataclasses import replace

import numpy as np

from formulations.arrays import Floats, Ints
from formulations.problem.case import Case
from formulations.proof.audit import rrh_powers
from formulations.proof.solution import Solution
from formulations.proof.status import verdict
from formulations.search import sleep_states
from formulations.search.cuts import OFF, ON, OPEN
from formulations.search.sleep_states import Solve

MAX_ROUNDS = 15
SETTLED = 0.01
"""The rounds end when no RRH's soft count `P_n / (P_n + ε)` moves by more than this."""
EPSILON = 1e-3
"""`ε`, as a share of the largest `P_n` in the first round."""
_NODES = 250  # for the links of each set, within a search


def solve_group_sparse(
    case: Case, solve: Solve, links: str, gap: float, max_solves: float = np.inf
) -> Solution:
    """The cheapest of the sets along that order. The first round gives the bound.

    Where `max_solves` is short, the rounds get a third of it, and the sets tried are further apart.
    """
    state, fronthaul = sleep_states.undecided(case), links != "all"
    relaxed = solve(sleep_states.decided(case, state), "all", _NODES, np.inf)
    if np.isnan(relaxed.cost):
        return verdict(
            case, sleep_states.refusal_of(case, relaxed), relaxed.lower_bound, gap, fronthaul
        )
    counts, best, least = Counter(relaxed.counts), None, np.inf
    rounds = int(min(MAX_ROUNDS, max_solves / 3))
    transmit_w = _reweighted(case, solve, relaxed.transmit_w, rounds, counts)
    order, found = _order(case, state == OPEN, transmit_w), relaxed
    state[:] = ON
    sets = int(min(len(order) + 1, max_solves - counts["solves"]))
    for count in np.linspace(0, len(order) + 1, sets, endpoint=False).round().astype(int):
        if (left := max_solves - counts["solves"] - counts["nodes"]) <= 0:
            break
        state[order[:count]] = OFF
        found = solve(sleep_states.decided(case, state), links, int(min(_NODES, left)), np.inf)
        counts.update(found.counts)
        if found.cost < least:
            best, least = sleep_states.answer_of(found, state), found.cost
        elif np.isnan(found.cost) and (best or case.grid_cap_w == np.inf):
            break  # fewer RRHs can help only to keep under a cap
    answer = best or replace(sleep_states.refusal_of(case, found), dual=None)
    reason = ": ".join(filter(None, ["group sparsity is a heuristic", answer.reason]))
    answer = replace(answer, reason=reason, counts=counts)
    return verdict(case, answer, relaxed.lower_bound, gap, fronthaul)


def _reweighted(
    case: Case, solve: Solve, transmit_w: Floats, rounds: int, counts: Counter[str]
) -> Floats:
    """Each round charges `(circuit_n − sleep_n) · P_n / (P'_n + ε)`, with `P'` from the last."""
    uncapped, epsilon = case.replace(grid_cap_w=None), EPSILON * transmit_w.max()
    if epsilon == 0:  # nothing is radiated
        return transmit_w
    for _ in range(rounds):
        weighted = sleep_states.decided(
            uncapped, sleep_states.undecided(case), transmit_w + epsilon
        )
        found = solve(weighted, "all", _NODES, np.inf)
        counts.update(found.counts)
        if np.isnan(found.cost):
            break
        before, after = (each / (each + epsilon) for each in (transmit_w, found.transmit_w))
        transmit_w = found.transmit_w
        if np.abs(after - before).max() < SETTLED:
            break
    return transmit_w


def _order(case: Case, may_sleep: np.ndarray, transmit_w: Floats) -> Ints:
    """By `channel gain · efficiency · P_n / (circuit_n − sleep_n)`, the least first."""
    gain = rrh_powers(case, np.vstack([case.channel, case.energy_channel])).sum(axis=1)
    (rrhs,) = may_sleep.nonzero()
    worth = (gain * case.amplifier_efficiency * transmit_w)[rrhs] / sleep_states.saved_w(case)[rrhs]
    return rrhs[np.argsort(worth, kind="stable")]
