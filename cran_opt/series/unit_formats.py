"""The ways in which units are written: find them in text, and give each its usual spelling."""

import re
from functools import lru_cache
from typing import Literal, NamedTuple

# Hundredths, and the currencies that each can be a part of.
CENTS = {
    **dict.fromkeys(["c", "ct", "cent", "cents", "¢"], ("EUR", "USD", "AUD", "CAD", "NZD")),
    **dict.fromkeys(["eurocent", "snt"], ("EUR",)),
    **dict.fromkeys(["p", "pence"], ("GBP",)),
    **dict.fromkeys(["øre", "öre", "ore"], ("DKK", "NOK", "SEK")),
    "rp": ("CHF",),
}
GRAMS = {"g": 1.0, "kg": 1e3, "t": 1e6, "lb": 453.59237}
WATTS = {"mW": 1e-3, "W": 1.0, "kW": 1e3, "MW": 1e6, "GW": 1e9, "TW": 1e12}
PRICE_WORDS = re.compile(r"price|pr[ei]+s\b|prix|precio|preço|prezzo|prijs|tarif|lb?mp", re.I)
SCALE_KEY = re.compile(
    r"(multiplier|divisor|(?<!time)(?<!time.)scal(e|ing)(.?factor)?|unit.?exponent)$", re.IGNORECASE
)
LONGEST_TEXT = 1000  # how much of a name or a note is searched

_CARBON_WORDS = re.compile("co[2₂]|carbon|emission|intensity", re.IGNORECASE)
_MONEY_NAMES = {
    "EUR": "€ euro euros",
    "USD": "$ us$ dollar dollars",
    "GBP": "£",
    "AUD": "a$ au$",
    "CAD": "c$ ca$",
    "NZD": "nz$",
    "BRL": "r$",
    "JPY": "円 yen",
    "PLN": "zł",
    "CZK": "kč",
    "INR": "₹",
    "KRW": "₩",
    "eurocent": "c€ ct€ €c €ct €cent €cents eurocents eurct",
    "p": "gbx",
    "ct": "cts",
}
_MONEY_OF = {name: money for money, names in _MONEY_NAMES.items() for name in names.split()}
_CODES = "EUR|USD|GBP|DKK|NOK|SEK|CHF|PLN|CZK|HUF|RON|AUD|CAD|NZD|JPY|CNY|INR|BRL|MYR|SGD|ZAR"
_DOLLARS = "USD|AUD|CAD|NZD|SGD|HKD"
# In small letters, some of these are words.
_RARER_CODES = "BGN|TRY|KRW|MXN|RUB|UAH|RSD|ISK|HKD|TWD|THB|PHP|IDR|VND|CLP|COP|ARS|ILS|AED|RMB"
_MONEY_WORDS = sorted({*_MONEY_OF, *CENTS, "kr", "¥"} - {"c", "p"}, key=len, reverse=True)

# A word also starts or ends where small letters turn to capitals, as in "SolarMWh".
_LETTER = r"[^\W\d_]"
_HUMP = r"(?-i:(?<=[a-z])(?=[A-Z]))"
_START, _END = rf"(?:(?<!{_LETTER})|(?<=price)|{_HUMP})", rf"(?:(?!{_LETTER})|{_HUMP})"
_GAP = r"[\s_.·⋅∙×*-]{0,3}"
_PER_WORD = rf"(?:per:?|pr\.|(?:pro|par|por|je)(?:{_END}|(?=[kmg]w))){_GAP}"
_PER = rf"(?:\s?/\s?|{_GAP}{_PER_WORD})"

# Letters before a sign change its meaning, as in "HK$" and "k€".
_MONEY = (
    rf"(?:\$ ?(?:{_DOLLARS})|{_START}(?:(?:{_DOLLARS}) ?\$|{_CODES}|(?-i:{_RARER_CODES})|"
    rf"{'|'.join(map(re.escape, _MONEY_WORDS))}"
    r"|[a-z]{1,2}[$€£])|[$€£¢¥₹₩円])"
)
_GAS = r"(?:of[\s_])?co[2₂](?:[\s_.-]?(?:equivalents?|equiv|eq|äq|e))?"
_MASS = r"kg|kilogram(?:me)?s?|g|gr|gram(?:me)?s?|lbs?|pounds?|t|tonnes?|metric[\s_]ton(?:ne)?s?"
_WATT = (
    r"(?P<prefix>[kmgt]?(?=w(?!att))|(?:kilo|mega|giga|milli)?(?=[\s-]?watt))(?:[\s-]??watts?|w)"
    rf"(?P<hour>{_GAP}(?:hours?|hrs?|h|stunden?)|/h(?:our|r)?{_END})?"
    r"(?P<each_hour>/h(?:our|r)?)?(?:[ _]?(?:ac|dc|el)|(?-i:(?<=W)e))??"
)
_ENERGY = rf"{_WATT}(?:\s?\^?[-−⁻][1¹])?(?!/[^\W_]){_END}"
_HOURLY = rf"(?=[\w\s-]{{0,9}}w(?:atts?)?{_GAP}(?:h|stund))"  # "p_kw" is a power, not pence
_FOREIGN_ENERGY = "[кмг]?вт|[千兆]瓦|度|mm?btu|[mg]j|therm"
_IRRADIANCE = r"k?wh?(?:/m\^?[2²]|[ _]m-2)"
_JOULES = r"(?-i:[kMG]J)(?:/m\^?[2²])?"
_OTHER = rf"{_IRRADIANCE}|{_JOULES}|m/s|km/h|%|°\s?[cf]|deg(?:rees?|_?[cf])?"
_CARBON = (
    rf"{_START}(?:{_GAS}[ _])?(?<!short )(?![gt]w)(?P<mass>{_MASS})(?:{_GAP}\(?{_GAS}\)?)?\.?"
    rf"(?:{_PER}|{_GAP}){_HOURLY}{_ENERGY}(?:[ _]{_GAS})?"
)
# What stands before or after a unit and changes its size, as in "k EUR", "uW" and "kW·min".
_MULTIPLE = re.compile(
    r"((?<![^\W_])(k|(?<!\d[ _])m|(?i:mio|mn|tsd)\.?)|((?<=[(\[])|(?<=in ))[KMT])[ _-]$"
)
_PREFIX = re.compile(
    rf"(?<!{_LETTER})([a-z]|da|(?i:kilo|mega|giga|tera|milli|micro|nano|pico)[ _-]?)$"
)
_DURATION = re.compile(
    rf"(?:{_GAP}(?:sec(?:ond)?s?|min(?:ute)?s?)|[ _.]s|-(?:s|days?|months?|yr|years?)|"
    rf"[·⋅∙*]{_LETTER}+){_END}",
    re.IGNORECASE,
)

Kind = Literal["price", "carbon", "per", "money", "power", "energy", "other", "unknown", "hint"]
# Where several match at one place, the first counts.
_FORMS: list[tuple[Kind, str]] = [
    ("carbon", _CARBON),
    ("unknown", rf"(?:short )?(?:{_LETTER}{{1,12}}{_GAP})?{_GAS}{_PER}[^\W_]+"),
    ("price", rf"(?P<money>{_MONEY})\.?(?:{_PER}|{_GAP}){_ENERGY}"),
    ("price", rf"{_START}(?P<money>[cp])(?:{_PER}|[ _]){_HOURLY}{_ENERGY}"),
    ("other", rf"(?:{_START}|(?=[%°]))(?:{_OTHER}){_END}"),
    ("price", rf"(?<!{_LETTER})(?P<money>{_LETTER}{{1,10}})\.?\s?/\s?{_ENERGY}"),
    ("per", rf"(?:/\s?|{_START}{_PER_WORD}){_ENERGY}"),
    ("power", rf"(?:{_START}|(?<!pea)(?=kwh|(?-i:kW|[MG]Wh|mwh))){_WATT}(?!{_PER}[^\W_]){_END}"),
    ("unknown", rf"(?:{_MONEY}|{_START}(?:[kmg]wh?|wh)){_PER}[^\W_][\w/^²]*"),
    ("unknown", rf"(?<!{_LETTER}){_LETTER}{{0,10}}\.?{_PER}(?:{_FOREIGN_ENERGY})\w*"),
    ("unknown", rf"{_START}(?:(?-i:u)|[µμ]|micro|nano|pico|tera)w(?:atts?|h)?{_END}"),
    ("unknown", rf"{_START}(?:(?-i:[kM]?Ws)|[km]?w(?:att)?(?:sec|min)(?:ond|ute)?s?){_END}"),
    ("unknown", rf"{_START}[cp]{_PER}unit"),
    ("money", rf"(?P<money>{_MONEY})(?:{_END}|(?<!{_LETTER}))"),
    # "(c)" before more text is a copyright.
    ("money", r"(?:(?<=[(\[])|(?<=\bin ))(?P<money>(?-i:p(?=[)\]]|$)|c(?=[)\]]?$)))"),
]


class Unit(NamedTuple):
    """A unit in some text. One that is "other" or "unknown" is spelled as it was written.

    A "hint" is a price's unit, or a part of one, that may belong to another column.
    """

    name: str
    kind: Kind
    start: int = 0
    end: int = 0


@lru_cache(maxsize=4096)
def find_units(text: str) -> tuple[Unit, ...]:
    """Every unit in the text, from left to right."""
    text = text[:LONGEST_TEXT]
    matches = [(kind, match) for kind, form in _FORMS for match in re.finditer(form, text, re.I)]
    units: list[Unit] = []
    for kind, match in sorted(matches, key=lambda pair: pair[1].start()):
        if (not units or match.start() >= units[-1].end) and not _starts_with_a_label(match):
            units.append(_with_factors(text, Unit(*_spelled(kind, match), *match.span())))
    return tuple(units)


def _with_factors(text: str, unit: Unit) -> Unit:
    """The unit, or an unknown one that takes in the prefix or the duration beside it."""
    if unit.kind == "other":
        return unit
    before = _MULTIPLE.search(text, 0, unit.start)
    if unit.name in ("W", "Wh"):
        before = before or _PREFIX.search(text, 0, unit.start)
    after = _DURATION.match(text, unit.end) if unit.name.endswith("W") else None
    if not before and not after:
        return unit
    start, end = before.start() if before else unit.start, after.end() if after else unit.end
    return Unit(text[start:end], "unknown", start, end)


def _starts_with_a_label(match: re.Match[str]) -> bool:
    """Whether a letter is no part of the unit, as in "Phase C kWh", unlike in "price_c_kwh"."""
    if match[0] == match.string or not re.match(r"(?i)[cpgt][\s_.-]+[kmg]?w", match[0]):
        return False
    subject = PRICE_WORDS if match[0][0] in "cpCP" else _CARBON_WORDS
    return not subject.search(match.string)


def complete_unit(text: str) -> Unit | None:
    """The unit that the entire text is, in brackets or not."""
    text = " ".join(text.strip(" ()[]").split())
    units = find_units(text) if len(text) < 60 else ()
    return units[0] if units and (units[0].start, units[0].end) == (0, len(text)) else None


def as_unit(text: str) -> str | None:
    """The usual spelling of `text`, if all of it is a unit that we know."""
    unit = complete_unit(text)
    return unit.name if unit and unit.kind != "unknown" else None


def money_of(text: str) -> str:
    """The usual spelling of a currency."""
    if text.strip() == "GBp":  # as traders write pence
        return "p"
    word = text.strip().lower()
    if re.fullmatch(_DOLLARS, word.strip("$ "), re.IGNORECASE):
        return word.strip("$ ").upper()
    return _MONEY_OF.get(word) or (word if word in CENTS else word.upper())


def _spelled(kind: Kind, match: re.Match[str]) -> tuple[str, Kind]:
    if kind in ("other", "unknown"):
        return match[0], kind
    if kind == "money":
        return money_of(match["money"]), kind
    amount = _power(match) + ("h" if match["hour"] and not match["each_hour"] else "")
    if kind == "power":
        if "/" in (match["hour"] or ""):  # "kW/h" is a slip for either kW or kWh
            return match[0], "unknown"
        return amount, "energy" if amount.endswith("h") else "power"
    if kind == "carbon":
        return f"{_mass(match['mass'])}/{amount}", kind
    # "Price/kWh" names no currency.
    if kind == "per" or PRICE_WORDS.search(match["money"]) or match["money"].lower() == "cost":
        return f"per {amount}", "per"
    return f"{money_of(match['money'])}/{amount}", kind


def _power(match: re.Match[str]) -> str:
    prefix = match["prefix"].casefold()
    # "mw" and "mwh" mean mega.
    if prefix == "milli" or match.string.startswith("mW", match.start("prefix")):
        return "mW"
    return {"": "W", "k": "kW", "m": "MW", "g": "GW", "t": "TW"}[prefix[:1]]


def _mass(word: str) -> str:
    return {"k": "kg", "g": "g", "l": "lb", "p": "lb", "t": "t", "m": "t"}[word.casefold()[0]]
