"""Algorithm 1, super arm exploration: the trials of one frame.

"Line" means a line of the paper's listing.
"""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from bandit.policy import Evaluate, Trial
from formulations.arrays import Floats, Ints

REWARD_TIE = 1e-3
"""Rewards this close are equal, so that a solver's rounding does not steer the search."""

Reward = Callable[[Trial, Trial], ArrayLike]
"""`reward(trial, first)`: each RRH's reward for a feasible trial, given the frame's trial 1."""


def saving(trial: Trial, first: Trial, *, unit: float) -> Floats:
    """Equation (17): `r_n(k) = (cost_n(1) − cost_n(k)) / reward_unit`.

    With batteries a cost is less the value of what it stored, or no one would buy to charge them.
    """
    return (first.cost - trial.cost + (trial.stored_value - first.stored_value)) / unit


def super_reward(trial: Trial) -> float:
    """Equation (18): `R(k) = Σ_n r_n(k)`."""
    return float(trial.reward.sum())


def explore(first: Trial, evaluate: Evaluate, *, trials: int, top: int) -> list[Trial]:
    """Lines 1 to 17: K = `trials` trials on one frame, of which `first` is the first.

    `evaluate` is lines 3, 4 and 13: it solves problem (16), and gives the costs and rewards.
    """
    made = [first]
    while len(made) < trials and made[-1].feasible:  # line 2; an infeasible trial ends the frame
        made.append(evaluate(next_super_arm(made, top)))  # line 16
    return made


def next_super_arm(made: Sequence[Trial], top: int) -> Ints:
    """Lines 5 to 12: `p(k+1)` from trials 1 to k, where J is `top`."""
    now = _packages(made[-1])
    if len(made) == 1:  # line 5
        return np.minimum(now + 1, top)  # line 6, but not past J
    trial, previous = made[-1], made[-2]
    if super_reward(trial) <= super_reward(previous) + REWARD_TIE:  # line 7
        return _packages(previous)  # line 8
    rises = (trial.reward >= previous.reward - REWARD_TIE) & (now < top)  # line 9
    return np.where(rises, now + 1, now)  # lines 10 and 11


def estimate(made: Sequence[Trial], *, trials: int, top: int) -> tuple[Floats, Ints]:
    """Line 18: the frame's `μ̂[n, p] = Σ_k μ[n, p](k) / K`, and its play counts `Ψ[n, p]`."""
    rrhs = np.arange(len(made[0].reward))
    rewards = np.zeros((len(rrhs), top + 1))
    plays = np.zeros(rewards.shape, dtype=np.int64)
    for trial in made:
        if trial.feasible:
            played = rrhs, _packages(trial)  # line 14
            rewards[played] += trial.reward  # line 15, for the package played alone
            plays[played] += 1
    return rewards / trials, plays


def _packages(trial: Trial) -> Ints:
    assert trial.packages is not None, "Algorithm 1 starts from a super arm, not from watts"
    return trial.packages
