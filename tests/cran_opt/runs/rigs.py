"""Small scenarios, and solvers and policies that misbehave on request."""

import numpy as np
import pandas as pd

import cran_opt as co
from formulations.registry import get_solver

SHORT = {"learning.slots": 4, "learning.frames": 2}


def small(**overrides):
    """The scenario `small`, shortened. `learning__slots=2` stands for "learning.slots"."""
    return co.scenario("small", SHORT | {k.replace("__", "."): v for k, v in overrides.items()})


def with_needs(need_w, **overrides):
    """No terminals, so each RRH needs exactly `need_w[slot][frame]`: costs have a closed form."""
    need_w = np.array(need_w, float)
    slots, frames, rrhs = need_w.shape
    settings = {
        "network__rrhs": rrhs,
        "network__circuit_w": 1,
        "terminals__information": 0,
        "terminals__energy": 0,
        "terminals__min_harvest_w": 0,
        "supply__renewable_w": lambda slot, frame: 1 - need_w[slot - 1, frame - 1],
        "market__renewable": 0,
        "learning__slots": slots,
        "learning__frames": frames,
        "learning__trials": 5,
        "learning__packages": 6,
    }
    return small(**settings | overrides)


def assert_same_tables(one, other, names=("trials", "arms", "slots")):
    for name in names:
        pd.testing.assert_frame_equal(getattr(one, name), getattr(other, name), check_exact=True)


class Wrapped:
    """The native solver as a user's own. `trouble(case)` may raise first."""

    def __init__(self, trouble=None):
        self.trouble = trouble

    def solve_fixed(self, case, links):
        if self.trouble:
            self.trouble(case)
        return get_solver("native").solve_fixed(case, links)


def raising(error, on):
    """Trouble for a `Wrapped` solver, on the case `on`."""

    def trouble(case):
        if np.array_equal(case.channel, on.channel) and np.array_equal(case.ahead_w, on.ahead_w):
            raise error

    return trouble
