"""Policy `forecast`: each RRH solves a newsvendor problem for the slot that it is buying.

A watt too few costs `π_spot − π_ahead`, and a watt too many costs `π_ahead − π_sell`. So the
expected bill is least if the purchase B is the quantile of the need at the critical ratio:

    P(need ≤ B) = (π_spot − π_ahead) / (π_spot − π_sell)

Neither side is known in advance. The need's distribution is taken to be the point forecast of
`need_forecast.py` plus each past forecast error, and the ratio comes from past prices. In both, a
past slot has more weight the more it resembles the slot that is being bought.
"""

from dataclasses import dataclass

import numpy as np

from bandit.option_checks import integer_option, number_option
from bandit.policy import Known, Outcome, Plan, Policy, Setting
from cran_opt.policies.common import History, may_have_broken_cap, purchase_limit_w, ratio_or_zero
from cran_opt.policies.need_forecast import NeedForecast, NeedForecaster
from formulations.arrays import Floats

MAX_FRAMES = 5000
"""Forecast errors are kept for this many frames at most, which bounds the time to decide."""

OUTAGE_RISK = 0.01
"""A purchase may push this share of the possible needs over the grid cap."""

BANDWIDTH = 0.5
"""This is the width of the kernel that weights past slots, in standard deviations."""

MIN_WEIGHT = 0.02
"""A past slot keeps this weight however different it is, so that some slots always count."""

STANDARD_ERRORS = 3
"""An estimate that is this many standard errors from 0 is halved. See `critical_ratio`."""


@dataclass(frozen=True, eq=False)
class _Context:
    """What the policy knew when it decided a slot. It is kept until the slot's outcome comes."""

    forecast: NeedForecast | None
    imbalance_sign: Floats


class Forecast(Policy):
    """Forecasts need from recent slots and the time of day, and learns the price spreads."""

    feedback = "each RRH's need, supply, slope and prices, from one solve a frame"

    def __init__(
        self, memory_slots: int = 1000, period_slots: int | None = None, max_w: float | None = None
    ) -> None:
        self._max_w = None if max_w is None else number_option("max_w", max_w, allow_infinity=True)
        self._memory_slots = integer_option("memory_slots", memory_slots, least=2)
        self._given_period = None
        if period_slots is not None:
            self._given_period = integer_option("period_slots", period_slots)

    def start(self, setting: Setting) -> None:
        super().start(setting)
        slots_a_day = max(round(24 * 60 / setting.slot_minutes), 1) if setting.slot_minutes else 1
        self._period = self._given_period or slots_a_day
        self._forecaster = NeedForecaster(
            setting.rrhs, min(self._period, setting.slots), self._memory_slots
        )
        slots_kept = min(self._memory_slots, setting.slots)
        self._past_prices = History(slots_kept)
        self._past_errors = History(min(slots_kept, max(MAX_FRAMES // setting.frames, 1)))
        self._contexts: dict[int, _Context] = {}
        self._imbalance_sign = np.zeros(setting.rrhs)
        """This is 1 if, in the last slot observed, a watt too few cost more than a watt too many,
        and −1 if it cost less. A real market tends to stay on one side for several slots."""
        self._backing_off = False

    def decide(self, known: Known) -> Plan:
        forecast = self._forecaster.predict(known.slot, known.price_ahead)
        self._contexts[known.slot] = _Context(forecast, self._imbalance_sign)
        if forecast is None or self._backing_off:
            return Plan(ahead_w=0)
        needs_w, weights = self._need_distribution(forecast)
        ratio = self._critical_ratio(known)
        # At a ratio of 0 real time is the cheaper market, so not even the lowest need is bought.
        ahead_w = np.where(ratio > 0, weighted_quantile(needs_w, weights, ratio), 0)
        ahead_w = ahead_w.clip(0, purchase_limit_w(self.setting, self._max_w))
        return Plan(ahead_w=within_cap(ahead_w, needs_w, weights, self.setting.grid_cap_w))

    def observe(self, outcome: Outcome) -> None:
        context = self._contexts.pop(outcome.slot)
        self._learn_prices(outcome, context)
        self._backing_off = may_have_broken_cap(outcome, self.setting)
        if outcome.served.any():
            self._learn_need(outcome, context.forecast)

    def _need_distribution(self, forecast: NeedForecast) -> tuple[Floats, Floats]:
        """Possible needs and their weights, with a row for each sample and a column for each RRH.

        A sample is the forecast plus the error of one past frame. Its weight is high if that
        frame's slot had a similar forecast and a similar usual supply.
        """
        past = self._past_errors
        similarity = kernel_weights(past["forecast_w"], forecast.need_w)
        similarity *= kernel_weights(past["usual_supply_w"], forecast.usual_supply_w)
        needs_w = forecast.need_w + past["error_w"]  # slots × 2F × N
        weights = past["weight"] * similarity[:, None]
        has_weight = past["weight"].any(axis=2)
        return needs_w[has_weight], weights[has_weight]

    def _critical_ratio(self, known: Known) -> Floats:
        """Each RRH's ratio, from slots with a similar ahead price, imbalance and time of day."""
        past = self._past_prices
        weights = kernel_weights(past["price_ahead"], known.price_ahead)
        weights *= np.where(past["imbalance_sign"] == self._imbalance_sign, 1, MIN_WEIGHT)
        angle = 2 * np.pi * (past["slot"] - known.slot) / self._period
        weights *= np.exp(np.cos(angle))[:, None]  # a von Mises kernel, since the day is a circle
        return critical_ratio(past["shortfall_cost"], past["surplus_cost"], weights)

    def _learn_prices(self, outcome: Outcome, context: _Context) -> None:
        shortfall_cost = (outcome.price_spot - outcome.price_ahead).mean(axis=0)
        surplus_cost = (outcome.price_ahead - outcome.price_sell).mean(axis=0)
        self._past_prices.add(
            slot=outcome.slot,
            price_ahead=outcome.price_ahead[0],
            imbalance_sign=context.imbalance_sign,
            shortfall_cost=shortfall_cost,
            surplus_cost=surplus_cost,
        )
        self._imbalance_sign = np.sign(shortfall_cost - surplus_cost)

    def _learn_need(self, outcome: Outcome, forecast: NeedForecast | None) -> None:
        needs_w, weights = uncensored(outcome, step_w=self.setting.package_w / 10)
        mean_need_w = np.average(needs_w, axis=0, weights=weights)
        mean_supply_w = outcome.renewable_w.mean(axis=0)
        if forecast is None:  # then the frames' scatter around their mean stands for the errors
            forecast_w, usual_supply_w = mean_need_w, mean_supply_w
        else:
            forecast_w, usual_supply_w = forecast.need_w, forecast.usual_supply_w
        self._past_errors.add(
            forecast_w=forecast_w,
            usual_supply_w=usual_supply_w,
            error_w=needs_w - forecast_w,
            weight=weights,
        )
        self._forecaster.learn(outcome.slot, forecast, mean_need_w, mean_supply_w)


def kernel_weights(past: Floats, present: Floats) -> Floats:
    """A weight for each past slot and RRH, which is highest where the value was the present one.

        weight = exp(−½ ((past − present) / width)²) + MIN_WEIGHT

    The width has a small floor, so that values which differ only by rounding count as equal.
    """
    width = BANDWIDTH * past.std(axis=0) + 1e-9 * np.abs(present)
    return np.exp(-0.5 * ratio_or_zero(past - present, width) ** 2) + MIN_WEIGHT


def critical_ratio(shortfall_cost: Floats, surplus_cost: Floats, weights: Floats) -> Floats:
    """Each RRH's critical ratio, from 0 to 1, as a weighted estimate from past slots.

    If a watt too few cost u in a past slot, and a watt too many cost o, the ratio is

        E[u] / E[u + o] = ½ + ½ · m / E[u + o],    where m = E[u − o].

    Real spreads are rare spikes, so the estimate of m is noisy. If its standard error is s, it is
    multiplied by `m² / (m² + (STANDARD_ERRORS · s)²)`. The noisier the estimate, the closer the
    purchase is to the median need.
    """
    weights = weights / weights.sum(axis=0)
    difference = shortfall_cost - surplus_cost
    mean = (weights * difference).sum(axis=0)
    variance_of_mean = (weights**2 * (difference - mean) ** 2).sum(axis=0)
    shrunk_mean = mean * ratio_or_zero(mean**2, mean**2 + STANDARD_ERRORS**2 * variance_of_mean)
    spread = (weights * (shortfall_cost + surplus_cost)).sum(axis=0)
    return 0.5 + 0.5 * ratio_or_zero(shrunk_mean, np.maximum(spread, np.abs(shrunk_mean)))


def weighted_quantile(values: Floats, weights: Floats, levels: Floats) -> Floats:
    """For each column, the least value that has the share `levels` of the weight at or below it."""
    order = values.argsort(axis=0)
    columns = np.arange(values.shape[1])
    cumulative = weights[order, columns].cumsum(axis=0)
    reached = (cumulative >= levels * cumulative[-1]) & (cumulative > 0)
    rows = order[reached.argmax(axis=0), columns]
    return values[rows, columns]


def uncensored(outcome: Outcome, step_w: float) -> tuple[Floats, Floats]:
    """Two samples of the need for each frame, and their weights. Both arrays are 2F × N.

    The beams move load between RRHs until some need exactly what they bought. Such a need is
    pinned to the purchase, and would confirm any purchase. The slope still shows which way the
    purchase should move, since the marginal price of a watt is

        π_ahead − slope = π_sell + θ · (π_spot − π_sell),    for some θ from 0 to 1.

    So a pinned frame counts as `step_w` short with weight θ, and as `step_w` in surplus with weight
    1 − θ. The quantile then settles where the mean slope is 0. Any other served frame has its own
    need with weight 1, and an outage has weight 0.
    """
    served = outcome.served[:, None]
    marginal_price = outcome.price_ahead - outcome.slope
    spread = outcome.price_spot - outcome.price_sell
    theta = ratio_or_zero(marginal_price - outcome.price_sell, spread)
    needs_its_purchase = np.abs(outcome.need_w - outcome.ahead_w) < step_w / 20
    pinned = needs_its_purchase & (theta > 0) & (theta < 1)
    theta = np.where(pinned, theta, 1)
    shift_w = np.where(pinned, step_w, 0)
    need_w = np.where(served, outcome.need_w, 0)
    needs_w = np.concatenate([need_w + shift_w, need_w - shift_w])
    weights = np.concatenate([np.where(served, theta, 0), np.where(served, 1 - theta, 0)])
    return needs_w, weights


def within_cap(ahead_w: Floats, needs_w: Floats, weights: Floats, cap_w: float) -> Floats:
    """The purchase, scaled down in steps of 5% until it would seldom cause an outage.

    A frame is an outage if `Σ_n max(need_n, B_n)` is above the grid cap. Needs that break the cap
    with nothing bought are not the purchase's fault, so they do not count.
    """
    sample_weights = weights.sum(axis=1)
    allowed_weight = OUTAGE_RISK * sample_weights.sum()
    can_be_served = needs_w.clip(0).sum(axis=1) <= cap_w
    sample_weights = np.where(can_be_served, sample_weights, 0)
    for scaled_w in np.linspace(ahead_w, 0, 20, endpoint=False):
        over_cap = np.maximum(needs_w, scaled_w).sum(axis=1) > cap_w
        if scaled_w.sum() < cap_w and sample_weights[over_cap].sum() <= allowed_weight:
            return scaled_w
    return np.zeros_like(ahead_w)
