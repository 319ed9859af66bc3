"""Decide which columns hold the time, and which part of it each one holds."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress

from cran_opt.series.cell_shapes import shape_of
from cran_opt.series.table import Column, Table, kind_of, listing
from cran_opt.series.time_formats import layout, month_of
from formulations.errors import InputError

# Each part of the time, and the index of its column. A "date" may include the time of day.
Roles = dict[str, int]

_PART_WORDS = {
    "year": "year yr yyyy yy jahr année annee año ano anno år jaar",
    "month": "month mo mon mm monat mois mes mese måned maand",
    "day": "day dy dd tag jour día dia giorno dag",
    "day_of_year": "doy dayofyear yday",
    "hour": "hour hours hr hh he hourending hourbeginning stunde heure hora ora uur godzina",
    "minute": "minute minutes min mn mi",
    "period": "period periods periodo período settlementperiod sp interval quarter isp block",
}
_PARTS = {word: part for part, words in _PART_WORDS.items() for word in words.split()}
_WITHIN_DAY = ("clock", "hour", "minute", "period")
_FILLERS = re.compile(
    "of|the|no|nr|num|number|index|utc|gmt|local|lst|cet|[ecmp][sp]t|start|starting|begin|"
    "beginning|end|ending|delivery|settlement|trading|trade|opr|operating|market"
)
_TIME_WORDS = re.compile(
    "time|date|datum|epoch|unix|stamp|yyyymm|zeit|fecha|^(ts|dt|t|index|day|tid)$"
)
_END_WORDS = re.compile(
    "end|ending|ende|he|to|until|bis|fin|fine|till?|slut|tot|eind(e|datum|tijd)?|hasta|"
    "end(datum|zeit)"
)
_START_WORDS = re.compile(
    "start(ing|datum|zeit|tijd)?|begin(n|ning|datum|tijd)?|from|von|fra|från|van|desde|inicio|"
    "inizio|d[ée]but"
)
_ABOUT_THE_FILE = re.compile("creat|publi|updat|modifi|issue|retriev|download|changed")


def time_columns(table: Table, named: tuple[str | int, ...] | None) -> Roles:
    """The roles of the columns that `time` names, or of those found if it names none."""
    if named is not None:
        if len(named) == 1 and not any("," in column.name for column in table.columns):
            named = tuple(named[0].split(",")) if isinstance(named[0], str) else named
        return _assign(table, [table.find(name, "time") for name in named])
    dates = _best_dates(table)
    if len(dates) > 1:
        first, advice = table.columns[dates[0]], "Choose one with time."
        clocks = [column.name for column in table.columns if column.kind == "clock"]
        if clocks and not _has_clock(first):
            pair = json.dumps([first.name, clocks[0]], ensure_ascii=False)
            advice = f"Choose one with time, and its time of day too, as in time = {pair}."
        raise InputError(
            f"Several columns hold times: {listing(table.columns[i].name for i in dates)}. {advice}"
        )
    return _with_parts(table, dates)


def other_times(table: Table, roles: Roles) -> Iterator[Roles]:
    """The table's other statements of each row's time, such as a local one beside UTC."""
    if any(re.search("start|begin", table.columns[i].name.lower()) for i in roles.values()):
        return
    for index, column in enumerate(table.columns):
        is_about_file = _ABOUT_THE_FILE.search(column.name.lower())
        if index not in roles.values() and not is_about_file and _is_date(column):
            with suppress(InputError):
                found = _with_parts(table, [index])
                if "clock" in found or _has_clock(column):  # numbered hours often count from 1
                    yield found


def _with_parts(table: Table, dates: list[int]) -> Roles:
    """A column of dates, if there is one, and the columns that complete it."""
    if dates and _has_clock(table.columns[dates[0]]):
        return {"date": dates[0]}
    wanted = _WITHIN_DAY if dates else (*_PART_WORDS, "clock")
    parts = [i for i, column in enumerate(table.columns) if _part(column) in wanted]
    parts = [index for index in parts if index not in dates]
    clocks = [index for index in parts if _part(table.columns[index]) == "clock"]
    if clocks:  # a time of day says all that an hour or a period does
        starts = [index for index in clocks if not says_end(table.columns[index])] or clocks
        parts = [index for index in parts if _part(table.columns[index]) not in _WITHIN_DAY]
        parts += starts
    if not dates and not {"day", "day_of_year"} & {_part(table.columns[i]) for i in parts}:
        first = listing((column.cell(0) for column in table.columns), 8)
        raise InputError(
            f"No column of dates was found: {table.place(0)} has {first}. Name the column or "
            "columns with time, and write times like 2024-01-31 13:00 if they are not understood."
        )
    return _assign(table, dates + parts)


def has_times(table: Table) -> bool:
    """Whether some column holds a date or a day."""
    return any(_is_date(column) or _part(column) == "day" for column in table.columns)


def says_end(column: Column) -> bool:
    """Whether a name says that the column holds the ends of intervals: "Hour Ending"."""
    joined = "".join(column.words)
    is_joined = re.search("(interval|hour|period)end|endtime", joined)
    return bool(is_joined or any(map(_END_WORDS.fullmatch, column.words))) and not says_start(
        column
    )


def says_start(column: Column) -> bool:
    """Whether a name says that the column holds the starts of intervals: "Period from"."""
    return any(map(_START_WORDS.fullmatch, column.words))


def zone_in_name(column: Column) -> str | None:
    """UTC, or an offset such as UTC+1, if the column's header gives it."""
    for name in (column.name, *column.labels):
        said = re.search(r"(?:UTC|GMT|(?i:utc|gmt)(?![a-z]))\s?([-+−]\d\d?(?::?\d\d)?)?", name)
        if said and not re.search(r"(?i)bst|local|etc/|\d ?/", name):
            return "UTC" + (said[1] or "")
    return None


def is_time_like(column: Column) -> bool:
    """Whether a column is a time or a part of one, and so not a value."""
    return _is_date(column) or (_part(column) is not None and column.words not in (["min"], ["sp"]))


def _best_dates(table: Table) -> list[int]:
    """The columns of dates, less those that another one is plainly better than."""
    dates = [index for index, column in enumerate(table.columns) if _is_date(column)]
    for is_better in (
        lambda column: not _ABOUT_THE_FILE.search(column.name.lower()),
        lambda column: len(set(column.sample)) > 1 and _has_clock(column),
        _is_absolute,
        lambda column: not says_end(column),
    ):
        dates = [index for index in dates if is_better(table.columns[index])] or dates
    return dates


def _is_date(column: Column) -> bool:
    if column.kind != "number":
        return column.kind == "date"
    cells = [cell for cell in column.sample if kind_of(cell) == "number"]
    is_named = any(map(_TIME_WORDS.search, column.words)) or bool(zone_in_name(column))
    if all(re.fullmatch(r"[0-9]{8,19}(\.[0-9]*)?|[12]\.[0-9]+[eE]\+?[01]?[0-9]", c) for c in cells):
        return is_named or column.name == "column 1"
    # Excel's day numbers look like loads, so "real-time load" is not name enough.
    ends_in_time = _TIME_WORDS.search("".join(column.words[-1:])) or zone_in_name(column)
    return bool(ends_in_time) and all(re.fullmatch(r"[2-7][0-9]{4}([.,][0-9]+)?", c) for c in cells)


def _has_clock(column: Column) -> bool:
    """Whether a column of dates has times of day, other than the midnight that Excel adds."""
    if column.kind == "number":
        return not all(re.fullmatch("[0-9]{5}|[0-9]{8}", cell) for cell in column.sample)
    clocks = set()
    for cell in column.sample:
        found = layout(shape_of(cell))
        if found and "hour" in found.spans:
            spans = (found.spans[name] for name in ("hour", "minute") if name in found.spans)
            clocks.add((*(int(cell.encode()[a:b]) for a, b in spans), found.words.get("half")))
    return bool(clocks - {(0, 0, None), (12, 0, "a")})


def _is_absolute(column: Column) -> bool:
    if column.kind == "number":
        return bool(re.search("epoch|unix", column.name.lower()) or zone_in_name(column))
    found = layout(shape_of(column.sample[0]))
    has_offset = found and ("sign" in found.words or found.words.get("label") in ("z", "utc"))
    return bool(has_offset or zone_in_name(column))


def _part(column: Column) -> str | None:
    """The part of the time that a column holds, from its cells and its name."""
    if column.kind == "clock":
        return "clock"
    words = [word for word in column.words if not _FILLERS.fullmatch(word)]
    if words == ["day", "year"]:
        return "day_of_year"
    part = _PARTS.get(words[0]) if words and words[1:] in ([], ["day"]) else None
    if words == ["time"] and column.kind == "number":
        part = "hour"
    cells = column.sample
    if part == "month" and cells and month_of(cells[0]):
        return part
    integers = sum(bool(re.fullmatch(r"\D{0,8}\d{1,4}(\.0+)?\s?\D?", cell)) for cell in cells)
    return part if 2 * integers >= len(cells) > 0 else None


def _assign(table: Table, indices: list[int]) -> Roles:
    """Give each column its role. Those whose names do not tell run from year to minute."""
    columns = [table.columns[index] for index in indices]
    if len(columns) == 1 and columns[0].kind != "clock":
        return {"date": indices[0]}
    known = ["date" if _is_date(column) else _part(column) for column in columns]
    first = columns[0].sample[0] if columns[0].sample else ""
    if known[0] is None and re.fullmatch("[0-9]{8}", first):
        known[0] = "date"
    spare = ["hour", "minute"] if "date" in known else ["year", "month", "day", "hour", "minute"]
    if known[0] is None and not re.fullmatch("[0-9]{4}", first):
        spare = spare[-2:]  # which of two small numbers is the month cannot be told
    spare = [part for part in spare if part not in known]
    parts = [part or (spare.pop(0) if spare else "unknown") for part in known]
    roles = dict(zip(parts, indices, strict=True))
    days = set(roles) & {"date", "year", "month", "day", "day_of_year"}
    clock = set(roles) - days
    valid_days = ({"date"}, {"month", "day"}, {"day_of_year"})
    valid_clocks = [{"clock"}, {"hour"}, {"period"}, {"hour", "minute"}]
    if (
        len(roles) < len(parts)
        or days - {"year"} not in valid_days
        or clock not in [set(), *valid_clocks, {"hour", "period"}]
    ):
        raise InputError(
            f"The columns {listing(column.name for column in columns)} do not make up one time. "
            "Set time to a date and an hour, or to a year, month, day and hour, in that order."
        )
    return roles
