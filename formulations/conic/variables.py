"""The cvxpy variables, and the quantities that the constraints speak of.

All scaling ends here. The two sides of a constraint share a unit, which `scaling` and `blocks`
choose for each row. Every number is a parameter, so a model is compiled once for each shape.
"""

import cvxpy as cp

from formulations.conic.blocks import hermitian_parts
from formulations.conic.parametrised import Parameters
from formulations.conic.supply import Supply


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
        if "rows" in data:
            self.row_values = data["rows"] @ x
            self.row_bounds = data["bound"] + self._given("rows_give")
        self.link_cost: cp.Expression = cp.Constant(0.0)
        if "load" in data:
            self.share_of_fronthaul = data["load"] @ x
            self.link_cost = cp.sum(data["link_cost"] @ x)

    def _given(self, name: str) -> cp.Expression:
        return cp.multiply(self.data[name], self.slack(self.data[name].shape))
