"""What batteries save, and how they are run."""

import pandas as pd
from matplotlib.figure import Figure

from cran_opt.figures import drawing
from cran_opt.figures.drawing import AxesLike, in_unit, styled
from cran_opt.figures.looks import (
    BLACK,
    BLUE,
    GREEN,
    ORANGE,
    Labels,
    Names,
    policy_looks,
)
from cran_opt.stats import estimated, is_summary, percent_of, require, roles, summary_of

CAPACITY_WH = "battery.capacity_wh"
WEEK = ["price_ahead", "price_spot", "need_w", "ahead_w", "stored_wh"]


@styled
def battery_size(
    comparison: pd.DataFrame,
    ax: AxesLike = None,
    *,
    policies: Names = None,
    labels: Labels = None,
    bands: bool = True,
    style: str = "wide",
) -> Figure:
    """Each policy's bill against the batteries' capacity, as a percentage of that of `none`.

    `comparison` is the table of `compare_policies`, for a sweep over `battery.capacity_wh`.
    """
    summary = relative_bills(comparison)
    drawn = drawing.shared_out(ax, policy_looks(summary, policies, labels), 3.4)
    axes = [each for each, _ in drawn]
    for each, looks in drawn:
        drawing.curves(each, summary, "policy", CAPACITY_WH, looks, bands)
        drawing.describe(each, "", "Capacity at each RRH (Wh)", "Bill (% of nothing ahead)")
    drawing.legend_for(axes, ax)
    return drawing.finished(axes)


def relative_bills(comparison: pd.DataFrame) -> pd.DataFrame:
    if is_summary(comparison, CAPACITY_WH, "policy"):
        return comparison
    source = f"the table of compare_policies, for a sweep over {CAPACITY_WH} with the policy 'none'"
    require(comparison, ["cost", "saving"], source, [CAPACITY_WH, "policy", "seed", "slot"])
    rows = comparison[roles(comparison) != "none"].dropna(subset="saving")
    require(rows, [], source)
    rows = rows.assign(none=rows["cost"] + rows["saving"])
    runs = rows.groupby(["policy", CAPACITY_WH, "seed"], sort=False)[["cost", "none"]].sum()
    bills = estimated(runs.reset_index(), ["policy", CAPACITY_WH], percent_of, "cost", "none")
    return summary_of(comparison, bills)


@styled
def battery_week(
    slots: pd.DataFrame, ax: AxesLike = None, *, currency: str = "", style: str = "wide"
) -> Figure:
    """Prices, purchases and charge over time.

    `slots` has a row for each `slot`, with `price_ahead`, `price_spot`, `need_w`, `ahead_w` and
    `stored_wh`: one RRH's paid trials averaged over the frames, joined with its batteries' rows.
    """
    require(slots, WEEK, "one RRH's prices, purchases and charge in each slot", ["slot"])
    axes = drawing.panels(ax, "a;b;c", 5.2, 1.3, sharex=True)
    panels = {
        in_unit("Price", currency and f"{currency}/W"): [
            ("price_spot", "Real time", ORANGE),
            ("price_ahead", "Ahead", BLACK),
        ],
        "Power (W)": [("need_w", "Need", "0.65"), ("ahead_w", "Bought ahead", BLUE)],
        "Stored (Wh)": [("stored_wh", "At the slot's end", GREEN)],
    }
    for each, (quantity, lines) in zip(axes, panels.items(), strict=False):
        for column, label, colour in lines:
            each.plot(slots["slot"], slots[column], color=colour, label=label, lw=1, ds="steps-mid")
        drawing.describe(each, "", "Slot" * (each is axes[-1]), quantity)
        drawing.legend([each], "above")
    return drawing.finished(axes)
