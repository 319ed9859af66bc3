"""A case in units where its numbers are near 1. Stated in watts, solvers return an SINR of 0."""

from collections.abc import Mapping

import numpy as np

from formulations.arrays import Bools, Complexes, Floats
from formulations.conic.parametrised import Values
from formulations.conic.supply import supply_multipliers, supply_values
from formulations.problem.case import Case
from formulations.problem.channel_span import antenna_bases, in_bases
from formulations.problem.families import largest_entry, powers_alone, stack_of
from formulations.problem.interface import DualPoint, LinkWeights

_HIGHEST_SLACK_PRICE = 100.0  # in the objective's unit; a higher penalty lowers the prices instead


class Scaled:
    """One solve's data, with each right-hand side 1 and power in units of `unit_w`.

    Each RRH's antennas are replaced by a basis of the rows' columns there, if `reduce`.
    """

    def __init__(
        self, case: Case, links: Bools, weights: LinkWeights | None = None, reduce: bool = True
    ) -> None:
        self.case, self.links, self.weights = case, links, weights
        rows, terminals = stack_of(case).rows, len(case.sinr)
        # Each demand's power were it alone, added up, is the optimum's order of size.
        self.unit_w = float(min(powers_alone(case, links).sum() or 1.0, case.max_transmit_w.sum()))
        self.bases = antenna_bases(case, rows.columns, reduce)
        self.owner = np.arange(case.rrhs).repeat([basis.shape[1] for basis in self.bases])
        self.linked = links[self.owner].T
        """For each information beam, the coordinates that it may use."""
        columns = in_bases(case, self.bases, rows.columns) * np.sqrt(self.unit_w)
        self.channel = columns[:terminals]
        self.leaks = rows.per_watt[:terminals] * self.unit_w
        """I × N: what each terminal hears of each RRH's power through its channel's error."""

        others = range(terminals, len(rows.bound))
        units = [abs(rows.bound[r]) or 1e-3 * largest_entry(case, r) * self.unit_w for r in others]
        self.units = np.array([unit or 1.0 for unit in units])
        """Of the rows after the SINR's, as are the next three."""
        self.bounds = rows.bound[terminals:] / self.units
        self.per_watt = rows.per_watt[terminals:] * self.unit_w / self.units[:, None]
        terms = columns.conj() * np.sqrt(np.abs(rows.weight))[:, None]
        self.factors = [
            [terms[(rows.row == r) & (sign * rows.weight > 0)] / np.sqrt(unit) for sign in (1, -1)]
            for r, unit in zip(others, self.units, strict=True)
        ]
        """`F⁺` and `F⁻`: a beam adds `‖F⁺ w‖² − ‖F⁻ w‖²` to the row."""

    def beams(self, scaled: Complexes) -> Complexes:
        """Rows in the scaled coordinates, as beams on the real antennas."""
        parts = [scaled[:, self.owner == n] @ basis.T for n, basis in enumerate(self.bases)]
        return np.concatenate(parts, axis=1) * np.sqrt(self.unit_w)

    def money(self, penalty: float = 0.0) -> float:
        """The objective's unit, where missing a constraint entirely costs `penalty`."""
        return max(self.case.price_spot.max() * self.unit_w, penalty / _HIGHEST_SLACK_PRICE)

    def supply(self, penalty: float = 0.0) -> Values:
        """The RRHs' side of the problem."""
        return supply_values(self.case, self.unit_w, self.money(penalty), penalty)

    def link_load(self) -> Floats:
        """The weights of `P_ni` in each RRH's fronthaul constraint, whose right side is 1."""
        assert self.weights is not None
        capacity = np.maximum(self.case.fronthaul_bps_hz, 1e-6)
        return self.weights.load * self.unit_w / capacity[:, None]

    def link_prices(self, penalty: float) -> Floats:
        """The weights of `P_ni` in the objective."""
        assert self.weights is not None
        return self.weights.penalty * self.unit_w / self.money(penalty)

    def dual_point(self, multipliers: Mapping[str, Floats], penalty: float = 0.0) -> DualPoint:
        """Multipliers of the scaled constraints, by family, in the case's own units."""
        paid = {name: value * self.money(penalty) for name, value in multipliers.items()}
        rows = np.append(paid.get("sinr", []), paid.get("rows", []) / self.units)
        return DualPoint(
            **stack_of(self.case).by_family(rows),
            **supply_multipliers(self.case, self.unit_w, self.supply(penalty), paid),
        )
