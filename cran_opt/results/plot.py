"""A run's cost and purchases over time."""

from typing import TYPE_CHECKING

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cran_opt.drawing import COLOURS, RED, ShownFigure, plain_text, whole_ticks
from cran_opt.results.summary import headline

if TYPE_CHECKING:
    from cran_opt.results.result import Result

_MOST_POINTS = 500


def plot_run(result: "Result") -> Figure:
    """The figure stands apart from pyplot, so it needs no display and changes no global state."""
    figure = ShownFigure(figsize=(8, 6))
    figure.subplots_adjust(left=0.11, right=0.8, top=0.93, bottom=0.09, hspace=0.08)
    above, below = figure.subplots(2, sharex=True)
    block = max(1, -(-len(result.slots) // _MOST_POINTS))
    _draw_costs(above, result, block)
    _draw_purchases(below, result, block)
    above.set_title(plain_text(headline(result)), fontsize="medium")
    below.set_xlabel("Slot" if block == 1 else f"Slot (each point is the mean of {block})")
    whole_ticks(below.xaxis)
    for axes in (above, below):
        axes.grid(alpha=0.3)
        if axes.lines:
            axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize="small")
    return figure


def _draw_costs(axes: Axes, result: "Result", block: int) -> None:
    if result.baseline is not None and result.policy != "none":
        none = _means(result.baseline, "none_cost", block)
        axes.plot(none, color="0.55", linestyle="--", label="nothing ahead")
    cost = _means(result.slots, "cost", block)
    marker = "." if len(cost) <= 30 or cost.isna().any() else ""  # a lone point draws no line
    axes.plot(cost, color="black", marker=marker, label=plain_text(result.policy))
    outages = result.slots["slot"][result.slots["outages"] > 0]
    if len(outages):
        along_the_foot = axes.get_xaxis_transform()
        heights = [0.03] * len(outages)
        axes.plot(outages, heights, "x", color=RED, transform=along_the_foot, label="outage")
    currency = result.scenario.currency
    axes.set_ylabel(plain_text(f"Cost of a slot ({currency})" if currency else "Cost of a slot"))


def _draw_purchases(axes: Axes, result: "Result", block: int) -> None:
    paid = result.trials[result.trials["paid"]]
    if result.scenario.network.rrhs > len(COLOURS):
        totals = paid.groupby(["slot", "frame"])[["ahead_w", "need_w"]].sum(min_count=1)
        groups = [("All RRHs", totals.reset_index())]
    else:
        groups = [(f"RRH {rrh}", rows) for rrh, rows in paid.groupby("rrh")]
    for colour, (name, rows) in zip(COLOURS, groups, strict=False):
        ahead_w, need_w = _means(rows, "ahead_w", block), _means(rows, "need_w", block)
        axes.plot(ahead_w, color=colour, drawstyle="steps-mid", label=f"{name} ahead")
        axes.plot(need_w, color=colour, linestyle=":", linewidth=1, label=f"{name} need")
    axes.set_ylabel("Power (W)")


def _means(rows: pd.DataFrame, column: str, block: int) -> pd.Series:
    """The mean over each `block` slots, by the first of them."""
    return rows[column].groupby((rows["slot"] - 1) // block * block + 1).mean()
