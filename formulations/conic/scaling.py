"""A case in units where its numbers are near 1. Stated in watts, solvers return an SINR of 0."""

from collections.abc import Mapping

import numpy as np

from formulations.arrays import Bools, Complexes, Floats
from formulations.problem.case import Case
from formulations.problem.channels import antenna_bases, in_bases
from formulations.problem.interface import DualPoint, LinkWeights
from formulations.proof import certificate

Values = dict[str, Floats]
"""The numbers that fill a program's parameters, by name."""

_DEAREST_SLACK = 100.0  # in the objective's unit; a higher penalty lowers the prices instead


class Scaled:
    """One solve's data, with each right-hand side 1 and power in units of `unit_w`.

    Each RRH's antennas are replaced by a basis of the terminals' channels there, unless the case
    has its own constraints or `reduce` is false. Energy terminals that ask for nothing are dropped.
    """

    def __init__(
        self, case: Case, links: Bools, weights: LinkWeights | None = None, reduce: bool = True
    ) -> None:
        self.case, self.links, self.weights = case, links, weights
        self.asking = case.min_harvest_w > 0
        h, g = certificate.scaled_channels(case)
        g = g[self.asking]
        self.unit_w = _typical_power(case, links, h, g)
        self.bases = antenna_bases(case, np.concatenate([h, g]), reduce)
        self.owner = np.arange(case.rrhs).repeat([basis.shape[1] for basis in self.bases])
        self.linked = links[self.owner].T
        """For each information beam, the coordinates that it may use."""
        self.channel = in_bases(case, self.bases, h) * np.sqrt(self.unit_w)
        self.energy_channel = in_bases(case, self.bases, g) * np.sqrt(self.unit_w)

        size = len(self.owner)
        matrices = np.reshape([c.matrix for c in case.constraints], (-1, size, size)) * self.unit_w
        bounds = np.array([c.bound for c in case.constraints])
        largest = np.abs(matrices).max(axis=(1, 2))
        self.own_unit = np.where(bounds != 0, np.abs(bounds), np.where(largest, 1e-3 * largest, 1))
        self.own_matrices = matrices / self.own_unit[:, None, None]
        self.own_bounds = bounds / self.own_unit
        self.own_factors = [_split(matrix) for matrix in self.own_matrices]

    def beams(self, scaled: Complexes) -> Complexes:
        """Rows in the scaled coordinates, as beams on the real antennas."""
        parts = [scaled[:, self.owner == n] @ basis.T for n, basis in enumerate(self.bases)]
        return np.concatenate(parts, axis=1) * np.sqrt(self.unit_w)

    def money(self, penalty: float = 0.0) -> float:
        """The objective's unit, where missing a constraint wholly costs `penalty`."""
        return max(self.case.price_spot.max() * self.unit_w, penalty / _DEAREST_SLACK)

    def supply(self, penalty: float = 0.0) -> Values:
        """The RRHs' side of the problem, for `variables.Supply`. No penalty means no slack.

        What an RRH buys while silent is a constant, and is left out. So its real-time purchase is
        `max(P / amplifier_efficiency − spare, 0)`, with `spare = max(E + B − circuit, 0)`.
        """
        case, money = self.case, self.money(penalty)
        left_w = case.renewable_w + case.ahead_w - case.circuit_w
        spare = np.maximum(left_w, 0) / self.unit_w
        balance_row = 1 / np.maximum(spare, 1)
        room = (case.grid_cap_w - case.ahead_w.sum() + np.minimum(left_w, 0).sum()) / self.unit_w
        return {
            "price_of_power": case.price_sell / case.amplifier_efficiency * self.unit_w / money,
            "price_of_spot": (case.price_spot - case.price_sell) * self.unit_w / money,
            "price_of_slack": np.array(penalty / money or 1.0),
            "limit_row": self.unit_w / case.max_transmit_w,
            "balance_row": balance_row,
            "amplifier": balance_row / case.amplifier_efficiency,
            "spare": balance_row * spare,
            "cap_row": np.array(1 / max(abs(room), 1)),
            "room": np.array(np.clip(room, -1, 1)),
            "cap_give": np.array(float(penalty > 0)),
        }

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
        case, supply = self.case, self.supply(penalty)
        paid = {name: value * self.money(penalty) for name, value in multipliers.items()}
        none = np.zeros(0)
        harvest = np.zeros(len(self.asking))
        harvest[self.asking] = paid.get("harvest", none)
        return DualPoint(
            sinr=paid.get("sinr", none),
            harvest=harvest,
            power=paid["limit"] / case.max_transmit_w,
            energy=case.price_sell + paid["balance"] * supply["balance_row"] / self.unit_w,
            cap=float(paid["cap"].sum() * supply["cap_row"] / self.unit_w),
            constraints=paid.get("own", none) / self.own_unit,
        )


def _split(matrix: Complexes) -> tuple[Complexes, Complexes]:
    """Factors with `M = F⁺ᴴ F⁺ − F⁻ᴴ F⁻`."""
    values, vectors = np.linalg.eigh(matrix)
    factor = (vectors * np.sqrt(np.abs(values))).conj().T
    zero = 1e-13 * np.abs(values).max()
    return factor[values > zero], factor[values < -zero]


def _typical_power(case: Case, links: Bools, h: Complexes, g: Complexes) -> float:
    """The power that would serve each terminal alone, added up: the optimum's order of size."""
    linked = links.repeat(case.antennas, axis=0).T
    gains = [
        *(np.sum(np.abs(h * linked) ** 2, axis=1) / case.sinr),
        *np.sum(np.abs(g) ** 2, axis=1),
        *(np.abs(c.matrix).max() / -c.bound for c in case.constraints if c.bound < 0),
    ]
    needed_w = sum(1 / gain for gain in gains if gain > 0)
    return float(min(needed_w or 1.0, case.max_transmit_w.sum()))
