"""Check what a policy asks to buy."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from bandit.policy import Plan, Setting
from formulations.arrays import Floats, Ints, numbers, one_each, require
from formulations.errors import InputError


@dataclass(frozen=True, eq=False)
class Purchase:
    """What each RRH buys ahead for one trial."""

    packages: Ints | None
    ahead_w: Floats


@dataclass(frozen=True)
class PackageSizes:
    """The packages on offer: `0..top` times `package_w`, at each RRH."""

    rrhs: int
    top: int
    package_w: float

    @classmethod
    def of(cls, setting: Setting) -> "PackageSizes":
        return cls(setting.rrhs, setting.packages, setting.package_w)

    def order(self, packages: ArrayLike) -> Purchase:
        """`B_n = p_n · ΔE`."""
        given = one_each("packages", packages, self.rrhs, "RRH")
        whole = np.clip(given, 0, self.top).astype(np.int64)
        rule = f"an integer from 0 to {self.top} (learning.packages)"
        require("packages", given, whole == given, rule)
        ahead_w = whole * np.float64(self.package_w)
        whole.flags.writeable = ahead_w.flags.writeable = False
        return Purchase(whole, ahead_w)


def planned(plan: Plan, setting: Setting, hindsight: bool) -> list[Purchase]:
    """Each frame's purchase. Only with hindsight may the frames differ."""
    if not isinstance(plan, Plan):
        raise InputError(
            f"A purchase must be a cran_opt.Plan, such as Plan(ahead_w=1), not {plan!r:.60}."
        )
    if (plan.packages is None) == (plan.ahead_w is None):
        raise InputError("A Plan takes either packages or ahead_w. Give exactly one.")
    if plan.explore is not None and not callable(plan.explore):
        raise InputError("A Plan's explore must be a function explore(first, evaluate).")
    if plan.packages is not None:
        return [PackageSizes.of(setting).order(plan.packages)] * setting.frames
    ahead_w = numbers("ahead_w", plan.ahead_w)
    require("ahead_w", ahead_w, ahead_w >= 0, "0 or more")
    if hindsight and ahead_w.shape == (setting.frames, setting.rrhs):
        return [Purchase(None, row) for row in ahead_w]
    return [Purchase(None, one_each("ahead_w", ahead_w, setting.rrhs, "RRH"))] * setting.frames
