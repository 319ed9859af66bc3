"""A policy's knowledge as a vector, and its purchase as an action: what an RL agent works with."""

import warnings
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bandit.battery import Charge
from bandit.policy import Arms, Known, Outcome, Plan, Policy, Setting
from cran_opt.policies.need_forecast import share
from formulations.arrays import numbers
from formulations.errors import InputError

Observation = NDArray[np.float32]
LIMIT = 10.0
"""No entry of an observation is larger than this. A price spike is cut off there."""

NEEDS_A_BUYER = (
    "With a gate, or with batteries and lead_slots above 1, purchases are not made slot by slot. "
    "Give Env a policy to buy, as in policy='forecast', and the agent runs the batteries."
)
_POWERS = ("ahead_w", "need_w", "renewable_w")
_PRICES = ("price_ahead", "price_spot", "price_sell", "slope")


class Observer:
    """Builds observations from `Known` and `Outcome` alone, so that none can hold the future.

    Powers are over the top package, J·ΔE. Prices are over the mean size of the ahead prices seen
    so far: a scale taken from the whole run would tell of prices to come.
    """

    def __init__(self, setting: Setting, buys: bool) -> None:
        self._battery, self._buys = setting.battery, buys
        self._top_w = setting.packages * setting.package_w
        self._ahead_sum, self._slots, self._served = 0.0, 0, 0.0
        self._last = np.zeros((len(_POWERS + _PRICES), setting.rrhs))
        each = ["price_ahead", *(f"last_{name}" for name in _POWERS + _PRICES)]
        each += ["stored_wh"] * bool(setting.battery)
        each += ["bought_w", "lowest_published", "highest_published"] * (not buys)
        self.names = (
            *(() if setting.slot_minutes is None else ("time_sin", "time_cos")),
            "last_served",
            *(f"{name}_{rrh + 1}" for name in each for rrh in range(setting.rrhs)),
        )

    def take_in(self, outcome: Outcome) -> None:
        """Keep the means over the slot's frames. What no frame shows, as in an outage, is 0."""
        frames = np.array([getattr(outcome, name) for name in _POWERS + _PRICES])
        shown = ~np.isnan(frames)
        self._last = frames.sum(axis=1, where=shown) / np.maximum(shown.sum(axis=1), 1)
        self._served = np.count_nonzero(outcome.served) / len(outcome.served)

    def observation(self, known: Known) -> Observation:
        """For acting in the slot `known.slot`. Call it once for each."""
        self._ahead_sum += np.abs(known.price_ahead).sum() / len(known.price_ahead)
        self._slots += 1
        price = self._ahead_sum / self._slots or 1.0
        clock = []
        if known.time:
            turn = 2 * np.pi * (known.time.hour + known.time.minute / 60) / 24
            clock = [np.sin(turn), np.cos(turn)]
        powers, prices = self._last[: len(_POWERS)], self._last[len(_POWERS) :]
        rows = [known.price_ahead / price, powers / self._top_w, prices / price]
        if self._battery:
            rows.append(share(known.stored_wh, self._battery.capacity_wh))
        if not self._buys:
            extremes = known.published.min(axis=0), known.published.max(axis=0)
            rows += [known.bought_w[0] / self._top_w, np.divide(extremes, price)]
        return (
            np.append([*clock, self._served], np.vstack(rows))
            .clip(-LIMIT, LIMIT)
            .astype(np.float32)
        )


def action_size(setting: Setting, buys: bool) -> int:
    return setting.rrhs * (buys + bool(setting.battery))


def decisions(action: ArrayLike, setting: Setting, buys: bool) -> tuple[Plan, Charge | None]:
    """`B_n = (a_n + 1) / 2 · J·ΔE`, and then each battery's power as a share of its most."""
    given, size = numbers("The action", action), action_size(setting, buys)
    if given.shape != (size,):
        each = " and then ".join(
            ["each RRH's purchase"] * buys + ["each battery"] * bool(setting.battery)
        )
        raise InputError(
            f"The action has shape {given.shape}, but needs a number from -1 to 1 "
            f"for {each}: ({size},)."
        )
    if np.abs(given).max() > 1:
        warnings.warn("An action outside [-1, 1] was clipped to that range.", stacklevel=3)
        given = given.clip(-1, 1)
    plan = Plan(ahead_w=(given[: setting.rrhs] + 1) / 2 * (setting.packages * setting.package_w))
    if not (battery := setting.battery):
        return plan, None
    shares = given[-setting.rrhs :]
    return plan, Charge(
        power_w=shares * np.where(shares > 0, battery.charge_w, battery.discharge_w)
    )


class Agent(Policy):
    """Does what a function from observations to actions asks for. A `buyer` makes the purchases."""

    feedback = "each RRH's need, supply, slope and prices"

    def __init__(
        self,
        act: Callable[[Observation], ArrayLike],
        name: str,
        names: tuple[str, ...],
        buyer: Policy | None,
    ) -> None:
        self.act, self.name, self._names, self.buyer = act, name, names, buyer

    def start(self, setting: Setting) -> None:
        super().start(setting)
        self._observer = Observer(setting, buys=not self.buyer)
        if self._observer.names != self._names:
            raise InputError(
                f"The agent {self.name!r} is for a scenario with another number of RRHs, or "
                "differs in having a clock or batteries. Make it from an Env of this scenario."
            )
        if self.buyer:
            self.buyer.start(setting)

    def decide(self, known: Known) -> Plan:
        if self.buyer:
            return self.buyer.decide(known)
        if self.setting.battery and known.slot != known.now:
            raise InputError(NEEDS_A_BUYER)
        plan, self._charge = self._acted(known)
        return plan

    def operate(self, known: Known) -> Charge | None:
        return self._acted(known)[1] if self.buyer else self._charge

    def observe(self, outcome: Outcome) -> Arms | None:
        self._observer.take_in(outcome)
        return self.buyer.observe(outcome) if self.buyer else None

    def _acted(self, known: Known) -> tuple[Plan, Charge | None]:
        return decisions(self.act(self._observer.observation(known)), self.setting, not self.buyer)
