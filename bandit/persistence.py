"""A forecast many slots ahead: the usual value at each time of day, and a surprise that fades."""

import numpy as np

from bandit.needs import share
from formulations.arrays import Floats, Ints

_SPIKE = 3
"""A surprise counts for at most this many times their mean size."""
_MEMORY_SLOTS = 1000


class Persistence:
    """`usual(t + h) + ρ^h · surprise(t)`, for each RRH. ρ is the surprises' own correlation."""

    def __init__(self, period: int, memory_periods: int, rrhs: int) -> None:
        self._usual, self._seen = np.zeros((period, rrhs)), np.zeros(period)
        self._memory, self._count = memory_periods, 0
        self._latest, self._surprise = np.zeros(rrhs), np.zeros(rrhs)
        self._moments = np.zeros((4, rrhs))
        self.slot = 0
        """The last that was added."""

    def add(self, slot: int, value: Floats) -> None:
        place = slot % len(self._seen)
        surprise = value - (self._usual[place] if self._seen[place] else value)
        self._count += bool(self._seen[place])
        self._seen[place] += 1
        self._usual[place] += (value - self._usual[place]) / min(self._seen[place], self._memory)
        most = _SPIKE * self._moments[0] if self._count > 10 else np.inf
        kept = surprise.clip(-most, most)
        news = np.array([np.abs(surprise), surprise**2, kept * kept, kept * self._surprise])
        self._moments += (news - self._moments) / np.clip(self._count, 1, _MEMORY_SLOTS)
        self._latest, self._surprise, self.slot = value, kept, slot

    def forecast(self, slots: Ints) -> Floats:
        """A row for each slot. A time of day that has not come yet gets the latest value."""
        places = slots % len(self._seen)
        usual = self._usual[places] + self._surprise * self._left(slots)
        return np.where(self._seen[places, None] > 0, usual, self._latest)

    def error(self, slots: Ints) -> Floats:
        """The standard deviation of that forecast."""
        return np.sqrt(self._moments[1] * (1 - self._left(slots) ** 2))

    def doubt(self) -> Floats:
        """The standard error of the usual value, given that surprises come in runs."""
        samples, rho = np.clip(self._count, 1, self._memory), self._correlation()
        return np.sqrt(self._moments[1] * (1 + rho) / (1 - rho) / samples)

    def _correlation(self) -> Floats:
        return share(self._moments[3], self._moments[2]).clip(0, 0.99)

    def _left(self, slots: Ints) -> Floats:
        return self._correlation() ** np.maximum(slots - self.slot, 0)[:, None]
