"""A sweep's summary as a LaTeX table, for the package booktabs."""

import math
import re
from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from cran_opt.files.markup import share
from cran_opt.plots.inputs import varied_keys
from cran_opt.plots.names import (
    SHARES,
    Labels,
    checked_labels,
    column_name,
    in_unit,
    key_name,
)
from cran_opt.plots.styles import Names, policy_names, policy_styles, reference_name
from cran_opt.sweeps.summary_table import is_own_reference
from formulations.arrays import Floats
from formulations.errors import InputError, suggest

_MONEY = {"cost": "Cost", "net_cost": "Net cost", "saving": "Saving"}
"""Shorter than on an axis, so that the table fits a column of a page."""
_CAVEATS = ("failed", "left_out", "outages", "failures")
"""A reader must know of these unless they are all zero."""
_NOTHING = "--"
_MOST_DIGITS = 5
_GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau "
    "upsilon phi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Phi Psi Omega"
)
_SYMBOLS = dict(zip("αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ", _GREEK.split(), strict=True))
_SYMBOLS |= {"±": "pm", "≤": "le", "≥": "ge", "≈": "approx", "∞": "infty"}
"""Characters that pdfLaTeX takes only as mathematics."""
_ESCAPES = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    **{character: f"{{{character}}}" for character in "[*`"},  # these would join what stands before
    **{character: f"$\\{command}$" for character, command in _SYMBOLS.items()},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "−": "$-$",
}


def summary_latex(
    summary: pd.DataFrame,
    currency: str,
    price_unit: str,
    *,
    policies: Names = None,
    columns: Names = None,
    labels: Labels = None,
    with_math: bool = False,
) -> str:
    """The varied keys and the policy, any caveats, and then these columns."""
    texts, varied = checked_labels(labels), varied_keys(summary)
    escaped = _with_math if with_math else _plain
    reference = reference_name(summary, labels)
    names = policy_names(summary, labels)
    if policies is not None:
        summary = summary[summary["policy"].isin(list(policy_styles(summary, policies)))]
    is_reference = is_own_reference(summary)
    summary = summary.assign(**summary.filter(regex="^saving").where(~is_reference))
    if columns is None:
        columns = _usual_columns(summary[~is_reference], "net_cost" in summary)
    columns = _with_caveats(_checked_columns(columns, summary), summary)

    # A user's own heading has its own unit, so the numbers under it must stay as they are.
    power = 0 if texts.keys() & _MONEY else _power_of_ten(summary["cost"])
    unit = f"$10^{{{power}}}$ {_plain(currency)}".strip() if power else _plain(currency)
    over = f" over {escaped(reference)}" if reference else ""

    table = {}  # for each column, its heading and then its cells
    for key in varied:
        cells = [_value(value, texts, escaped) for value in summary[key]]
        table[key] = [_plain(key_name(key, price_unit)), *cells]
    table["policy"] = ["Policy", *(escaped(names[policy]) for policy in summary["policy"])]
    for name in columns:
        estimates = _estimates(summary, name)
        if name in _MONEY:
            heading = in_unit(_MONEY[name] + (over if name == "saving" else ""), unit)
            table[name] = [heading, *_cells(estimates / 10.0**power)]
        elif name == "saving_share":
            table[name] = [rf"Saving{over} (\%)", *_cells(100 * estimates)]
        elif name in SHARES:
            table[name] = [_plain(column_name(name)), *map(_percent, summary[name])]
        elif pd.api.types.is_integer_dtype(summary[name]):
            table[name] = [_plain(column_name(name)), *map(str, summary[name])]
        else:
            table[name] = [_plain(column_name(name)), *_cells(estimates)]
    for name in table.keys() & texts.keys():
        table[name][0] = escaped(texts[name])
    return _tabular(list(table.values()), text_columns=len(varied) + 1)


def _usual_columns(others: pd.DataFrame, has_batteries: bool) -> list[str]:
    """The cost, and the saving of the rows other than the reference's: in percent if it can be."""
    columns = ["net_cost" if has_batteries else "cost"]
    shares = _estimates(others.dropna(subset="saving"), "saving_share")
    if not len(shares):
        return columns
    has_shares = not np.isnan(shares[:, 0]).any() and not np.isinf(shares).any()
    return [*columns, "saving_share" if has_shares else "saving"]


def _checked_columns(columns: Sequence[str], summary: pd.DataFrame) -> list[str]:
    numbers = summary.drop(columns=varied_keys(summary)).select_dtypes("number")
    known = [name for name in numbers if not name.endswith(("_low", "_high"))]
    chosen = [columns] if isinstance(columns, str) else list(columns)
    for name in chosen:
        if name not in known:
            raise InputError(f"There is no column {name!r:.60}. {suggest(str(name), known)}")
    return chosen


def _with_caveats(columns: list[str], summary: pd.DataFrame) -> list[str]:
    caveats = [name for name in summary.filter(_CAVEATS) if summary[name].any()]
    caveats += list(summary.filter(["served_share"]))
    return [*(name for name in caveats if name not in columns), *columns]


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


def _cells(estimates: Floats) -> list[str]:
    """One column. All its cells have the same decimals, so that their points line up."""
    decimals = _decimals(estimates)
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
