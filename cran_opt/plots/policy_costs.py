"""The policies side by side, from the table of `compare_policies`."""

import numpy as np
import pandas as pd
from matplotlib import rcParams
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cran_opt.pairing import on_common_frames
from cran_opt.plots import drawing
from cran_opt.plots.drawing import AxesLike, in_unit, styled, whole_ticks
from cran_opt.plots.inputs import is_summary, paired_slots, require, summary_of
from cran_opt.plots.styles import (
    Labels,
    Look,
    Looks,
    Names,
    in_fives,
    policy_looks,
)
from cran_opt.stats import estimated, mean_of, percent_of
from formulations.errors import InputError

WHOLE, LAST = "whole run", "last quarter"
_SOURCE = "the table of compare_policies"
_KEYS = ("policy", "seed", "slot")


@styled
def cost_over_slots(
    comparison: pd.DataFrame,
    ax: AxesLike = None,
    *,
    policies: Names = None,
    labels: Labels = None,
    bands: bool = True,
    whole_run: bool = True,
    style: str = "wide",
) -> Figure:
    """Each policy's cost above that of `none`, in percent, so a saving is negative.

    The panels are slot by slot, five policies in each, and then the `whole_run`.
    """
    summary = relative_costs(comparison, "slot")
    looks = policy_looks(summary, policies, labels)
    return _over_time(summary, ("slot", "Slot"), ax, looks, bands, whole_run)


@styled
def daily_cycle(
    comparison: pd.DataFrame,
    ax: AxesLike = None,
    *,
    policies: Names = None,
    labels: Labels = None,
    bands: bool = True,
    style: str = "wide",
) -> Figure:
    """As `cost_over_slots`, by the hour of the day. The scenario must have a clock."""
    summary = relative_costs(comparison, "hour")
    looks = policy_looks(summary, policies, labels)
    return _over_time(summary, ("hour", "Hour of the day (UTC)"), ax, looks, bands, True)


@styled
def cumulative_regret(
    comparison: pd.DataFrame,
    ax: AxesLike = None,
    *,
    currency: str = "",
    policies: Names = None,
    labels: Labels = None,
    bands: bool = True,
    style: str = "wide",
) -> Figure:
    """Each policy's cost less that of `best-fixed`, summed over the slots so far."""
    summary = regrets(comparison)
    drawn = drawing.shared_out(ax, policy_looks(summary, policies, labels), 3.8)
    for axes, looks in drawn:
        drawing.describe(axes, "", "Slot", in_unit("Cumulative regret", currency))
        drawing.curves(axes, summary, "policy", "slot", looks, bands)
        drawing.note_left_out(axes, summary)
        whole_ticks(axes.xaxis)
    drawing.legend_for([axes for axes, _ in drawn], ax)
    return drawing.finished([axes for axes, _ in drawn])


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
    looks, periods = policy_looks(summary, policies, labels), summary.groupby("period", sort=False)
    rows = 0.17 * len(summary.drop_duplicates(list({"policy", "tuned"} & set(summary)))) + 0.6
    axes = drawing.panels(ax, drawing.wrapped(len(periods), 2), rows + 0.6, rows, sharex=True)
    [words] = (
        look["label"] for look in policy_looks(summary, summary["reference"][:1], labels).values()
    )
    order = _ranked(summary[summary["period"] == summary["period"].iloc[0]], looks)
    for each, (period, own) in zip(axes, periods, strict=False):
        _dots(each, own, order, bands)
        drawing.describe(each, str(period).capitalize(), "", "")
        each.set_xlabel(f"Cost against {drawing.in_a_sentence(words)} (%)")
        drawing.note_left_out(each, own)
        each.tick_params(labelleft=each is axes[0] or drawing.is_narrow())
    return drawing.finished(axes)


def ranks(comparison: pd.DataFrame, reference: str) -> pd.DataFrame:
    """A row for each period and policy, in percent of the reference's cost."""
    if is_summary(comparison, "policy", "period", "reference"):
        return comparison
    require(comparison, ["cost"], _SOURCE, _KEYS)
    [name] = policy_looks(comparison, [reference])
    rows, left_out = paired_slots(comparison)
    theirs = rows[rows["policy"] == name].set_index(["seed", "slot"])["net_cost"]
    rows = rows.join(theirs.rename("theirs"), on=["seed", "slot"])
    rows["extra"] = rows["net_cost"] - rows["theirs"]
    _require_policy(rows, "extra", name)
    late = rows["slot"] > rows["slot"].max() - max(rows["slot"].nunique() // 4, 1)
    rows = pd.concat([rows.assign(period=WHOLE), rows[late].assign(period=LAST)])
    found = estimated(
        rows.dropna(subset="extra"), ["period", "policy"], percent_of, "extra", "theirs"
    )
    return summary_of(comparison, found.assign(reference=name), left_out)


def relative_costs(comparison: pd.DataFrame, by: str) -> pd.DataFrame:
    """A row for each policy and slot or hour, in percent. Where `by` is empty, the whole run."""
    if is_summary(comparison, "policy", by):
        return comparison
    require(comparison, ["cost", "saving", "time" if by == "hour" else "slot"], _SOURCE, _KEYS)
    rows, left_out = paired_slots(comparison)
    _require_policy(rows, "saving", "none")
    rows["extra"] = -rows["saving"]
    if by == "hour":
        rows["hour"] = pd.to_datetime(rows["time"], utc=True).dt.hour
    parts = [
        estimated(rows, keys, percent_of, "extra", "none") for keys in (["policy", by], ["policy"])
    ]
    summary = pd.concat(parts, ignore_index=True).astype({by: "Int64"})
    return summary_of(comparison, summary, left_out)


def regrets(comparison: pd.DataFrame) -> pd.DataFrame:
    """A row for each policy and slot."""
    if is_summary(comparison, "policy", "slot"):
        return comparison
    require(comparison, ["cumulative_regret"], _SOURCE, _KEYS)
    rows, left_out = on_common_frames(comparison, ["policy"], "cumulative_regret")
    _require_policy(rows, "cumulative_regret", "best-fixed")
    summary = estimated(rows, ["policy", "slot"], mean_of, "cumulative_regret")
    return summary_of(comparison, summary, left_out)


def _require_policy(comparison: pd.DataFrame, column: str, policy: str) -> None:
    if comparison[column].isna().all():
        raise InputError(
            f"The table has nothing to compare. It needs runs of the policy {policy!r}, "
            "and a frame that all the policies served."
        )


def _over_time(
    summary: pd.DataFrame, x: tuple[str, str], ax: AxesLike, looks: Looks, bands: bool, whole: bool
) -> Figure:
    """The dots are panel b, so that they are the second of a user's axes."""
    groups = in_fives(looks) if ax is None else [looks]
    letters = [chr(ord("a") + k + (k > 0)) for k in range(len(groups))]
    mosaic, widths = [letter + "b" * whole for letter in letters], [2.4, 1][: 1 + whole]
    if drawing.is_narrow():
        mosaic = [*letters, *"b" * whole]
    axes = drawing.panels(
        ax, mosaic, 1 + 2.6 * len(groups), 2 + 0.2 * whole, True, width_ratios=widths
    )
    lines = [each for k, each in enumerate(axes) if not (whole and k == 1)]
    for each, group in zip(lines, groups, strict=False):
        drawing.describe(each, "", x[1], drawing.folded("Cost vs nothing ahead (%)", 16))
        drawing.curves(each, summary, "policy", x[0], group, bands)
        drawing.note_left_out(each, summary)
        each.margins(x=0.01)
        whole_ticks(each.xaxis)
    drawing.legend_for(lines, ax)
    for dots in axes[1:2] * whole:
        rows = summary[summary[x[0]].isna()]
        _dots(dots, rows, _ranked(rows, looks), bands)
        drawing.describe(dots, "", "Whole run (%)", "")
    return drawing.finished(axes)


def _is_tuned(rows: pd.DataFrame) -> pd.Series:
    return rows["tuned"].astype(bool) if "tuned" in rows else rows["policy"].isin([])


def _ranked(rows: pd.DataFrame, looks: Looks) -> Looks:
    """The cheapest first. A policy that served no frame has no place."""
    names = (
        rows[~_is_tuned(rows)].dropna(subset="mean").sort_values("mean", kind="stable")["policy"]
    )
    return {name: looks[name] for name in names if name in looks}


def _dots(axes: Axes, rows: pd.DataFrame, looks: Looks, bands: bool) -> None:
    """Each has its number beside it, since a few far off would hide how the others differ."""
    names: list[str] = []
    for name, look in looks.items():
        own = rows[rows["policy"] == name]
        for k, tuned in enumerate(_is_tuned(own)):
            row, place = own.iloc[[k]], len(names)
            value, high = row["mean"].item(), row["high"].item()
            dot: Look = {key: look[key] for key in ("color", "marker")}
            axes.plot(value, place, fillstyle="none" if tuned else "full", markersize=4.5, **dot)
            if bands:
                drawing.error_bars(axes, row, [place], "x", look["color"])
            text = f"{round(value, 1) + 0.0:.1f}".replace("-", "−")
            font: Look = {"size": rcParams["legend.fontsize"], "va": "center"}
            if bands and np.isinf(high):  # above the bar, which has no end
                font["va"] = "bottom"
            end = high if bands and np.isfinite(high) else value
            axes.annotate(text, (end, place), (5, 0), textcoords="offset points", **font)
            label = f"{look['label'].partition(' (')[0]}, tuned" if tuned else look["label"]
            names.append(drawing.folded(label, 28))
    left, right = axes.get_xlim()
    axes.plot(right + 0.17 * (right - left), 0)  # room for the last number
    axes.set_yticks(range(len(names)), names)
    axes.set_ylim(len(names) - 0.4, -0.6)
