"""Find the units in a column's name or in a field, where a word may only look like one."""

import re

from cran_opt.series.scales import scales_a_unit
from cran_opt.series.table import kind_of
from cran_opt.series.unit_formats import PRICE_WORDS, Unit, find_units, whole_unit

_NUMBERED = re.compile(
    r"(pv|solar|wind|inv|inverter|turbine|wtg?|meter|string|site|plant|unit|house|home|building|"
    r"station|rrh|bs|bus|node|zone|area|farm|park|panel|array|roof|feeder|gen|customer|no\.?)"
    r"[\s_#-]+100?[\s_][kmg]w\w*$",
    re.IGNORECASE,
)
AMOUNTS = ("power", "energy")


def in_name(name: str) -> list[Unit]:
    """The units in a header such as "LBMP ($/MWHr)", "price_eur_mwh" or "Site energy Wh (B)"."""
    units = [unit for unit in find_units(name) if not is_a_word(name, unit)]
    if units and scales_a_unit(name):
        return [Unit(name, "unknown")]
    if any(unit.kind in AMOUNTS for unit in units) and not PRICE_WORDS.search(name):
        units = [unit for unit in units if not _is_in_a_title(name, unit)]
    plain = [unit for unit in units if not number_before(name, unit)]
    if any(unit.kind in AMOUNTS and _is_bracketed(name, unit) for unit in plain):
        return [unit for unit in plain if unit.kind not in AMOUNTS or _is_bracketed(name, unit)]
    if any(unit.kind not in ("money", "other") for unit in plain):
        return plain
    # After a number, a unit may be that of a scale ("0.1 kWh"), a rating or a numbered meter.
    for unit in units:
        number = number_before(name, unit)
        if not number or unit.kind == "other":
            continue
        written = Unit(number + name[unit.start : unit.end], "unknown")
        # "Inverter 10 kW" follows "Inverter 9 kW", but "Meter 100 Wh" may be a scale.
        is_label = _NUMBERED.search(name[: unit.end])
        is_scale = re.fullmatch(r"(1[0,.]*0|0[.,]0*1)\D?", number) and not is_label
        if is_scale or _is_bracketed(name, unit):
            plain.append(written)
        elif unit.kind != "power" or (not name[unit.end :] and not number[-1].isdigit()):
            plain.append(unit if re.fullmatch(r"\d+\D?", number) else written)
    return plain


def _is_in_a_title(name: str, unit: Unit) -> bool:
    """Whether a currency is part of a plant's name, as in "CAD building (kW)"."""
    if unit.kind != "money" or _is_bracketed(name, unit):
        return False
    return bool(re.match(r"[ _-]\w|\s*[(\[][kMG]?W[)\]]", name[unit.end :]))


def is_a_word(text: str, unit: Unit) -> bool:
    """Whether a short unit may mean something else here: W may be "west", and CT Connecticut."""
    written = text[unit.start : unit.end]
    if written in ("CT", "RP", "KR"):
        return True
    if written.lower() not in ("w", "kr", "ct", "rp", "ore", "cent"):
        return False
    before, after = text[: unit.start], text[unit.end :]
    leading = "in|power" if unit.kind == "power" else "in|price"
    if re.search(rf"(?i)(?<![a-z])({leading})[\s_]?$", before):
        return False
    return not re.match(r"\s*($|[()\[\],;])", after)


def is_a_proper_name(note: str, unit: Unit) -> bool:
    """Whether a currency in a note is part of a name: "Ron Smith", "Euro Solar GmbH"."""
    if note[unit.start : unit.end] not in ("Ron", "Euro", "Dollar", "Yen"):
        return False
    before, after = note[: unit.start], note[unit.end :]
    if PRICE_WORDS.search(note) or before.endswith("in "):
        return False
    return before.endswith(" by ") or bool(re.match(" [A-Z][a-z]", after))


def _is_bracketed(text: str, unit: Unit) -> bool:
    return bool(re.search(r"[(\[（][^)\]）]*$", text[: unit.start]))


def number_before(text: str, unit: Unit) -> str:
    """The number that a unit follows. The end of a name, as in "DK1 MWh", is none, nor a date."""
    found = re.search(r"(?<![^\W_])\d[\d.,]*(?<=\d)[\s_]?$|\d+$", text[: unit.start])
    return found[0] if found and not re.fullmatch(r"([\d.]+\.)?(19|20)\d\d[\s_]", found[0]) else ""


def in_field(text: str) -> list[Unit]:
    """What is given as a unit is one, whether or not we know it."""
    if kind_of(text) in ("empty", "number") and not whole_unit(text):
        return []
    return in_name(text) or [Unit(text[:60], "unknown")]
