"""A forecast many slots ahead: the usual value at each time of day, and a surprise that fades."""

import numpy as np

from cran_opt.policies.need_forecast import share
from formulations.arrays import Bools, Floats, Ints

_SPIKE = 3
"""A surprise counts for at most this many times their mean size."""
_MEMORY_SLOTS = 1000
PROFILE_DAYS = 14


class Persistence:
    """`usual(t + h) + ρ^h · surprise(t)`, for each RRH. ρ is the surprises' own correlation."""

    def __init__(self, period: int, memory_periods: int, rrhs: int) -> None:
        self._usual, self._seen = np.zeros((period, rrhs)), np.zeros(period)
        self._memory = memory_periods
        self._latest, self._surprise = np.zeros(rrhs), np.zeros(rrhs)
        self._moments = np.zeros((4, rrhs))
        self.count = 0
        """Of the values that came with a usual one to compare with."""
        self.slot = 0
        """The last that was added."""

    def add(self, slot: int, value: Floats) -> None:
        place = slot % len(self._seen)
        surprise = value - (self._usual[place] if self._seen[place] else value)
        self.count += bool(self._seen[place])
        self._seen[place] += 1
        self._usual[place] += (value - self._usual[place]) / min(self._seen[place], self._memory)
        most = _SPIKE * self._moments[0] if self.count > 10 else np.inf
        kept = surprise.clip(-most, most)
        news = np.array([np.abs(surprise), surprise**2, kept * kept, kept * self._surprise])
        self._moments += (news - self._moments) / np.clip(self.count, 1, _MEMORY_SLOTS)
        self._latest, self._surprise, self.slot = value, kept, slot

    def forecast(self, slots: Ints) -> Floats:
        """A row for each slot. A time of day that has not come yet gets the latest value."""
        usual = self._usual[slots % len(self._seen)] + self._surprise * self._left(slots)
        return np.where(self.has_seen(slots)[:, None], usual, self._latest)

    def has_seen(self, slots: Ints) -> Bools:
        """Whether each slot's time of day has come yet."""
        return self._seen[slots % len(self._seen)] > 0

    @property
    def mean_square(self) -> Floats:
        """Of the surprises."""
        return self._moments[1]

    def error(self, slots: Ints) -> Floats:
        """The standard deviation of that forecast."""
        return np.sqrt(self._moments[1] * (1 - self._left(slots) ** 2))

    def doubt(self) -> Floats:
        """The standard error of the usual value, given that surprises come in runs."""
        samples, rho = np.clip(self.count, 1, self._memory), self._correlation()
        return np.sqrt(self._moments[1] * (1 + rho) / (1 - rho) / samples)

    def _correlation(self) -> Floats:
        return share(self._moments[3], self._moments[2]).clip(0, 0.99)

    def _left(self, slots: Ints) -> Floats:
        return self._correlation() ** np.maximum(slots - self.slot, 0)[:, None]


class ProfileOrLevel:
    """For what may or may not repeat daily: a `Persistence` around a level, or around a profile.

    It takes the profile only while that halves the mean square error, so as not to follow noise.
    """

    def __init__(self, slots_a_day: int, rrhs: int) -> None:
        self._daily = Persistence(slots_a_day, PROFILE_DAYS, rrhs)
        self._level = Persistence(1, _MEMORY_SLOTS, rrhs)

    @property
    def slot(self) -> int:
        """The last that was added."""
        return self._level.slot

    def add(self, slot: int, value: Floats) -> None:
        self._daily.add(slot, value)
        self._level.add(slot, value)

    def forecast(self, slots: Ints) -> Floats:
        """A row for each slot."""
        daily, level = self._daily.forecast(slots), self._level.forecast(slots)
        return np.where(self._is_daily(slots), daily, level)

    def error(self, slots: Ints) -> Floats:
        """The standard deviation of that forecast."""
        return np.where(self._is_daily(slots), self._daily.error(slots), self._level.error(slots))

    def doubt(self, slots: Ints) -> Floats:
        """The standard error of the usual value. A profile has none until it has been tried."""
        is_tried = self._is_daily(slots) & (self._daily.count > 0)
        return np.where(is_tried, self._daily.doubt(), self._level.doubt())

    def _is_daily(self, slots: Ints) -> Bools:
        is_better = self._daily.mean_square <= self._level.mean_square / 2
        return self._daily.has_seen(slots)[:, None] & is_better
