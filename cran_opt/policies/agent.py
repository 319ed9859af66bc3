"""A policy's knowledge as a vector, and its purchase as an action: what an RL agent works with."""

import warnings
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bandit.policy import Known, Outcome, Plan, Policy, Setting
from formulations.arrays import numbers
from formulations.errors import InputError

Observation = NDArray[np.float32]
LIMIT = 10.0
"""No entry of an observation is larger than this. A price spike is cut off there."""

_POWERS = ("ahead_w", "need_w", "renewable_w")
_PRICES = ("price_ahead", "price_spot", "price_sell", "slope")


class Observer:
    """Builds observations from `Known` and `Outcome` alone, so that none can hold the future.

    Powers are over the top package, J·ΔE. Prices are over the mean size of the ahead prices seen
    so far: a scale taken from the whole run would tell of prices to come.
    """

    def __init__(self, setting: Setting) -> None:
        self._top_w = setting.packages * setting.package_w
        self._ahead_sum, self._slots, self._served = 0.0, 0, 0.0
        self._last = np.zeros((len(_POWERS + _PRICES), setting.rrhs))
        each = ["price_ahead", *(f"last_{name}" for name in _POWERS + _PRICES)]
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
        """For buying the slot `known.slot`. Call it once for each."""
        self._ahead_sum += np.abs(known.price_ahead).sum() / len(known.price_ahead)
        self._slots += 1
        price = self._ahead_sum / self._slots or 1.0
        clock = []
        if known.time:
            turn = 2 * np.pi * (known.time.hour + known.time.minute / 60) / 24
            clock = [np.sin(turn), np.cos(turn)]
        powers, prices = self._last[: len(_POWERS)], self._last[len(_POWERS) :]
        rows = np.vstack([known.price_ahead / price, powers / self._top_w, prices / price])
        return np.append([*clock, self._served], rows).clip(-LIMIT, LIMIT).astype(np.float32)


def plan_of(action: ArrayLike, setting: Setting) -> Plan:
    """`B_n = (a_n + 1) / 2 · J·ΔE`."""
    given = numbers("The action", action)
    if given.shape != (setting.rrhs,):
        raise InputError(
            f"The action has shape {given.shape}, but needs a number from -1 to 1 for each RRH: "
            f"({setting.rrhs},)."
        )
    if np.abs(given).max() > 1:
        warnings.warn("An action outside [-1, 1] was clipped to that range.", stacklevel=3)
        given = given.clip(-1, 1)
    return Plan(ahead_w=(given + 1) / 2 * (setting.packages * setting.package_w))


class Agent(Policy):
    """Buys what a function from observations to actions asks for."""

    feedback = "each RRH's need, supply, slope and prices"

    def __init__(self, act: Callable[[Observation], ArrayLike], name: str, names: tuple[str, ...]):
        self.act, self.name, self._names = act, name, names

    def start(self, setting: Setting) -> None:
        super().start(setting)
        self._observer = Observer(setting)
        if self._observer.names != self._names:
            raise InputError(
                f"The agent {self.name!r} is for a scenario with another number of RRHs, or "
                "differs in having a clock. Make it from an Env of this scenario."
            )

    def decide(self, known: Known) -> Plan:
        return plan_of(self.act(self._observer.observation(known)), self.setting)

    def observe(self, outcome: Outcome) -> None:
        self._observer.take_in(outcome)
