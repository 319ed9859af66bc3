"""Settle which instant each row's interval starts at, or name the option that would."""

import datetime as dt
import re
import zoneinfo
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cran_opt.series.cell_shapes import shape_of
from cran_opt.series.read_options import SeriesOptions
from cran_opt.series.table import Column, Table, listing
from cran_opt.series.table_rows import clock_flag
from cran_opt.series.time_columns import Roles, other_times, zone_in_name
from cran_opt.series.time_formats import ABSENT, DAY, PAIRS, layout
from cran_opt.series.time_stamps import Stamps, quote_time, read_stamps, require_times
from formulations.arrays import Bools, Ints
from formulations.errors import InputError, suggest

_ORDER_WORDS = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}


@dataclass(frozen=True)
class Instants:
    """One reading of the stamps."""

    starts: Ints  # seconds from 1970, UTC
    impossible: Bools  # rows whose time the zone's clock never showed
    faults: int  # among rows with a value: impossible times, repeats and uneven steps
    lead: int  # the seconds from each start to the time that is written


def zone_of(table: Table, roles: Roles, stamps: Stamps, given: str | None) -> str | None:
    """The name of the zone of the times that have no offset, or None if all have one."""
    if given is not None:
        time_zone(given)
    lacking = stamps.offset == ABSENT
    if not lacking.any():
        return None
    for cell in (table.columns[index].cell(int(lacking.argmax())) for index in roles.values()):
        if (found := layout(shape_of(cell))) and found.words.get("label") in PAIRS:
            return PAIRS[found.words["label"]]
    named = next(filter(None, (zone_in_name(table.columns[i]) for i in roles.values())), None)
    # "GMT+1" often heads a clock that keeps summer time, so the option overrules it.
    if zone := named if named == "UTC" else given or named:
        return zone
    texts = [*(table.columns[index].name for index in roles.values()), *table.notes]
    clues = [text for text in texts if re.search(r"UTC|GMT|LST|CES?T|(?i:time ?zone)", text)]
    clues = [clue for clue in clues if re.match(r"(?i)[\w ]*time ?zone:", clue)] or clues[:1]
    raise InputError(
        f"{quote_time(table, roles, int(lacking.argmax()))} has no time zone. Set timezone to "
        'the file\'s clock, such as "UTC", "Europe/Berlin", or "UTC-6" for standard time all year.'
        + (f" The file says {listing(clues, 3)}." if clues else "")
    )


def interval_starts(
    table: Table,
    roles: Roles,
    stamps: Stamps,
    zone_name: str | None,
    has_value: Bools,
    cumulative: bool,
) -> Instants:
    """The reading of the stamps that the file allows."""
    zone = time_zone(zone_name or "UTC")
    readings: dict[str, Instants] = {}
    for order, days in stamps.days.items():
        if not any(np.array_equal(days, stamps.days[other]) for other in readings):
            readings[order] = _best_reading(table, stamps, days, zone, has_value)
    order = _date_order(table, roles, stamps, readings, zone)
    reading = readings[order]
    require_times(
        table,
        roles,
        ~(reading.impossible & has_value),
        f"is a time that the clock in {zone_name or 'its zone'} never showed. If the file keeps "
        'standard time all year, set timezone to a fixed offset such as "UTC+1"',
    )
    if stamps.marks is None and not cumulative:  # a total is read at an instant
        _refuse_likely_ends(table, roles, stamps.days[order] * DAY + stamps.clock, reading.starts)
    return reading


def _best_reading(
    table: Table, stamps: Stamps, days: Ints, zone: dt.tzinfo, has_value: Bools
) -> Instants:
    """Publishers label the hours around a clock change in three ways. Take the one that fits."""
    wall = days * DAY + stamps.clock
    shift = 0
    if stamps.marks in ("middle", "end"):
        step = stamps.period or _commonest_step(wall)
        shift = step if stamps.marks == "end" else step // 2

    def judged(starts: Ints, impossible: Bools) -> Instants:
        steps = np.diff(np.sort(starts[has_value & ~impossible], kind="stable"))
        uneven = np.count_nonzero(steps != _commonest(steps))
        return Instants(starts, impossible, int((impossible & has_value).sum() + uneven), shift)

    def on_clock(times: Ints, back: int) -> Instants:
        lacking = stamps.offset == ABSENT
        instants, skipped = times - stamps.offset, np.zeros(len(times), bool)
        if lacking.any():
            flag = clock_flag(table.take(lacking))
            instants[lacking], skipped[lacking] = to_utc(times[lacking], zone, flag)
        return judged(instants - back, skipped | (stamps.clock > DAY))

    # The label is the clock's reading at the start, plus the interval's length.
    readings = [on_clock(wall - shift, 0)]
    if readings[0].faults and shift:  # or the clock's reading at the end
        readings.append(on_clock(wall, shift))
    is_counted = stamps.period is not None or stamps.clock.max() > DAY
    if readings[0].faults and is_counted and (stamps.offset == ABSENT).all():
        # or a count of the intervals since midnight, of which a day may have more or fewer
        midnight, tomorrow = _day_starts(days, zone), _day_starts(days + 1, zone)
        starts = midnight + stamps.clock - shift
        stops_at_24 = (stamps.clock - shift + (stamps.period or 0))[tomorrow - midnight > DAY]
        if stops_at_24.max(initial=0) != DAY:
            readings.append(judged(starts, starts >= tomorrow))
    return min(readings, key=lambda reading: reading.faults)


def _commonest_step(times: Ints) -> int:
    return _commonest(np.diff(np.sort(times, kind="stable")))


def _commonest(steps: NDArray[Any]) -> int:
    if len(steps) and steps.min() == steps.max():  # the usual case, with no sorting
        return int(steps[0])
    lengths, counts = np.unique(steps[steps > 0], return_counts=True)
    return int(lengths[counts.argmax()]) if len(lengths) else 0


def _date_order(
    table: Table, roles: Roles, stamps: Stamps, readings: dict[str, Instants], zone: dt.tzinfo
) -> str:
    """The order of day, month and year, if the file leaves only one."""
    orders = list(readings)
    if len(orders) > 1:  # 15/01/24, 16/01/24 are not a year apart
        orders = [o for o in orders if _commonest_step(stamps.days[o]) < 365] or orders
    flawless = [order for order in orders if readings[order].faults == 0]
    if len(orders) > 1 and len(flawless) == 1:
        days = stamps.days[flawless[0]]
        start, end = _day_starts(np.array([days.min(), days.max() + 1]), zone)
        fits_clock_change = (end - start) % DAY != 0
        # Dates with points are day first, unless nothing but that custom says so.
        if fits_clock_change or (stamps.is_dotted and flawless == ["dmy"]):
            orders = flawless
    if len(orders) == 1:
        return orders[0]
    row = int((stamps.days[orders[0]] != stamps.days[orders[1]]).argmax())
    choices = (
        f'"{order}" ({_ORDER_WORDS[order]}: {stamps.days[order][row].astype("datetime64[D]")})'
        for order in orders
    )
    raise InputError(
        f"{quote_time(table, roles, row)} can be read in more than one way. "
        f"Set date_order to {' or '.join(choices)}."
    )


def _refuse_likely_ends(table: Table, roles: Roles, wall: Ints, starts: Ints) -> None:
    """Entire days that run from one step past midnight up to midnight are stamped at the end.

    Any clock in the table may show that, unless one of them has entire days from midnight.
    """
    if starts.min() % DAY == 0:
        return
    ends = np.isin(np.arange(len(table)), [starts.argmin(), starts.argmax()])
    order = slice(None, None, 1 if starts.argmin() < starts.argmax() else -1)
    clocks = [(roles, wall[ends][order] % DAY)]
    for other in other_times(table, roles):
        with suppress(InputError):  # it is not the time that was chosen, so it need not be one
            clock = read_stamps(table.take(ends), other, SeriesOptions(stamps="start")).clock
            clocks.append((other, clock[order] % DAY))
    if any(clock[0] == 0 for _, clock in clocks):
        clocks = clocks[:1]
    later = wall[wall > wall.min()]
    first_step = later.min() - wall.min() if len(later) else 0  # the step may change after it
    for shown, clock in clocks:
        if clock[-1] == 0 < clock[0] and clock[0] in (first_step, _commonest_step(wall)):
            raise InputError(
                f"{quote_time(table, shown, int(starts.argmin()))} is one step after midnight, and "
                "the last time is midnight, so each time may mark the end of its interval. "
                'Set stamps to "end" if so, or else to "start".'
            )


def time_zone(name: str, key: str = "The timezone") -> dt.tzinfo:
    """A zone from its IANA name in any letter case, or a fixed offset such as "UTC+1"."""
    if name.upper() in ("UTC", "GMT", "Z"):
        return dt.UTC
    fixed = re.fullmatch(r"(?:UTC|GMT)?\s?([-+−])(0?\d|1[0-4])(?::?([0-5]\d))?", name.upper())
    if fixed:
        offset = dt.timedelta(hours=int(fixed[2]), minutes=int(fixed[3] or 0))
        return dt.timezone(offset if fixed[1] == "+" else -offset)
    if re.fullmatch(r"[A-Z][\w+-]*(/[A-Z][\w+-]*){1,2}", name):
        try:
            return zoneinfo.ZoneInfo(name)
        except (zoneinfo.ZoneInfoNotFoundError, OSError, ValueError):
            pass  # perhaps in another letter case
    known = {zone.lower(): zone for zone in sorted(zoneinfo.available_timezones())}
    typed = name.lower().replace(" ", "_")
    if typed in known:
        return zoneinfo.ZoneInfo(known[typed])
    cities = [zone for lower, zone in known.items() if lower.endswith(f"/{typed}")]
    advice = f"Did you mean {cities[0]!r}?" if cities else suggest(name, known.values())
    if not advice.startswith("Did"):
        advice = 'Use a name such as "Europe/Berlin", or a fixed offset such as "UTC-6".'
    raise InputError(f"{key} {name!r:.60} is unknown. {advice}")


def _localised(wall: Ints, zone: dt.tzinfo, if_skipped: Any) -> tuple[Ints, Ints]:
    """The first and the last instant at which the zone's clock showed each of these readings.

    They differ in an hour that repeats. `if_skipped` is `nonexistent` of pandas' `tz_localize`.
    """
    times = pd.DatetimeIndex(wall.astype("datetime64[s]"))
    summer, winter = (
        times.tz_localize(zone, np.full(len(times), is_summer), if_skipped).asi8
        for is_summer in (True, False)
    )
    return np.minimum(summer, winter), np.maximum(summer, winter)


def _day_starts(days: Ints, zone: dt.tzinfo) -> Ints:
    """The instant at which each day began, also where the clock skipped its midnight."""
    return _localised(days * DAY, zone, "shift_forward")[0]


def to_utc(wall: Ints, zone: dt.tzinfo, flag: Column | None) -> tuple[Ints, Bools]:
    """The instants of a clock's readings, in the file's order, and which of them never were."""
    instants, second_pass = _localised(wall, zone, "NaT")
    repeated = instants < second_pass
    skipped = np.isnat(instants.view("datetime64[s]"))
    instants[skipped] = _localised(wall[skipped], zone, "shift_forward")[0]
    day = wall // DAY
    for date in np.unique(day[repeated]):
        rows = np.flatnonzero(day == date)
        later = rows[repeated[rows]][_is_second_pass(wall, rows, repeated, flag)]
        instants[later] = second_pass[later]
    return instants, skipped


def _is_second_pass(wall: Ints, rows: Ints, repeated: Bools, flag: Column | None) -> Bools:
    """Which of one day's rows in the repeated hour come after the clock went back."""
    twice, once = rows[repeated[rows]], rows[~repeated[rows]]
    earlier = once[wall[once] < wall[twice].min()]
    if flag is not None and len(earlier):
        changed = np.array([flag.cell(row) != flag.cell(earlier[0]) for row in twice.tolist()])
        if changed.any():
            return changed
    _, which, counts = np.unique(wall[twice], return_inverse=True, return_counts=True)
    if counts.max() == 1:  # only one pass is there: the one that joins the rest of the file
        return np.full(len(twice), len(earlier) == 0 and len(once) > 0)
    steps = np.diff(wall[once if len(once) > 1 else np.union1d(once, twice[:1])])
    if (steps > 0).any() and (steps < 0).any():
        raise InputError(
            f"The clock showed {wall[twice[0]].astype('datetime64[s]')} twice, and the rows are "
            "in no order that tells which came first. Sort them by time, or set time to a "
            "column in UTC."
        )
    order = np.argsort(which, kind="stable")
    rank = np.empty(len(twice), np.int64)
    rank[order] = np.arange(len(twice)) - np.repeat(counts.cumsum() - counts, counts)
    if (steps < 0).any():  # newest first
        rank = counts[which] - 1 - rank
    return np.asarray(2 * rank >= counts[which])
