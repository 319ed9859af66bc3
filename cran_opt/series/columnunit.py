"""Find the unit that a file gives a column, wherever it gives it.

A unit that we cannot convert is kept as it was written. A scenario then refuses the series,
where it would take a price with no unit to be in the market's.
"""

import re
from collections.abc import Iterable, Iterator

from cran_opt.series.numbertext import spelling
from cran_opt.series.rows import distinct_cells
from cran_opt.series.table import Column, Table, kind_of, listing, words_of
from cran_opt.series.timecolumns import is_time_like
from cran_opt.series.unittext import CENTS, LONGEST_TEXT, PRICE_WORDS, Unit, find_units, whole_unit
from formulations.errors import InputError

MAX_NOTES = 5_000

_UNIT_WORD = re.compile(
    "units?|uom|einheit|eenheid|unité|unidade?|unità|enhe[dt]|yksikkö|jednost?ka|"
    "currency|ccy|währung|valuta|devise|moneda"
)
# Beside a word for "unit", these do not make it the unit of something else.
_PLAIN_WORD = re.compile(
    "meta|metadata|data|info|header|attr(ibute)?s|properties|response|results?|series|"
    "of|measure(ment)?|name|code|symbol|values?|energy|power|prices?|quantity"
)
_QUANTITY_WORDS = re.compile("energ|volum|consum|produc|generat|usage|load|quantity", re.I)
_SCALE = re.compile(
    r"(?<![^\W\d_])[x×*]\s?(1[0,. ]*0|0[.,]0*1)\b|10\^|\b1e-?\d|['’]000|\b000s|"
    "thousand|million|tausend|tenths|hundredths",
    re.IGNORECASE,
)
_AMOUNTS = ("power", "energy")


def read_unit(table: Table, column: Column) -> str | None:
    """The nearest whole unit. A currency in one place is joined to "per kWh" in another."""
    own, general = _in_notes(table, column)
    places = [
        _in_cells(table, column),
        [unit for label in column.labels if (unit := whole_unit(label))],
        [unit for name in (column.name, *column.labels) for unit in _in_name(name)],
        _in_other_columns(table, column),
        own,
        general,
        _in_name(table.name),
    ]
    is_price = bool(PRICE_WORDS.search(column.name))
    is_quantity = not is_price and bool(_QUANTITY_WORDS.search(column.name))
    said: list[Unit] = []
    unit = None
    for units in places:
        if said:  # so far there is a part of a price, which these cannot complete
            units = [one for one in units if one.kind not in ("power", "other")]
        elif is_quantity and any(one.kind in _AMOUNTS for one in units):
            units = [one for one in units if one.kind not in ("money", "price")]
        said += units
        unit = _joined(said, column, is_price)
        if unit and unit.kind not in ("money", "per"):
            break
    return unit.name if unit else None


def _joined(units: list[Unit], column: Column, is_price: bool) -> Unit | None:
    """The one unit that these statements make."""

    def only(names: Iterable[str]) -> str | None:
        distinct = list(dict.fromkeys(names))
        if len(distinct) > 1:
            raise InputError(
                f"The file gives several units that may be that of {column.name!r}: "
                f"{listing(distinct)}. Set unit to the right one."
            )
        return distinct[0] if distinct else None

    def named(*kinds: str) -> list[str]:
        return [unit.name for unit in units if unit.kind in kinds]

    if ratio := only(named("price", "carbon")):
        top, bottom = ratio.split("/")
        if named("price"):  # "EUR" agrees with "ct/kWh"
            only([top, *(money for money in named("money") if money not in CENTS.get(top, ()))])
        only([f"per {bottom}", *named("per")])
        return next(unit for unit in units if unit.name == ratio)
    if named("unknown"):
        return next(unit for unit in units if unit.kind == "unknown")
    wholes = {whole for money in named("money") for whole in CENTS.get(money, ())}
    money = only(money for money in named("money") if money not in wholes)
    pers = named("per") + [f"per {name}" for name in named("energy") if money or is_price]
    if per := only(pers):
        return Unit(per.replace("per ", f"{money}/"), "price") if money else Unit(per, "per")
    if money:
        return Unit(money, "money")
    name = only(named(*_AMOUNTS)) or next(iter(named("other")), None)
    return next((unit for unit in units if unit.name == name), None)


def _in_cells(table: Table, column: Column) -> list[Unit]:
    written: dict[str, int] = {}
    for shape, rows in column.shapes.groups() if column.is_text else ():
        if (found := spelling(shape)) and found.unit:
            written.setdefault(found.unit, int(rows[0]))
    if len(written) > 1:
        cells = (f"{column.cell(row)!r} in {table.place(row)}" for row in written.values())
        raise InputError(f"{column.name!r} mixes units: {', '.join(cells)}. Convert them to one.")
    return [unit for text in written for unit in _in_field(text)]


def _in_name(name: str) -> list[Unit]:
    """The units in a header such as "LBMP ($/MWHr)", "price_eur_mwh" or "Site energy Wh (B)"."""
    units = [unit for unit in find_units(name) if not _is_a_word(name, unit)]
    if units and _SCALE.search(name):
        return [Unit(name, "unknown")]
    plain = [unit for unit in units if not _number_before(name, unit)]
    if any(unit.kind in _AMOUNTS and _is_bracketed(name, unit) for unit in plain):
        return [unit for unit in plain if unit.kind not in _AMOUNTS or _is_bracketed(name, unit)]
    if any(unit.kind not in ("money", "other") for unit in plain):
        return plain
    # After a number, a unit may be that of a scale ("0.1 kWh"), a rating or a numbered meter.
    for unit in units:
        number = _number_before(name, unit)
        if not number or unit.kind == "other":
            continue
        written = Unit(number + name[unit.start : unit.end], "unknown")
        if re.fullmatch(r"(1[0,.]*0|0[.,]0*1)\D?", number) or _is_bracketed(name, unit):
            plain.append(written)
        elif unit.kind != "power" or (not name[unit.end :] and not number[-1].isdigit()):
            plain.append(unit if re.fullmatch(r"\d+\D?", number) else written)
    return plain


def _is_a_word(text: str, unit: Unit) -> bool:
    """Whether a short unit may mean something else here: W may be "west", and CT Connecticut."""
    written = text[unit.start : unit.end]
    if written in ("CT", "RP", "KR"):
        return True
    if written.lower() not in ("w", "kr", "ct", "rp", "ore", "cent"):
        return False
    leading = "in|power" if unit.kind == "power" else "in|price"
    is_announced = re.search(rf"(?i)(?<![a-z])({leading})[\s_]?$", text[: unit.start])
    return not is_announced and not re.match(r"\s*($|[()\[\],;])", text[unit.end :])


def _is_bracketed(text: str, unit: Unit) -> bool:
    return bool(re.search(r"[(\[（][^)\]）]*$", text[: unit.start]))


def _number_before(text: str, unit: Unit) -> str:
    """The number that a unit follows. The end of a name, as in "DK1 MWh", is none, nor a date."""
    found = re.search(r"(?<![^\W_])\d[\d.,]*(?<=\d)[\s_]?$|\d+$", text[: unit.start])
    return found[0] if found and not re.fullmatch(r"([\d.]+\.)?(19|20)\d\d[\s_]", found[0]) else ""


def _in_field(text: str) -> list[Unit]:
    """What is given as a unit is one, whether or not we know it."""
    if kind_of(text) in ("empty", "number") and not whole_unit(text):
        return []
    return _in_name(text) or [Unit(text[:60], "unknown")]


def _in_other_columns(table: Table, column: Column) -> list[Unit]:
    """The units in columns such as "Unit" and "Currency", or in any that holds nothing else."""
    others = _other_values(table, column)
    found: dict[int, list[Unit]] = {}
    for index, other in enumerate(table.columns):
        if other.kind != "text" or other is column:
            continue
        subject = _subject(other.name)
        if subject is None and not all(len(c) > 1 and whole_unit(c) for c in other.sample):
            continue
        about = {word for word in other.words if not _UNIT_WORD.fullmatch(word)}
        is_ours = bool(about) and about <= set(column.words)
        if about and not is_ours and any(about <= set(one.words) for one in others):
            continue
        cells = [cell for cell in distinct_cells(other) if kind_of(cell) != "empty"]
        # "Generating unit" names a plant.
        read = _in_field if subject == [] or is_ours else _in_name
        units = [unit for cell in cells[:100] for unit in read(cell)]
        if len({unit.name for unit in units}) > 1 and len(cells) > 1:
            raise InputError(
                f"{column.name!r} mixes units: {other.name!r} is {listing(cells)}. "
                "Convert them to one, or keep one with where."
            )
        found[index] = units
    # Where each column of values has its own, it follows that column.
    beside = found.get(table.columns.index(column) + 1, [])
    if others and any(unit.kind != "money" for unit in beside):
        return beside + [unit for units in found.values() for unit in units if unit.kind == "money"]
    return [unit for units in found.values() for unit in units]


def _other_values(table: Table, column: Column) -> list[Column]:
    return [
        other
        for other in table.columns
        if other is not column and other.kind == "number" and not is_time_like(other)
    ]


def _subject(label: str) -> list[str] | None:
    """What a label such as "elevation_unit" gives the unit of, or None if it gives no unit."""
    words = [word for word in words_of(label) if not _PLAIN_WORD.fullmatch(word)]
    if "unit" in words and PRICE_WORDS.search(label.lower().partition("unit")[2]):
        return None  # a "unit price"
    subject = [word for word in words if not _UNIT_WORD.fullmatch(word)]
    return subject if len(subject) < len(words) else None


def _in_notes(table: Table, column: Column) -> tuple[list[Unit], list[Unit]]:
    """The units that titles, legends and metadata give this column, and those they give to none."""
    ours, whole = _mention([column.name]), _mention([table.name])
    theirs = _mention([other.name for other in _other_values(table, column)])
    own: list[Unit] = []
    general: list[Unit] = []
    for note in list(dict.fromkeys(table.notes))[:MAX_NOTES]:
        for words, units in _statements(note[:LONGEST_TEXT], ours, whole):
            here = max((len(name) for name in ours.findall(words)), default=0)
            # "wind speed" holds "wind", but is another column.
            if here and not any(ours.search(n) and len(n) > here for n in theirs.findall(words)):
                own += units
            elif not theirs.search(words):
                general += [unit for unit in units if _may_be_general(whole.sub("", words), unit)]
    return own, general


def _mention(names: list[str]) -> re.Pattern[str]:
    """A pattern for any of these names. One as short as "P" must match in its letter case."""
    stems = {re.split(r" [(\[]", name)[0].rpartition(".")[2] for name in names} - {""}
    patterns = [
        f"(?i:{re.escape(stem)}s?)" if len(stem) > 2 else re.escape(stem)
        for stem in sorted(stems, key=len, reverse=True)
    ]
    return re.compile(rf"(?<![^\W_])(?:{'|'.join(patterns) or '(?!)'})(?![^\W_])")


def _statements(
    note: str, ours: re.Pattern[str], whole: re.Pattern[str]
) -> Iterator[tuple[str, list[Unit]]]:
    """Each unit in a note, with the words that lead up to it.

    `ours` matches the column's name, and `whole` the table's.
    """
    units = [unit for unit in find_units(note) if not _is_a_word(note, unit)]
    field = re.fullmatch(r"([^:=]+)[:=]\s*(.+)", note) or re.fullmatch(r"[#\s]*(\S+) (\S+)", note)
    if field and len(units) < 2 and len(field[2].split()) < 4:
        subject = _subject(whole.sub(" ", ours.sub(" ", field[1])))
        if subject == [] or (subject and ours.search(field[1])):
            yield field[1], _in_field(field[2])
            return
    start = 0
    for unit in units:
        words, after = note[start : unit.start], note[unit.end :]
        start = unit.end
        # "Capacity (kW): 5" and "a 5 kW array" give the unit of another number.
        has_value = re.fullmatch(r"[)\]]?[\s:=]*(?!(19|20)\d\d\b)-?\d[\d.,]*\s*", after)
        if has_value or _number_before(note, unit):
            if unit.kind == "price":  # a fee, or the prices of "zone 1": the user must say which
                yield words, [Unit(note[max(unit.start - 30, 0) : unit.end + 10], "unknown")]
        elif _SCALE.search(words):
            yield words, [Unit(note[:60], "unknown")]
        else:
            yield words, [unit]


def _may_be_general(words: str, unit: Unit) -> bool:
    """Whether a unit in a note that names no column is that of the table's values."""
    subject = _subject(words)
    if unit.kind in ("price", "carbon", "money", "per") or subject == []:
        return True
    if unit.kind == "unknown":
        return "/" in unit.name or bool(_SCALE.search(unit.name))
    is_announced = re.search(r"(?i)(^|\bin|[(\[,:])[#\s]*$", words)
    is_rating = re.search("(?i)capacity|size|rated|nominal|peak|installed", words)
    return unit.kind in _AMOUNTS and bool(is_announced) and not subject and not is_rating
