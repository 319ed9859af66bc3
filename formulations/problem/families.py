"""The constraints on what is radiated, each written once, as rows that every solver reads.

With `R = Σ w_i w_iᴴ + V` and `P_n` the power at RRH n, a row is

    Σ_t weight_t · c_tᴴ R c_t + per_watt · P ≤ bound,    over the row's columns c_t.

To add a family, list its function in `FAMILIES`, and check it by hand in the audit. It must not
read the purchases: a frame's rows, and the bounds that rest on them, serve all its trials.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from formulations.arrays import Bools, Complexes, Floats, Ints
from formulations.problem.case import Case
from formulations.problem.interface import DualPoint


class Rows(NamedTuple):
    """One family, or all of a case's."""

    names: list[str]
    """Of each row, for messages."""
    columns: Complexes
    """T × L."""
    row: Ints
    weight: Floats
    """Of each column. None is 0."""
    per_watt: Floats
    """rows × N, and never negative. A negative term needs columns, to give its beam a direction."""
    bound: Floats
    """Of each row. A negative one is a demand."""


def sinr(case: Case) -> Rows:
    """`h_iᴴ (R − W_i) h_i − h_iᴴ W_i h_i / γ_i + Σ_n ε_in P_n ≤ −noise_i`, divided by the noise.

    `ε_in P_n` is the mean power that leaks through the error in the channel. This family alone
    has a term in a terminal's own beam `W_i`, which each solver adds itself.
    """
    count = len(case.sinr)
    columns, ones = case.channel / np.sqrt(case.noise_w)[:, None], np.ones(count)
    per_watt = np.zeros((count, case.rrhs))
    if case.error_variance is not None:
        per_watt = case.error_variance / case.noise_w[:, None]
    return Rows(["the SINR targets"] * count, columns, np.arange(count), ones, per_watt, -ones)


def harvest(case: Case) -> Rows | None:
    """`−efficiency_k · g_kᴴ R g_k ≤ −min_harvest_k`, divided by that, where it is above 0."""
    if not len(case.min_harvest_w):
        return None
    count, (asking,) = len(case.min_harvest_w), case.min_harvest_w.nonzero()
    gain = np.sqrt(case.harvest_efficiency[asking] / case.min_harvest_w[asking])
    columns, bound = case.energy_channel[asking] * gain[:, None], -np.sign(case.min_harvest_w)
    per_watt = np.zeros((count, case.rrhs))
    return Rows(["the harvest targets"] * count, columns, asking, bound[asking], per_watt, bound)


def own_constraints(case: Case) -> Rows | None:
    """`tr(M R) ≤ b` for each of the case's own constraints, by the eigenvectors of `M`."""
    if not case.constraints:
        return None
    vectors, signs = zip(*(each._factors for each in case.constraints), strict=True)
    return Rows(
        [each.name for each in case.constraints],
        np.concatenate(vectors),
        np.arange(len(signs)).repeat([len(each) for each in signs]),
        np.concatenate(signs),
        np.zeros((len(signs), case.rrhs)),
        np.array([each.bound for each in case.constraints]),
    )


FAMILIES: dict[str, Callable[[Case], Rows | None]] = {
    "sinr": sinr,
    "harvest": harvest,
    "constraints": own_constraints,
}
"""By the field of `DualPoint` that has their multipliers, or else by their key in its `others`."""

_FIELDS = tuple(FAMILIES)


class Stack(NamedTuple):
    """All the rows of a case, less those that cannot be broken.

    The SINR rows come first, with their columns. Then come the columns of negative weight, up to
    `negative_end`, and then the rest.
    """

    rows: Rows
    negative_end: int
    sizes: dict[str, int]
    """The rows of each family, dropped ones too."""
    kept: Ints

    def multipliers(self, dual: DualPoint) -> Floats:
        """One for each row. A solver that does not know a family gives it 0, which is valid."""
        parts = []
        for name, size in self.sizes.items():
            part = getattr(dual, name) if name in _FIELDS else dual.others.get(name, np.zeros(size))
            if np.shape(part) != (size,):
                raise ValueError(f"the dual point needs {size} multipliers for {name}")
            parts.append(part)
        every = np.concatenate(parts)
        return every if len(every) == len(self.kept) else every[self.kept]

    def by_family(self, multipliers: Floats) -> dict[str, Any]:
        """The inverse, as keywords of `DualPoint`."""
        every, start, others = multipliers, 0, {}
        if (size := sum(self.sizes.values())) > len(self.kept):
            every = np.zeros(size)
            every[self.kept] = multipliers
        for name, size in self.sizes.items():
            others[name], start = every[start : start + size], start + size
        return {name: others.pop(name) for name in _FIELDS} | {"others": others}


def stack_of(case: Case) -> Stack:
    """A case's rows. They are built once, for it and for its copies with other purchases."""
    if "rows" not in case._memo:
        case._memo["rows"] = _stacked({name: family(case) for name, family in FAMILIES.items()})
    return case._memo["rows"]


def _stacked(families: dict[str, Rows | None]) -> Stack:
    sizes = {name: len(rows.bound) if rows else 0 for name, rows in families.items()}
    parts, names = [], list[str]()
    for rows in filter(None, families.values()):
        parts.append((rows.columns, rows.row + len(names), *rows[3:]))
        names += rows.names
    joined = map(np.concatenate, zip(*parts, strict=True)) if len(parts) > 1 else parts[0]
    columns, row, weight, per_watt, bound = joined

    binds = bound < 0
    binds[row] = True
    (kept,) = binds.nonzero()
    if len(kept) < len(bound):
        (kept,) = (binds | per_watt.any(axis=1)).nonzero()
    if len(kept) < len(bound):
        names, row = [names[k] for k in kept], kept.searchsorted(row)
        per_watt, bound = per_watt[kept], bound[kept]
    negative_end = sizes["sinr"] + int(np.count_nonzero(weight < 0))
    if negative_end < len(weight):
        order = np.argsort((row >= sizes["sinr"]) * (2 + np.sign(weight)), kind="stable")
        columns, row, weight = columns[order], row[order], weight[order]
    columns, per_watt = np.ascontiguousarray(columns), np.ascontiguousarray(per_watt)
    return Stack(Rows(names, columns, row, weight, per_watt, bound), negative_end, sizes, kept)


def largest_entry(case: Case, row: int) -> float:
    """`max|M|` for a row written as `tr(M R) ≤ b`. It sets the scale where `b` is 0."""
    rows = stack_of(case).rows
    columns, weight = rows.columns[rows.row == row], rows.weight[rows.row == row]
    diagonal = np.diag(rows.per_watt[row].repeat(case.antennas))
    return float(np.abs((columns.T * weight) @ columns.conj() + diagonal).max())


def powers_alone(case: Case, links: Bools) -> Floats:
    """For each demand that can be reached, at least what it would take were it the only one."""
    rows, terminals = stack_of(case).rows, len(case.sinr)
    gain = np.abs(rows.columns) ** 2 * -rows.weight[:, None]
    gain[:terminals] *= links.repeat(case.antennas, axis=0).T / -case.sinr[:, None]
    reach = np.bincount(rows.row, gain.sum(axis=1).clip(0), len(rows.bound))
    reached = (rows.bound < 0) & (reach > 0)
    return -rows.bound[reached] / reach[reached]
