"""Policies side by side, over time and ranked, from the table of `compare_policies`."""

import numpy as np
import pandas as pd
from matplotlib import rcParams
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cran_opt.plots import drawing
from cran_opt.plots.drawing import AxesLike, integer_ticks, styled
from cran_opt.plots.inputs import is_summary, paired_slots, require, summary_of
from cran_opt.plots.styles import (
    Labels,
    LineStyle,
    LineStyles,
    Names,
    in_fives,
    policy_styles,
)
from cran_opt.stats import estimated, percent_of
from formulations.errors import InputError

ENTIRE, LAST = "whole run", "last quarter"
COMPARISON = "the table of compare_policies"
SLOT_KEYS = ("policy", "seed", "slot")


@styled
def ranking(
    comparison: pd.DataFrame,
    ax: AxesLike = None,
    *,
    reference: str = "none",
    policies: Names = None,
    labels: Labels = None,
    bands: bool = True,
    style: str = "wide",
) -> Figure:
    """A dot for each policy's cost above the `reference`: in the whole run, and its last quarter.

    In a summary with a column `tuned`, those rows are hollow dots beside their policies' own.
    """
    summary = ranks(comparison, reference)
    line_styles, periods = (
        policy_styles(summary, policies, labels),
        summary.groupby("period", sort=False),
    )
    rows = 0.17 * len(summary.drop_duplicates(list({"policy", "tuned"} & set(summary)))) + 0.6
    axes = drawing.panels(ax, drawing.wrapped(len(periods), 2), rows + 0.6, rows, sharex=True)
    [reference_style] = policy_styles(summary, summary["reference"][:1], labels).values()
    order = ranked(summary[summary["period"] == summary["period"].iloc[0]], line_styles)
    for each, (period, own) in zip(axes, periods, strict=False):
        draw_dots(each, own, order, bands)
        drawing.describe(each, str(period).capitalize(), "", "")
        each.set_xlabel(f"Cost against {drawing.in_a_sentence(reference_style['label'])} (%)")
        drawing.note_left_out(each, own)
        each.tick_params(labelleft=each is axes[0] or drawing.is_narrow())
    return drawing.finished(axes)


def ranks(comparison: pd.DataFrame, reference: str) -> pd.DataFrame:
    """A row for each period and policy, in percent of the reference's cost."""
    if is_summary(comparison, "policy", "period", "reference"):
        return comparison
    require(comparison, ["cost"], COMPARISON, SLOT_KEYS)
    [name] = policy_styles(comparison, [reference])
    rows, left_out = paired_slots(comparison)
    theirs = rows[rows["policy"] == name].set_index(["seed", "slot"])["net_cost"]
    rows = rows.join(theirs.rename("theirs"), on=["seed", "slot"])
    rows["extra"] = rows["net_cost"] - rows["theirs"]
    require_policy(rows, "extra", name)
    late = rows["slot"] > rows["slot"].max() - max(rows["slot"].nunique() // 4, 1)
    rows = pd.concat([rows.assign(period=ENTIRE), rows[late].assign(period=LAST)])
    found = estimated(
        rows.dropna(subset="extra"), ["period", "policy"], percent_of, "extra", "theirs"
    )
    return summary_of(comparison, found.assign(reference=name), left_out)


def relative_costs(comparison: pd.DataFrame, by: str) -> pd.DataFrame:
    """A row for each policy and slot or hour, in percent. Where `by` is empty, the whole run."""
    if is_summary(comparison, "policy", by):
        return comparison
    require(
        comparison, ["cost", "saving", "time" if by == "hour" else "slot"], COMPARISON, SLOT_KEYS
    )
    rows, left_out = paired_slots(comparison)
    require_policy(rows, "saving", "none")
    rows["extra"] = -rows["saving"]
    if by == "hour":
        rows["hour"] = pd.to_datetime(rows["time"], utc=True).dt.hour
    parts = [
        estimated(rows, keys, percent_of, "extra", "none") for keys in (["policy", by], ["policy"])
    ]
    summary = pd.concat(parts, ignore_index=True).astype({by: "Int64"})
    return summary_of(comparison, summary, left_out)


def require_policy(comparison: pd.DataFrame, column: str, policy: str) -> None:
    if comparison[column].isna().all():
        raise InputError(
            f"The table has nothing to compare. It needs runs of the policy {policy!r}, "
            "and a frame that all the policies served."
        )


def over_time(
    summary: pd.DataFrame,
    x: tuple[str, str],
    ax: AxesLike,
    line_styles: LineStyles,
    bands: bool,
    with_dots: bool,
) -> Figure:
    """Curves of `relative_costs` against `x`, a column and its label, with five in a panel.

    The dots, for the entire run, are panel b, so that they are the second of a user's axes.
    """
    groups = in_fives(line_styles) if ax is None else [line_styles]
    letters = ["a", *(chr(ord("c") + k) for k in range(len(groups) - 1))]
    if not with_dots:
        mosaic, widths, each_height = letters, [2.4], 2.0
    elif drawing.is_narrow():
        mosaic, widths, each_height = [*letters, "b"], [2.4, 1], 2.2
    else:
        mosaic, widths, each_height = [letter + "b" for letter in letters], [2.4, 1], 2.2
    height = 1 + 2.6 * len(groups)
    axes = drawing.panels(ax, mosaic, height, each_height, apart=True, width_ratios=widths)
    lines = [axes[0], *axes[2:]] if with_dots else axes
    for each, group in zip(lines, groups, strict=False):
        drawing.describe(each, "", x[1], drawing.folded("Cost vs nothing ahead (%)", 16))
        drawing.curves(each, summary, "policy", x[0], group, bands)
        drawing.note_left_out(each, summary)
        each.margins(x=0.01)
        integer_ticks(each.xaxis)
    drawing.legend_for(lines, ax)
    if with_dots and len(axes) > 1:
        rows = summary[summary[x[0]].isna()]
        draw_dots(axes[1], rows, ranked(rows, line_styles), bands)
        drawing.describe(axes[1], "", "Whole run (%)", "")
    return drawing.finished(axes)


def _is_tuned(rows: pd.DataFrame) -> pd.Series:
    if "tuned" in rows:
        return rows["tuned"].astype(bool)
    return pd.Series(False, rows.index)


def ranked(rows: pd.DataFrame, line_styles: LineStyles) -> LineStyles:
    """The cheapest first. A policy that served no frame has no place."""
    served = rows[~_is_tuned(rows)].dropna(subset="mean")
    names = served.sort_values("mean", kind="stable")["policy"]
    return {name: line_styles[name] for name in names if name in line_styles}


def draw_dots(axes: Axes, rows: pd.DataFrame, line_styles: LineStyles, bands: bool) -> None:
    """Each has its number beside it, since a few far off would hide how the others differ."""
    names: list[str] = []
    for name, line_style in line_styles.items():
        own = rows[rows["policy"] == name]
        for k, tuned in enumerate(_is_tuned(own)):
            row, place = own.iloc[[k]], len(names)
            value, high = row["mean"].item(), row["high"].item()
            dot: LineStyle = {key: line_style[key] for key in ("color", "marker")}
            axes.plot(value, place, fillstyle="none" if tuned else "full", markersize=4.5, **dot)
            if bands:
                drawing.error_bars(axes, row, [place], "x", line_style["color"])
            text = f"{round(value, 1) + 0.0:.1f}".replace("-", "−")
            font: LineStyle = {"size": rcParams["legend.fontsize"], "va": "center"}
            if bands and np.isinf(high):  # above the bar, which has no end
                font["va"] = "bottom"
            end = high if bands and np.isfinite(high) else value
            axes.annotate(text, (end, place), (5, 0), textcoords="offset points", **font)
            label = (
                f"{line_style['label'].partition(' (')[0]}, tuned" if tuned else line_style["label"]
            )
            names.append(drawing.folded(label, 28))
    left, right = axes.get_xlim()
    axes.plot(right + 0.17 * (right - left), 0)  # room for the last number
    axes.set_yticks(range(len(names)), names)
    axes.set_ylim(len(names) - 0.4, -0.6)
