"""The dual of the semidefinite program, which has one variable for each constraint.

Solvers that eliminate down to the variables (CVXOPT, MOSEK, SDPA) then factor a matrix of about
20 rows in place of thousands. The blocks are the multipliers of its matrix constraints.
"""

import cvxpy as cp
import numpy as np

from formulations.arrays import Floats
from formulations.conic.parametrised import ParametrisedProgram, Shapes, Values
from formulations.conic.supply import supply_dual


class DualProgram(ParametrisedProgram):
    """Maximise the lower bound, subject to `A ⪰ 0` and `A − λ_i (1 + 1/γ_i) h_i h_iᴴ ⪰ 0`."""

    def __init__(self, shapes: Shapes, sizes: tuple[int, ...]) -> None:
        super().__init__(shapes, sizes)
        data, rrhs = self.data, self.data["spare"].size
        self.unknowns: dict[str, cp.Variable] = {}
        for family, count in {"limit": rrhs, "balance": rrhs, "cap": 1, "radiated": rrhs}.items():
            self._multiplier(family, count)
        bound, ranges = supply_dual(data, self.unknowns)
        matrices = self.unknowns["radiated"] @ data["radiated"]
        if "signal" in data:
            sinr = self._multiplier("sinr", data["noise"].size)
            bound += data["noise"] @ sinr
            matrices += sinr @ data["interference"] - sinr @ data["signal"]
        if "rows" in data:
            rows = self._multiplier("rows", data["bound"].size)
            bound -= data["bound"] @ rows
            matrices += rows @ data["rows"]
        if "load" in data:
            load = self._multiplier("load", rrhs)
            bound -= cp.sum(load)
            matrices += load @ data["load"] + data["link_cost"][0]
        ranges += [
            cp.multiply(data[f"{name}_give"], self.unknowns[name]) <= data["price_of_slack"]
            for name in ("sinr", "rows")
            if name in self.unknowns
        ]

        ends = np.cumsum(np.square(sizes))
        self._cones = [
            _semidefinite(cp.reshape(matrices[end - size**2 : end], (size, size), order="C"))
            for size, end in zip(sizes, ends, strict=True)
        ]
        self.problem = cp.Problem(cp.Maximize(bound), [*ranges, *self._cones])

    def _multiplier(self, family: str, count: int) -> cp.Variable:
        self.unknowns[family] = cp.Variable(count, nonneg=True)
        return self.unknowns[family]

    def multipliers(self) -> Values:
        return {name: np.array(each.value) for name, each in self.unknowns.items()}

    def solved_blocks(self) -> list[Floats]:
        """Each block's real matrix at the last solve."""
        return [np.asarray(cone.dual_value) for cone in self._cones]


def _semidefinite(coordinates: cp.Expression) -> cp.Constraint:
    """`M ⪰ 0` in real numbers, for the Hermitian `M` with `Re M + Im M = coordinates`."""
    real, imaginary = (coordinates + coordinates.T) / 2, (coordinates - coordinates.T) / 2
    return cp.bmat([[real, -imaginary], [imaginary, real]]) >> 0
