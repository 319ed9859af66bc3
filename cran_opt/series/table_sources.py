"""Open a file or a pandas object as a table. A file's kind is told from its contents."""

import datetime as dt
import gzip
import io
import json
import re
import warnings
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from cran_opt.files.text import PathLike, decode, read_bytes, refuse_lfs_pointer, require_size
from cran_opt.series.read_options import SeriesOptions
from cran_opt.series.table import (
    Column,
    Table,
    cell_text,
    column_of,
    folded,
    joined,
    kind_of,
    listing,
    require_rows,
)
from cran_opt.series.table_from_json import metadata_notes, read_json
from cran_opt.series.table_from_text import read_delimited
from cran_opt.series.table_header import HEAD_ROWS, find_header, likeness_to_data, notes_of
from cran_opt.series.time_columns import has_times
from cran_opt.series.unit_formats import as_unit
from formulations.errors import InputError

MAX_BYTES = 256 * 2**20  # before and after unpacking
_WHAT = "series file"
_NOTE_COLUMNS = 50  # how much of another sheet is searched for a unit


def open_file(path: PathLike, options: SeriesOptions) -> Table:
    """The table in a file."""
    data = read_bytes(path, MAX_BYTES, _WHAT)
    if data.startswith(b"\x1f\x8b"):
        with _damaged("gzip"):
            data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(MAX_BYTES + 1)
        require_size(len(data), MAX_BYTES, f"{path}, unpacked,", _WHAT)
    if data.startswith(b"PK\x03\x04"):
        with _damaged("xlsx or zip"), zipfile.ZipFile(io.BytesIO(data)) as archive:
            size = sum(member.file_size for member in archive.infolist())
            require_size(size, MAX_BYTES, f"{path}, unpacked,", _WHAT)
            if "[Content_Types].xml" in archive.namelist():
                return _choose(_read_workbook(data, options), options)
            data = archive.read(_only_member(archive))
    refuse_lfs_pointer(data, path)
    if data.startswith(b"PAR1"):
        return _read_parquet(data)
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise InputError("This is an old or password-protected Excel file. Save it as xlsx or CSV.")
    text = decode(data, path, _WHAT, options.encoding)
    start = text[:1000].lstrip()
    if not start:
        raise InputError("The file is empty.")
    # The second pattern finds JSON below a stray line, which then gets JSON's own error.
    if re.match(r'\{\s*["}]|\[\s*[\[{\]]|(//|/\*|```).*\n\s*[\[{]', start):
        tables = read_json(text)
        return _choose({name: tables[name] for name in _sheets(options, list(tables))}, options)
    if re.match(r"<[?!]|<html|<table", start, re.IGNORECASE):
        raise InputError("This is a web page or XML. Download the data as CSV, xlsx or JSON.")
    return read_delimited(text)


@contextmanager
def _damaged(kind: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # each library has errors of its own for a damaged file
        raise InputError(
            f"This {kind} file is damaged or cut short ({error!s:.100}). Download or save it again."
        ) from None


def _only_member(archive: zipfile.ZipFile) -> str:
    names = [name for name in archive.namelist() if not re.search(r"/$|^__MACOSX|^\.", name)]
    if len(names) != 1:
        raise InputError(
            f"The archive holds {listing(names, 5)}. Unpack it and give one file, "
            "or save the sheet as xlsx or CSV."
        )
    return names[0]


def _choose(tables: dict[str, Table], options: SeriesOptions) -> Table:
    """The only sheet or JSON table that could be meant, or else all that `sheet` named."""
    if options.sheet:
        return joined(tables)
    if not tables:
        raise InputError("No sheet has rows with a time and a number.")
    names = [name for name, table in tables.items() if has_times(table)] or list(tables)
    wanted = folded(str(options.column))
    holders = [
        name for name in names if any(folded(c.name) == wanted for c in tables[name].columns)
    ]
    if len(holders or names) > 1:
        raise InputError(
            f"The file has several tables: {listing(names)}. Choose one with sheet, "
            "or list those to join."
        )
    return tables[(holders or names)[0]]


def _sheets(options: SeriesOptions, names: list[str]) -> list[str]:
    """Those that `sheet` gives by name or by position from 1, or else all."""
    known = {str(place): name for place, name in enumerate(names, 1)}
    known |= {folded(name): name for name in reversed(names)}
    for wanted in options.sheet or ():
        if folded(wanted) not in known:
            raise InputError(f"There is no sheet {wanted!r}. Choose from {listing(names)}.")
    return [known[folded(wanted)] for wanted in options.sheet or ()] or names


def _read_workbook(data: bytes, options: SeriesOptions) -> dict[str, Table]:
    import openpyxl

    tables = {}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # about styles, which do not matter here
        book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
        sheets = {sheet.title: sheet for sheet in book.worksheets}
        for name in _sheets(options, list(sheets)):
            if (table := _read_sheet(sheets[name])) is not None:
                tables[name] = table
            elif options.sheet:
                raise InputError(f"The sheet {name!r} has no rows with a time and a number.")
        notes = [note for sheet in sheets.values() for note in _cover_notes(sheet)]
    return {name: replace(table, notes=table.notes + notes) for name, table in tables.items()}


def _cover_notes(sheet: Any) -> list[str]:
    """The text of a sheet that describes the others, and holds no series itself."""
    sheet.reset_dimensions()
    cells = islice(sheet.iter_rows(max_col=_NOTE_COLUMNS, values_only=True), HEAD_ROWS)
    rows = [list(map(cell_text, row)) for row in cells]
    is_data = [likeness_to_data(row) == 1 and "number" in map(kind_of, row) for row in rows]
    return notes_of(rows) if sum(is_data) < 2 else []


def _read_sheet(sheet: Any) -> Table | None:
    sheet.reset_dimensions()  # some programs store wrong ones, which would cut the table short
    rows, width = [], 0
    for row in sheet.iter_rows(values_only=True):
        cells = list(map(_excel_value, row))
        while cells and cells[-1] is None:
            cells.pop()
        rows.append(cells)
        width = max(width, len(cells))
        require_rows(len(rows), width)
    for cells in rows:
        cells += [None] * (width - len(cells))
    head = [list(map(cell_text, cells)) for cells in rows[:HEAD_ROWS]]
    header = find_header(head)
    if header is None:
        return None
    body = rows[header.body :]
    shown = _shown_units(sheet, header.body + 1)
    columns = [
        column_of(name, [cells[index] for cells in body], header.labels[index] + shown[index])
        for index, name in enumerate(header.names)
    ]
    notes = notes_of(head[: header.titles])
    return Table(columns, header.body + 1 + np.arange(len(body)), "row", notes, name=sheet.title)


def _shown_units(sheet: Any, row: int) -> defaultdict[int, tuple[str, ...]]:
    """The unit that each column's number format shows in this row, as `0.0 "kWh"` does."""
    shown: defaultdict[int, tuple[str, ...]] = defaultdict(tuple)
    for index, cell in enumerate(next(sheet.iter_rows(min_row=row, max_row=row), ())):
        positive = (cell.number_format or "").split(";")[0]
        # Text is in quotes or after a backslash, and a currency may be "[$€-407]".
        parts = re.findall(r'"([^"]*)"|\\(.)|\[\$([^-\]]*)[^\]]*\]|[_*].|([$€£])', positive)
        if unit := as_unit("".join(map("".join, parts))):
            shown[index] = (unit,)
    return shown


def _excel_value(value: Any) -> Any:
    """A cell's value. Excel keeps times as fractions of a day, and 24:00 as its day 1."""
    if isinstance(value, dt.datetime) and value <= dt.datetime(1900, 1, 1, 1):
        value = value - dt.datetime(1899, 12, 31)
    if isinstance(value, dt.timedelta):
        minutes, seconds = divmod(round(value.total_seconds()), 60)
        return f"{minutes // 60:02}:{minutes % 60:02}:{seconds:02}"
    return value


def _read_parquet(data: bytes) -> Table:
    import pyarrow.parquet

    with _damaged("Parquet"):
        file = pyarrow.parquet.ParquetFile(pa.BufferReader(data))
        require_rows(file.metadata.num_rows, file.metadata.num_columns)
        stored = file.read(use_threads=False)
        columns = [
            _typed_column(name, cells.combine_chunks())
            for name, cells in zip(stored.column_names, stored.columns, strict=True)
            if not pa.types.is_nested(cells.type) and not pa.types.is_binary(cells.type)
        ]
        notes = _parquet_notes(stored.schema)
    return Table(columns, np.arange(1, len(stored) + 1), notes=notes)


def _parquet_notes(schema: pa.Schema) -> list[str]:
    """The metadata of the file and of each column. pandas keeps `attrs` there, as JSON."""
    notes: list[str] = []
    for owner, metadata in [("", schema.metadata), *((f.name, f.metadata) for f in schema)]:
        for key, value in (metadata or {}).items():
            if key == b"PANDAS_ATTRS":
                notes += metadata_notes(json.loads(value), "")
            elif key != b"pandas":
                notes.append(f"{owner} {(key + b': ' + value).decode(errors='replace')}")
    return notes


def open_pandas(data: pd.Series | pd.DataFrame) -> Table:
    """The table of a Series or DataFrame, with its index as the first columns."""
    frame = data.to_frame(data.name or "value") if isinstance(data, pd.Series) else data
    require_rows(*frame.shape)
    levels = [frame.index.get_level_values(level) for level in range(frame.index.nlevels)]
    named = [(level.name or "index", level) for level in levels]
    if isinstance(frame.index, pd.RangeIndex):
        named = []
    columns = []
    for name, values in [*named, *frame.items()]:
        if isinstance(values.dtype, pd.PeriodDtype):
            values = pd.PeriodIndex(values).to_timestamp()
        if values.dtype.kind == "f":
            values = values.to_numpy(float, na_value=np.nan)
        if isinstance(values.dtype, pd.SparseDtype):
            values = np.asarray(values)
        if values.dtype.kind in "iufM":
            columns.append(_typed_column(str(name), pa.array(values, from_pandas=True)))
        else:
            columns.append(column_of(str(name), values.tolist()))
    if isinstance(data, pd.Series) and isinstance(data.attrs.get("unit"), str):
        last = columns.pop()
        columns.append(Column(last.name, last.cells, (data.attrs["unit"],), last.decimal))
    return Table(columns, np.arange(1, len(frame) + 1), notes=list(metadata_notes(data.attrs, "")))


def _typed_column(name: str, cells: pa.Array) -> Column:
    if isinstance(cells, pa.ChunkedArray):
        cells = cells.combine_chunks()
    if pa.types.is_timestamp(cells.type):
        return Column(name, cells.cast(pa.timestamp(cells.type.unit, cells.type.tz and "UTC")))
    if pa.types.is_floating(cells.type):
        return Column(name, cells.cast(pa.float64()), decimal=".")
    is_number = pa.types.is_integer(cells.type) or pa.types.is_decimal(cells.type)
    return Column(name, cells.cast(pa.string()), decimal="." if is_number else None)
