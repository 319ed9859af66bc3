"""A table of cells, whichever kind of file it came from."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from cran_opt.series.cell_shapes import Shapes, shape_of
from cran_opt.series.number_formats import is_missing, spelling
from cran_opt.series.time_formats import layout
from formulations.arrays import Bools, Ints
from formulations.errors import InputError, suggest

MAX_ROWS = 5_000_000
MAX_COLUMNS = 2_000
MAX_CELLS = 100_000_000

_SAMPLE = 60


def require_rows(rows: int, columns: int = 1) -> None:
    """Refuse a table that is over the limits."""
    for count, limit, what in (
        (rows, MAX_ROWS, "rows"),
        (columns, MAX_COLUMNS, "columns"),
        (rows * columns, MAX_CELLS, "cells"),
    ):
        if count > limit:
            raise InputError(
                f"The table has {count:,} {what}, and the limit is {limit:,}. "
                "Keep only the period and the columns that you need."
            )


@lru_cache(maxsize=4096)
def kind_of(cell: str) -> str:
    """One of "empty", "number", "date" (which may have a time of day), "clock" and "text"."""
    return _kind_of_shape(shape_of(cell))


@lru_cache(maxsize=4096)
def _kind_of_shape(shape: str) -> str:
    if is_missing(shape):
        return "empty"
    if spelling(shape):
        return "number"
    found = layout(shape)
    return "text" if found is None else "date" if found.has_date else "clock"


@dataclass(frozen=True, eq=False)
class Column:
    """Cells are text, except where the source stores numbers or timestamps as such."""

    name: str
    cells: pa.Array
    labels: tuple[str, ...] = ()  # its cells in other header rows, such as a unit
    decimal: str | None = None  # its decimal mark, where the source settles it

    @cached_property
    def text(self) -> pa.StringArray:
        return _as_text(self.cells)

    @cached_property
    def shapes(self) -> Shapes:
        return Shapes(self.text)

    @cached_property
    def sample(self) -> list[str]:
        """Some cells that are not empty: the first few, and others from all over."""
        count = len(self.cells)
        spread = np.linspace(0, count - 1, min(count, _SAMPLE)).astype(int)
        taken = _as_text(self.cells.take(np.union1d(np.arange(min(count, _SAMPLE)), spread)))
        cells = [cell for cell in taken.to_pylist() if kind_of(cell) != "empty"]
        return cells or self.text.filter(~self.shapes.mask(is_missing))[:_SAMPLE].to_pylist()

    @cached_property
    def kind(self) -> str:
        """The kind of its cells. In a short table, the words of a footer may outnumber them."""
        counts = Counter(map(kind_of, self.sample))
        counts["text"] //= 8
        return (
            max(counts, key=lambda kind: (counts[kind], kind != "text")) if self.sample else "empty"
        )

    @cached_property
    def words(self) -> list[str]:
        return words_of(self.name)

    @property
    def is_text(self) -> bool:
        return bool(pa.types.is_string(self.cells.type))

    def cell(self, row: int) -> str:
        return str(_as_text(self.cells[row : row + 1])[0].as_py())


def words_of(name: str) -> list[str]:
    """The words of a name, in lower case: "HourUTC" has "hour" and "utc"."""
    parts = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", " ", name)
    return re.findall(r"[^\W\d_]+", parts.lower())


def column_of(name: str, cells: list[Any], labels: tuple[str, ...] = ()) -> Column:
    """A column from Python values, of which some may be numbers and some text."""
    has_fractions = any(isinstance(cell, float) and cell % 1 > 0 for cell in cells)
    text = pa.array(map(cell_text, cells), pa.string(), size=len(cells))
    return Column(name, text, labels, "." if has_fractions else None)


def cell_text(cell: Any) -> str:
    """A value as text that reads back exactly."""
    if isinstance(cell, float):
        return repr(float(cell)).removesuffix(".0")
    return "" if cell is None else str(cell).strip()


def _as_text(cells: pa.Array) -> pa.StringArray:
    text = cells.cast(pa.string())
    text = text.fill_null("") if text.null_count else text
    # Trimming copies every cell. As signed bytes, white space of any kind is at most a space.
    data = np.frombuffer(text.buffers()[2] or b"", np.int8)
    return text if data.min(initial=127) > ord(" ") else pc.utf8_trim_whitespace(text)


@dataclass(frozen=True, eq=False)
class Table:
    """Columns of one length, and what is needed to point a user to a row."""

    columns: list[Column]
    places: NDArray[Any]  # each row's number in the source
    place_word: str = "row"
    notes: list[str] = field(default_factory=list)  # the lines around the table, or its metadata
    separator: str | None = None
    widths: Ints | None = None  # how many cells each line has, where lines differ
    name: str = ""  # of its sheet, or its key in JSON

    def __len__(self) -> int:
        return len(self.places)

    def place(self, row: int) -> str:
        return f"{self.place_word} {self.places[row]}"

    def take(self, keep: Bools) -> "Table":
        """The table with only these rows."""
        if keep.all():
            return self
        mask = pa.array(keep)
        return replace(
            self,
            columns=[replace(column, cells=column.cells.filter(mask)) for column in self.columns],
            places=self.places[keep],
            widths=None if self.widths is None else self.widths[keep],
        )

    def find(self, wanted: str | int, option: str) -> int:
        """The index of a column, from its name as people type it or its position from 1."""
        if isinstance(wanted, int) and 1 <= wanted <= len(self.columns):
            return wanted - 1
        name = folded(str(wanted))
        tests = (
            lambda column: column.name == wanted,
            lambda column: folded(column.name) == name,
            lambda column: re.split(r" ?[(\[]", folded(column.name))[0] == name,
            lambda column: re.sub("[ _]", "", folded(column.name)) == re.sub("[ _]", "", name),
            lambda column: name in map(folded, column.labels),
        )
        for test in tests:
            found = [index for index, column in enumerate(self.columns) if test(column)]
            if len(found) == 1:
                return found[0]
            if found:
                choices = (f"{index + 1} for {self.columns[index].name!r}" for index in found[:12])
                raise InputError(
                    f"Several columns are called {wanted!r}. Give {option} a full name, or a "
                    f"position: {', '.join(choices)}."
                )
        if re.fullmatch("[0-9]{1,4}", name) and 1 <= int(name) <= len(self.columns):
            return int(name) - 1
        names = [column.name for column in self.columns]
        advice = suggest(str(wanted), names)
        if not advice.startswith("Did"):
            advice = f"The columns are {listing(names)}."
        raise InputError(f"There is no column {wanted!r}, which {option} names. {advice}")


def joined(tables: Mapping[str, Table]) -> Table:
    """Sheets with the same columns, one below another."""
    (name, first), *others = tables.items()
    if not others:
        return first
    heads = {sheet: [(c.name, c.labels) for c in table.columns] for sheet, table in tables.items()}
    for other in tables:
        if heads[other] != heads[name]:
            raise InputError(
                f"The sheets {name!r} and {other!r} have different columns, so they cannot be "
                "joined. Give them the same header and units, or read one."
            )
    require_rows(sum(map(len, tables.values())), len(first.columns))
    columns = [
        replace(
            parts[0],
            cells=pa.concat_arrays([part.cells for part in parts]),
            decimal=next(filter(None, (part.decimal for part in parts)), None),
        )
        for parts in zip(*(table.columns for table in tables.values()), strict=True)
    ]
    places = [f"{row} of {sheet!r}" for sheet, table in tables.items() for row in table.places]
    notes = [note for table in tables.values() for note in table.notes]
    return replace(first, columns=columns, places=np.array(places, object), notes=notes)


def folded(text: str) -> str:
    """Text without the differences that people do not mean: case, spacing, composed accents."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def listing(names: Iterable[str], most: int = 20) -> str:
    """Names in quotes, for a message."""
    quoted = [f"{name!r:.80}" for name in names]
    more = f" and {len(quoted) - most} more" if len(quoted) > most else ""
    return (", ".join(quoted[:most]) or "nothing") + more
