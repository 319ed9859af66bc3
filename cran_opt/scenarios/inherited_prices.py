"""A base's prices, when a scenario or an override states another `market.unit`.

They are converted where that is exact, as from EUR/MWh to ct/kWh, and are otherwise set aside.
The documents here are not checked yet, so what is not understood is left for the checks to refuse.
"""

from collections.abc import Mapping
from typing import Any

from cran_opt.files.fields import as_float, single, spelt
from cran_opt.scenarios.data import is_reference
from cran_opt.scenarios.documents import Change, Document, value_at
from cran_opt.scenarios.varying import SERIES_KINDS
from cran_opt.series.units import per_watt_slot, price_factor, price_unit
from formulations.errors import InputError

_PRICES = [
    *(("market", key) for key in ("renewable", "ahead", "spot", "sell", "real_time")),
    ("market", "dispatch_floor"),
]
# Without these a run would go on, as that of another model.
_NEVER_SET_ASIDE = [
    ("market", "dispatch", "spot"),
    ("market", "dispatch", "sell"),
    ("battery", "wear_price"),
]
_UNIT, _SERIES_UNITS = ("market", "unit"), ("market", "series_units")
_REWARD_UNIT = ("learning", "reward_unit")
_SIZES_OF_A_DRAW = ("low", "high", "mean", "sd", "peak")


class _NotConvertedError(Exception):
    """A price that cannot be written in the new unit."""


def conversion(old: str, new: str) -> float | None:
    """The factor from one unit of price to another, or None if we do not convert between them.

    That is so between currencies. It is also so between a price for energy and one for a watt and
    slot: `paper`'s 0.02 GBP/W would come to 20,000 GBP/MWh beside a user's real prices.
    """
    if price_unit(old).hourly != price_unit(new).hourly:
        return None
    try:
        return price_factor(old, new, slot_minutes=60)
    except InputError:
        return None


def in_new_unit(base: Document, changes: Mapping[tuple[str, ...], Any]) -> list[Change]:
    """What must change in the base, before a layer with these changes is put over it."""
    units = _units_of_series(base, changes)
    old, new = str(single(value_at(base, _UNIT))), str(single(changes.get(_UNIT)))
    try:
        factor = conversion(old, new)
    except InputError:  # one of the two is not given, or is no unit
        factor = 1.0
    if factor == 1:
        return [(_SERIES_UNITS, units or None)]

    converted: list[Change] = []
    for key in [*_PRICES, *_NEVER_SET_ASIDE]:
        price = value_at(base, key)
        for name in series_in(price):
            if _may_be_in(old, value_at(base, ("series", name))) and not _is_new(name, changes):
                units.setdefault(name, old)
        try:
            converted.append((key, _scaled(price, factor)))
        except _NotConvertedError:
            is_given = key in changes or key[:-1] in changes
            if key in _NEVER_SET_ASIDE and not is_given:
                raise InputError(
                    f"The inherited {'.'.join(key)} is in {old}, which is not converted to {new}. "
                    "Give it again, beside market.unit."
                ) from None
            converted.append((key, None))
    if factor is None:
        converted.append((_REWARD_UNIT, None))
    else:  # it is an amount of money, so only a change between euros and cents matters
        money = factor * per_watt_slot(new, 60) / per_watt_slot(old, 60)
        converted.append((_REWARD_UNIT, _scaled(value_at(base, _REWARD_UNIT), money)))
    return [*converted, (_SERIES_UNITS, units or None)]


def _units_of_series(base: Document, changes: Mapping[tuple[str, ...], Any]) -> Document:
    """The base's `market.series_units`, less the series that the layer gives anew."""
    units = value_at(base, _SERIES_UNITS)
    if not isinstance(units, dict):
        return {}
    return {name: unit for name, unit in units.items() if not _is_new(name, changes)}


def _is_new(name: str, changes: Mapping[tuple[str, ...], Any]) -> bool:
    keys = [("series", name), *(("series", name, kind) for kind in SERIES_KINDS)]
    return any(key in changes for key in keys)


def _may_be_in(unit: str, series: Any) -> bool:
    """No file has prices for a watt and a slot, so there the new unit is the first true one."""
    if series is None:
        return False
    file = value_at(series, ("file",))
    return price_unit(unit).hourly or file is None or is_reference(str(file))


def series_in(price: Any) -> list[str]:
    """The names of the series that a key takes its values from. A profile has no unit."""
    if isinstance(price, list):
        return [name for entry in price for name in series_in(entry)]
    if isinstance(price, str) and as_float(price) is None:
        return [spelt(price)]
    if isinstance(price, dict) and not _is_a(price, "distribution"):
        return [spelt(name) for name in price]
    return []


def _is_a(table: Document, kind: str) -> bool:
    return any(spelt(key) == kind and as_float(value) is None for key, value in table.items())


def _scaled(price: Any, factor: float | None) -> Any:
    """A price's numbers times the factor. Its series are converted when they have been read."""
    if isinstance(price, list):
        return [_scaled(entry, factor) for entry in price]
    if callable(price) or (isinstance(price, dict) and _is_a(price, "function")):
        raise _NotConvertedError
    if isinstance(price, dict) and _is_a(price, "distribution"):
        draw = {spelt(key): value for key, value in price.items()}
        if spelt(single(draw["distribution"])) in ("beta", "weibull"):
            draw.setdefault("peak", 1.0)
        sizes = {key: _scaled(draw[key], factor) for key in _SIZES_OF_A_DRAW if key in draw}
        return draw | sizes
    number = as_float(price)
    if number is None or number == 0:
        return price
    if factor is None:
        raise _NotConvertedError
    return float(f"{number * factor:.15g}")  # so that 82 EUR/MWh reads 0.082 EUR/kWh
