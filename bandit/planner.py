"""`planner`: a linear program over the next day or two, on published prices and forecasts.

As a controller it runs the batteries around another policy's purchases. As a policy it plans the
purchases with them.
"""

import numpy as np

from bandit.battery import Battery, Charge
from bandit.options import number
from bandit.persistence import Persistence
from bandit.policy import Known, Outcome, Plan, Policy, Setting
from bandit.schedule import Prospect, Schedule, Scheduler
from formulations.arrays import Floats

PROFILE_DAYS = 14
SPREAD_SLOTS = 1000
NEEDS = np.array([-0.97, 0, 0.97])
"""The middles of the three thirds of a normal error."""
CAUTION = 2
"""When it buys, each spread is raised by this many standard errors, so as not to bet on noise."""
CAP_SHARE = 0.8
"""Of the grid cap, at most this is bought ahead."""


class Planner(Policy):
    """Plans again before each slot and at each gate, and keeps to the first part of the plan."""

    feedback = "each RRH's need and prices, from one solve a frame"

    def __init__(self, horizon_hours: float = 24, max_w: float | None = None) -> None:
        self._hours = number("horizon_hours", horizon_hours)
        self._given_max_w = None if max_w is None else number("max_w", max_w)

    def start(self, setting: Setting) -> None:
        super().start(setting)
        battery = setting.battery or _no_battery(setting)
        self._schedule, self._battery = Scheduler(battery), battery
        self._horizon = max(round(self._hours / battery.slot_hours), 2)
        day = max(round(24 / battery.slot_hours), 1) if setting.slot_minutes else 1
        memory = PROFILE_DAYS if setting.slot_minutes else SPREAD_SLOTS
        self._need, self._ahead, self._bought = (
            Persistence(day, memory, setting.rrhs) for _ in "abc"
        )
        self._short, self._over = (Persistence(1, SPREAD_SLOTS, setting.rrhs) for _ in "ab")
        top_w = setting.packages * setting.package_w
        self._max_w = top_w if self._given_max_w is None else self._given_max_w
        self._decided: dict[int, Floats] = {}
        self._planned: dict[tuple[int, int], Floats] = {}
        self._buys = self._backing_off = self._has_spread = False

    def decide(self, known: Known) -> Plan:
        self._buys = True
        if (known.now, known.slot) not in self._planned:  # one plan serves all of a gate's slots
            ahead_w = self._plan(known, 3 * self._horizon // 2, buying=True).ahead_w
            kept = ahead_w[known.slot - known.now :][: 9 * self._horizon // 8]
            self._planned = {(known.now, known.slot + k): row for k, row in enumerate(kept)}
        row = self._planned[known.now, known.slot] * (not self._backing_off)
        if row.sum() > (most_w := CAP_SHARE * self.setting.grid_cap_w):
            row = row * most_w / row.sum()
        self._decided[known.slot] = row
        return Plan(ahead_w=row)

    def operate(self, known: Known) -> Charge:
        """A value lets each frame follow its need and price. Where neither counts, a power."""
        plan, setting = self._plan(known, self._horizon, buying=False), self.setting
        if setting.real_time_known or self._has_spread or setting.grid_cap_w < np.inf:
            return Charge(value=plan.value)
        return Charge(power_w=plan.power_w)

    def observe(self, outcome: Outcome) -> None:
        slot, served = outcome.slot, outcome.served
        self._decided.pop(slot, None)
        self._backing_off = not served.any() and self.setting.grid_cap_w < np.inf
        self._short.add(slot, (outcome.price_spot - outcome.price_ahead).mean(axis=0))
        self._over.add(slot, (outcome.price_ahead - outcome.price_sell).mean(axis=0))
        self._has_spread |= bool((outcome.price_spot != outcome.price_sell).any())
        self._bought.add(slot, outcome.ahead_w[0])
        if served.any():
            self._need.add(slot, outcome.need_w[served].mean(axis=0))

    def _plan(self, known: Known, horizon: int, buying: bool) -> Schedule:
        last = min(known.slot + horizon - 1, self.setting.slots)
        slots = np.arange(known.now, last + 1)
        ahead = self._ahead_prices(known, slots)
        short, over = self._short.forecast(slots), self._over.forecast(slots)
        booked = self._booked(known, slots)
        least_w, most_w = np.zeros_like(ahead), np.full_like(ahead, self._max_w)
        if not self._buys:  # another policy does, and presumably as it has
            least_w = most_w = self._bought.forecast(slots).clip(0)
        least_w[: len(booked)] = most_w[: len(booked)] = booked
        errors = NEEDS if self._has_spread else np.zeros(int(buying))  # one price has no kink
        if self._buys and len(errors):
            short[len(booked) :] += CAUTION * self._short.doubt()
            over[len(booked) :] += CAUTION * self._over.doubt()
        errors_w = errors[:, None, None] * self._need.error(slots)
        middle = (ahead + (short - over) / 2)[-self._horizon :]
        return self._schedule(
            Prospect(
                needs_w=self._need.forecast(slots) + errors_w,
                ahead=ahead,
                spot=ahead + np.maximum(short, -over),
                sell=ahead - over,
                least_w=least_w,
                most_w=most_w,
                stored_wh=known.stored_wh,
                final_value=np.median(middle, axis=0).clip(0) * (last < self.setting.slots),
            )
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
