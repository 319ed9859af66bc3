"""Forecast each RRH's need: its usual value at that time of day, and a regression on the rest."""

from collections import deque
from dataclasses import dataclass

import numpy as np

from formulations.arrays import Floats

PROFILE_DAYS = 10
"""The memory of a daily profile."""

RIDGE_SLOTS = 20
"""The regression starts as if this many slots had shown that no feature helps."""


class Profile:
    """A fading mean for each slot of the day and each RRH."""

    def __init__(self, period: int, rrhs: int) -> None:
        self._mean, self._days = np.zeros((period, rrhs)), np.zeros(period)
        self.latest = np.zeros(rrhs)

    def usual(self, slot: int) -> Floats:
        """For a time of day that has not come yet, the latest value."""
        place = slot % len(self._days)
        return self._mean[place].copy() if self._days[place] else self.latest

    def level(self) -> Floats:
        """The mean over the day."""
        return self._mean.sum(axis=0) / max(int(np.count_nonzero(self._days)), 1)

    def add(self, slot: int, value: Floats) -> Floats:
        """Take a slot's value, and return how far it is from the usual: 0 on the first day."""
        place = slot % len(self._days)
        surprise = value - self._mean[place]
        self._days[place] += 1
        self._mean[place] += surprise / min(self._days[place], PROFILE_DAYS)
        self.latest = value
        return surprise * (self._days[place] > 1)


class Ridge:
    """A ridge regression for each RRH, through the origin, with a fading memory."""

    def __init__(self, rrhs: int, features: int, memory: float) -> None:
        self._moments = np.zeros((rrhs, features + 1, features + 1))  # the target comes last
        self._count, self._fade = 0.0, 1 - 1 / memory

    def add(self, features: Floats, target: Floats) -> None:
        row = np.column_stack([features, target])
        self._moments = self._fade * self._moments + row[:, :, None] * row[:, None, :]
        self._count = self._fade * self._count + 1

    def predict(self, features: Floats) -> Floats:
        squares = self._moments.diagonal(axis1=1, axis2=2)
        # All are in watts, so the second term silences a feature that has hardly varied yet.
        penalty = (squares[:, :-1] + 0.01 * squares[:, -1:]) * RIDGE_SLOTS / max(self._count, 1)
        penalty += 1e-30  # solvable when nothing has varied at all
        matrix = self._moments[:, :-1, :-1] + penalty[:, :, None] * np.eye(features.shape[1])
        return (features * np.linalg.solve(matrix, self._moments[:, :-1, -1:])[:, :, 0]).sum(axis=1)


@dataclass(frozen=True, eq=False)
class Prediction:
    """What was expected of a slot, and from what."""

    need_w: Floats
    usual_need_w: Floats
    usual_supply_w: Floats
    features: Floats


class NeedModel:
    """Takes each slot's ahead price before it is decided, and its need and supply when known."""

    FEATURES = 6

    def __init__(self, rrhs: int, period: int, memory: int) -> None:
        self._need, self._supply, self._price = (Profile(period, rrhs) for _ in range(3))
        self._ridge = Ridge(rrhs, self.FEATURES, memory)
        self._memory, self._slots_priced, self._slots_seen = memory, 0, 0
        self._price_swing, self._mean_need_w = np.zeros(rrhs), np.zeros(rrhs)
        self._dearness: deque[Floats] = deque(maxlen=max(period // 4, 1) + 1)
        self._need_surprise_w, self._weather = np.zeros(rrhs), np.zeros(rrhs)
        self._lowest_w, self._highest_w = np.full(rrhs, np.inf), np.full(rrhs, -np.inf)

    def predict(self, slot: int, price_ahead: Floats) -> Prediction | None:
        """Call it once for each slot, in order. None until some need has been seen."""
        self._note_price(slot, price_ahead)
        if not self._slots_seen:
            return None
        usual_w, supply_w = self._need.usual(slot), self._supply.usual(slot)
        features = np.column_stack(
            [
                self._need.latest - usual_w,  # wind lasts
                self._mean_need_w - usual_w,  # fading has no daily cycle
                self._need_surprise_w,  # a busy or a calm day stays so
                self._weather * self._reach_w(slot),  # cloud takes a share of the usual sun
                self._dearness[-1] * supply_w,  # power is cheap when the market expects wind or sun
                np.mean(self._dearness, axis=0) * supply_w,
            ]
        )
        need_w = (usual_w + self._ridge.predict(features)).clip(self._lowest_w, self._highest_w)
        return Prediction(need_w, usual_w, supply_w, features)

    def learn(self, slot: int, made: Prediction | None, need_w: Floats, supply_w: Floats) -> None:
        """Take a slot's mean need and supply, with the prediction that was made for it."""
        if made is not None:
            self._ridge.add(made.features, need_w - made.usual_need_w)
        self._slots_seen += 1
        self._mean_need_w += (need_w - self._mean_need_w) / min(self._slots_seen, self._memory)
        self._lowest_w = np.minimum(self._lowest_w, need_w)
        self._highest_w = np.maximum(self._highest_w, need_w)
        self._need_surprise_w = self._need.add(slot, need_w)
        surprise_w = self._supply.add(slot, supply_w)
        self._weather = share(surprise_w, self._reach_w(slot))

    def _reach_w(self, slot: int) -> Floats:
        """The usual supply, kept above 0 so that a share of it means something at dawn."""
        return self._supply.usual(slot) + 0.1 * self._supply.level()

    def _note_price(self, slot: int, price_ahead: Floats) -> None:
        """How dear the slot is for its time of day, from −1 to 1, so that a spike is no outlier."""
        surprise = self._price.add(slot, price_ahead)
        self._slots_priced += 1
        weight = 1 / min(self._slots_priced, self._memory)
        self._price_swing += weight * (np.abs(surprise) - self._price_swing)
        self._dearness.append(np.tanh(share(surprise, 2 * self._price_swing)))


def share(part: Floats, whole: Floats) -> Floats:
    """`part / whole`, and 0 where the whole is 0."""
    return part / np.where(whole > 0, whole, np.inf)
