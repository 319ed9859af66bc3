"""Find the header among the title rows of a text file or a sheet."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from cran_opt.series.table import kind_of
from cran_opt.series.unit_formats import as_unit, find_units

HEAD_ROWS = 300  # the data must start within these

Row = Sequence[str]
_TIMES = ("date", "clock")
_TIME_NAME = re.compile("time|dat[eu]|hour|period|interval|stamp|zeit", re.IGNORECASE)


@dataclass(frozen=True)
class Header:
    """The columns' names, and where the data starts."""

    names: list[str]
    labels: list[tuple[str, ...]]
    titles: int  # the rows above the header
    body: int  # the first row below it


def likeness_to_data(row: Row) -> float:
    """1 for a row with a time or with two numbers, a little for one with one number, else 0."""
    if len(row) < 2 or row[0].startswith("#"):
        return 0
    kinds = list(map(kind_of, row))
    if "date" in kinds or "clock" in kinds or kinds.count("number") > 1:
        return 1
    return 1e-3 if "number" in kinds else 0


def find_header(rows: Sequence[Row]) -> Header | None:
    """The header above the commonest pattern of data rows, or None if there is no data."""
    patterns = [_pattern(row) for row in rows]
    weights: dict[tuple[str, ...], float] = {}
    for row, pattern in zip(reversed(rows), reversed(patterns), strict=True):
        weights[pattern] = weights.get(pattern, 0) + likeness_to_data(row)
    if not any(weights.values()):
        return None
    pattern = max(weights, key=weights.__getitem__)
    data = [i for i, row in enumerate(rows) if patterns[i] == pattern and likeness_to_data(row)]
    kinds = [kind_of(cell) for cell in rows[data[0]]]
    width = max(_filled_width(rows[index]) for index in data)
    # Earlier rows of data may have another pattern, and must not pass for titles.
    start = next(i for i, row in enumerate(rows) if i == data[0] or _is_alike(row, pattern))
    last = _last_header_row(rows[:start], kinds, width)
    if last is None:
        first = next((i for i in range(start) if len(rows[i]) == len(pattern)), start)
        first = first if likeness_to_data(rows[first]) else start
        names = [f"column {index + 1}" for index in range(max(width, 2))]
        return Header(names, [()] * len(names), first, first)
    first = last
    while first and _is_second_line(rows[first], rows[first - 1], kinds):
        first -= 1
    lines = rows[first : last + 1]
    width = max(map(_filled_width, lines))
    if len(lines[0]) > width:  # a header may end in columns that have no name
        width = min(len(lines[0]), max(width, *(_filled_width(rows[index]) for index in data)))
    stacks = [
        tuple(filter(None, (_name(line[index]) for line in lines if index < len(line))))
        for index in range(width)
    ]
    tops = Counter(stack[0] for stack in stacks if stack)
    names = [
        " ".join(stack if tops[stack[0]] > 1 else stack[:1]) if stack else f"column {index + 1}"
        for index, stack in enumerate(stacks)
    ]
    return Header(names, stacks, first, last + 1)


def _pattern(row: Row) -> tuple[str, ...]:
    return tuple("number" if kind == "empty" else kind for kind in map(kind_of, row))


def _is_alike(row: Row, pattern: tuple[str, ...]) -> bool:
    """Whether a row has a date and a number where the pattern has them."""
    shared = {kind for kind, own in zip(pattern, map(kind_of, row), strict=False) if kind == own}
    return {"date", "number"} <= shared


def _filled_width(row: Row) -> int:
    return max((index + 1 for index, cell in enumerate(row) if cell), default=0)


def _name(cell: str) -> str:
    return " ".join(cell.removeprefix("# ").split())


def _last_header_row(above: Sequence[Row], kinds: list[str], width: int) -> int | None:
    """The nearest row with words where the data has times and numbers."""
    times = [index for index, kind in enumerate(kinds) if kind in _TIMES]
    numbers = [index for index, kind in enumerate(kinds) if kind == "number"]
    ranked = []
    for place, row in enumerate(above):
        own = [*map(kind_of, row), *["empty"] * len(kinds)]
        if len(row) < 2 or 2 * _filled_width(row) <= width or _filled_width(row) < 2:
            continue
        if any(own[index] in (*_TIMES, "number") for index in times):
            continue
        # In a block of notes, a long line may have words in the right places by chance.
        if _filled_width(row) != width and sum(map(_is_note, above[place + 1 :])) > 3:
            continue
        over_numbers = Counter(own[index] for index in numbers)
        is_worded = over_numbers["text"] >= max(over_numbers["number"], 1)
        is_worded |= not numbers and "text" in own
        is_worded |= _names_time(row) and len(row) >= width
        # pandas heads an unnamed index with nothing, and unnamed columns with 0, 1, ...
        is_worded |= list(row) == ["", *map(str, range(width - 1))]
        # Columns can be named by numbers, under a word for the time.
        if is_worded or (any(own[index] == "text" for index in times) and len(row) >= width):
            ranked.append((not row[0].startswith("#"), is_worded, place))
    # A comment is the header only if no other row near it could be.
    nearest = max((place for *_, place in ranked), default=0)
    near = [rank for rank in ranked if rank[-1] >= nearest - 3]
    return max(near)[-1] if near else None


def _is_note(row: Row) -> bool:
    return any(row) and row[0][:1].isalpha()


def notes_of(titles: Sequence[Row]) -> list[str]:
    """The rows above the header as text. A row of names over one of values gives "name: value"."""
    pairs = [
        f"{name}: {value}"
        for names, values in pairwise(titles)
        if len(names) > 2 and _filled_width(values) > 2 and "number" not in map(kind_of, names)
        for name, value in zip(names, values, strict=False)
    ]
    return pairs + [" ".join(filter(None, row)) for row in titles]


def _names_time(row: Row) -> bool:
    first = next(filter(None, row))
    return len(first) < 20 and first[0].isalpha() and bool(_TIME_NAME.search(first))


def _is_second_line(row: Row, above: Row, kinds: list[str]) -> bool:
    """Whether a row gives units or details for the names above it."""
    filled = sum(map(bool, above))
    if filled < max(sum(map(bool, row)), 2) or above[0].startswith("#"):
        return False
    if any(kind_of(cell) not in ("text", "empty") for cell in above):
        return False
    if _names_time(row) and not _names_time(above):
        return False
    bare = [cell for cell in row if as_unit(cell) or cell[:1] + cell[-1:] in ("()", "[]")]
    if bare or not row[0]:
        return bool(bare) or any(map(find_units, row)) or len(kinds) > 2
    return any(re.search("yyyy|hh:mm|^(string|float|double)", cell.lower()) for cell in row)
