"""Choose the column of values, and read its numbers."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cran_opt.series.number_formats import is_missing, marks_shown, spelling, to_floats
from cran_opt.series.read_options import SeriesOptions
from cran_opt.series.table import Column, Table, listing
from cran_opt.series.time_columns import is_time_like
from formulations.arrays import Floats
from formulations.errors import InputError

# How publishers write that they have no value: nines, a repeated digit, or a type's largest number.
_CODE = re.compile(r"99+0*|([1-9])\1{3,}0*|[67]999|3276[78]|65535|21474836\d\d|\d{16,}")


def value_column(table: Table, wanted: str | int | None, taken: list[int]) -> int:
    """The column that `column` names, or the only one of numbers that has no other use."""
    if wanted is not None:
        return table.find(wanted, "column")
    spare = [index for index in range(len(table.columns)) if index not in taken]
    found = [
        index
        for index in spare
        if table.columns[index].kind == "number" and not is_time_like(table.columns[index])
    ]
    found = [index for index in found if not _is_row_number(table.columns[index])] or found
    if len(found) > 1:
        raise InputError(
            f"Several columns hold numbers: {listing(table.columns[i].name for i in found)}. "
            "Choose one with column."
        )
    if not found and len(spare) != 1:
        raise InputError(
            "No column of numbers was found beside the time. Choose one of "
            f"{listing(column.name for column in table.columns)} with column."
        )
    return (found or spare)[0]


def _is_row_number(column: Column) -> bool:
    is_unnamed = re.fullmatch(r"column 1|index|unnamed: 0|#|__index_level_0__", column.name.lower())
    return bool(is_unnamed) and all(cell.isdigit() for cell in column.sample)


def read_values(table: Table, column: Column, options: SeriesOptions) -> Floats:
    """The column's numbers, with NaN where it has none."""
    markers = options.missing or ()
    if column.is_text:
        mark = column.decimal or options.decimal or _decimal_mark(table, column)
        values = to_floats(column.text, column.shapes, mark)
        absent = column.shapes.mask(is_missing)
        if markers:
            absent |= np.asarray(pc.is_in(column.text, pa.array(markers, pa.string())))
        values[absent] = np.nan
    elif pa.types.is_floating(column.cells.type):
        values = np.array(column.cells.to_numpy(zero_copy_only=False))
        absent, mark = np.isnan(values), "."
    else:
        raise InputError(f"{column.name!r} holds times, not values. Choose another with column.")
    if (faulty := ~absent & ~np.isfinite(values)).any():
        row = int(faulty.argmax())
        raise InputError(
            f"In {table.place(row)}, {column.name!r} has {column.cell(row)!r:.60}, which is not a "
            f"finite number with {mark!r} as its decimal mark. Correct it, or list it under "
            "missing if it means no value."
        )
    for marker in markers:
        if re.fullmatch(r"-?[0-9]+([.,][0-9]*)?(e[-+]?[0-9]+)?", marker):
            values[values == float(marker.replace(",", "."))] = np.nan
    if "" not in markers and options.missing != ():
        _refuse_codes(table, column, values)
    return values


def _decimal_mark(table: Table, column: Column) -> str:
    shown = marks_shown(column.text, column.shapes)
    if len(shown) == 2:
        cells = (f"{column.cell(row)!r} in {table.place(row)}" for row in shown.values())
        raise InputError(
            f"{column.name!r} has both decimal marks: {' and '.join(cells)}. Write all alike."
        )
    marked = column.shapes.mask(lambda shape: (found := spelling(shape)) and found.has_mark)
    if shown or not marked.any():
        return next(iter(shown), ".")
    # Every mark is followed by three digits, so the rest of the file must tell.
    row = int(marked.argmax())
    marks = {
        mark
        for other in table.columns
        if other.kind == "number"
        for mark in marks_shown(other.text, other.shapes)
    }
    if len(marks) == 1:
        return marks.pop()
    if table.separator == "," and not any("," in shape for shape in column.shapes.distinct):
        return "."
    raise InputError(
        f"In {table.place(row)}, the mark in {column.cell(row)!r} may stand for decimals or for "
        'thousands. Set decimal to "." or ",".'
    )


def _refuse_codes(table: Table, column: Column, values: Floats) -> None:
    """Refuse a number that stands far from all the others, if it looks like -999 or is very far."""

    def is_code(size: float) -> bool:
        return bool(_CODE.fullmatch(f"{size:.3f}".rstrip("0").replace(".", "")))

    for sign in (-1, 1):
        sizes = np.where(np.isnan(values), 0, sign * values)
        row = int(sizes.argmax())
        size = sizes[row]
        # A real 99 or 999 is likelier than a real -99 or 9999, so it must stand out more.
        is_usual = sign > 0 and size < 9999
        near = sizes > size / (4 if is_usual else 2)
        rest = np.abs(sizes[~near]).max(initial=0)
        if size < 99 or (is_usual and not rest):
            continue
        is_stray = sign < 0 and 0 < 100 * rest < size >= 999 and np.ptp(sizes[near]) == 0
        if is_stray or (is_code(size) and all(map(is_code, np.unique(sizes[near])))):
            code = f"{values[row]:.12g}"
            raise InputError(
                f"In {table.place(row)}, {column.name!r} is {code}, which looks like a code for "
                f'no value. If so, set missing = {code}. If it is a real value, set missing = "". '
                "missing can list several."
            )
