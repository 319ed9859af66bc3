"""The columns of `Solution.constraints`: each constraint's value, limit, price and blame."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from formulations.arrays import Bools, Complexes, Floats
from formulations.problem import supply
from formulations.problem.case import Case
from formulations.problem.families import FAMILIES, stack_of
from formulations.problem.fronthaul import capacity, overloaded
from formulations.problem.interface import DualPoint
from formulations.proof import audit
from formulations.proof.gradient import harvest_prices, sinr_prices
from formulations.proof.miss_chance import CLOSE_ENOUGH, miss_probabilities

BINDING = 1e-4
"""A constraint binds if its value is within this share of its limit."""


class _Kind(NamedTuple):
    """The constraints of one kind. Each array has an entry for each of them."""

    name: str
    value: Floats
    limit: Floats
    price: Floats | float
    binding: Bools | None = None
    """Where the rule of `BINDING` does not apply."""
    labels: list[str] | None = None
    """Where each has a name of its own."""


def constraint_columns(
    case: Case,
    radiated: Complexes | None,
    flow_w: Floats,
    dual: DualPoint | None,
    blame: Mapping[str, Floats],
) -> dict[str, NDArray[Any]]:
    """`radiated` is None where there are no beams, and `dual` where there are no prices."""
    beams = np.zeros_like(case.channel) if radiated is None else radiated
    parts = []
    for kind in _kinds(case, beams, flow_w, dual):
        count = len(kind.limit)
        value = np.full(count, np.nan) if radiated is None else kind.value
        binding = kind.binding
        if binding is None or radiated is None:
            binding = np.abs(value - kind.limit) <= BINDING * np.abs(kind.limit)
        columns = {
            "kind": np.array(kind.labels or [kind.name] * count, object),
            "number": np.arange(1, count + 1),
            "value": value,
            "limit": kind.limit,
            "binding": binding,
            "price": np.full(count, kind.price, float),
            "blame": blame.get(kind.name, np.full(count, np.nan)),
        }
        parts.append({name: each[np.isfinite(kind.limit)] for name, each in columns.items()})
    table = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    # One more dB multiplies a limit by 10^0.1, so d limit / d dB = limit · ln(10) / 10.
    table["price_per_db"] = table["price"] * table["limit"] * np.log(10) / 10
    table["blame"] = table.pop("blame")  # the last column
    return table


def _kinds(
    case: Case, radiated: Complexes, flow_w: Floats, dual: DualPoint | None
) -> Iterator[_Kind]:
    beams = radiated[: len(case.sinr)]
    powers_w = audit.rrh_powers(case, radiated)
    transmit_w = powers_w.sum(axis=1)

    if case.miss_probability is None:
        price = sinr_prices(case, beams, dual) if dual else np.nan
        yield _Kind("sinr", audit.achieved_sinr(case, radiated), case.sinr, price)
    else:
        chance = miss_probabilities(case, radiated)
        allowed = np.full(len(chance), case.miss_probability)
        yield _Kind("miss_probability", chance, allowed, np.nan, chance >= CLOSE_ENOUGH * allowed)

    price = harvest_prices(case, dual) if dual else np.nan
    yield _Kind("harvest", audit.harvested(case, radiated), case.min_harvest_w, price)
    yield _Kind("transmit", transmit_w, case.max_transmit_w, -dual.power if dual else np.nan)

    links = powers_w[:, : len(beams)] > 0
    if not overloaded(case, links).any():  # otherwise the solve left the fronthaul out
        load = links @ case.rates
        is_too_much = load[:, None] + case.rates > capacity(case)[:, None]
        is_full = np.asarray((is_too_much & case.allowed_links & ~links).any(axis=1))
        is_full |= load >= (1 - BINDING) * case.fronthaul_bps_hz
        yield _Kind("fronthaul", load, case.fronthaul_bps_hz, np.nan, is_full)

    drawn_w = supply.bought_w(case, transmit_w, flow_w).sum(keepdims=True)
    yield _Kind("grid_cap", drawn_w, np.array([case.grid_cap_w]), -dual.cap if dual else np.nan)
    yield from _further_families(case, radiated, transmit_w, dual)


def _further_families(
    case: Case, radiated: Complexes, transmit_w: Floats, dual: DualPoint | None
) -> Iterator[_Kind]:
    """The user's own constraints, and any family of rows that was added after them."""
    stack = stack_of(case)
    multipliers = stack.by_name(stack.multipliers(dual)) if dual else {}
    for name, family in FAMILIES.items():
        rows = None if name in ("sinr", "harvest") else family(case)
        if rows is None:
            continue
        received = (np.abs(rows.columns.conj() @ radiated.T) ** 2).sum(axis=1)
        of_columns = np.bincount(rows.row, rows.weight * received, len(rows.bound))
        value = rows.per_watt @ transmit_w + of_columns

        is_near = np.abs(value - rows.bound) <= BINDING * np.abs(rows.bound)
        # A limit of 0 has no size, so the value is compared with the most that it could be.
        size = np.bincount(rows.row, (np.abs(rows.columns) ** 2).sum(axis=1), len(rows.bound))
        is_zero = (rows.bound == 0) & (np.abs(value) <= audit.TOLERANCE * size * transmit_w.sum())
        price = -multipliers[name] if dual else np.nan
        yield _Kind(name, value, rows.bound, price, is_near | is_zero, rows.names)
