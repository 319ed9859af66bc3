"""Algorithm 2, the paper's online learner: policy `cmab`.

"Line" means a line of the paper's listing. The loops over slots and frames (lines 1 to 4, 17
and 22) are in `cran_opt/runs/simulation.py` and `cran_opt/engine/engine.py`.
"""

import warnings
from functools import partial

import numpy as np

from bandit.exploration import REWARD_TIE, estimate, explore
from bandit.policy import Arms, Known, Outcome, Plan, Policy, Setting
from formulations.arrays import Floats, Ints


class Cmab(Policy):
    """The combinatorial multi-armed bandit of Wan Ariffin et al., Sensors 21(7), 2308, 2021."""

    feedback = "each RRH's cost in up to K trials a frame"

    def start(self, setting: Setting) -> None:
        super().start(setting)
        if setting.trials == 1:
            warnings.warn(
                "With learning.trials = 1 cmab explores nothing, so it never buys ahead. "
                "Use 2 trials or more.",
                stacklevel=1,
            )
        self._super_arm = np.zeros(setting.rrhs, dtype=np.int64)  # lines 5 and 6
        self._index_sum = np.zeros((setting.rrhs, setting.packages + 1))
        self._slots_served = 0

    def decide(self, known: Known) -> Plan:
        """Exploration stage: each frame runs Algorithm 1 (line 9) from `S*` (line 7)."""
        algorithm_1 = partial(explore, trials=self.setting.trials, top=self.setting.packages)
        return Plan(packages=self._super_arm, explore=algorithm_1)

    def observe(self, outcome: Outcome) -> Arms:
        """Estimation, adjustment and exploitation stages, on the frames that were served."""
        if not outcome.served.any():
            return self._restart()
        trials, top = self.setting.trials, self.setting.packages
        served = [frame for frame in outcome.trials if frame[0].feasible]
        estimates = [estimate(frame, trials=trials, top=top) for frame in served]  # lines 10, 11
        mean_reward, plays = map(np.array, zip(*estimates, strict=True))
        slot_index = adjusted(mean_reward, plays, trials).mean(axis=0)  # lines 12 to 16, then 18
        self._index_sum += slot_index
        self._slots_served += 1
        self._super_arm = best_packages(self._running_index())  # lines 19 to 21
        return self._arms(plays.sum(axis=0), mean_reward.mean(axis=0), slot_index)

    def _running_index(self) -> Floats:
        """Line 20: the mean of the slots' indexes so far."""
        return self._index_sum / max(self._slots_served, 1)

    def _restart(self) -> Arms:
        """A slot of outages teaches nothing, so the indexes are kept.

        The purchase `S*` may have broken the grid cap, so buy nothing in the next slot.
        """
        self._super_arm = np.zeros_like(self._super_arm)
        unknown = np.full(self._index_sum.shape, np.nan)
        return self._arms(np.zeros(unknown.shape, dtype=np.int64), unknown, unknown)

    def _arms(self, plays: Ints, mean_reward: Floats, slot_index: Floats) -> Arms:
        return Arms(
            plays=plays,
            mean_reward=mean_reward,
            slot_index=slot_index,
            running_index=self._running_index(),
            chosen=self._super_arm,
        )


def adjusted(mean_reward: Floats, plays: Ints, trials: int) -> Floats:
    """Lines 13 to 16: `μ̄ = μ̂ + √(3 ln K / (2Ψ))` where `Ψ > 0`, and `μ̂` elsewhere."""
    bonus = np.sqrt(3 * np.log(trials) / (2 * np.maximum(plays, 1)))
    return np.where(plays > 0, mean_reward + bonus, mean_reward)


def best_packages(index: Floats) -> Ints:
    """Line 21: `p*_n = argmax_p μ̄[n, p]`.

    Indexes within `REWARD_TIE` of the best count as tied, and the smallest purchase wins.
    """
    return np.argmax(index >= index.max(axis=1, keepdims=True) - REWARD_TIE, axis=1)
