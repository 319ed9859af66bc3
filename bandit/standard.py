"""Policies `cucb` and `thompson`: textbook bandits, which see only the cost of what they bought.

A base arm is one package at one RRH, and each frame is one play of the N that were bought.
"""

from abc import abstractmethod

import numpy as np

from bandit.cmab import best_packages
from bandit.option_checks import number
from bandit.policy import Known, Outcome, Plan, Policy, Setting
from formulations.arrays import Floats


class SemiBandit(Policy):
    """Buys each package once, from 0 upwards, then each RRH's package of lowest index."""

    feedback = "each RRH's cost of what it bought"

    def __init__(self, exploration: float = 1.0) -> None:
        self._exploration = number("exploration", exploration)

    def start(self, setting: Setting) -> None:
        super().start(setting)
        shape = (setting.rrhs, setting.packages + 1)
        self._served, self._outages = np.zeros(shape), np.zeros(shape)
        self._mean, self._squares = np.zeros(shape), np.zeros(shape)  # of the frames served
        self._lowest = np.full((setting.rrhs, 1), np.inf)
        self._highest = np.full((setting.rrhs, 1), -np.inf)

    @abstractmethod
    def _optimism(self, plays: Floats) -> Floats:
        """How far below its mean cost each arm's index lies."""

    def decide(self, known: Known) -> Plan:
        if known.slot <= self.setting.packages + 1:
            return Plan(packages=known.slot - 1)
        if not self._served.any():
            return Plan(packages=0)
        played = self._served + self._outages
        plays = np.maximum(played, 1)
        # An outage has no cost. It counts as the highest seen, so that it never looks cheap.
        mean = (self._served * self._mean + self._outages * self._highest) / plays
        index = mean - self._exploration * self._optimism(plays)
        # An arm with no play yet was bought, and its outcome is on the way.
        index = np.where(played > 0, index, np.inf)
        return Plan(packages=best_packages(-index / self.setting.reward_unit))

    def observe(self, outcome: Outcome) -> None:
        arms = np.arange(self.setting.rrhs), outcome.trials[0][0].packages
        self._outages[arms] += (~outcome.served).sum()
        costs = outcome.cost - outcome.stored_value
        for cost in costs[outcome.served]:  # Welford's running mean and variance
            self._served[arms] += 1
            surprise = cost - self._mean[arms]
            self._mean[arms] += surprise / self._served[arms]
            self._squares[arms] += surprise * (cost - self._mean[arms])
            self._lowest = np.minimum(self._lowest, cost[:, None])
            self._highest = np.maximum(self._highest, cost[:, None])


class Cucb(SemiBandit):
    """Combinatorial upper confidence bounds."""

    def _optimism(self, plays: Floats) -> Floats:
        """`√(3 ln t / (2 T))` after t frames and T plays, times the range of the RRH's costs."""
        frames = (self._served + self._outages)[0].sum()
        return (self._highest - self._lowest) * np.sqrt(3 * np.log(frames) / (2 * plays))


class Thompson(SemiBandit):
    """Combinatorial Thompson sampling, with normal costs and a flat prior on their means."""

    def _optimism(self, plays: Floats) -> Floats:
        """A draw of `N(0, σ² / T)`, with `σ²` pooled over the RRH's packages.

        The squared half-range counts as one more observation, for when each arm has one play.
        """
        repeats = np.maximum(self._served - 1, 0).sum(axis=1, keepdims=True)
        squares = self._squares.sum(axis=1, keepdims=True) + (self._highest - self._lowest) ** 2 / 4
        return self.setting.rng.normal(0, np.sqrt(squares / (repeats + 1) / plays))
