"""Policy `forecast`: each RRH buys the quantile of its need that the price spreads call for.

A watt too few costs `π_spot − π_ahead` and a watt too many `π_ahead − π_sell`, so the expected bill
is least at the `(π_spot − π_ahead) / (π_spot − π_sell)` quantile of need: the newsvendor's rule.
"""

from dataclasses import dataclass

import numpy as np

from bandit.option_checks import integer_option, number_option
from bandit.policy import Known, Outcome, Plan, Policy, Setting
from cran_opt.policies.analogues import UNLIKE, History, critical_share, likeness, quantile
from cran_opt.policies.need_forecast import NeedModel, Prediction, share
from formulations.arrays import Floats

MOST_FRAMES = 5000
"""Errors are kept for this many frames at most, which bounds the time to decide."""

OUTAGE_RISK = 0.01
"""The share of remembered frames that a purchase may push over the grid cap."""


@dataclass(frozen=True, eq=False)
class Outlook:
    """What was believed of a slot when it was decided."""

    need: Prediction | None
    imbalance: Floats
    """In the last slot known: 1 if a watt too few cost more than a watt too many, −1 if less."""


class Forecast(Policy):
    """Forecasts need from recent slots and the time of day, and learns the price spreads."""

    feedback = "each RRH's need, supply, slope and prices, from one solve a frame"

    def __init__(
        self, memory_slots: int = 1000, period_slots: int | None = None, max_w: float | None = None
    ) -> None:
        self._given_max_w = (
            None if max_w is None else number_option("max_w", max_w, allow_infinity=True)
        )
        self._memory = integer_option("memory_slots", memory_slots, least=2)
        self._given_period = (
            None if period_slots is None else integer_option("period_slots", period_slots)
        )

    def start(self, setting: Setting) -> None:
        super().start(setting)
        a_day = max(round(24 * 60 / setting.slot_minutes), 1) if setting.slot_minutes else 1
        self._period = self._given_period or a_day
        self._model = NeedModel(setting.rrhs, min(self._period, setting.slots), self._memory)
        # By default it has no more to buy than the policies that choose packages.
        top_w = setting.packages * setting.package_w
        self._max_w = top_w if self._given_max_w is None else self._given_max_w
        kept = min(self._memory, setting.slots)
        self._markets = History(kept)
        self._errors = History(min(kept, max(MOST_FRAMES // setting.frames, 1)))
        self._outlooks: dict[int, Outlook] = {}
        self._imbalance = np.zeros(setting.rrhs)
        self._backing_off = False

    def decide(self, known: Known) -> Plan:
        expected = self._model.predict(known.slot, known.price_ahead)
        self._outlooks[known.slot] = Outlook(expected, self._imbalance)
        if expected is None or self._backing_off:
            return Plan(ahead_w=0)
        needs_w, weights = self._possible_needs(expected)
        shares = self._critical_share(known)
        ahead_w = np.where(shares > 0, quantile(needs_w, weights, shares), 0).clip(0, self._max_w)
        return Plan(ahead_w=within_cap(ahead_w, needs_w, weights, self.setting.grid_cap_w))

    def observe(self, outcome: Outcome) -> None:
        outlook = self._outlooks.pop(outcome.slot)
        self._note_market(outcome, outlook)
        # After a slot of outages buy nothing, as cmab does, if the grid cap may be the cause.
        self._backing_off = not outcome.served.any() and self.setting.grid_cap_w < np.inf
        if outcome.served.any():
            self._note_need(outcome, outlook.need)

    def _possible_needs(self, expected: Prediction) -> tuple[Floats, Floats]:
        """The forecast plus each past error, weighted by how like this one its slot looked."""
        past = self._errors
        alike = likeness(past["need_w"], expected.need_w)
        alike *= likeness(past["supply_w"], expected.usual_supply_w)
        needs_w, weights = expected.need_w + past["error_w"], past["weight"] * alike[:, None]
        counted = past["weight"].any(axis=2)
        return needs_w[counted], weights[counted]

    def _critical_share(self, known: Known) -> Floats:
        """From slots with a like ahead price and time of day, that followed a like imbalance."""
        past = self._markets
        alike = likeness(past["price_ahead"], known.price_ahead)
        alike *= np.where(past["imbalance"] == self._imbalance, 1, UNLIKE)
        alike *= np.exp(np.cos(2 * np.pi * (past["slot"] - known.slot) / self._period))[:, None]
        return critical_share(past["short"], past["over"], alike)

    def _note_market(self, outcome: Outcome, outlook: Outlook) -> None:
        short = (outcome.price_spot - outcome.price_ahead).mean(axis=0)
        over = (outcome.price_ahead - outcome.price_sell).mean(axis=0)
        self._markets.add(
            slot=outcome.slot,
            price_ahead=outcome.price_ahead[0],
            imbalance=outlook.imbalance,
            short=short,
            over=over,
        )
        self._imbalance = np.sign(short - over)

    def _note_need(self, outcome: Outcome, made: Prediction | None) -> None:
        needs_w, weights = uncensored(outcome, step_w=self.setting.package_w / 10)
        need_w = np.average(needs_w, axis=0, weights=weights)
        supply_w = outcome.renewable_w.mean(axis=0)
        # With no forecast to be wrong, the frames' own scatter stands for the errors.
        expected_w = need_w if made is None else made.need_w
        self._errors.add(
            need_w=expected_w,
            supply_w=supply_w if made is None else made.usual_supply_w,
            error_w=needs_w - expected_w,
            weight=weights,
        )
        self._model.learn(outcome.slot, made, need_w, supply_w)


def uncensored(outcome: Outcome, step_w: float) -> tuple[Floats, Floats]:
    """Two weighted needs for each frame, 2F × N, that tell which way the purchase should move.

    The beams move load between RRHs until some need exactly what they bought, and such a need would
    confirm any purchase. The slope still tells: the marginal price `π_ahead − slope` lies a share
    θ of the way from `π_sell` to `π_spot`. So the frame counts as short with weight θ and as over
    with weight 1 − θ, each by `step_w`, and the quantile settles where the mean slope is 0.
    """
    served = outcome.served[:, None]
    marginal = outcome.price_ahead - outcome.slope
    theta = share(marginal - outcome.price_sell, outcome.price_spot - outcome.price_sell)
    pinned = (np.abs(outcome.need_w - outcome.ahead_w) < step_w / 20) & (theta > 0) & (theta < 1)
    need_w, theta = np.where(served, outcome.need_w, 0), np.where(pinned, theta, 1)
    needs_w = np.concatenate([need_w + step_w * pinned, need_w - step_w * pinned])
    return needs_w, np.concatenate([theta * served, (1 - theta) * served])


def within_cap(ahead_w: Floats, needs_w: Floats, weights: Floats, cap_w: float) -> Floats:
    """The purchase, scaled down until `Σ max(need, B)` would seldom break a cap that need keeps."""
    weight = weights.sum(axis=1)
    allowed = OUTAGE_RISK * weight.sum()
    weight = weight * (needs_w.clip(0).sum(axis=1) <= cap_w)
    for scaled_w in np.linspace(ahead_w, 0, 20, endpoint=False):
        over_cap = np.maximum(needs_w, scaled_w).sum(axis=1) > cap_w
        if scaled_w.sum() < cap_w and weight[over_cap].sum() <= allowed:
            return scaled_w
    return np.zeros_like(ahead_w)
