"""The point forecast of each RRH's need in one slot, for the policy `forecast`.

    forecast(t) = usual need(t) + βᵀ x(t)

The usual need is the mean at that time of day. The vector x has the six features of
`NeedForecaster.predict`, and each RRH learns its own β by ridge regression.
"""

from collections import deque
from dataclasses import dataclass

import numpy as np

from cran_opt.policies.common import ratio_or_zero
from formulations.arrays import Floats

PROFILE_DAYS = 10
"""A daily profile is a mean over about this many days."""

RIDGE_SLOTS = 20
"""The regression starts as if this many slots had shown that no feature helps."""

FEATURES = 6


@dataclass(frozen=True, eq=False)
class NeedForecast:
    """The forecast of one slot's need, and what it was made from. Arrays have a row for an RRH."""

    need_w: Floats
    usual_need_w: Floats
    usual_supply_w: Floats
    features: Floats


class NeedForecaster:
    """Is given each slot's ahead price before the slot, and its need and supply afterwards."""

    def __init__(self, rrhs: int, period: int, memory_slots: int) -> None:
        self._memory_slots = memory_slots
        self._need = DailyProfile(period, rrhs)
        self._supply = DailyProfile(period, rrhs)
        self._price = DailyProfile(period, rrhs)
        self._regression = RidgeRegression(rrhs, FEATURES, memory_slots)

        self._needs_seen = 0
        self._mean_need_w = np.zeros(rrhs)
        self._lowest_need_w = np.full(rrhs, np.inf)
        self._highest_need_w = np.full(rrhs, -np.inf)
        # These are the errors of the need's and the supply's profiles in the last slot observed.
        self._need_error_w = np.zeros(rrhs)
        self._relative_supply_error = np.zeros(rrhs)

        self._prices_seen = 0
        self._mean_absolute_price_error = np.zeros(rrhs)
        quarter_of_a_day = max(period // 4, 1)
        self._price_scores: deque[Floats] = deque(maxlen=quarter_of_a_day + 1)

    def predict(self, slot: int, price_ahead: Floats) -> NeedForecast | None:
        """Forecast a slot, or return None if no need has been seen yet.

        Call this once for each slot, in order, since it also learns from the price.
        """
        self._learn_price(slot, price_ahead)
        if not self._needs_seen:
            return None
        usual_need_w = self._need.usual(slot)
        usual_supply_w = self._supply.usual(slot)
        features = np.column_stack(
            [
                # The latest need helps where the supply changes slowly, as wind does.
                self._need.latest - usual_need_w,
                # The long-run mean helps where the need has no daily cycle, as under fading.
                self._mean_need_w - usual_need_w,
                # A day that has been busier than usual tends to stay so.
                self._need_error_w,
                # Cloud takes about the same share of the usual sunshine from slot to slot.
                self._relative_supply_error * self._supply_scale_w(slot),
                # Power is cheap when the market expects wind or sun, so the price is a weather
                # forecast. These are the slot's own price, and those of the last few hours.
                self._price_scores[-1] * usual_supply_w,
                np.mean(self._price_scores, axis=0) * usual_supply_w,
            ]
        )
        need_w = usual_need_w + self._regression.predict(features)
        need_w = need_w.clip(self._lowest_need_w, self._highest_need_w)
        return NeedForecast(need_w, usual_need_w, usual_supply_w, features)

    def learn(
        self, slot: int, forecast: NeedForecast | None, need_w: Floats, supply_w: Floats
    ) -> None:
        """Learn from a slot's mean need and supply, and the forecast that was made for it."""
        if forecast is not None:
            self._regression.add(forecast.features, need_w - forecast.usual_need_w)
        self._needs_seen += 1
        slots_averaged = min(self._needs_seen, self._memory_slots)
        self._mean_need_w += (need_w - self._mean_need_w) / slots_averaged
        self._lowest_need_w = np.minimum(self._lowest_need_w, need_w)
        self._highest_need_w = np.maximum(self._highest_need_w, need_w)
        self._need_error_w = self._need.add(slot, need_w)
        supply_error_w = self._supply.add(slot, supply_w)
        self._relative_supply_error = ratio_or_zero(supply_error_w, self._supply_scale_w(slot))

    def _supply_scale_w(self, slot: int) -> Floats:
        """The usual supply plus a tenth of the daily mean, so that it can be divided by at dawn."""
        return self._supply.usual(slot) + 0.1 * self._supply.daily_mean()

    def _learn_price(self, slot: int, price_ahead: Floats) -> None:
        """Score how high the price is for its time of day, from −1 to 1.

            score = tanh(error / (2 · mean |error|)),    where error = price − usual price

        The tanh keeps a price spike from dominating the regression.
        """
        error = self._price.add(slot, price_ahead)
        self._prices_seen += 1
        step = 1 / min(self._prices_seen, self._memory_slots)
        self._mean_absolute_price_error += step * (np.abs(error) - self._mean_absolute_price_error)
        score = np.tanh(ratio_or_zero(error, 2 * self._mean_absolute_price_error))
        self._price_scores.append(score)


class DailyProfile:
    """The usual value of a quantity, for each time of day and each RRH.

    It is the plain mean for the first `PROFILE_DAYS` days, and then an exponential moving average.
    """

    def __init__(self, period: int, rrhs: int) -> None:
        self._period = period
        self._mean = np.zeros((period, rrhs))
        self._days_seen = np.zeros(period)
        self.latest = np.zeros(rrhs)

    def usual(self, slot: int) -> Floats:
        """The mean at this slot's time of day, or the latest value if that time is still unseen."""
        time_of_day = slot % self._period
        if self._days_seen[time_of_day]:
            return self._mean[time_of_day].copy()
        return self.latest

    def daily_mean(self) -> Floats:
        """The mean over all the times of day that have been seen."""
        return self._mean.sum(axis=0) / max(int(np.count_nonzero(self._days_seen)), 1)

    def add(self, slot: int, value: Floats) -> Floats:
        """Learn a slot's value, and return the profile's error: the value less the usual one."""
        time_of_day = slot % self._period
        error = value - self._mean[time_of_day]
        self._days_seen[time_of_day] += 1
        self._mean[time_of_day] += error / min(self._days_seen[time_of_day], PROFILE_DAYS)
        self.latest = value
        if self._days_seen[time_of_day] == 1:  # there was no usual value to compare with
            return np.zeros_like(error)
        return error


class RidgeRegression:
    """A ridge regression for each RRH, with no intercept and with exponential forgetting.

        β = (XᵀX + diag(λ))⁻¹ Xᵀy,    λ_i = RIDGE_SLOTS · (mean x_i² + 0.01 · mean y²)

    X has a row of features for each past slot, and y has the targets. All are in watts, so the
    term in y² can keep β small for a feature that has hardly varied yet.
    """

    def __init__(self, rrhs: int, features: int, memory_slots: float) -> None:
        self._moments = np.zeros((rrhs, features + 1, features + 1))
        """For each RRH this is `[X y]ᵀ [X y]`, in which older slots count for less."""
        self._count = 0.0
        self._forgetting = 1 - 1 / memory_slots

    def add(self, features: Floats, target: Floats) -> None:
        row = np.column_stack([features, target])
        self._moments = self._forgetting * self._moments + row[:, :, None] * row[:, None, :]
        self._count = self._forgetting * self._count + 1

    def predict(self, features: Floats) -> Floats:
        squares = self._moments.diagonal(axis1=1, axis2=2)
        x_squared, y_squared = squares[:, :-1], squares[:, -1:]
        penalty = (x_squared + 0.01 * y_squared) * RIDGE_SLOTS / max(self._count, 1)
        penalty += 1e-30  # this keeps the matrix invertible when nothing has varied at all
        xx, xy = self._moments[:, :-1, :-1], self._moments[:, :-1, -1:]
        beta = np.linalg.solve(xx + penalty[:, :, None] * np.eye(features.shape[1]), xy)[:, :, 0]
        return (features * beta).sum(axis=1)
