"""`planner`: a linear program over the next day or more, on published prices and forecasts.

As a controller it runs the batteries around another policy's purchases. As a policy it plans the
purchases with them.
"""

import numpy as np

from bandit.battery import Battery, Charge, limits, value_to_charge_at, value_to_discharge_at
from bandit.option_checks import number_option
from bandit.policy import Known, Outcome, Plan, Policy, Setting
from cran_opt.policies.need_forecast import share
from cran_opt.policies.persistence import PROFILE_DAYS, Persistence, ProfileOrLevel
from cran_opt.policies.planner_program import Margins, Prospect, Scheduler
from formulations.arrays import Floats

NEEDS = np.array([-0.97, 0, 0.97])
"""The middles of the three thirds of a normal error."""
CAUTION = 2
"""When it buys, each spread is raised by this many standard errors, so as not to bet on noise."""
CAP_SHARE = 0.8
"""Of the grid cap, at most this is bought ahead."""


class Planner(Policy):
    """Plans again before each slot and at each gate, and keeps to the first part of the plan."""

    feedback = "each RRH's need and prices, from one solve a frame"

    def __init__(self, horizon_hours: float | None = None, max_w: float | None = None) -> None:
        self._hours = (
            None if horizon_hours is None else number_option("horizon_hours", horizon_hours)
        )
        self._given_max_w = None if max_w is None else number_option("max_w", max_w)

    def start(self, setting: Setting) -> None:
        super().start(setting)
        battery = setting.battery or _no_battery(setting)
        self._schedule, self._battery = Scheduler(battery), battery
        hours = _horizon_hours(battery) if self._hours is None else self._hours
        self._horizon = max(round(hours / battery.slot_hours), 2)
        day = max(round(24 / battery.slot_hours), 1)
        self._need, self._ahead, self._bought = (
            Persistence(day, PROFILE_DAYS, setting.rrhs)
            if setting.slot_minutes
            else ProfileOrLevel(day, setting.rrhs)  # with no clock there may be no daily cycle
            for _ in range(3)
        )
        self._spreads = ProfileOrLevel(day, 2 * setting.rrhs)
        """`spot − ahead` at each RRH, and then `ahead − sell`."""
        top_w = setting.packages * setting.package_w
        self._max_w = top_w if self._given_max_w is None else self._given_max_w
        self._decided: dict[int, Floats] = {}
        self._planned: dict[tuple[int, int], Floats] = {}
        self._buys = self._backing_off = self._has_spread = False

    def decide(self, known: Known) -> Plan:
        self._buys = True
        if (known.now, known.slot) not in self._planned:  # one plan serves all of a gate's slots
            prospect = self._prospect(known, 3 * self._horizon // 2, buying=True)
            ahead_w = self._schedule(prospect, margins=False).ahead_w
            kept = ahead_w[known.slot - known.now :][: 9 * self._horizon // 8]
            self._planned = {(known.now, known.slot + k): row for k, row in enumerate(kept)}
        row = self._planned[known.now, known.slot]
        if self._backing_off:
            row = np.zeros_like(row)
        if row.sum() > (most_w := CAP_SHARE * self.setting.grid_cap_w):
            row = row * most_w / row.sum()
        self._decided[known.slot] = row
        return Plan(ahead_w=row)

    def operate(self, known: Known) -> Charge:
        """The planned power, and a value that lets a frame leave it for its own need or price."""
        setting = self.setting
        frames_adapt = setting.real_time_known or self._has_spread or setting.grid_cap_w < np.inf
        plan = self._schedule(self._prospect(known, self._horizon, buying=False), frames_adapt)
        if plan.margins is None:
            return Charge(power_w=plan.power_w)
        return Charge(value=self._value(plan.power_w, plan.margins, known), power_w=plan.power_w)

    def _value(self, power_w: Floats, plan: Margins, known: Known) -> Floats:
        """The plan's value, moved so that a frame which goes as forecast keeps to the plan.

        Otherwise it might not, where the frames expect other prices than the planner does, or at a
        negative price, where the cost is not convex in the power.
        """
        battery, price = self._battery, plan.price
        if known.expected_real_time is not None:
            spot, sell = known.expected_real_time
            price = sell + plan.short_share * (spot - sell)
        charging, discharging = (
            value_to_charge_at(battery, price),
            value_to_discharge_at(battery, price),
        )
        most_in_w, most_out_w = limits(battery, known.stored_wh)
        rounding_w = 1e-6 * (most_in_w + most_out_w)
        least = np.where(power_w > rounding_w, charging, discharging)
        most = np.where(power_w < -rounding_w, discharging, charging)
        least[power_w < rounding_w - most_out_w] = -np.inf
        most[power_w > most_in_w - rounding_w] = np.inf
        return np.clip(plan.value + (price - plan.price), least, most)

    def observe(self, outcome: Outcome) -> None:
        slot, served = outcome.slot, outcome.served
        self._decided.pop(slot, None)
        self._backing_off = not served.any() and self.setting.grid_cap_w < np.inf
        spreads = outcome.price_spot - outcome.price_ahead, outcome.price_ahead - outcome.price_sell
        self._spreads.add(slot, np.hstack(spreads).mean(axis=0))
        self._has_spread |= bool((outcome.price_spot != outcome.price_sell).any())
        if not self._buys:
            self._bought.add(slot, outcome.ahead_w[0])
        if served.any():
            self._need.add(slot, outcome.need_w[served].mean(axis=0))

    def _prospect(self, known: Known, horizon: int, buying: bool) -> Prospect:
        last = min(known.slot + horizon - 1, self.setting.slots)
        slots = np.arange(known.now, last + 1)
        ahead = self._ahead_prices(known, slots)
        spreads = self._spreads.forecast(slots)
        booked = self._booked(known, slots)
        least_w, most_w = np.zeros_like(ahead), np.full_like(ahead, self._max_w)
        if not self._buys:  # another policy does, and presumably as it has
            least_w = most_w = self._bought.forecast(slots).clip(0)
        least_w[: len(booked)] = most_w[: len(booked)] = booked
        needs_w = self._need.forecast(slots)[None]
        if self._has_spread:
            needs_w = needs_w + NEEDS[:, None, None] * self._need.error(slots)
        elif not buying:  # at one price, the need has no bearing on the batteries
            needs_w = needs_w[:0]
        if self._buys and len(needs_w):
            spreads[len(booked) :] += CAUTION * self._spreads.doubt(slots[len(booked) :])
        short, over = spreads[:, : self.setting.rrhs], spreads[:, self.setting.rrhs :]
        middle = (ahead + (short - over) / 2)[-self._horizon :]
        return Prospect(
            needs_w=needs_w,
            ahead=ahead,
            spot=ahead + np.maximum(short, -over),
            sell=ahead - over,
            least_w=least_w,
            most_w=most_w,
            stored_wh=known.stored_wh,
            final_value=np.median(middle, axis=0).clip(0) * (last < self.setting.slots),
        )

    def _ahead_prices(self, known: Known, slots: np.ndarray) -> Floats:
        """Those that are published, and then a forecast."""
        for place in range(max(self._ahead.slot + 1 - known.now, 0), len(known.published)):
            self._ahead.add(known.now + place, known.published[place])
        prices, published = self._ahead.forecast(slots), known.published[: len(slots)]
        prices[: len(published)] = published
        return prices

    def _booked(self, known: Known, slots: np.ndarray) -> Floats:
        later = [self._decided[t] for t in slots[len(known.bought_w) :] if t in self._decided]
        return np.vstack([known.bought_w, *later])[: len(slots)]


def _horizon_hours(battery: Battery) -> float:
    """Whole days, from one to four, in which the slowest battery can fill and empty twice."""
    filling = share(battery.capacity_wh, battery.charge_w * battery.charge_efficiency)
    emptying = share(battery.capacity_wh * battery.discharge_efficiency, battery.discharge_w)
    return 24 * float(np.clip(np.ceil(2 * (filling + emptying).max() / 24), 1, 4))


def _no_battery(setting: Setting) -> Battery:
    none, whole = np.zeros(setting.rrhs), np.ones(setting.rrhs)
    return Battery(
        capacity_wh=none,
        charge_w=none,
        discharge_w=none,
        charge_efficiency=whole,
        discharge_efficiency=whole,
        standing_loss=none,
        initial_wh=none,
        wear_price=none,
        slot_hours=(setting.slot_minutes or 60) / 60,
    )
