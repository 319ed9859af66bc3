"""Check what a policy asks to buy, and turn it into watts for each frame."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from bandit.policy import Plan, Setting
from formulations.arrays import Floats, Ints, numbers, one_each, require
from formulations.errors import InputError


@dataclass(frozen=True, eq=False)
class Purchase:
    """What each RRH buys ahead for one trial. `packages` is None if it was given in watts."""

    packages: Ints | None
    ahead_w: Floats


@dataclass(frozen=True)
class PackageSizes:
    """What is on offer to each RRH: from 0 to `most_packages` packages of `package_w` watts."""

    rrhs: int
    most_packages: int
    package_w: float

    @classmethod
    def of(cls, setting: Setting) -> "PackageSizes":
        return cls(setting.rrhs, setting.packages, setting.package_w)

    def purchase(self, packages: ArrayLike) -> Purchase:
        """RRH n buys `B_n = p_n · ΔE` watts, for `p_n` packages of `ΔE` watts."""
        given = one_each("packages", packages, self.rrhs, "RRH")
        counts = np.clip(given, 0, self.most_packages).astype(np.int64)
        rule = f"an integer from 0 to {self.most_packages} (learning.packages)"
        require("packages", given, counts == given, rule)
        ahead_w = counts * np.float64(self.package_w)
        counts.setflags(write=False)
        ahead_w.setflags(write=False)
        return Purchase(counts, ahead_w)


def purchases_of(plan: Plan, setting: Setting, hindsight: bool) -> list[Purchase]:
    """The plan's purchase in each frame. Only a benchmark with hindsight may make them differ."""
    if not isinstance(plan, Plan):
        raise InputError(
            f"A purchase must be a cran_opt.Plan, such as Plan(ahead_w=1), not {plan!r:.60}."
        )
    if (plan.packages is None) == (plan.ahead_w is None):
        raise InputError("A Plan takes either packages or ahead_w. Give exactly one.")
    if plan.explore is not None and not callable(plan.explore):
        raise InputError("A Plan's explore must be a function explore(first, evaluate).")
    if plan.packages is not None:
        return [PackageSizes.of(setting).purchase(plan.packages)] * setting.frames
    ahead_w = numbers("ahead_w", plan.ahead_w)
    require("ahead_w", ahead_w, ahead_w >= 0, "0 or more")
    if hindsight and ahead_w.shape == (setting.frames, setting.rrhs):
        return [Purchase(None, row) for row in ahead_w]
    return [Purchase(None, one_each("ahead_w", ahead_w, setting.rrhs, "RRH"))] * setting.frames
