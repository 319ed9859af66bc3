"""Policies `ascending` and `descending`: try the packages in order, and buy the cheapest so far.

These are our own simple searches. They get the same trials and feedback as `cmab`, and so show what
its rules add to trying every package in turn.
"""

import warnings
from functools import partial

import numpy as np

from bandit.cmab import best_packages
from bandit.policy import Evaluate, Known, Outcome, Plan, Policy, Setting, Trial
from formulations.arrays import Ints


class Ascending(Policy):
    """Tries the packages from 1 up to J and then from 0 again, K − 1 of them in each slot.

    An exploration trial gives every RRH the same package. Each RRH buys the package that has had
    the lowest mean cost in its own trials.
    """

    feedback = "each RRH's cost in up to K trials a frame"

    def start(self, setting: Setting) -> None:
        super().start(setting)
        if setting.trials == 1:
            warnings.warn(
                "With learning.trials = 1 no package is tried, so nothing is bought ahead. "
                "Use 2 trials or more.",
                stacklevel=1,
            )
        self._super_arm = np.zeros(setting.rrhs, dtype=np.int64)
        # Costs are relative to that of package 0, where every RRH starts. Its cost of 0 is
        # therefore known from the beginning, and counts as one play.
        self._mean_cost = np.zeros((setting.rrhs, setting.packages + 1))
        self._plays = np.zeros(self._mean_cost.shape, dtype=np.int64)
        self._plays[:, 0] = 1

    def _search_order(self) -> Ints:
        """The packages 1, 2, ..., J, 0. Package 0 is last, since the first purchase tries it."""
        return np.roll(np.arange(self.setting.packages + 1), -1)

    def decide(self, known: Known) -> Plan:
        order = self._search_order()
        per_slot = min(self.setting.trials - 1, len(order))
        tried_before = (known.slot - 1) * per_slot
        packages = order.take(tried_before + np.arange(per_slot), mode="wrap")
        return Plan(packages=self._super_arm, explore=partial(try_each, packages=packages))

    def observe(self, outcome: Outcome) -> None:
        for purchase, *exploration_trials in outcome.trials:
            for trial in exploration_trials:
                if trial.feasible:
                    self._update_mean_cost(trial, purchase)
        if outcome.served.any():
            cost = np.where(self._plays > 0, self._mean_cost, np.inf)
            self._super_arm = best_packages(-cost / self.setting.reward_unit)
        else:
            # The purchase may have broken the grid cap, so start again from zero, as cmab does.
            self._super_arm = np.zeros_like(self._super_arm)

    def _update_mean_cost(self, trial: Trial, purchase: Trial) -> None:
        """Add one sample of the cost of the package tried, at each RRH that bought another.

            sample = mean cost of the package bought + (cost of the trial − cost of the purchase)

        The two costs are from the same frame, so the fading cancels in their difference.
        """
        assert trial.packages is not None and purchase.packages is not None
        rrhs = np.flatnonzero(trial.packages != purchase.packages)
        arms = rrhs, trial.packages[rrhs]
        extra_cost = trial.cost - purchase.cost - (trial.stored_value - purchase.stored_value)
        sample = self._mean_cost[rrhs, purchase.packages[rrhs]] + extra_cost[rrhs]
        self._plays[arms] += 1
        self._mean_cost[arms] += (sample - self._mean_cost[arms]) / self._plays[arms]


class Descending(Ascending):
    """Works as `Ascending` does, but tries the packages from J down to 0."""

    def _search_order(self) -> Ints:
        return np.arange(self.setting.packages, -1, -1)


def try_each(first: Trial, evaluate: Evaluate, *, packages: Ints) -> None:
    """Make a trial for each package. Unlike Algorithm 1, go on after an infeasible trial."""
    for package in packages:
        evaluate(package)
