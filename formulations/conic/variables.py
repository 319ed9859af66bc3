"""The cvxpy variables, and the quantities that the constraints speak of.

All scaling ends here. The two sides of a constraint share a unit, which `scaling` and `blocks`
choose for each row. Every number is a parameter, so a model is compiled once for each shape.
"""

import cvxpy as cp

from formulations.conic.blocks import hermitian_parts
from formulations.conic.program import Parameters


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


class Covariances(Supply):
    """The whitened blocks `X_b`, and all that is linear in them. Absent families have nothing.

    Each `X_b` is read from a real symmetric matrix of twice its size. cvxpy's own Hermitian
    variables tie that matrix's entries together, which costs Clarabel three digits.
    """

    def __init__(self, data: Parameters, sizes: tuple[int, ...]) -> None:
        super().__init__(data)
        self.real_blocks = [cp.Variable((2 * size, 2 * size), symmetric=True) for size in sizes]
        parts = map(hermitian_parts, self.real_blocks)
        x = cp.hstack([cp.vec(real + imaginary, order="C") for real, imaginary in parts])
        self.radiated = data["radiated"] @ x
        if "signal" in data:
            self.signal_over_target = data["signal"] @ x
            self.interference = data["interference"] @ x
            self.noise = data["noise"] - self._given("sinr_give")
        if "harvest" in data:
            self.harvest = data["harvest"] @ x
            self.min_harvest = data["asked"] - self._given("harvest_give")
        if "own" in data:
            self.own_value = data["own"] @ x
            self.own_bound = data["bound"] + self._given("own_give")
        self.link_cost: cp.Expression = cp.Constant(0.0)
        if "load" in data:
            self.share_of_fronthaul = data["load"] @ x
            self.link_cost = cp.sum(data["link_cost"] @ x)

    def _given(self, name: str) -> cp.Expression:
        return cp.multiply(self.data[name], self.slack(self.data[name].shape))
