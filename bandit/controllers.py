"""The battery controllers that need no forecast. They buy nothing: a policy does that."""

import numpy as np

from bandit.analogues import History
from bandit.battery import Charge, FollowNeed
from bandit.needs import share
from bandit.policy import Known, Outcome, Setting

MEMORY_HOURS = 48
WHEN_EMPTY, WHEN_FULL = 0.8, 0.2
"""The quantiles of the recent prices at which `threshold` values stored energy."""


class SelfUse:
    """Stores surplus and covers shortfall, and never trades."""

    def start(self, setting: Setting) -> None:
        """It needs to know nothing."""

    def operate(self, known: Known) -> Charge:
        return FollowNeed()

    def observe(self, outcome: Outcome) -> None:
        """It learns nothing."""


class Threshold:
    """Values stored energy at a quantile of the recent prices, which falls as the battery fills.

    A slot's price is half way between the value at which storing a surplus starts to pay, and that
    at which covering a shortfall stops paying. So with flat prices it does both.
    """

    def start(self, setting: Setting) -> None:
        assert setting.battery is not None
        self._battery, self._real_time_known = setting.battery, setting.real_time_known
        self._recent = History(max(round(MEMORY_HOURS / setting.battery.slot_hours), 1))
        self._has_seen = False

    def operate(self, known: Known) -> Charge:
        if not self._has_seen:
            return Charge(value=known.price_ahead)
        battery, (ahead, spot, sell) = self._battery, self._recent["prices"].swapaxes(0, 1)
        if not self._real_time_known:  # then the battery meets the ahead price and a mean spread
            spot, sell = (ahead + (each - ahead).mean(axis=0) for each in (spot, sell))
        covering = (spot - battery.wear_price) * battery.discharge_efficiency
        prices = np.sort(sell / battery.charge_efficiency + covering, axis=0) / 2
        level = WHEN_EMPTY + (WHEN_FULL - WHEN_EMPTY) * share(known.stored_wh, battery.capacity_wh)
        places = np.rint(level * (len(prices) - 1)).astype(int)
        return Charge(value=prices[places, np.arange(len(places))])

    def observe(self, outcome: Outcome) -> None:
        prices = (outcome.price_ahead, outcome.price_spot, outcome.price_sell)
        self._recent.add(prices=np.mean(prices, axis=1))
        self._has_seen = True
