"""What batteries save, and how they are run."""

import pandas as pd
from matplotlib.figure import Figure

from cran_opt.figures import style
from cran_opt.figures.style import BLACK, BLUE, GREEN, GREY, RED, AxesLike
from cran_opt.stats import estimated, is_summary, percent_of, require, roles

CAPACITY_WH = "battery.capacity_wh"
WEEK = ["price_ahead", "price_spot", "need_w", "ahead_w", "stored_wh"]


def battery_size(comparison: pd.DataFrame, ax: AxesLike = None) -> Figure:
    """Each policy's bill against the batteries' capacity, as a percentage of that of `none`.

    `comparison` is the table of `compare_policies`, for a sweep over `battery.capacity_wh`.
    """
    summary = relative_bills(comparison)
    axes = style.panels(ax, "a", 3.4)
    for place, (name, rows) in enumerate(summary.groupby("policy", sort=False)):
        style.band(axes[0], rows, CAPACITY_WH, str(name), style.series_look(place))
    style.describe(axes[0], "", "Capacity at each RRH (Wh)", "Bill (% of buying nothing ahead)")
    style.legend(axes[0])
    return style.finished(axes)


def relative_bills(comparison: pd.DataFrame) -> pd.DataFrame:
    if is_summary(comparison, CAPACITY_WH, "policy"):
        return comparison
    source = f"the table of compare_policies, for a sweep over {CAPACITY_WH} with the policy 'none'"
    require(comparison, ["cost", "saving"], source, [CAPACITY_WH, "policy", "seed", "slot"])
    rows = comparison[roles(comparison) != "none"].dropna(subset="saving")
    require(rows, [], source)
    rows = rows.assign(none=rows["cost"] + rows["saving"])
    runs = rows.groupby(["policy", CAPACITY_WH, "seed"], sort=False)[["cost", "none"]].sum()
    return estimated(runs.reset_index(), ["policy", CAPACITY_WH], percent_of, "cost", "none")


def battery_week(slots: pd.DataFrame, ax: AxesLike = None, *, currency: str = "") -> Figure:
    """Prices, purchases and charge over time.

    `slots` has a row for each `slot`, with `price_ahead`, `price_spot`, `need_w`, `ahead_w` and
    `stored_wh`: one RRH's paid trials averaged over the frames, joined with its batteries' rows.
    """
    require(slots, WEEK, "one RRH's prices, purchases and charge in each slot", ["slot"])
    axes = style.panels(ax, "a;b;c", 5.2, sharex=True)
    panels = {
        style.in_unit("Price", currency and f"{currency}/W"): [
            ("price_spot", "Real time", RED),
            ("price_ahead", "Ahead", BLACK),
        ],
        "Power (W)": [("need_w", "Need", GREY), ("ahead_w", "Bought ahead", BLUE)],
        "Stored (Wh)": [("stored_wh", "At the slot's end", GREEN)],
    }
    for each, (quantity, lines) in zip(axes, panels.items(), strict=False):
        for column, label, colour in lines:
            each.plot(slots["slot"], slots[column], color=colour, label=label, lw=1, ds="steps-mid")
        style.describe(each, "", "Slot" * (each is axes[-1]), quantity)
        style.legend(each, loc="lower right", bbox_to_anchor=(1, 0.97), ncols=2)
    return style.finished(axes)
