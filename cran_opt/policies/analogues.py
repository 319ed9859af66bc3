"""Learn from the past slots that look like the next one: its price spreads, and its errors."""

import numpy as np

from cran_opt.policies.need_forecast import share
from formulations.arrays import Floats

BANDWIDTH = 0.5
"""Values count as alike within this many standard deviations."""

UNLIKE = 0.02
"""The weight that a slot keeps however different it is."""

STANDARD_ERRORS = 3
"""A lean of the spreads that is this many standard errors from none is half believed."""


class History:
    """The latest `size` values of some named arrays, in no order."""

    def __init__(self, size: int) -> None:
        self._size, self._added = size, 0
        self._columns: dict[str, Floats] = {}

    def add(self, **values: Floats | float) -> None:
        for name, value in values.items():
            if name not in self._columns:
                self._columns[name] = np.zeros((self._size, *np.shape(value)))
            self._columns[name][self._added % self._size] = value
        self._added += 1

    def __getitem__(self, name: str) -> Floats:
        return self._columns[name][: self._added]


def likeness(past: Floats, now: Floats) -> Floats:
    """A Gaussian kernel, for each past slot and RRH. Values that differ by rounding are equal."""
    width = BANDWIDTH * past.std(axis=0) + 1e-9 * np.abs(now)
    return np.exp(-0.5 * share(past - now, width) ** 2) + UNLIKE


def critical_share(short: Floats, over: Floats, weights: Floats) -> Floats:
    """The quantile of need to buy: `E[spot − ahead] / E[spot − sell]`, within 0 and 1.

    `short` is what a watt too few cost in each past slot, and `over` a watt too many. Real spreads
    are rare spikes, so the share is drawn to a half by as much as the mean is in doubt.
    """
    weights = weights / weights.sum(axis=0)
    lean = (weights * (short - over)).sum(axis=0)
    variance = (weights**2 * (short - over - lean) ** 2).sum(axis=0)
    believed = lean * share(lean**2, lean**2 + STANDARD_ERRORS**2 * variance)
    spread = (weights * (short + over)).sum(axis=0)
    return 0.5 + 0.5 * share(believed, np.maximum(spread, np.abs(believed)))


def quantile(values: Floats, weights: Floats, shares: Floats) -> Floats:
    """For each column, the least value with that share of the weight at or below it."""
    order, columns = values.argsort(axis=0), np.arange(values.shape[1])
    below = weights[order, columns].cumsum(axis=0)
    reached = (below >= shares * below[-1]) & (below > 0)
    return values[order[reached.argmax(axis=0), columns], columns]
