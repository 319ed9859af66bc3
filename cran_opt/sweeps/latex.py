"""A sweep's summary as a LaTeX table, for the package booktabs."""

import math
import re
from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from cran_opt.files.markup import share
from cran_opt.plots.names import (
    Labels,
    checked_labels,
    column_name,
    in_unit,
    key_name,
)
from cran_opt.plots.styles import policy_names
from cran_opt.sweeps.summary_table import is_own_reference
from formulations.arrays import Floats

_MONEY = {"cost": "Cost", "net_cost": "Net cost", "saving": "Saving"}
"""Shorter than on an axis, so that the table fits a column of a page."""
_SHOWN_UNLESS_ALL_ZERO = ("failed", "left_out", "outages", "failures")
_NOTHING = "--"
_MOST_DIGITS = 5
_ESCAPES = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    **{character: f"{{{character}}}" for character in "[*`"},  # these would join what stands before
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "±": r"$\pm$",
    "Δ": r"$\Delta$",
}


def summary_latex(
    summary: pd.DataFrame,
    varied: Sequence[str],
    currency: str,
    price_unit: str,
    labels: Labels,
    with_math: bool,
) -> str:
    """The costs and savings, and those counts that a reader must know of."""
    texts = checked_labels(labels)
    columns: list[list[str]] = []

    def escaped(text: str) -> str:
        return _with_math(text) if with_math else _plain(text)

    def add(name: str, heading: str, cells: Sequence[str]) -> None:
        columns.append([escaped(texts[name]) if name in texts else heading, *cells])

    def add_column(name: str, cells: Sequence[str]) -> None:
        add(name, _plain(column_name(name)), cells)

    for key in varied:
        cells = [_value(value, texts, escaped) for value in summary[key]]
        add(key, _plain(key_name(key, price_unit)), cells)
    names = policy_names(summary, labels)
    add_column("policy", [escaped(names[policy]) for policy in summary["policy"]])

    for name in summary.filter(_SHOWN_UNLESS_ALL_ZERO):
        if summary[name].any():
            add_column(name, list(map(_percent if name == "left_out" else str, summary[name])))
    if "served_share" in summary:
        add_column("served_share", list(map(_percent, summary["served_share"])))
    if "stored_wh" in summary:
        add_column("stored_wh", _cells(_estimates(summary, "stored_wh")))

    # A user's own heading has its own unit, so the numbers under it must stay as they are.
    power = 0 if texts.keys() & _MONEY else _power_of_ten(summary["cost"])
    unit = f"$10^{{{power}}}$ {_plain(currency)}".strip() if power else _plain(currency)
    costs = _estimates(summary, "cost") / 10.0**power
    add("cost", in_unit(_MONEY["cost"], unit), _cells(costs))
    if "net_cost" in summary:
        net_costs = _estimates(summary, "net_cost") / 10.0**power
        add("net_cost", in_unit(_MONEY["net_cost"], unit), _cells(net_costs, like=costs))

    if not is_own_reference(summary).all():
        others = summary.filter(regex="^saving").where(~is_own_reference(summary))
        savings = _estimates(others, "saving") / 10.0**power
        add("saving", in_unit(_MONEY["saving"], unit), _cells(savings))
        add_column("saving_share", _cells(100 * _estimates(others, "saving_share")))
    return _tabular(columns, text_columns=len(varied) + 1)


def _tabular(columns: list[list[str]], text_columns: int) -> str:
    header, *body = [" & ".join(row) + r" \\" for row in zip(*columns, strict=True)]
    alignment = "l" * text_columns + "r" * (len(columns) - text_columns)
    lines = [rf"\begin{{tabular}}{{{alignment}}}", r"\toprule", header, r"\midrule", *body]
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}", ""])


def _estimates(summary: pd.DataFrame, name: str) -> Floats:
    """A row for each of the summary's: the mean, and the ends of its interval or NaN."""
    return summary.reindex(columns=[name, f"{name}_low", f"{name}_high"]).to_numpy(float)


def _power_of_ten(costs: pd.Series) -> int:
    """A multiple of 3 that is taken out of very small costs, which would otherwise be all zeros."""
    largest = costs.abs().max()
    if not 0 < largest < 0.01:
        return 0
    return 3 * math.floor(math.log10(largest) / 3)


def _cells(estimates: Floats, like: Floats | None = None) -> list[str]:
    """One column. Its cells have the same decimals, which may be those of another column."""
    decimals = _decimals(estimates if like is None else like)
    return [_cell(mean, low, high, decimals) for mean, low, high in estimates]


def _decimals(estimates: Floats) -> int:
    """Enough for two digits of the usual interval. With no interval, three of the largest mean."""
    mean, low, high = estimates.T
    if not (np.abs(mean) > 0).any():
        return 0
    first_place = math.floor(math.log10(np.nanmax(np.abs(mean))))
    half_widths = (high - low) / 2
    half_widths = half_widths[np.isfinite(half_widths) & (half_widths > 0)]
    if len(half_widths):
        decimals = 1 - math.floor(math.log10(np.median(half_widths)))
    else:
        decimals = 2 - first_place
    return max(min(decimals, _MOST_DIGITS - 1 - first_place), 0)


def _cell(mean: float, low: float, high: float, decimals: int) -> str:
    """`mean ± half-width`. Where an interval's two sides differ, both: `5^{+2}_{-1}`."""

    def text(value: float) -> str:
        if np.isinf(value):
            return r"\infty"
        return f"{round(value, decimals) + 0.0:.{decimals}f}"

    if np.isnan(mean):
        return _NOTHING
    if np.isnan(high):
        return f"${text(mean)}$"
    least = 10.0**-decimals if high > low else 0  # rounding must not make a mean look exact
    above, below = text(max(high - mean, least)), text(max(mean - low, least))
    if above == below or math.isclose(high - mean, mean - low):
        return rf"${text(mean)} \pm {above}$"
    return f"${text(mean)}^{{+{above}}}_{{-{below}}}$"


def _percent(value: float) -> str:
    return _NOTHING if np.isnan(value) else share(value).removesuffix("%")


def _value(value: object, texts: dict[object, str], escaped: Callable[[str], str]) -> str:
    """A varied value. A number is set as mathematics, for its minus sign and its exponent."""
    if isinstance(value, str | bool):
        return escaped(texts.get(value, str(value)))
    digits, _, exponent = f"{value:.12g}".replace("inf", r"\infty").partition("e")
    return rf"${digits} \times 10^{{{int(exponent)}}}$" if exponent else f"${digits}$"


def _plain(text: str) -> str:
    return " ".join(text.split()).translate(str.maketrans(_ESCAPES))


def _with_math(text: str) -> str:
    r"""Each `$...$` stays as it is, and the rest is plain text, in which `\$` is a dollar sign."""
    parts = re.split(r"((?<!\\)\$.+?(?<!\\)\$)", " ".join(text.split()))
    for place in range(0, len(parts), 2):
        parts[place] = parts[place].replace(r"\$", "$").translate(str.maketrans(_ESCAPES))
    return "".join(parts)
