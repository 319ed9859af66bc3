"""The supply side, for all three forms: its numbers, its variables, and its part of the dual."""

from typing import Any

import cvxpy as cp
import numpy as np

from formulations.conic.program import Parameters, Values
from formulations.problem.case import Case


def supply_values(case: Case, unit_w: float, money: float, penalty: float) -> Values:
    """The parameters of `Supply`, in these units. No penalty means no slack.

    What an RRH buys while silent is a constant, and is left out. So its real-time purchase is
    `max(P / amplifier_efficiency − spare, 0)`, with `spare = max(E + B − circuit, 0)`.
    """
    left_w = case.renewable_w + case.ahead_w - case.circuit_w
    spare = np.maximum(left_w, 0) / unit_w
    balance_row = 1 / np.maximum(spare, 1)
    room = (case.grid_cap_w - case.ahead_w.sum() + np.minimum(left_w, 0).sum()) / unit_w
    return {
        "price_of_power": case.price_sell / case.amplifier_efficiency * unit_w / money,
        "price_of_spot": (case.price_spot - case.price_sell) * unit_w / money,
        "price_of_slack": np.array(penalty / money or 1.0),
        "limit_row": unit_w / case.max_transmit_w,
        "balance_row": balance_row,
        "amplifier": balance_row / case.amplifier_efficiency,
        "spare": balance_row * spare,
        "cap_row": np.array(1 / max(abs(room), 1)),
        "room": np.array(np.clip(room, -1, 1)),
        "cap_give": np.array(float(penalty > 0)),
    }


def supply_multipliers(case: Case, unit_w: float, values: Values, paid: Values) -> dict[str, Any]:
    """ρ, ν and τ as keywords of `DualPoint`, from the scaled constraints' multipliers in money."""
    return {
        "power": paid["limit"] / case.max_transmit_w,
        "energy": case.price_sell + paid["balance"] * values["balance_row"] / unit_w,
        "cap": float(paid["cap"].sum() * values["cap_row"] / unit_w),
    }


def supply_dual(
    data: Parameters, unknowns: dict[str, cp.Variable]
) -> tuple[cp.Expression, list[cp.Constraint]]:
    """The supply side's part of the lower bound, and the limits on its multipliers."""
    limit, balance, cap = unknowns["limit"], unknowns["balance"], cp.sum(unknowns["cap"])
    dearest = cp.multiply(data["amplifier"], balance) + cp.multiply(data["limit_row"], limit)
    return -cp.sum(limit) - data["spare"] @ balance - data["room"] * cap, [
        unknowns["radiated"] <= data["price_of_power"] + dearest,
        cp.multiply(data["balance_row"], balance) <= data["price_of_spot"] + data["cap_row"] * cap,
        data["cap_give"] * cap <= data["price_of_slack"],
    ]


class Supply:
    """What the RRHs radiate and buy.

    Slack lets a constraint be missed, at a price. It has no effect unless a solve sets a penalty,
    which it does to find a start or to prove a case infeasible.
    """

    def __init__(self, data: Parameters) -> None:
        self.data = data
        self.slacks: list[cp.Variable] = []
        rrhs = data["spare"].size
        self.transmit = cp.Variable(rrhs)
        self.spot = cp.Variable(rrhs, nonneg=True)
        self.share_of_limit = cp.multiply(data["limit_row"], self.transmit)
        self.amplifier_draw = cp.multiply(data["amplifier"], self.transmit)
        self.spare = data["spare"]
        self.bought = cp.multiply(data["balance_row"], self.spot)
        self.all_bought = data["cap_row"] * cp.sum(self.spot)
        self.room_under_cap = data["room"] + cp.multiply(data["cap_give"], self.slack(()))

    def slack(self, shape: tuple[int, ...]) -> cp.Variable:
        """A new slack variable, which the objective pays for."""
        self.slacks.append(cp.Variable(shape, nonneg=True))
        return self.slacks[-1]

    @property
    def slack_cost(self) -> cp.Expression:
        return self.data["price_of_slack"] * sum(cp.sum(slack) for slack in self.slacks)
