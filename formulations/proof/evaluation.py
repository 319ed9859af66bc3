"""Score any beams, and show where bad ones fall short."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from formulations.arrays import Bools, Complexes, Floats, numbers
from formulations.errors import InputError
from formulations.problem import supply
from formulations.problem.case import Case
from formulations.proof import audit as checks

if TYPE_CHECKING:
    import pandas as pd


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
    """The cheapest for these beams."""
    links: Bools
    _broken: tuple[tuple[Any, ...], ...]

    @property
    def shortfalls(self) -> "pd.DataFrame":
        """A row for each constraint that is broken, the worst first."""
        import pandas as pd

        table = pd.DataFrame(self._broken, columns=["constraint", "of", "value", "limit", "excess"])
        return table.sort_values("excess", ascending=False, kind="stable", ignore_index=True)

    def __repr__(self) -> str:
        broken = f"{len(self._broken)} broken, the worst {self.worst} by {self.violation:.3g}"
        return f"<Evaluation: cost {self.cost:.7g}, {'feasible' if self.feasible else broken}>"


def evaluate(
    case: Case, beams: ArrayLike, energy_beams: ArrayLike | None = None, *, fronthaul: bool = True
) -> Evaluation:
    """Score beams (I × L) and energy beams (r × L) by the audit that every solver's must pass.

    An RRH is linked to a terminal wherever that beam is not exactly zero on its antennas.
    `fronthaul=False` leaves that constraint out, as `links="all"` does.
    """
    if not isinstance(case, Case):
        raise InputError(f"evaluate needs a Case first, not {case!r:.60}.")
    information = _rows("beams", beams, case, len(case.sinr))
    energy = _rows("energy_beams", [] if energy_beams is None else energy_beams, case, None)
    with np.errstate(all="ignore"):  # the audit takes an overflow as a violation
        found = checks.audit(case, information, energy, fronthaul)
        broken = () if found.passed else _broken(case, found, np.vstack([information, energy]))
        measures = (
            "violation",
            "cost",
            "scale",
            "sinr",
            "harvest_w",
            "transmit_w",
            "flow_w",
            "links",
        )
        return Evaluation(
            feasible=found.passed,
            worst="" if found.passed else found.violated,
            _broken=tuple(row for row in broken if not row[-1] <= checks.TOLERANCE),
            **{name: getattr(found, name) for name in measures},
        )


def _rows(name: str, given: ArrayLike, case: Case, count: int | None) -> Complexes:
    array, antennas = numbers(name, given, complex), case.channel.shape[1]
    rows = np.atleast_2d(array) if array.size else array.reshape(0, antennas)
    if rows.shape != (len(rows) if count is None else count, antennas):
        hint = " Transpose it." if rows.shape[0] == antennas and rows.ndim == 2 else ""
        raise InputError(
            f"{name} has shape {array.shape}, but needs a row for each beam and a column for each "
            f"antenna: ({'any' if count is None else count}, {antennas}).{hint}"
        )
    return rows


def _broken(case: Case, found: checks.Audit, radiated: Complexes) -> Iterator[tuple[Any, ...]]:
    """Each constraint's kind, owner, value, limit and relative excess."""
    forbidden = (found.links > case.allowed_links).sum(axis=1)
    need_w = supply.net_need(case, found.transmit_w, found.flow_w)
    drawn_w = np.maximum(need_w, case.ahead_w).sum(keepdims=True)
    measured: dict[str, tuple[str, Any, Any]] = {
        "SINR": ("information terminal {}", found.sinr, case.sinr),
        "harvest": ("energy terminal {}", found.harvest_w, case.min_harvest_w),
        "transmit power": ("RRH {}", found.transmit_w, case.max_transmit_w),
        "allowed links": ("RRH {}", forbidden, 0 * forbidden),
        "grid cap": ("the network", drawn_w, [case.grid_cap_w]),
        "fronthaul": ("RRH {}", found.links @ case.rates, case.fronthaul_bps_hz),
    }
    for kind, excess in found.excess.items():
        owner, values, limits = measured[kind]
        for k, each in enumerate(excess.any(axis=1) if excess.ndim > 1 else excess):
            yield kind, owner.format(k + 1), float(values[k]), float(limits[k]), float(each)
    for check in checks.CHECKS:
        for each, kind in check(case, radiated):
            yield kind, "the network", np.nan, np.nan, each
