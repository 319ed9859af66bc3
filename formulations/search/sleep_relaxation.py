"""The perspective relaxation of sleep: an open RRH pays a price for each unit of `√P_n`."""

import numpy as np

from formulations.arrays import Floats
from formulations.problem import fronthaul
from formulations.problem.case import Case
from formulations.search.cuts import OPEN, States
from formulations.search.cuts_relaxation import Relaxation


class SleepRelaxation(Relaxation):
    def bound(self, state: States, squares: Floats, leak: Floats, level: Floats) -> Floats:
        return self.costs.bound(state[..., 0], squares[..., 0], leak, level)

    def repriced(self, state: States, price: Floats, amplitude: Floats) -> Floats:
        """The slope of each RRH's relaxed cost in `P_n`."""
        least, enough = self.least_price, self._worthwhile()
        thrifty = self.costs.waking[:, None] / enough + least * enough
        thrifty = thrifty / (2 * amplitude + 1e-4 * enough)
        wanted = self.watt_price(price, amplitude**2)
        wanted = np.where((state == OPEN) & (amplitude < enough), thrifty, wanted)
        return np.maximum(wanted.clip(price / 4, price * 4), least)

    def doubt(self, state: States, amplitude: Floats) -> Floats:
        share = np.fmin(amplitude / self._worthwhile(), 1)
        return share * (1.1 - share) * self.costs.waking[:, None]

    def _worthwhile(self) -> Floats:
        """The `√P` at which an RRH costs least for each unit of it."""
        costs = self.costs
        return np.sqrt(np.fmin(costs.waking / self.least_price[:, 0], costs.max_transmit_w))[
            :, None
        ]


def fewest_awake(case: Case, fronthaul_counts: bool) -> int:
    """The targets need more than `Σ γ / (1 + γ)` antennas, and each terminal needs a link."""
    fewest = _enough(case.antennas, (case.sinr / (1 + case.sinr)).sum() * (1 - 1e-12))
    if fronthaul_counts and len(rates := case.rates):
        room = fronthaul.capacity(case)
        links = np.floor(room / rates.min())
        fewest = max(fewest, _enough(room, rates.sum()), _enough(links, len(rates)))
    return min(fewest, case.rrhs)


def _enough(sizes: np.ndarray, needed: float) -> int:
    return int(np.append(0, np.sort(sizes)[::-1].cumsum()).searchsorted(needed))
