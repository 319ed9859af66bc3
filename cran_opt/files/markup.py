"""Numbers and tables as text: for people, for Markdown, for LaTeX and for spreadsheets."""

import re
from collections.abc import Iterable

import pandas as pd


def number(value: float, digits: int = 4) -> str:
    """So many significant digits, or all of a larger number's whole digits. NaN is a dash."""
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
    """The first row is the header. `aligned` pads the columns, for a terminal."""
    cells = [list(map(str, row)) for row in rows]
    widths = [max(map(len, column)) * aligned for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * (width or 3) for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in cells)


_LATEX = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    **{character: f"{{{character}}}" for character in "[*`"},  # these would join what stands before
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "±": r"$\pm$",
}


def latex_table(rows: Iterable[Iterable[object]], texts: int) -> str:
    """A booktabs table. The first row is the header, and the first `texts` columns are words."""

    def cell(value: object, is_text: bool) -> str:
        text = " ".join(str(value).split())
        if is_text:
            return text.translate(str.maketrans(_LATEX))
        text = text.replace("±", _LATEX["±"]).replace("%", _LATEX["%"])
        text = re.sub(r"(?<!e)-(?=\d)", "$-$", text)
        return re.sub(r"(-?)inf", r"$\1\\infty$", text)

    cells = [[cell(v, not r or k < texts) for k, v in enumerate(row)] for r, row in enumerate(rows)]
    header, *body = (" & ".join(row) + r" \\" for row in cells)
    columns = "l" * texts + "r" * (len(cells[0]) - texts)
    lines = [rf"\begin{{tabular}}{{{columns}}}", r"\toprule", header, r"\midrule", *body]
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}", ""])


def csv_text(table: pd.DataFrame, float_format: str | None = None) -> str:
    """A user's text that a spreadsheet would run as a formula gets an apostrophe in front."""
    safe = table.replace(r"^([=+\-@\t\r])", r"'\1", regex=True)
    return safe.to_csv(index=False, float_format=float_format, lineterminator="\n")
