"""What batteries save, and how they are run."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from cran_opt.plots import drawing
from cran_opt.plots.drawing import AxesLike, in_unit, styled
from cran_opt.plots.inputs import (
    CAPACITY_WH,
    against_one_battery,
    is_summary,
    paired_slots,
    require,
    require_numbers,
    roles,
    summary_of,
)
from cran_opt.plots.styles import (
    BLACK,
    BLUE,
    GREEN,
    ORANGE,
    Labels,
    Names,
    policy_looks,
)
from cran_opt.stats import estimated, percent_of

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
    """Each policy's net cost against the capacity, in percent of that of `none` with no battery.

    `comparison` is the table of `compare_policies`, for a sweep over `battery.capacity_wh`. If it
    lacks the capacity 0, the reference has the smallest capacity, and the axis says so.
    """
    summary = relative_bills(comparison)
    least = summary["reference_value"].max() if "reference_value" in summary else np.nan
    battery = "no battery" if np.isnan(least) else f"{least:g} Wh"
    drawn = drawing.shared_out(ax, policy_looks(summary, policies, labels), 3.4)
    axes = [each for each, _ in drawn]
    for each, looks in drawn:
        y_label = f"Net cost (% of nothing\nahead with {battery})"
        drawing.describe(each, "", "Capacity at each RRH (Wh)", y_label)
        drawing.curves(each, summary, "policy", CAPACITY_WH, looks, bands)
        drawing.note_left_out(each, summary)
    drawing.legend_for(axes, ax)
    return drawing.finished(axes)


def relative_bills(comparison: pd.DataFrame) -> pd.DataFrame:
    if is_summary(comparison, CAPACITY_WH, "policy"):
        return comparison
    source = f"the table of compare_policies, for a sweep over {CAPACITY_WH} with the policy 'none'"
    require(comparison, ["cost", "saving"], source, [CAPACITY_WH, "policy", "seed", "slot"])
    require_numbers(comparison, CAPACITY_WH)
    rows, left_out = paired_slots(comparison, CAPACITY_WH)
    rows = against_one_battery(rows, CAPACITY_WH)
    rows = rows[roles(comparison).to_numpy() != "none"].dropna(subset="saving")
    require(rows, [], source)
    bills = estimated(rows, ["policy", CAPACITY_WH], percent_of, "net_cost", "none")
    return summary_of(
        comparison, bills.assign(reference_value=rows["reference_value"].max()), left_out
    )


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
