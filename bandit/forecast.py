"""Policy `forecast`: buy the quantile of need that the price spreads call for."""

import numpy as np

from bandit.policy import Known, Outcome, Plan, Policy, Setting


class Forecast(Policy):
    """A newsvendor for each RRH."""

    feedback = "each RRH's need, slope and prices, from one solve a frame"

    def start(self, setting: Setting) -> None:
        super().start(setting)
        self._needs: list[np.ndarray] = []
        self._spreads = np.zeros(2)

    def decide(self, known: Known) -> Plan:
        if not self._needs:
            return Plan(ahead_w=0)
        share = self._spreads[0] / (self._spreads.sum() or 1)
        return Plan(ahead_w=np.quantile(self._needs[-600:], share.clip(0, 1), axis=0).clip(0))

    def observe(self, outcome: Outcome) -> None:
        self._needs.extend(outcome.need_w[outcome.served])
        self._spreads[0] += (outcome.price_spot - outcome.price_ahead).mean()
        self._spreads[1] += (outcome.price_ahead - outcome.price_sell).mean()
