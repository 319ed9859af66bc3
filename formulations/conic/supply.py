"""The supply side, for all three forms: its numbers, its variables, and its part of the dual."""

from typing import Any

import cvxpy as cp
import numpy as np

from formulations.conic.parametrised import Parameters, Values
from formulations.problem.case import Case
from formulations.problem.flow_limits import useful_flows


def supply_values(case: Case, unit_w: float, money: float, penalty: float) -> Values:
    """The parameters of `Supply`, in these units. No penalty means no slack.

    What an RRH buys while silent, whatever flows, is a constant, and is left out. So its real-time
    purchase is `max(P / amplifier_efficiency + draw · x − spare, 0)`, where `x` is what the flows
    carry above their `min_w`.
    """
    flows = useful_flows(case)
    left_w = case.renewable_w + case.ahead_w - case.circuit_w
    sure_w = np.maximum(flows.drawn_range()[0] - left_w, 0)
    spare = (left_w + sure_w - flows.draw @ flows.min_w) / unit_w
    balance_row = 1 / np.maximum(np.abs(spare), 1)
    room = (case.grid_cap_w - case.ahead_w.sum() - sure_w.sum()) / unit_w
    width = (flows.max_w - flows.min_w) / unit_w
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
        "price_of_flow": (flows.price + case.price_sell @ flows.draw) * unit_w / money,
        "flow_draw": balance_row[:, None] * flows.draw,
        "flow_row": 1 / np.maximum(width, 1),
        "flow_room": np.minimum(width, 1),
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
    added_price = cp.multiply(data["amplifier"], balance) + cp.multiply(data["limit_row"], limit)
    bound = -cp.sum(limit) - data["spare"] @ balance - data["room"] * cap
    ranges = [
        unknowns["radiated"] <= data["price_of_power"] + added_price,
        cp.multiply(data["balance_row"], balance) <= data["price_of_spot"] + data["cap_row"] * cap,
        data["cap_give"] * cap <= data["price_of_slack"],
    ]
    if "flow_room" in data:
        earned = cp.Variable(data["flow_room"].size, nonneg=True)
        bound -= data["flow_room"] @ earned
        worth = data["price_of_flow"] + balance @ data["flow_draw"]
        ranges.append(worth + cp.multiply(data["flow_row"], earned) >= 0)
    return bound, ranges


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
        self.flow_draw: cp.Expression = cp.Constant(0.0)
        self.flow_cost: cp.Expression = cp.Constant(0.0)
        if "flow_room" in data:
            self.flow = cp.Variable(data["flow_room"].size, nonneg=True)
            self.flow_draw = data["flow_draw"] @ self.flow
            self.flow_cost = data["price_of_flow"] @ self.flow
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
