"""Policies `cucb` and `thompson`: textbook bandits, which see only the cost of what they bought.

A base arm is one package at one RRH, so each frame plays N arms, one at each RRH. The statistics
of the arms are kept in N × (J + 1) arrays.
"""

from abc import abstractmethod

import numpy as np

from bandit.cmab import best_packages
from bandit.option_checks import number_option
from bandit.policy import Known, Outcome, Plan, Policy, Setting
from formulations.arrays import Floats


class SemiBandit(Policy):
    """Buys each package once, from 0 upwards, and then each RRH's package with the lowest index.

        index = mean cost − exploration · bonus

    A subclass defines the bonus.
    """

    feedback = "each RRH's cost of what it bought"

    def __init__(self, exploration: float = 1.0) -> None:
        self._exploration = number_option("exploration", exploration)

    def start(self, setting: Setting) -> None:
        super().start(setting)
        shape = (setting.rrhs, setting.packages + 1)
        self._frames_served = np.zeros(shape)
        self._outages = np.zeros(shape)
        # An outage has no cost, so the statistics below are of the served frames alone.
        self._mean_cost = np.zeros(shape)
        self._squared_deviations = np.zeros(shape)
        self._lowest_cost = np.full((setting.rrhs, 1), np.inf)
        self._highest_cost = np.full((setting.rrhs, 1), -np.inf)

    @abstractmethod
    def _bonus(self, plays: Floats) -> Floats:
        """Each arm's exploration bonus, given how often it has been played."""

    def decide(self, known: Known) -> Plan:
        if known.slot <= self.setting.packages + 1:
            return Plan(packages=known.slot - 1)
        if not self._frames_served.any():
            return Plan(packages=0)
        plays = self._frames_served + self._outages
        at_least_one = np.maximum(plays, 1)
        # An outage counts as the highest cost seen, so that it never looks cheap.
        total_cost = self._frames_served * self._mean_cost + self._outages * self._highest_cost
        index = total_cost / at_least_one - self._exploration * self._bonus(at_least_one)
        # An arm with no play has already been bought, and its outcome is still to come.
        index = np.where(plays > 0, index, np.inf)
        return Plan(packages=best_packages(-index / self.setting.reward_unit))

    def observe(self, outcome: Outcome) -> None:
        purchase = outcome.trials[0][0]  # every frame has the same one
        arms = np.arange(self.setting.rrhs), purchase.packages
        self._outages[arms] += (~outcome.served).sum()
        costs = outcome.cost - outcome.stored_value
        for cost in costs[outcome.served]:  # Welford's running mean and variance
            self._frames_served[arms] += 1
            deviation = cost - self._mean_cost[arms]
            self._mean_cost[arms] += deviation / self._frames_served[arms]
            self._squared_deviations[arms] += deviation * (cost - self._mean_cost[arms])
            self._lowest_cost = np.minimum(self._lowest_cost, cost[:, None])
            self._highest_cost = np.maximum(self._highest_cost, cost[:, None])

    def _cost_range(self) -> Floats:
        """The distance between each RRH's highest and lowest cost so far, as an N × 1 array."""
        return self._highest_cost - self._lowest_cost


class Cucb(SemiBandit):
    """The combinatorial upper confidence bound algorithm."""

    def _bonus(self, plays: Floats) -> Floats:
        """`√(3 ln t / (2 T))` after t frames and T plays, times the range of the RRH's costs."""
        frames = (self._frames_served + self._outages)[0].sum()  # an RRH plays one arm a frame
        return self._cost_range() * np.sqrt(3 * np.log(frames) / (2 * plays))


class Thompson(SemiBandit):
    """Combinatorial Thompson sampling, with normal costs and a flat prior on their means."""

    def _bonus(self, plays: Floats) -> Floats:
        """A draw from `N(0, σ² / T)` after T plays, with `σ²` pooled over the RRH's packages.

        Half the range of the costs counts as one more deviation, so that `σ²` is defined even when
        each arm has been played only once.
        """
        degrees_of_freedom = np.maximum(self._frames_served - 1, 0).sum(axis=1, keepdims=True)
        squares = self._squared_deviations.sum(axis=1, keepdims=True) + self._cost_range() ** 2 / 4
        variance = squares / (degrees_of_freedom + 1)
        return self.setting.rng.normal(0, np.sqrt(variance / plays))
