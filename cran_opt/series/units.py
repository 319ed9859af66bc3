"""Units of price, power and energy: find them in a header, and convert between them."""

import re
from typing import NamedTuple

from cran_opt.series.unittext import GRAMS, WATTS, whole_unit
from formulations.errors import InputError

_WATTS = {"mW": 1e-3, "W": 1.0, "kW": 1e3, "MW": 1e6, "GW": 1e9}
_SYMBOLS = {"€": "EUR", "euro": "EUR", "euros": "EUR", "$": "USD", "us$": "USD", "£": "GBP"}
_SYMBOLS |= {"a$": "AUD", "c$": "CAD", "nz$": "NZD", "r$": "BRL", "円": "JPY", "zł": "PLN"}
# Hundredths, and the currencies that each can be a part of.
_CENTS = {
    **dict.fromkeys(
        ["c", "ct", "cent", "cents", "eurocent", "¢"], ("EUR", "USD", "AUD", "CAD", "NZD")
    ),
    **dict.fromkeys(["p", "pence"], ("GBP",)),
    **dict.fromkeys(["øre", "öre", "ore"], ("DKK", "NOK", "SEK")),
    "rp": ("CHF",),
    "snt": ("EUR",),
}
_CODES = "EUR|USD|GBP|DKK|NOK|SEK|CHF|PLN|CZK|HUF|RON|AUD|CAD|NZD|JPY|CNY|INR|BRL|MYR|SGD|ZAR"
_MONEY = "|".join([_CODES, *map(re.escape, sorted([*_SYMBOLS, *_CENTS], key=len, reverse=True))])
_AMOUNT = r"(?P<prefix>[kmg]?)w(?P<hour>[ ·-]?h(?:r|our)?)?"
_PER = r"\s*(?:/|_|\bper\b|_per_)\s*"
_PRICE = rf"(?P<money>{_MONEY}|[^\W\d_]{{1,10}}(?=\s*/))\.?{_PER}{_AMOUNT}"
_OTHER_UNITS = r"k?wh?/m\^?[2²]|m/s|km/h|%|°\s?[cf]|deg\w*"


class PriceUnit(NamedTuple):
    """`money` for `watts` held for an hour, or for a slot if not `hourly`."""

    money: str
    watts: float
    hourly: bool


def price_unit(unit: str) -> PriceUnit:
    """Understand a unit such as "EUR/MWh", "ct/kWh" or "GBP/W" (per watt held for a slot)."""
    match = re.fullmatch(rf"(?P<money>[^/]+?){_PER}{_AMOUNT}", unit.strip(), re.IGNORECASE)
    if not match:
        raise InputError(
            f"{unit!r} is not a unit of price. Write a currency and one of /MWh, /kWh, /Wh or "
            '/W (per watt held for a slot), such as "EUR/MWh".'
        )
    return PriceUnit(_money(match["money"]), _WATTS[_power(match)], bool(match["hour"]))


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

    A series with no unit, or with only a currency, is per the same amount as the market.
    """
    if unit is None:
        return 1.0
    only_money = re.fullmatch(_MONEY, unit, re.IGNORECASE)
    given = _money(unit) if only_money else price_unit(unit).money
    wanted = price_unit(market_unit).money
    if given == wanted:
        factor = 1.0
    elif wanted in _CENTS.get(given, ()):
        factor = 0.01
    elif given in _CENTS.get(wanted, ()):
        factor = 100.0
    else:
        raise InputError(
            f"The series is in {unit} and the market in {market_unit}, and currencies are not "
            "converted. Choose another column, or correct market.unit or the series' unit."
        )
    if only_money:
        return factor
    return factor * per_watt_slot(unit, slot_minutes) / per_watt_slot(market_unit, slot_minutes)


def watts_factor(unit: str | None, step_minutes: float) -> float:
    """The factor that turns power, or the energy of each step, into watts."""
    match = re.fullmatch(_AMOUNT, (unit or "").strip(), re.IGNORECASE)
    if not match:
        found = f"is in {unit!r}, which is not power or energy" if unit else "names no unit"
        raise InputError(f"The series {found}. Set its unit to W, kW, MW, Wh, kWh or MWh.")
    return _WATTS[_power(match)] * (60 / step_minutes if match["hour"] else 1)


def carbon_factor(unit: str | None) -> float:
    """The factor that turns a carbon intensity into g/kWh."""
    found = whole_unit(unit or "")
    if found is None or found.kind != "carbon" or not found.name.endswith("h"):
        fault = f"is in {unit!r}, which is not a known unit of carbon" if unit else "names no unit"
        raise InputError(
            f'The series {fault}. Set its unit to "g/kWh", "kg/kWh", "kg/MWh", "t/MWh" or "lb/MWh".'
        )
    mass, energy = found.name.split("/")
    return GRAMS[mass] * 1e3 / WATTS[energy.removesuffix("h")]


def is_amount(unit: str | None) -> bool:
    """Whether a value grows with the length of its interval, as energy does and power does not."""
    return bool(re.fullmatch(r"[kmg]?wh(/m\^?[2²])?", unit or "", re.IGNORECASE))


def as_unit(text: str) -> str | None:
    """The usual spelling of `text`, if the whole of it is a unit."""
    text = text.strip(" ()[]")
    if match := re.fullmatch(_PRICE, text, re.IGNORECASE):
        return f"{_money(match['money'])}/{_amount(match)}"
    if match := re.fullmatch(_AMOUNT, text, re.IGNORECASE):
        return _amount(match)
    if re.fullmatch(_CODES, _money(text)):
        return _money(text)
    return text if re.fullmatch(_OTHER_UNITS, text, re.IGNORECASE) else None


def unit_in_name(name: str) -> str | None:
    """The unit in a header such as "LBMP ($/MWHr)", "price_eur_mwh" or "SolarMWh"."""
    for bracketed in re.findall(r"[(\[（]([^()\[\]（）]*)[)\]）]", name):
        if unit := as_unit(bracketed):
            return unit
    if price := re.search(rf"(?<![^\W_])(?:{_PRICE})(?![^\W_])", name, re.IGNORECASE):
        return as_unit(price[0])
    if price := re.search(rf"({_CODES}|Eur|Usd|Gbp) ?(?:[Pp]er)?([kKM]W[hH])", name):
        return as_unit(f"{price[1]}/{price[2]}")
    words = re.split(r"[\s_,]+", name.strip())
    if len(words) > 1 and words[-2].lower() == "per":  # a price in no known currency
        return as_unit(f"{words[-3]}/{words[-1]}") if len(words) > 2 else None
    joined = re.search(rf"(?<=[a-z0-9])(?:[kMG]Wh?|{_CODES})$", words[-1])
    return as_unit(words[-1]) or (as_unit(joined[0]) if joined else None)


def unit_in_notes(name: str, notes: list[str]) -> str | None:
    """The unit that a legend gives a column: "electricity in kW", "P: PV system power (W)"."""
    label = rf"(?<!\w){re.escape(name)}"
    for note in notes:
        if (said := re.search(rf"{label} in ([^\s,;]+)", note)) and (unit := as_unit(said[1])):
            return unit
        if (said := re.match(rf"[#\s\d.]*{label}[:.\s](.*)", note)) and (
            unit := unit_in_name(said[1])
        ):
            return unit
    return None


def _money(text: str) -> str:
    word = text.strip().lower()
    return _SYMBOLS.get(word) or (word if word in _CENTS else word.upper())


def _power(match: re.Match[str]) -> str:
    if match.string.startswith("mW", match.start("prefix")):  # but "mw" and "mwh" mean mega
        return "mW"
    return {"": "W", "k": "kW", "m": "MW", "g": "GW"}[match["prefix"].casefold()]


def _amount(match: re.Match[str]) -> str:
    return _power(match) + ("h" if match["hour"] else "")
