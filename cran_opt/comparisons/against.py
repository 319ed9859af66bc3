"""A column of a sweep's summary, drawn against one of its varied keys."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cran_opt.plots import drawing
from cran_opt.plots.drawing import AxesLike, styled
from cran_opt.plots.inputs import require, varied_keys
from cran_opt.plots.label_text import label_text
from cran_opt.plots.names import SHARES, Labels, checked_labels, column_name, key_name, value_name
from cran_opt.plots.styles import LineStyles, Names, policy_styles, reference_name
from cran_opt.plots.sweep_panels import panels_for_values
from cran_opt.scenarios.layers import normalised_key
from cran_opt.stats import ESTIMATE
from cran_opt.sweeps.sweep_result import Sweep, money_units
from formulations.errors import InputError, suggest

_SOURCE = "a sweep, or its summary"


@styled
def against(
    study: Sweep | pd.DataFrame,
    x: str | None = None,
    y: str | None = None,
    ax: AxesLike = None,
    *,
    currency: str = "",
    policies: Names = None,
    labels: Labels = None,
    bands: bool = True,
    style: str = "wide",
    math: bool = False,
) -> Figure:
    """A curve for each policy: the column `y` of a sweep's summary, against the varied key `x`.

    Each combination of the other varied keys gets a panel, and the panels share their axes.

    Args:
        study: A sweep, or its `summary()`. Give the summary to choose another reference.
        x: It may be left out if only one key is varied.
        y: Such as "cost", "saving", "saving_share" or "outages". A share is drawn in percent.
            The default is "cost", or with batteries "net_cost", which allows for their charge.
        labels: Beside the policies, it may name `x`, `y`, the other keys, and their values.
            Values of `x` that are names stand in the order that they have here.
    """
    price_unit = ""
    if isinstance(study, Sweep):
        sweep_currency, price_unit = money_units(study)
        currency = currency or sweep_currency
        study = study.summary()
    require(study, ["policy"], _SOURCE)
    if "seed" in study:
        raise InputError(f"This table has the rows of single runs. This figure needs {_SOURCE}.")
    varied = varied_keys(study)
    x = _checked_key(x, varied)
    require(study, [], _SOURCE, [*varied, "policy"])
    if y is None:
        y = "net_cost" if "net_cost" in study else "cost"
    _check_column(y, study, varied)

    texts = checked_labels(labels)
    x_label = texts.get(x, key_name(x, price_unit))
    y_label = texts.get(y, column_name(y, currency, reference_name(study, labels)))
    line_styles = policy_styles(study, policies, labels)
    values = _in_order(study[x].drop_duplicates(), list(texts))
    drawn = panels_for_values(ax, study, [key for key in varied if key != x], labels, price_unit)
    for axes, title, rows in drawn:
        drawing.describe(axes, title, x_label, y_label)
        draw_column(axes, rows, values, y, line_styles, texts, bands)
    all_axes = [axes for axes, _, _ in drawn]
    drawing.legend_for(all_axes, ax)
    return drawing.finished(all_axes)


def draw_column(
    axes: Axes,
    summary: pd.DataFrame,
    values: pd.Series,
    y: str,
    line_styles: LineStyles,
    texts: dict[object, str],
    bands: bool,
) -> None:
    """The curves of one panel. `values` are those of the varied key, whose name it has."""
    factor = 100 if y in SHARES else 1
    estimates = summary.reindex(columns=[y, f"{y}_low", f"{y}_high"]).astype(float) * factor
    rows = estimates.set_axis(ESTIMATE, axis=1).assign(policy=summary["policy"])
    if values.dtype.kind in "iuf" and np.isfinite(values).all():
        rows["x"] = summary[values.name]
        drawing.curves(axes, rows, "policy", "x", line_styles, bands)
        drawing.fit_x_axis(axes, list(values))
    else:  # names, or a limit of inf, stand at equal steps
        rows["x"] = summary[values.name].map(list(values).index)
        drawing.curves(axes, rows, "policy", "x", line_styles, bands)
        names = [label_text(texts.get(value, value_name(value))) for value in values]
        axes.set_xticks(range(len(values)), names)
    if y.startswith(("cost", "net_cost", "saving")):  # the counts are of all the frames
        drawn = summary[summary["policy"].isin(list(line_styles))]
        has_cost = drawn.get("cost", drawn[y]).notna()
        drawing.note_left_out(axes, drawn[has_cost])
        if not has_cost.all():
            drawing.note(axes, "no point where no frame was served")


def _in_order(values: pd.Series, labelled: list[object]) -> pd.Series:
    """Numbers by size. Names as the user has labelled them, and the rest alphabetically."""
    values = values.sort_values()
    if values.dtype.kind in "iufb":
        return values
    places = {name: place for place, name in enumerate(labelled)}
    return values.sort_values(key=lambda names: names.map(places), kind="stable")


def _checked_key(x: str | None, varied: list[str]) -> str:
    if not varied:
        raise InputError(
            "The sweep varies no key, so there is nothing to draw against. See `vary`."
        )
    if x is None and len(varied) == 1:
        return varied[0]
    if not isinstance(x, str) or normalised_key(x) not in varied:
        raise InputError(f"x is {x!r:.60}, but must be one of the varied keys, which are {varied}.")
    return normalised_key(x)


def _check_column(y: str, summary: pd.DataFrame, varied: list[str]) -> None:
    columns = [name for name in summary.select_dtypes("number") if name not in varied]
    if y not in columns:
        raise InputError(
            f"The summary has no column {y!r:.60} of numbers. {suggest(str(y), columns)}"
        )
