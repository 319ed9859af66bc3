"""Time zones, and the two nights a year on which a clock's reading is not one instant."""

import datetime as dt
import re
import zoneinfo

import numpy as np

from cran_opt.series.table import Column
from cran_opt.series.time_formats import DAY
from formulations.arrays import Bools, Ints
from formulations.errors import InputError, suggest

_EPOCH = dt.datetime(1970, 1, 1)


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


def offsets(wall: Ints, zone: dt.tzinfo) -> tuple[Ints, Ints]:
    """The zone's offset at each reading of the clock, before and after any change there.

    The first is larger in an hour that repeats, and smaller in one that is skipped.
    """

    def at(seconds: Ints, fold: int) -> Ints:
        moments = ((_EPOCH + dt.timedelta(seconds=s)).replace(fold=fold) for s in seconds.tolist())
        found = (zone.utcoffset(moment) or dt.timedelta() for moment in moments)
        return np.array([offset.total_seconds() for offset in found], np.int64)

    if isinstance(zone, dt.timezone):
        fixed = np.full(len(wall), at(np.zeros(1, np.int64), 0)[0])
        return fixed, fixed
    day = wall // DAY
    first = day.min()
    days = np.flatnonzero(np.bincount(day - first))
    morning, night = np.zeros((2, days[-1] + 1), np.int64)
    morning[days], night[days] = at((first + days) * DAY, 0), at((first + days + 1) * DAY, 1)
    before, after = morning[day - first], night[day - first]
    changing = before != after
    before[changing], after[changing] = at(wall[changing], 0), at(wall[changing], 1)
    return before, after


def to_utc(wall: Ints, zone: dt.tzinfo, flag: Column | None) -> tuple[Ints, Bools]:
    """The instants of a clock's readings, in the file's order, and which of them never were."""
    before, after = offsets(wall, zone)
    instants = wall - before
    repeated = before > after
    day = wall // DAY
    for date in np.unique(day[repeated]):
        rows = np.flatnonzero(day == date)
        later = rows[repeated[rows]][_is_second_pass(wall, rows, repeated, flag)]
        instants[later] = wall[later] - after[later]
    return instants, before < after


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
