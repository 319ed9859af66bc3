"""What a policy is told, and what it answers. Ours and users' see the same.

N is the number of RRHs, J the top package, F the frames in a slot and K the trials in a frame.
Prices and costs are the billed ones; a price is money for one watt held for one slot.
Arrays that a policy is given are read-only.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime

import numpy as np
from numpy.typing import ArrayLike

from bandit.battery import Battery
from formulations.arrays import Bools, Floats, Ints


@dataclass(frozen=True, kw_only=True, eq=False)
class Setting:
    """The scenario's constants, and a random stream that is the policy's alone."""

    rrhs: int
    packages: int
    """J. An RRH buys `p · package_w`, with `p` in `0..J`."""
    package_w: float
    slots: int
    frames: int
    trials: int
    reward_unit: float
    """Unless the scenario sets it, it comes from slot 1's prices."""
    lead_slots: int = 1
    """With no gate, slot t is decided when the outcomes up to slot `t − lead_slots` are known."""
    slot_minutes: float | None = None
    """None where the scenario has no clock."""
    grid_cap_w: float = np.inf
    rng: np.random.Generator
    battery: Battery | None = None
    real_time_known: bool = True
    """Whether the beams and batteries know a slot's real-time prices while it lasts."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Known:
    """What is known of a slot before it starts."""

    slot: int
    """From 1."""
    time: datetime | None
    """Its start in UTC, where the scenario has a clock."""
    price_ahead: Floats
    """Until it is published, the latest published one for that time of day."""
    now: int = 1
    """The next slot to be played."""
    stored_wh: Floats = field(default_factory=lambda: np.zeros(0))
    """In each battery, as that slot starts."""
    published: Floats = field(default_factory=lambda: np.zeros((0, 0)))
    """The ahead prices that are out: a row for each slot from `now` on."""
    bought_w: Floats = field(default_factory=lambda: np.zeros((0, 0)))
    """The same for the purchases that were booked before those now due."""
    expected_real_time: Floats | None = None
    """For `operate`, where real-time prices come only afterwards: the spot prices (row 0) and the
    sell prices (row 1) that the slot's frames will compare a `Charge`'s value with."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Trial:
    """One purchase tried on one frame. Each array has a value for each RRH; NaN if infeasible."""

    packages: Ints | None
    """The super arm, or None for a purchase given in watts."""
    ahead_w: Floats
    feasible: bool
    cost: Floats
    """Equation (2)."""
    reward: Floats
    """Equation (17)."""
    need_w: Floats
    """Consumption less renewable supply."""
    slope: Floats
    """The slope of the total cost in each purchase, at dispatch prices. NaN with no dual point."""
    stored_value: Floats | float = 0.0
    """What the batteries gained, at their value. It is not money, and is not in `cost`."""


Evaluate = Callable[[ArrayLike], Trial]
"""Try a super arm on the frame at hand. Each call is one more trial."""

Explorer = Callable[[Trial, Evaluate], object]
"""Given a frame's feasible trial 1, it makes the other trials. What it returns is not used.

Frames run side by side, in threads or processes, so it must be pure and picklable: it changes
nothing outside itself. Its trials come back in `Outcome.trials`.
"""


@dataclass(frozen=True, kw_only=True, eq=False)
class Plan:
    """What to buy for a slot: either `packages` or `ahead_w`. One number stands for all RRHs."""

    packages: ArrayLike | None = None
    """A package in `0..J` for each RRH."""
    ahead_w: ArrayLike | None = None
    """Any watts for each RRH. A yardstick with hindsight may give F × N."""
    explore: Explorer | None = None
    """The what-if trials to make in each frame, after the purchase itself."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Outcome:
    """What happened in a slot. Arrays are F × N, and describe what was really bought.

    The rows of `cost`, `need_w` and `slope` are NaN for an outage: take `cost[served]`.
    """

    slot: int
    time: datetime | None
    served: Bools
    """For each frame: false for an outage."""
    ahead_w: Floats
    cost: Floats
    need_w: Floats
    slope: Floats
    renewable_w: Floats
    price_ahead: Floats
    price_spot: Floats
    price_sell: Floats
    price_renewable: Floats
    trials: tuple[tuple[Trial, ...], ...]
    """Each frame's trials, the purchase first."""
    stored_value: Floats | float = 0.0
    """As for a `Trial`."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Arms:
    """A policy's index after one slot, for the `arms` table. Arrays are N × (J + 1)."""

    plays: Ints
    mean_reward: Floats
    slot_index: Floats
    running_index: Floats
    chosen: Ints
    """The package that the index favours, for each RRH."""


class Policy(ABC):
    """Decides what each RRH buys ahead of time. A subclass needs only `decide`.

    Each run works on its own deep copy. A resumed run replays the stored outcomes through a fresh
    one, so take all randomness from `setting.rng`. The arguments of `__init__` are the options
    that a scenario's `[policy]` table may give.
    """

    setting: Setting
    feedback: str = "not stated"
    """What it learns from, in a few words, for comparisons to show."""

    def start(self, setting: Setting) -> None:
        """Get ready for a run."""
        self.setting = setting

    @abstractmethod
    def decide(self, known: Known) -> Plan:
        """The purchase for the slot `known.slot`."""

    def observe(self, outcome: Outcome) -> Arms | None:
        """Learn from a slot, `lead_slots` after it. A policy with an index may return it."""
        return None
