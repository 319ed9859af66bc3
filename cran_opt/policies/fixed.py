"""Policies that learn nothing: `none` and `fixed`."""

from numpy.typing import ArrayLike

from bandit.policy import Known, Plan, Policy
from formulations.errors import InputError


class BuyNothing(Policy):
    """Buy nothing ahead: all that is needed is bought in real time."""

    feedback = "nothing"

    def decide(self, known: Known) -> Plan:
        return Plan(packages=0)


class Fixed(Policy):
    """Buy the same in every slot: a super arm, or any watts."""

    feedback = "nothing"

    def __init__(self, packages: ArrayLike | None = None, ahead_w: ArrayLike | None = None) -> None:
        if (packages is None) == (ahead_w is None):
            raise InputError(
                "The policy 'fixed' needs either policy.packages or policy.ahead_w, "
                "with a value for each RRH. For example: --set 'policy.packages=[0, 8, 10]'."
            )
        self._plan = Plan(packages=packages, ahead_w=ahead_w)

    def decide(self, known: Known) -> Plan:
        return self._plan
