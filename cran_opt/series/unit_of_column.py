"""Find the unit that a file gives a column, wherever it gives it.

A unit that we cannot convert is kept as it was written. A scenario then refuses the series,
where it would take a price with no unit to be in the market's. A price's unit that may be another
column's is kept with a question mark, and a scenario accepts it only if it is the market's.
"""

import re
from collections.abc import Iterable, Iterator

from cran_opt.series.number_formats import spelling
from cran_opt.series.table import Column, Table, kind_of, listing, words_of
from cran_opt.series.table_rows import distinct_cells
from cran_opt.series.time_columns import is_time_like
from cran_opt.series.unit_formats import (
    CENTS,
    LONGEST_TEXT,
    PRICE_WORDS,
    SCALE_KEY,
    Unit,
    complete_unit,
    find_units,
)
from formulations.errors import InputError

MAX_NOTES = 5_000

_UNIT_WORD = re.compile(
    "units?|uom|einheit|eenheid|unité|unidade?|unità|enhe[dt]|yksikkö|jednost?ka|"
    "currency|ccy|währung|valuta|devise|moneda"
)
# Beside a word for "unit", these do not make it the unit of something else.
_PLAIN_WORD = re.compile(
    "meta|metadata|data|info|header|attr(ibute)?s|properties|response|results?|series|"
    "of|measure(ment)?|name|code|symbol|values?|energy|power|prices?|quantity|"
    "numerator|denominator"
)
_QUANTITY_WORDS = re.compile(
    "energ|volum|consum|produc|generat|usage|load|quantity|demand|yield|verbrauch|forbru|"
    "carbon|co2|emission|(?<![a-z])(pv|solar|sun|wind)(?![a-z])",
    re.IGNORECASE,
)
_RATING_WORDS = re.compile("capacity|size|rated|nominal|peak|installed", re.IGNORECASE)


def read_unit(table: Table, column: Column) -> str | None:
    """The nearest complete unit. A currency in one place is joined to "per kWh" in another."""
    # A series that was read before keeps its question mark.
    for text in (*column.labels, *_notes(table)):
        if text.endswith("?") and complete_unit(text[:-1].removeprefix("unit: ").split(" or ")[0]):
            return text.removeprefix("unit: ")
    if scale := _scale_in_notes(table, column):
        return scale[:60]
    is_price = bool(PRICE_WORDS.search(column.name))
    unit, hints = _nearest(table, column, is_price)
    if not is_price and unit and unit.kind in ("money", "price"):
        unit, hints = _nearest(table, column, is_price=True)
    if (unit and unit.kind != "money") or _is_quantity(column):
        return unit.name if unit else None
    hints += _prices_anywhere(table)
    if unit:
        hints = [f"{unit.name}/{re.split('/|per ', hint)[-1]}" for hint in hints]
    if hints:
        return " or ".join(dict.fromkeys(hints)) + "?"
    return unit.name if unit else None


def _nearest(table: Table, column: Column, is_price: bool) -> tuple[Unit | None, list[str]]:
    """The column's unit, and the hints that were met on the way to it."""
    own, general = _in_notes(table, column, is_price)
    in_title = in_name(table.name)
    if is_price:
        in_title = _for_a_price(table, column, table.name, in_title)
    places = [
        _in_cells(table, column),
        [unit for label in column.labels if (unit := complete_unit(label))],
        [unit for name in (column.name, *column.labels) for unit in in_name(name)],
        _in_other_columns(table, column, is_price),
        own,
        general,
        in_title,
    ]
    said: list[Unit] = []
    unit = None
    for units in places:
        if said:  # so far there is a part of a price, which these cannot complete
            units = [one for one in units if one.kind not in ("power", "other")]
        elif _is_quantity(column) and any(one.kind in AMOUNTS for one in units):
            units = [one for one in units if one.kind not in ("money", "price")]
        said += [one for one in units if one.kind != "hint"]
        unit = _joined(said, column, is_price)
        if unit and unit.kind not in ("money", "per"):
            break
    return unit, [one.name for units in places for one in units if one.kind == "hint"]


def _is_quantity(column: Column) -> bool:
    return bool(_QUANTITY_WORDS.search(column.name)) and not PRICE_WORDS.search(column.name)


def _prices_anywhere(table: Table) -> list[str]:
    """The units of price in a table's notes, headers and first cells, whatever they belong to."""
    texts = _notes(table)
    for column in table.columns:
        texts += [column.name, *column.labels, *column.sample[:1]]
    names = [unit.name for text in texts for unit in find_units(text) if unit.kind == "price"]
    # Any word may pass for a currency, as in "Power/kW" and "Energy/kWh".
    return [name for name in names if name.endswith("h") and not _QUANTITY_WORDS.search(name)]


def _for_a_price(table: Table, column: Column, words: str, units: list[Unit]) -> list[Unit]:
    """What is left for a price of the units that these words give.

    A bare "kWh" completes a price only if it is given as the unit, and no quantity could own it.
    """
    has_quantity = any(map(_is_quantity, _other_values(table, column)))
    names_price = PRICE_WORDS.search(words)
    subject = _subject(_mention([column.name]).sub(" ", words))
    if subject == [] and (names_price or not has_quantity):
        return units
    names_another = _QUANTITY_WORDS.search(words) or _RATING_WORDS.search(words)
    # In a table with no volumes, a "volume unit" may be what the prices are per.
    is_anothers = names_another and not names_price and (subject is None or has_quantity)
    return _as_hints(units, bool(is_anothers))


def _as_hints(units: list[Unit], is_anothers: bool) -> list[Unit]:
    """The units without power and energy. An energy is a hint, unless it is surely another's."""
    hints = [Unit(f"per {unit.name}", "hint") for unit in units if unit.kind == "energy"]
    return [unit for unit in units if unit.kind not in AMOUNTS] + ([] if is_anothers else hints)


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
    main_currencies = {main for money in named("money") for main in CENTS.get(money, ())}
    money = only(money for money in named("money") if money not in main_currencies)
    pers = named("per") + [f"per {name}" for name in named("energy") if money or is_price]
    if per := only(pers):
        return Unit(per.replace("per ", f"{money}/"), "price") if money else Unit(per, "per")
    if money:
        return Unit(money, "money")
    name = only(named(*AMOUNTS)) or next(iter(named("other")), None)
    return next((unit for unit in units if unit.name == name), None)


def _in_cells(table: Table, column: Column) -> list[Unit]:
    if not column.is_text:
        return []
    written: dict[str, int] = {}
    for shape, rows in column.shapes.groups():
        if (found := spelling(shape)) and found.unit:
            written.setdefault(found.unit, int(rows[0]))
    if len(written) > 1:
        cells = (f"{column.cell(row)!r} in {table.place(row)}" for row in written.values())
        raise InputError(f"{column.name!r} mixes units: {', '.join(cells)}. Convert them to one.")
    return [unit for text in written for unit in in_field(text)]


def _in_other_columns(table: Table, column: Column, is_price: bool) -> list[Unit]:
    """The units in columns such as "Unit" and "Currency", or in any that holds nothing else."""
    others = _other_values(table, column)
    found: dict[int, list[Unit]] = {}
    for index, other in enumerate(table.columns):
        if other.kind != "text" or other is column:
            continue
        subject = _subject(other.name)
        if subject is None and not all(len(c) > 1 and complete_unit(c) for c in other.sample):
            continue
        about = {word for word in other.words if not _UNIT_WORD.fullmatch(word)}
        is_ours = bool(about) and about <= set(column.words)
        if about and not is_ours and any(about <= set(one.words) for one in others):
            continue
        cells = [cell for cell in distinct_cells(other) if kind_of(cell) != "empty"]
        # "Generating unit" names a plant.
        read = in_field if subject == [] or is_ours else in_name
        units = [unit for cell in cells[:100] for unit in read(cell)]
        if len({unit.name for unit in units}) > 1 and len(cells) > 1:
            raise InputError(
                f"{column.name!r} mixes units: {other.name!r} is {listing(cells)}. "
                "Convert them to one, or keep one with where."
            )
        if is_price and not is_ours:
            left = table.columns[index - 1]
            if index and left in others:
                units = _as_hints(units, _is_quantity(left))
            else:
                units = _for_a_price(table, column, other.name if subject else "unit", units)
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


def _notes(table: Table) -> list[str]:
    return [note[:LONGEST_TEXT] for note in list(dict.fromkeys(table.notes))[:MAX_NOTES]]


def _scale_in_notes(table: Table, column: Column) -> str | None:
    """A note such as "Values x 1000", unless it names only other columns."""
    ours = _mention([column.name])
    theirs = _mention([other.name for other in _other_values(table, column)])
    for note in filter(scales_values, _notes(table)):
        if ours.search(note) or not theirs.search(note):
            return note
    return None


def _in_notes(table: Table, column: Column, is_price: bool) -> tuple[list[Unit], list[Unit]]:
    """The units that titles, legends and metadata give this column, and those they give to none."""
    ours, table_name = _mention([column.name]), _mention([table.name])
    theirs = _mention([other.name for other in _other_values(table, column)])
    own: list[Unit] = []
    general: list[Unit] = []
    for note in _notes(table):
        for words, units in _statements(note, ours, table_name):
            if is_price:
                units = _for_a_price(table, column, table_name.sub(" ", words), units)
            here = max((len(name) for name in ours.findall(words)), default=0)
            # "wind speed" holds "wind", but is another column.
            if here and not any(ours.search(n) and len(n) > here for n in theirs.findall(words)):
                own += units
            elif not theirs.search(words):
                general += [
                    unit for unit in units if _may_be_general(table_name.sub("", words), unit)
                ]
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
    note: str, ours: re.Pattern[str], table_name: re.Pattern[str]
) -> Iterator[tuple[str, list[Unit]]]:
    """Each unit in a note, with the words that lead up to it.

    `ours` matches the column's name, and `table_name` the table's.
    """
    units = [unit for unit in find_units(note) if not is_a_word(note, unit)]
    units = [unit for unit in units if not is_a_proper_name(note, unit)]
    field = re.fullmatch(r"([^:=]+)[:=]\s*(.+)", note) or re.fullmatch(r"[#\s]*(\S+) (\S+)", note)
    if field and len(units) < 2 and len(field[2].split()) < 4:
        subject = _subject(table_name.sub(" ", ours.sub(" ", field[1])))
        if subject == [] or (subject and ours.search(field[1])):
            yield field[1], in_field(field[2])
            return
    start = 0
    for unit in units:
        words, after = note[start : unit.start], note[unit.end :]
        start = unit.end
        # "Capacity (kW): 5" and "a 5 kW array" give the unit of another number.
        has_value = re.fullmatch(r"[)\]]?[\s:=]*(?!(19|20)\d\d\b)-?\d[\d.,]*\s*", after)
        if has_value or number_before(note, unit):
            if unit.kind == "price":  # a fee, or the prices of "zone 1": the user must say which
                yield words, [Unit(note[max(unit.start - 30, 0) : unit.end + 10], "unknown")]
        elif scales_a_unit(words + note[unit.start : unit.end]):
            yield words, [Unit(note[:60], "unknown")]
        else:
            yield words, [unit]


def _may_be_general(words: str, unit: Unit) -> bool:
    """Whether a unit in a note that names no column is that of the table's values."""
    subject = _subject(words)
    if unit.kind in ("price", "carbon", "money", "per", "hint") or subject == []:
        return True
    if unit.kind == "unknown":
        return "/" in unit.name or scales_a_unit(unit.name) or bool(complete_unit(unit.name))
    is_announced = re.search(r"(?i)(^|\bin|[(\[,:])[#\s]*$", words)
    is_rating = _RATING_WORDS.search(words)
    return unit.kind in AMOUNTS and bool(is_announced) and not subject and not is_rating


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
    if kind_of(text) in ("empty", "number") and not complete_unit(text):
        return []
    return in_name(text) or [Unit(text[:60], "unknown")]


_TIMES = r"(?<![^\W\d_])[x×*]\s?(1[0,. ]*0|0[.,]0*1)\b"
_PARTS = "thousands|millions|hundreds|tenths|hundredths"
_BESIDE_A_UNIT = re.compile(
    rf"{_TIMES}|10\^|\b1e-?\d|['’]000|\b000s|{_PARTS}|thousand|million|tausend", re.IGNORECASE
)
_ALONE = re.compile(
    rf"(?-i:(?<!\d)(?<!\d ){_TIMES}(?=\s*($|[)\],;.$€£]|[kMG]?W|[A-Z]{{3}}\b)))|"
    rf"(?<!\d)['’]000|\b000s|(\bin |\()({_PARTS}|tausend|1,?000s)|"
    r"\b(multipl|divide|scale)\w* (\w+ )?by (a factor of )?\d",
    re.IGNORECASE,
)
_FACTOR = r"-?\d[\d.,]*(?:[eE][-+]?\d+)?|[kmMG]|(?i:kilo|mega|milli|thousands?|millions?)"
_PLACE_NAME = re.compile(r"(?i)^[#\s]*(thousand|million)[ _](?!of|us)(?=[a-z])")


def scales_a_unit(text: str) -> bool:
    """Whether text with a unit also has a scale. "Thousand Oaks PV (kW)" has none."""
    place = _PLACE_NAME.match(text)
    if place and all(unit.start != place.end() for unit in find_units(text)):
        text = text[place.end() :]
    return bool(_BESIDE_A_UNIT.search(text))


def scales_values(note: str) -> bool:
    """Whether a note gives a scale, as "In thousands" and "multiplier: 1000" do."""
    field = re.fullmatch(rf"(.*?[^\W\d_])[\s:=]+({_FACTOR})", note.strip())
    if field and SCALE_KEY.search(field[1]):
        is_exponent = re.search("(?i)power.?of.?ten|exponent", field[1])
        neutral = r"0([.,]0+)?" if is_exponent else r"1([.,](?!000$)0+)?"  # 1,000 is not 1
        return not re.fullmatch(neutral, field[2])
    return bool(_ALONE.search(note))
