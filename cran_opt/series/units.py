"""Convert between units of price, of power and energy, and of carbon intensity."""

import re
from typing import NamedTuple

from cran_opt.series.unit_formats import CENTS, GRAMS, PRICE_WORDS, WATTS, complete_unit, money_of
from formulations.errors import InputError


class PriceUnit(NamedTuple):
    """`money` for `watts` held for an hour, or for a slot if not `hourly`."""

    money: str
    watts: float
    hourly: bool


def price_unit(unit: str) -> PriceUnit:
    """Understand a unit such as "EUR/MWh", "ct/kWh" or "GBP/W" (per watt held for a slot)."""
    known = complete_unit(unit)
    spelled = known.name if known and known.kind == "price" else unit.strip()
    # Any name will do for the money, since it is only compared with others.
    parts = re.fullmatch(r"([^/]+?)\s*(?:/|\bper\b|_per_|_)\s*(.+)", spelled, re.IGNORECASE)
    amount = complete_unit(parts[2]) if parts else None
    if parts is None or amount is None or amount.kind not in ("power", "energy"):
        raise InputError(
            f"{unit!r} is not a unit of price. Write a currency and one of /MWh, /kWh, /Wh or "
            '/W (per watt held for a slot), such as "EUR/MWh".'
        )
    watts = WATTS[amount.name.removesuffix("h")]
    return PriceUnit(money_of(parts[1]), watts, amount.kind == "energy")


def per_watt_slot(unit: str, slot_minutes: float | None) -> float:
    """The factor that turns a price in `unit` into money for a watt held for one slot."""
    price = price_unit(unit)
    if not price.hourly:
        return 1 / price.watts
    if slot_minutes is None:
        raise InputError(f"Prices in {unit} need the length of a slot. Set clock.slot_minutes.")
    return slot_minutes / 60 / price.watts


def price_factor(unit: str | None, market_unit: str, slot_minutes: float | None) -> float:
    """The factor that turns a series in `unit` into the market's unit.

    A series with no unit, or with only the market's own currency, is in the market's unit.
    An uncertain unit, such as "EUR/kWh?", is never converted, so it must be the market's.
    """
    if unit is None:
        return 1.0
    if unit.endswith("?"):
        _require_markets(unit.removesuffix("?"), market_unit)
        return 1.0
    found, wanted = complete_unit(unit), price_unit(market_unit).money
    if found and found.kind == "money":
        if _money_factor(found.name, wanted, unit, market_unit) != 1:
            raise InputError(
                f"The series is in {unit} and the market in {market_unit}, so it may not be per "
                f'the same energy. Set its unit in full, such as "{unit}/kWh" or "{unit}/MWh".'
            )
        return 1.0
    try:
        given = price_unit(unit).money
    except InputError:
        raise InputError(
            f"The series is in {unit!r}, which is not a unit of price. Choose another column, or "
            'set its unit to a currency per MWh, kWh or Wh, such as "EUR/MWh".'
        ) from None
    factor = _money_factor(given, wanted, unit, market_unit)
    return factor * per_watt_slot(unit, slot_minutes) / per_watt_slot(market_unit, slot_minutes)


def _require_markets(doubtful: str, market_unit: str) -> None:
    market = price_unit(market_unit)
    hints = [re.sub("^per ", f"{market.money}/", hint) for hint in doubtful.split(" or ")]
    if any(price_unit(hint) != market for hint in hints):
        raise InputError(
            f"The file does not show whether the series is in {' or '.join(hints)}, as it hints, "
            f'and the market is in {market_unit}. Set its unit, such as "{hints[0]}".'
        )


def _money_factor(given: str, wanted: str, unit: str, market_unit: str) -> float:
    if given == wanted or {given, wanted} <= {"c", "ct", "cent", "cents", "¢"}:
        return 1.0
    if wanted in CENTS.get(given, ()):
        return 0.01
    if given in CENTS.get(wanted, ()):
        return 100.0
    raise InputError(
        f"The series is in {unit} and the market in {market_unit}, and currencies are not "
        "converted. Choose another column, or correct market.unit or the series' unit."
    )


def watts_factor(unit: str | None, step_minutes: float) -> float:
    """The factor that turns power, or the energy of each step, into watts."""
    found = complete_unit(unit or "")
    if found is None or found.kind not in ("power", "energy"):
        fault = f"is in {unit!r}, which is not power or energy" if unit else "names no unit"
        raise InputError(f"The series {fault}. Set its unit to W, kW, MW, Wh, kWh or MWh.")
    watts = WATTS[found.name.removesuffix("h")]
    return watts * (60 / step_minutes) if found.kind == "energy" else watts


def carbon_factor(unit: str | None) -> float:
    """The factor that turns a carbon intensity into g/kWh."""
    found = complete_unit(unit or "")
    if found is None or found.kind != "carbon":
        fault = f"is in {unit!r}, which is not a known unit of carbon" if unit else "names no unit"
        raise InputError(
            f'The series {fault}. Set its unit to "g/kWh", "kg/kWh", "kg/MWh", "t/MWh" or "lb/MWh".'
        )
    mass, energy = found.name.split("/")
    return GRAMS[mass] * 1e3 / WATTS[energy.removesuffix("h")]


def is_amount(unit: str | None, name: str) -> bool | None:
    """Whether a value grows with the length of its interval, as energy does and power does not.

    It is None where neither the unit nor the column's name tells.
    """
    if unit and unit.endswith("?"):
        unit = None
    found = complete_unit(unit or "")
    if found is None or found.kind == "money":
        if unit == "count":
            return True
        return False if "/" in (unit or "") or PRICE_WORDS.search(name) else None
    if re.search(r"(?i)(/|per )\d* ?(s|min|h|hour|day)$", found.name):
        return False
    return bool(re.match(r"(?i)[kmgt]?(wh|j)", found.name))
