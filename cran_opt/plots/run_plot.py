"""A run's cost and purchases over time."""

import math
from collections.abc import Mapping

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cran_opt.plots.drawing import ShownFigure, integer_ticks
from cran_opt.plots.label_text import label_text
from cran_opt.plots.names import column_name
from cran_opt.plots.styles import COLOURS, RED

_MOST_POINTS = 500


def plot_run(tables: Mapping[str, pd.DataFrame], title: str, policy: str, currency: str) -> Figure:
    """The figure stands apart from pyplot, so it needs no display and changes no global state."""
    has_batteries = "batteries" in tables
    figure = ShownFigure(figsize=(8, 8 if has_batteries else 6))
    figure.subplots_adjust(left=0.11, right=0.8, top=0.93, bottom=0.09, hspace=0.08)
    panels = figure.subplots(3 if has_batteries else 2, sharex=True)
    above, below = panels[:2]
    block = max(1, math.ceil(len(tables["slots"]) / _MOST_POINTS))
    _draw_costs(above, tables, policy, block)
    above.set_ylabel(label_text(column_name("cost", currency)))
    _draw_purchases(below, tables["trials"], block)
    if "served_share" in tables["slots"]:
        title += f"\n{tables['slots']['served_share'].mean():.1%} of the rate asked for is served"
    above.set_title(label_text(title), fontsize="medium")
    if has_batteries:
        _draw_charge(panels[2], tables["batteries"], block)
    panels[-1].set_xlabel("Slot" if block == 1 else f"Slot (each point is the mean of {block})")
    integer_ticks(below.xaxis)
    for axes in panels:
        axes.grid(alpha=0.3)
        if axes.lines:
            axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize="small")
    return figure


def _draw_costs(axes: Axes, tables: Mapping[str, pd.DataFrame], policy: str, block: int) -> None:
    slots = compared = tables["slots"]
    if "baseline" in tables and (policy != "none" or "batteries" in tables):
        compared = tables["baseline"]  # both lines are then on the frames that both served
        none = _means(compared, "none_cost", block)
        axes.plot(none, color="0.55", linestyle="--", label="nothing ahead")
    cost = _means(compared, "cost", block)
    marker = "." if len(cost) <= 30 or cost.isna().any() else ""  # a lone point draws no line
    axes.plot(cost, color="black", marker=marker, label=label_text(policy))
    for kind, marker in (("outage", "x"), ("failure", "+")):
        if f"{kind}s" in slots and len(marked := slots["slot"][slots[f"{kind}s"] > 0]):
            heights, along_the_foot = [0.03] * len(marked), axes.get_xaxis_transform()
            axes.plot(marked, heights, marker, color=RED, transform=along_the_foot, label=kind)


def _draw_purchases(axes: Axes, trials: pd.DataFrame, block: int) -> None:
    paid = trials[trials["paid"]]
    if paid["rrh"].nunique() > len(COLOURS):
        totals = paid.groupby(["slot", "frame"])[["ahead_w", "need_w"]].sum(min_count=1)
        groups = [("All RRHs", totals.reset_index())]
    else:
        groups = [(f"RRH {rrh}", rows) for rrh, rows in paid.groupby("rrh")]
    for colour, (name, rows) in zip(COLOURS, groups, strict=False):
        ahead_w, need_w = _means(rows, "ahead_w", block), _means(rows, "need_w", block)
        axes.plot(ahead_w, color=colour, drawstyle="steps-mid", label=f"{name} ahead")
        axes.plot(need_w, color=colour, linestyle=":", linewidth=1, label=f"{name} need")
    axes.set_ylabel("Power (W)")


def _draw_charge(axes: Axes, batteries: pd.DataFrame, block: int) -> None:
    groups = [(f"RRH {rrh}", rows) for rrh, rows in batteries.groupby("rrh")]
    if len(groups) > len(COLOURS):
        groups = [("All RRHs", batteries.groupby("slot", as_index=False)["stored_wh"].sum())]
    for colour, (name, rows) in zip(COLOURS, groups, strict=False):
        axes.plot(_means(rows, "stored_wh", block), color=colour, label=name)
    axes.set_ylabel("Stored (Wh)")


def _means(rows: pd.DataFrame, column: str, block: int) -> pd.Series:
    """The mean over each `block` slots, by the first of them."""
    return rows[column].groupby((rows["slot"] - 1) // block * block + 1).mean()
