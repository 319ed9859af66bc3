"""Policy `recent`, the simplest baseline that learns: buy what was needed lately."""

from collections import deque

import numpy as np

from bandit.option_checks import integer_option, number_option
from bandit.policy import Known, Outcome, Plan, Policy, Setting
from cran_opt.policies.common import may_have_broken_cap, purchase_limit_w
from formulations.arrays import Floats
from formulations.errors import InputError


class Recent(Policy):
    """Each RRH buys a `quantile` of its needs in the last `window` frames that were served."""

    feedback = "each RRH's need"  # a label for tables

    def __init__(self, quantile: float = 0.8, window: int = 50, max_w: float | None = None) -> None:
        self._quantile = number_option("quantile", quantile)
        self._window = integer_option("window", window)
        if self._quantile > 1:
            raise InputError(f"policy.quantile is {quantile!r}, but must be from 0 to 1.")
        self._max_w = None if max_w is None else number_option("max_w", max_w, allow_infinity=True)

    def start(self, setting: Setting) -> None:
        super().start(setting)
        frames_kept = min(self._window, setting.slots * setting.frames)
        self._needs_w: deque[Floats] = deque(maxlen=frames_kept)

    def decide(self, known: Known) -> Plan:
        if not self._needs_w:
            return Plan(ahead_w=0)
        ahead_w = np.quantile(self._needs_w, self._quantile, axis=0)
        # A need is negative where the renewable supply exceeds the consumption.
        return Plan(ahead_w=ahead_w.clip(0, purchase_limit_w(self.setting, self._max_w)))

    def observe(self, outcome: Outcome) -> None:
        if may_have_broken_cap(outcome, self.setting):
            # The same purchase could cause outages for ever, so start again from buying nothing.
            self._needs_w.clear()
        self._needs_w.extend(outcome.need_w[outcome.served])
