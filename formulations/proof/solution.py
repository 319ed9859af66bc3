"""An audited answer to problem (16)."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import TYPE_CHECKING

import numpy as np

from formulations.arrays import Bools, Complexes, Floats
from formulations.errors import InputError
from formulations.problem import supply
from formulations.problem.case import Case, least_draw_w
from formulations.problem.interface import DualPoint
from formulations.proof.blame import shares
from formulations.proof.certificate import dual_value
from formulations.proof.constraint_table import constraint_columns
from formulations.proof.gradient import Gradient, gradient
from formulations.proof.miss_chance import miss_probabilities

if TYPE_CHECKING:
    import pandas as pd

# Multipliers count as prices if their bound is within either of these shares of the cost.
_SHARE_OF_RADIATING = 1e-3
_SHARE_OF_SCALE = 1e-6


class Status(StrEnum):
    """The audit's verdict. It compares equal to its string."""

    OPTIMAL = "optimal"
    """Every constraint holds, and a checked dual point proves the gap asked for."""
    FEASIBLE = "feasible"
    """Every constraint holds, but that gap is not proven."""
    INFEASIBLE = "infeasible"
    """Proven: no beams meet the constraints."""
    FAILED = "failed"
    """Anything else. The message has the solver's reason."""

    def __repr__(self) -> str:
        return repr(self.value)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Solution:
    """The answer to a case.

    An `infeasible` or `failed` one has no beams, so its cost, powers and SINRs are NaN.
    """

    case: Case
    status: Status
    message: str
    cost: float
    lower_bound: float
    gap: float
    """`(cost − lower_bound) / scale`."""
    scale: float
    """The cost of all consumption at the spot price. Gaps are relative to it."""
    violation: float
    """The worst relative excess over any constraint; for `failed`, that of the refused beams."""
    beams: Complexes
    """I × L; zeros where there is no answer."""
    energy_beams: Complexes
    """r × L, with `V = Σ v vᴴ` over the rows."""
    links: Bools
    """N × I."""
    transmit_w: Floats
    flow_w: Floats
    """What each of the case's flows draws."""
    sinr: Floats
    harvest_w: Floats
    dual: DualPoint | None
    """The checked dual point of the links, and the RRHs awake, that were chosen."""
    counts: Mapping[str, int] = field(default_factory=dict)
    """Work done: `solves` with links fixed and, for `native`, `iterations` and `handovers`.

    A search's `nodes` are those that it bounded with no solve.
    """
    _round_powers: tuple[Floats, ...] = ()
    """`P_ni` in each round of `links="reweighted"`."""

    @property
    def need_w(self) -> Floats:
        """Each RRH's consumption less its renewable supply, before any flow."""
        return supply.need(self.case, self.transmit_w)

    @property
    def awake(self) -> Bools:
        """Whether each RRH is awake. With `sleep_w`, one that radiates nothing is asleep."""
        return (self.transmit_w > 0) | (self.case.sleep_w is None)

    @property
    def slope(self) -> Floats:
        """The slope of the cost in each purchase `B_n`: `π_ahead − ν_n + τ`. NaN with no dual."""
        return np.full(self.case.rrhs, np.nan) if self.dual is None else self.dual.slope(self.case)

    @property
    def miss_probability(self) -> Floats:
        """Each information terminal's chance of missing its target on the true channel."""
        if np.isnan(self.cost):
            return np.full(len(self.sinr), np.nan)
        return miss_probabilities(self.case, _radiated(self))

    @property
    def gradient(self) -> Gradient:
        """The cost's derivative in each continuous argument of the case, in that argument's shape.

        A step `δ` in one changes the cost by `Re(vdot(gradient[name], δ))`. It holds for the links
        and the awake RRHs that were chosen, and at a kink it is a subgradient.
        """
        if reason := why_no_prices(self):
            raise InputError(f"This solution has no gradient: {reason}.")
        assert self.dual is not None
        return gradient(self.case, _radiated(self), self.flow_w, self.dual)

    @property
    def constraints(self) -> "pd.DataFrame":
        """A row for each constraint, with its value, its limit, its price and its blame."""
        import pandas as pd

        if not np.isnan(self.cost) and (reason := why_no_prices(self)):
            warnings.warn(f"The constraints have no prices: {reason}.", stacklevel=2)
        if self.status == Status.INFEASIBLE and self.dual is None:
            warnings.warn(
                "The constraints have no blame, since the proof has no single set of multipliers. "
                "Without miss_probability, admit(case) shows which terminals to drop.",
                stacklevel=2,
            )
        return pd.DataFrame(constraints_of(self))

    @property
    def table(self) -> "pd.DataFrame":
        """A row for each RRH."""
        import pandas as pd

        return pd.DataFrame(rrh_columns(self))

    @property
    def rounds(self) -> "pd.DataFrame":
        """Link powers of `links="reweighted"`: a row for each round, RRH and terminal."""
        import pandas as pd

        powers = np.reshape(self._round_powers, (len(self._round_powers), *self.links.shape))
        round_, rrh, terminal = np.indices(powers.shape).reshape(3, -1) + 1
        return pd.DataFrame(
            {"round": round_, "rrh": rrh, "terminal": terminal, "power_w": powers.ravel()}
        )

    def _headline(self) -> str:
        if self.status in (Status.INFEASIBLE, Status.FAILED):
            return f"{self.status}: {self.message}"
        return f"{self.status}: cost {self.cost:.7g}, gap {self.gap:.1e}"

    def __repr__(self) -> str:
        return f"<Solution {self._headline()}>"

    def _repr_html_(self) -> str:
        import html

        title = f"<p><b>Solution</b> {html.escape(self._headline())}</p>"
        if np.isnan(self.cost):
            return title
        return title + self.table.to_html(index=False, float_format="{:.4g}".format)


def _radiated(solution: Solution) -> Complexes:
    return np.concatenate([solution.beams, solution.energy_beams])


def why_no_prices(solution: Solution) -> str:
    """Multipliers are derivatives only at an optimum. Say why these are not, if they are not."""
    case = solution.case
    if np.isnan(solution.cost):
        return f"it is {solution.status}, so it has no cost"
    if case.miss_probability is not None:
        return "the design for miss_probability is a heuristic, and has no multipliers"
    if solution.dual is None:
        return "its solver gave no multipliers. Use one that does, such as 'native'"
    # A heuristic's beams may still be the best for the links and the awake RRHs that it chose.
    drawn_w = np.where(solution.awake, case.circuit_w, least_draw_w(case))
    bound = dual_value(case.replace(circuit_w=drawn_w, sleep_w=None), solution.dual)
    unproven = solution.cost - max(bound, solution.lower_bound)
    # The circuits can make up most of `scale`, so a small gap alone does not make prices right.
    radiating = float(case.price_spot @ (solution.transmit_w / case.amplifier_efficiency))
    if unproven > max(_SHARE_OF_RADIATING * radiating, _SHARE_OF_SCALE * solution.scale):
        return (
            "its multipliers do not prove closely enough that its beams are the best for their "
            "links. If you set a tolerance, lower it"
        )
    return ""


def constraints_of(solution: Solution) -> dict[str, np.ndarray]:
    """Return the columns of `Solution.constraints`, for callers that do without pandas."""
    case, dual = solution.case, solution.dual
    blame = {}
    if solution.status == Status.INFEASIBLE and dual is not None:
        blame = shares(case, dual)
    radiated = None if np.isnan(solution.cost) else _radiated(solution)
    prices = None if why_no_prices(solution) else dual
    return constraint_columns(case, radiated, solution.flow_w, prices, blame)


def rrh_columns(solution: Solution) -> dict[str, np.ndarray]:
    """Return the columns of `Solution.table`, for callers that do without pandas."""
    case = solution.case
    need_w = solution.need_w
    net_need_w = supply.net_need(case, solution.transmit_w, solution.flow_w)

    columns: dict[str, np.ndarray] = {"rrh": np.arange(1, case.rrhs + 1)}
    if case.sleep_w is not None:
        columns["awake"] = solution.awake
    columns["transmit_w"] = solution.transmit_w
    columns["renewable_w"] = case.renewable_w
    columns["need_w"] = need_w
    if case.flows:
        columns["drawn_w"] = net_need_w - need_w
    columns["ahead_w"] = case.ahead_w
    columns["spot_w"] = np.maximum(net_need_w - case.ahead_w, 0)
    columns["sold_w"] = np.maximum(case.ahead_w - net_need_w, 0)
    columns["cost"] = supply.rrh_costs(case, net_need_w)
    columns["link_count"] = solution.links.sum(axis=1)
    return columns
