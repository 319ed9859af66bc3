"""Beams that miss each SINR target with at most the chance `miss_probability`.

That constraint is not convex, so the design is a heuristic. It solves the ordinary problem, which
meets the targets on average, with each terminal's error variance times a *robustness*. It then
works out each terminal's chance of a miss, corrects that terminal's robustness, and solves again.

The lower bound, and any proof of infeasibility, come from a relaxation with no channel errors.
"""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from statistics import NormalDist

import numpy as np

from formulations.arrays import Floats
from formulations.problem.case import Case, with_terminals
from formulations.problem.interface import Answer
from formulations.proof.miss_chance import CLOSE_ENOUGH, chance_below_zero, margins
from formulations.proof.solution import Solution, Status
from formulations.proof.status import verdict

NO_DESIGN = "the design for miss_probability found no beams"
"""How the message starts when the heuristic, not the solver, is why there is no answer."""

_MOST_ROUNDS = 40
_NARROWEST = 0.003  # it gives up when a round with no beams is this near to one that had some
_ROUNDS_THAT_MAY_LOWER = 15  # after these the robustness only rises, so that links cannot cycle
_LEAST_NOISE = 0.01  # that the relaxation leaves a terminal, as a share of its own


def solve_for_miss_probability(
    case: Case, solve: Callable[[Case], Solution], gap: float, fronthaul: bool
) -> Solution:
    """`solve` takes a case with no `miss_probability`."""
    relaxed = solve(_relaxation(case))
    counts = Counter(relaxed.counts)
    if relaxed.status == Status.INFEASIBLE:
        solution = verdict(case, Answer(counts=counts), np.inf, gap, fronthaul)
        message = "the case is infeasible even with no channel errors"
        if len(relaxed.case.sinr) == len(case.sinr):  # otherwise it numbers the terminals anew
            message += f": {relaxed.message}"
        return replace(solution, message=message)

    best, why_not = _design(case, solve, counts)
    if best is None:
        answer = Answer(reason=f"{NO_DESIGN} ({why_not})", counts=counts)
    else:
        answer = Answer(
            beams=best.beams,
            energy_beams=best.energy_beams,
            flows=best.flow_w,
            reason="the design for miss_probability is a heuristic",
            counts=counts,
        )
    return verdict(case, answer, relaxed.lower_bound, gap, fronthaul)


def _design(
    case: Case, solve: Callable[[Case], Solution], counts: Counter[str]
) -> tuple[Solution | None, str]:
    """The cheapest round whose beams miss seldom enough, or else why there was none."""
    allowed, variance = case.miss_probability, case.error_variance
    assert allowed is not None
    assert variance is not None
    robustness = np.ones(len(case.sinr))
    last_met = np.zeros(len(case.sinr))  # the robustness of the last round that had beams
    out_of_reach = None  # the robustness of the last round that had none
    last_step, damping = np.zeros(len(case.sinr)), np.ones(len(case.sinr))
    best = None
    for number in range(1, _MOST_ROUNDS + 1):
        designed_for = robustness[:, None] * variance
        found = solve(case.replace(miss_probability=None, error_variance=designed_for))
        counts.update(found.counts)
        if found.status in (Status.INFEASIBLE, Status.FAILED):
            if np.allclose(robustness, last_met, rtol=_NARROWEST, atol=_NARROWEST):
                return best, "it needs more of a margin than the solver could give"
            out_of_reach, robustness = robustness, (robustness + last_met) / 2
            continue

        chance, step = _chances_and_step(case, found, allowed)
        if (chance <= allowed).all():
            if best is None or found.cost < best.cost:
                best = found
            can_fall = (chance < CLOSE_ENOUGH * allowed) & (robustness > 0) & (step < 0)
            if not can_fall.any() or number > _ROUNDS_THAT_MAY_LOWER:
                break
        # A step that turns back has overshot, so that terminal's later ones are shorter.
        damping[step * last_step < 0] /= 2
        last_step = step
        if number > _ROUNDS_THAT_MAY_LOWER:
            step, damping = np.maximum(step, 0), np.ones(len(step))
        last_met, robustness = robustness, np.maximum(robustness + damping * step, 0)
        if out_of_reach is not None and (robustness >= out_of_reach).all():
            robustness = (last_met + out_of_reach) / 2
    return best, f"{_MOST_ROUNDS} rounds did not settle"


def _chances_and_step(case: Case, found: Solution, allowed: float) -> tuple[Floats, Floats]:
    """Each terminal's chance of a miss, and the change in its robustness that this asks for.

    Were the margin normal, it would need `(Φ⁻¹(chance) − Φ⁻¹(aim)) · deviation` more. One more of
    robustness adds the mean leak to it, which is `Σ_n ε_in P_n`.
    """
    assert case.error_variance is not None
    each_margin = margins(case, np.concatenate([found.beams, found.energy_beams]))
    chance = np.array([chance_below_zero(margin) for margin in each_margin])
    deviation = np.array([margin.deviation for margin in each_margin])
    normal_quantile = NormalDist().inv_cdf
    quantile = np.array([normal_quantile(each) for each in chance.clip(1e-15, 1 - 1e-15)])
    aim = normal_quantile(allowed * (1 + CLOSE_ENOUGH) / 2)
    leak = case.error_variance @ found.transmit_w / case.noise_w
    return chance, (quantile - aim) * deviation / np.where(leak > 0, leak, np.inf)


def _relaxation(case: Case) -> Case:
    """A case with no errors, whose constraints all beams keep if they miss seldom enough.

    An error `e` is as likely as `−e`, so with a chance of at least `1 − 2p` the margin `Q` of
    `proof/miss_chance.py` is at least 0 at both. The mean of those two margins is at most
    `Q(0) + |eᴴ w_i|² / γ_i`, and `|eᴴ w_i|²` is exponential, with a mean of at most
    `Σ_n ε_in max_transmit_n`. So

        Q(0) ≥ ln(1 − 2p) · Σ_n ε_in max_transmit_n / γ_i

    which is the ordinary constraint with less noise. A terminal that has none left is dropped.
    """
    assert case.miss_probability is not None
    assert case.error_variance is not None
    most_leaked_w = case.error_variance @ case.max_transmit_w
    noise_w = case.noise_w + np.log1p(-2 * case.miss_probability) * most_leaked_w / case.sinr
    has_noise = noise_w > _LEAST_NOISE * case.noise_w
    return with_terminals(case, has_noise).replace(
        noise_w=noise_w[has_noise], error_variance=None, miss_probability=None
    )
