"""The battery controllers that need no forecast. They buy nothing: a policy does that."""

import numpy as np

from bandit.battery import Charge, FollowNeed, value_to_charge_at, value_to_discharge_at
from bandit.policy import Known, Outcome, Setting
from cran_opt.policies.analogues import History
from formulations.arrays import Floats

MEMORY_HOURS = 48
HOLDING_HOURS = 12
"""`threshold` allows for the standing loss of this long."""


class SelfUse:
    """Stores surplus and covers shortfall, and never trades."""

    def start(self, setting: Setting) -> None:
        """It needs to know nothing."""

    def operate(self, known: Known) -> Charge:
        return FollowNeed()

    def observe(self, outcome: Outcome) -> None:
        """It learns nothing."""


class Threshold:
    """Charges under a low threshold and discharges above a high one, both from recent prices.

    Stored energy fetches `peak` in the highest-priced quarter of the slots. In the lowest-priced it
    costs `bought` from the grid, or `surplus` if it would have been sold. Its value is kept between

        low = bought + (peak − bought) / 4    and    high = peak − (peak − surplus) / 4,

    so the prices at which it trades are apart by at least the round-trip loss and the wear.
    """

    def start(self, setting: Setting) -> None:
        assert setting.battery is not None
        self._battery = battery = setting.battery
        self._recent = History(max(round(MEMORY_HOURS / battery.slot_hours), 1))
        self._has_seen = False

    def operate(self, known: Known) -> Charge:
        battery, (spot, sell) = self._battery, self._prices(known)
        storing, covering = value_to_charge_at(battery, sell), value_to_discharge_at(battery, spot)
        peak = -_mean_of_lowest(-covering) * (1 - battery.standing_loss) ** HOLDING_HOURS
        surplus = np.minimum(_mean_of_lowest(storing), peak)
        bought = _mean_of_lowest(value_to_charge_at(battery, spot))
        high = peak - (peak - surplus) / 4
        low = np.minimum(bought + (peak - bought) / 4, high)
        # Between the thresholds it takes the slot's own value, at which trading does not pay.
        value = np.clip((storing[-1] + covering[-1]) / 2, low, high)
        return Charge(value=np.maximum(value, 0), power_w=0)  # or it would sell below 0

    def observe(self, outcome: Outcome) -> None:
        real_time = np.mean([outcome.price_spot, outcome.price_sell], axis=1)
        self._recent.add(ahead=outcome.price_ahead[0], real_time=real_time)
        self._has_seen = True

    def _prices(self, known: Known) -> Floats:
        """The spot and sell prices of the recent slots, and last those expected of the next."""
        expected = known.expected_real_time
        if not self._has_seen:
            return np.array([known.price_ahead] * 2)[:, None]
        ahead, real_time = self._recent["ahead"][:, None], self._recent["real_time"]
        if expected is None:
            expected = known.price_ahead + (real_time - ahead).mean(axis=0)
        else:  # the batteries never meet a real-time price, but only the ahead price and a spread
            real_time = ahead + (expected - known.price_ahead)
        return np.concatenate([real_time, expected[None]]).swapaxes(0, 1)


def _mean_of_lowest(values: Floats) -> Floats:
    """For each RRH, over a quarter of the slots."""
    return np.sort(values, axis=0)[: max(round(len(values) / 4), 1)].mean(axis=0)
