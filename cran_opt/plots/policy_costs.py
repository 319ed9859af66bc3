"""Policies side by side, over time and ranked, from the table of `compare_policies`."""

import numpy as np
import pandas as pd
from matplotlib import rcParams
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cran_opt.files.markup import number
from cran_opt.plots import drawing
from cran_opt.plots.drawing import AxesLike, integer_ticks, styled
from cran_opt.plots.inputs import is_summary, paired_slots, require, summary_of
from cran_opt.plots.names import Labels, in_unit
from cran_opt.plots.styles import LineStyle, LineStyles, Names, in_fives, policy_styles
from cran_opt.stats import ESTIMATE, estimated, mean_of, percent_of
from formulations.errors import InputError, suggest

ENTIRE, LAST = "whole run", "last quarter"
COMPARISON = "the table of compare_policies"
SLOT_KEYS = ("policy", "seed", "slot")
_SCALES = {
    "percent": "Cost vs nothing ahead",
    "normalised": "Normalised cost",
    "money": "Cost of a slot",
}
"""The ways to show a cost over time, each with the label of its axis."""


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
    math: bool = False,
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


def costs_over_time(comparison: pd.DataFrame, by: str, scale: str | None = None) -> pd.DataFrame:
    """A row for each policy and slot or hour. Where `by` is empty, the row is for the whole run.

    With c the policy's mean net cost and c₀ that of `none`, the scales are

        money:       c
        percent:     100 (c − c₀) / |c₀|
        normalised:  1 + (c − c₀) / |c₀|, which is c / c₀ unless the network earns money

    By default a summary keeps its own scale, and a comparison gets "percent".
    """
    if scale is not None:
        scale = _checked_scale(scale)
    if is_summary(comparison, "policy", by):
        return _rescaled(comparison, scale)
    require(comparison, ["cost", "time" if by == "hour" else "slot"], COMPARISON, SLOT_KEYS)
    rows, left_out = paired_slots(comparison)
    if by == "hour":
        rows["hour"] = pd.to_datetime(rows["time"], utc=True).dt.hour
    groupings = (["policy", by], ["policy"])
    if scale == "money":
        parts = [estimated(rows, keys, mean_of, "net_cost") for keys in groupings]
    else:
        require(rows, ["saving"], COMPARISON)
        require_policy(rows, "saving", "none")
        rows["extra"] = -rows["saving"]
        parts = [estimated(rows, keys, percent_of, "extra", "none") for keys in groupings]
    summary = pd.concat(parts, ignore_index=True).astype({by: "Int64"})
    summary["scale"] = "money" if scale == "money" else "percent"
    return _rescaled(summary_of(comparison, summary, left_out), scale)


def _checked_scale(given: str) -> str:
    scale = str(given).strip().lower().replace("normalized", "normalised")
    if scale not in _SCALES:
        raise InputError(f"There is no scale {given!r:.40}. {suggest(scale, _SCALES)}")
    return scale


def _scale_of(summary: pd.DataFrame) -> str:
    return summary["scale"].iloc[0] if "scale" in summary else "percent"


def _rescaled(summary: pd.DataFrame, scale: str | None) -> pd.DataFrame:
    """A ratio's interval moves with it, so the two relative scales follow from each other."""
    held = _scale_of(summary)
    if scale is None or scale == held:
        return summary
    if "money" in (scale, held):
        raise InputError(
            f"The table has its costs on the scale {held!r}, from which {scale!r} does not follow. "
            f"Give {COMPARISON}."
        )
    if scale == "normalised":
        return summary.assign(**(1 + summary[ESTIMATE] / 100), scale=scale)
    return summary.assign(**(100 * (summary[ESTIMATE] - 1)), scale=scale)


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
    currency: str = "",
) -> Figure:
    """Curves of `costs_over_time` against `x`, a column and its label, with five in a panel.

    The dots, for the entire run, are panel b, so that they are the second of a user's axes.
    """
    scale = _scale_of(summary)
    label, unit = _SCALES[scale], currency
    if scale != "money":
        unit = "%" if scale == "percent" else ""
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
        drawing.describe(each, "", x[1], drawing.folded(in_unit(label, unit), 24))
        drawing.curves(each, summary, "policy", x[0], group, bands)
        drawing.note_left_out(each, summary)
        each.margins(x=0.01)
        integer_ticks(each.xaxis)
    drawing.share_y_axis(lines, ax)
    drawing.legend_for(lines, ax)
    if with_dots and len(axes) > 1:
        rows = summary[summary[x[0]].isna()]
        draw_dots(axes[1], rows, ranked(rows, line_styles), bands, scale)
        drawing.describe(axes[1], "", in_unit("Whole run", unit), "")
    return drawing.finished(axes)


def _as_text(value: float, scale: str) -> str:
    if scale == "money":
        return number(value, 3)
    decimals = 1 if scale == "percent" else 3
    return f"{round(value, decimals) + 0.0:.{decimals}f}"


def _is_tuned(rows: pd.DataFrame) -> pd.Series:
    if "tuned" in rows:
        return rows["tuned"].astype(bool)
    return pd.Series(False, rows.index)


def ranked(rows: pd.DataFrame, line_styles: LineStyles) -> LineStyles:
    """The cheapest first. A policy that served no frame has no place."""
    served = rows[~_is_tuned(rows)].dropna(subset="mean")
    names = served.sort_values("mean", kind="stable")["policy"]
    return {name: line_styles[name] for name in names if name in line_styles}


def draw_dots(
    axes: Axes, rows: pd.DataFrame, line_styles: LineStyles, bands: bool, scale: str = "percent"
) -> None:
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
            text = _as_text(value, scale).replace("-", "−")
            font: LineStyle = {"size": rcParams["legend.fontsize"], "va": "center"}
            if bands and np.isinf(high):  # above the bar, which has no end
                font["va"] = "bottom"
            end = high if bands and np.isfinite(high) else value
            axes.annotate(text, (end, place), (5, 0), textcoords="offset points", **font)
            label = f"{line_style['label']}, tuned" if tuned else line_style["label"]
            names.append(drawing.folded(label, 28))
    left, right = axes.get_xlim()
    axes.plot(right + 0.17 * (right - left), 0)  # room for the last number
    axes.set_yticks(range(len(names)), names)
    axes.set_ylim(len(names) - 0.4, -0.6)
