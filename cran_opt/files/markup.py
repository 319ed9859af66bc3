"""Numbers and tables as text: for people, for Markdown and for spreadsheets."""

from collections.abc import Iterable

import pandas as pd


def number(value: float, digits: int = 4) -> str:
    """So many significant digits, or all of a larger number's whole digits. NaN is a dash."""
    if pd.isna(value):
        return "-"
    return f"{value:,.0f}" if abs(value) >= 10 ** (digits - 1) else f"{value:.{digits}g}"


def markdown_table(rows: Iterable[Iterable[object]], aligned: bool = False) -> str:
    """The first row is the header. `aligned` pads the columns, for a terminal."""
    cells = [list(map(str, row)) for row in rows]
    widths = [max(map(len, column)) * aligned for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * (width or 3) for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in cells)


def csv_text(table: pd.DataFrame, float_format: str | None = None) -> str:
    """A user's text that a spreadsheet would run as a formula gets an apostrophe in front."""
    safe = table.replace(r"^([=+\-@\t\r])", r"'\1", regex=True)
    return safe.to_csv(index=False, float_format=float_format, lineterminator="\n")
