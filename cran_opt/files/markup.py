"""Numbers and tables as text: for people, for Markdown and for spreadsheets."""

from collections.abc import Iterable

import pandas as pd


def number(value: float, digits: int = 4) -> str:
    """Format to `digits` significant digits, or a larger number as an integer. NaN is a dash."""
    if pd.isna(value):
        return "-"
    return f"{value:,.0f}" if abs(value) >= 10 ** (digits - 1) else f"{value:.{digits}g}"


def share(value: float) -> str:
    """A share as a percentage, which rounding never turns into none or all."""
    for decimals in range(1, 10):
        if value in (0, 1) or 0 < round(100 * value, decimals) < 100:
            break
    return f"{value:.{decimals}%}"


def markdown_table(rows: Iterable[Iterable[object]], aligned: bool = False) -> str:
    """A table whose first row is the header. `aligned` pads the columns, for a terminal."""
    header, *body = [[str(value) for value in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(header, *body, strict=True)]
    if not aligned:
        widths = [0] * len(header)
    rule = ["-" * width if width else "---" for width in widths]
    lines = []
    for row in [header, rule, *body]:
        cells = [cell.ljust(width) for cell, width in zip(row, widths, strict=True)]
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines)


def csv_text(table: pd.DataFrame, float_format: str | None = None) -> str:
    """A table as CSV. Text that a spreadsheet would run as a formula gets an apostrophe first."""
    safe = table.replace(r"^([=+\-@\t\r])", r"'\1", regex=True)
    return safe.to_csv(index=False, float_format=float_format, lineterminator="\n")
