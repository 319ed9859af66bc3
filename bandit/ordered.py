"""Policies `ascending` and `descending`: try the packages in order, and keep the cheapest.

They stand for ForCMAB and RevCMAB (Wan Ariffin et al., IEEE ICC 2016), of which we know only that
they search in these orders. All else here is our choice.
"""

import warnings
from functools import partial

import numpy as np

from bandit.cmab import best_packages
from bandit.policy import Evaluate, Known, Outcome, Plan, Policy, Setting, Trial
from formulations.arrays import Ints


class Ascending(Policy):
    """Each slot tries the next K − 1 packages upwards, at all RRHs, and starts again after J."""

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
        # Costs are counted from that of package 0, where every RRH starts.
        self._mean_cost = np.zeros((setting.rrhs, setting.packages + 1))
        self._plays = np.zeros(self._mean_cost.shape, dtype=np.int64)
        self._plays[:, 0] = 1

    def _order(self) -> Ints:
        return np.roll(np.arange(self.setting.packages + 1), -1)  # trial 1 has just tried 0

    def decide(self, known: Known) -> Plan:
        order = self._order()
        count = min(self.setting.trials - 1, len(order))
        packages = order.take((known.slot - 1) * count + np.arange(count), mode="wrap")
        return Plan(packages=self._super_arm, explore=partial(try_each, packages=packages))

    def observe(self, outcome: Outcome) -> None:
        for bought, *tried in outcome.trials:
            for trial in tried:
                if trial.feasible:
                    self._compare(trial, bought)
        cost = np.where(self._plays > 0, self._mean_cost, np.inf)
        cheapest = best_packages(-cost / self.setting.reward_unit)
        # After a slot of outages start from zero, as cmab does: the grid cap may be the cause.
        self._super_arm = cheapest if outcome.served.any() else np.zeros_like(cheapest)

    def _compare(self, trial: Trial, bought: Trial) -> None:
        """Measure a package against the one bought in the same frame, so that fading cancels."""
        assert trial.packages is not None and bought.packages is not None
        rrhs = np.flatnonzero(trial.packages != bought.packages)
        tried = rrhs, trial.packages[rrhs]
        dearer = trial.cost - bought.cost - (trial.stored_value - bought.stored_value)
        cost = self._mean_cost[rrhs, bought.packages[rrhs]] + dearer[rrhs]
        self._plays[tried] += 1
        self._mean_cost[tried] += (cost - self._mean_cost[tried]) / self._plays[tried]


class Descending(Ascending):
    """The same, from J downwards."""

    def _order(self) -> Ints:
        return np.arange(self.setting.packages, -1, -1)


def try_each(first: Trial, evaluate: Evaluate, *, packages: Ints) -> None:
    """A trial for each package. One that breaks the grid cap does not end the frame."""
    for package in packages:
        evaluate(package)
