"""Score any beams, and show where bad ones fall short."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from formulations.arrays import Bools, Complexes, Floats, numbers
from formulations.errors import InputError
from formulations.problem import supply
from formulations.problem.case import Case
from formulations.proof import audit
from formulations.proof.miss_chance import miss_probabilities

if TYPE_CHECKING:
    import pandas as pd


class _Shortfall(NamedTuple):
    """A row of `Evaluation.shortfalls`."""

    constraint: str
    of: str
    """The terminal or RRH that the constraint belongs to."""
    value: float
    limit: float
    excess: float


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Evaluation:
    """What a set of beams does in a case, whether or not it meets the constraints."""

    feasible: bool
    violation: float
    """The worst relative excess over any constraint. Up to 1e-6 counts as feasible."""
    worst: str
    """The kind of constraint with that excess, or "" for feasible beams."""
    cost: float
    scale: float
    sinr: Floats
    harvest_w: Floats
    transmit_w: Floats
    flow_w: Floats
    """The cheapest flows for these beams."""
    links: Bools
    _broken: tuple[_Shortfall, ...]
    _case: Case
    _radiated: Complexes

    @property
    def miss_probability(self) -> Floats:
        """Each information terminal's chance of missing its target on the true channel."""
        return miss_probabilities(self._case, self._radiated)

    @property
    def shortfalls(self) -> "pd.DataFrame":
        """A row for each constraint that is broken, the worst first."""
        import pandas as pd

        table = pd.DataFrame(self._broken, columns=list(_Shortfall._fields))
        return table.sort_values("excess", ascending=False, kind="stable", ignore_index=True)

    def __repr__(self) -> str:
        if self.feasible:
            state = "feasible"
        else:
            state = f"{len(self._broken)} broken, the worst {self.worst} by {self.violation:.3g}"
        return f"<Evaluation: cost {self.cost:.7g}, {state}>"


def evaluate(
    case: Case, beams: ArrayLike, energy_beams: ArrayLike | None = None, *, fronthaul: bool = True
) -> Evaluation:
    """Score beams (I × L) and energy beams (r × L) with the audit that checks every solver.

    An RRH is linked to a terminal wherever that beam is not exactly zero on its antennas.
    `fronthaul=False` leaves that constraint out, as `links="all"` does.
    """
    if not isinstance(case, Case):
        raise InputError(f"evaluate needs a Case first, not {case!r:.60}.")
    information = _beam_rows("beams", beams, case, len(case.sinr))
    energy = _beam_rows("energy_beams", [] if energy_beams is None else energy_beams, case, None)
    radiated = np.vstack([information, energy])
    broken: tuple[_Shortfall, ...] = ()
    with np.errstate(all="ignore"):  # the audit takes an overflow as a violation
        report = audit.audit(case, information, energy, fronthaul)
        if not report.passed:
            rows = _every_constraint(case, report, radiated)
            broken = tuple(row for row in rows if not row.excess <= audit.TOLERANCE)  # or NaN
    return Evaluation(
        feasible=report.passed,
        violation=report.violation,
        worst="" if report.passed else report.violated,
        cost=report.cost,
        scale=report.scale,
        sinr=report.sinr,
        harvest_w=report.harvest_w,
        transmit_w=report.transmit_w,
        flow_w=report.flow_w,
        links=report.links,
        _broken=broken,
        _case=case,
        _radiated=radiated,
    )


def _beam_rows(name: str, given: ArrayLike, case: Case, count: int | None) -> Complexes:
    """Check that `given` has a row for each of `count` beams. None allows any number of them."""
    array = numbers(name, given, complex)
    antennas = case.channel.shape[1]
    rows = np.atleast_2d(array) if array.size else array.reshape(0, antennas)
    if rows.shape != (len(rows) if count is None else count, antennas):
        hint = " Transpose it." if rows.shape[0] == antennas and rows.ndim == 2 else ""
        raise InputError(
            f"{name} has shape {array.shape}, but needs a row for each beam and a column for each "
            f"antenna: ({'any' if count is None else count}, {antennas}).{hint}"
        )
    return rows


def _every_constraint(case: Case, report: audit.Audit, radiated: Complexes) -> Iterator[_Shortfall]:
    """Yield a row for each constraint, whether or not it is broken."""
    forbidden_links = (report.links & ~case.allowed_links).sum(axis=1)
    drawn_w = supply.bought_w(case, report.transmit_w, report.flow_w).sum(keepdims=True)
    # For each kind of constraint: whom each one belongs to, their values, and their limits.
    measured: dict[str, tuple[str, Any, Any]] = {
        "SINR": ("information terminal {}", report.sinr, case.sinr),
        "harvest": ("energy terminal {}", report.harvest_w, case.min_harvest_w),
        "transmit power": ("RRH {}", report.transmit_w, case.max_transmit_w),
        "allowed links": ("RRH {}", forbidden_links, np.zeros(case.rrhs)),
        "grid cap": ("the network", drawn_w, [case.grid_cap_w]),
        "fronthaul": ("RRH {}", report.links @ case.rates, case.fronthaul_bps_hz),
    }
    if case.miss_probability is not None:
        chances = miss_probabilities(case, radiated)
        allowed = np.full(len(chances), case.miss_probability)
        measured["miss probability"] = ("information terminal {}", chances, allowed)
    for kind, excesses in report.excess.items():
        owner, values, limits = measured[kind]
        if kind == "allowed links":  # the audit marks each link, and the table lists RRHs
            excesses = excesses.any(axis=1)
        for k, excess in enumerate(excesses):
            value, limit = float(values[k]), float(limits[k])
            yield _Shortfall(kind, owner.format(k + 1), value, limit, float(excess))
    for check in audit.CHECKS:
        for excess, name in check(case, radiated):
            yield _Shortfall(name, "the network", np.nan, np.nan, excess)
