"""What batteries save, and how they are run: the figures `battery` and `charge`."""

from dataclasses import replace

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from cran_opt.plots import drawing
from cran_opt.plots.drawing import AxesLike, styled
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
from cran_opt.plots.names import Labels, in_unit
from cran_opt.plots.styles import BLACK, BLUE, GREEN, ORANGE, Names, policy_styles
from cran_opt.policy_lookup import find_policies
from cran_opt.scenarios import loading
from cran_opt.stats import estimated, percent_of
from cran_opt.studies.common.captions import PageSection, compared_on, conditions, percent
from cran_opt.studies.common.experiment import Experiment, Size, Sizes, Variant, jobs_for, varied
from cran_opt.studies.common.request import Request
from cran_opt.studies.common.runs import Runs

SIZES = Sizes(full=Size(seeds=5, frames=2), quick=Size(seeds=3, slots=48, frames=1))
_CAPACITIES_WH = (0.0, 2.0, 4.0, 8.0, 16.0)
_EFFICIENCIES = {"charge_efficiency": 0.95, "discharge_efficiency": 0.95}
_BUYERS = {
    "self-use": "forecast",
    "threshold": "forecast",
    "planner": "planner",
    "clairvoyant": "clairvoyant",
}
"""What runs the batteries, and the policy that buys for it."""
_WEEK = ["price_ahead", "price_spot", "need_w", "ahead_w", "stored_wh"]

_SETTING = (
    "A gate at noon, 60 packages, and batteries that start empty, fill in four hours and are 95% "
    "efficient each way. The prices of `daily` are made up."
)


def experiment(request: Request) -> Experiment:
    """Each controller is named in place of the policy that buys for it."""
    size = request.size(SIZES)
    changes = {"market.gate_closure": "12:00", "learning.packages": 60}  # enough to charge too
    base = size.cut(loading.scenario("daily", changes))
    none, *buyers = find_policies(["none", *_BUYERS.values()], {})
    variants = []
    for capacity in _CAPACITIES_WH:
        battery = {"capacity_wh": capacity, "charge_w": capacity / 4, **_EFFICIENCIES}
        jobs = jobs_for(base, [none], size, "all")
        for name, buyer in zip(_BUYERS, buyers, strict=True):
            controller = {"controller": name} if name != buyer.name else {}
            scenario = varied(base, {"battery": battery | controller})
            jobs += jobs_for(scenario, [replace(buyer, name=name)], size, "all")
        variants.append(Variant({CAPACITY_WH: capacity}, jobs))
    return Experiment(base, "all", variants)


@styled
def battery_size(
    comparison: pd.DataFrame,
    ax: AxesLike = None,
    *,
    policies: Names = None,
    labels: Labels = None,
    bands: bool = True,
    style: str = "wide",
    math: bool = False,
) -> Figure:
    """Each policy's net cost against the capacity, in percent of that of `none` with no battery.

    `comparison` is the table of `compare_policies`, for a sweep over `battery.capacity_wh`. If it
    lacks the capacity 0, the reference has the smallest capacity, and the axis says so.
    """
    summary = relative_bills(comparison)
    least = summary["reference_value"].max() if "reference_value" in summary else np.nan
    battery = "no battery" if np.isnan(least) else f"{least:g} Wh"
    drawn = drawing.panels_for_lines(ax, policy_styles(summary, policies, labels), 3.4)
    axes = [each for each, _ in drawn]
    for each, line_styles in drawn:
        y_label = f"Net cost (% of nothing\nahead with {battery})"
        drawing.describe(each, "", "Capacity at each RRH (Wh)", y_label)
        drawing.curves(each, summary, "policy", CAPACITY_WH, line_styles, bands)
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


def size_section(runs: Runs) -> PageSection:
    data = relative_bills(runs.comparison)
    largest = data[data[CAPACITY_WH] == data[CAPACITY_WH].max()].set_index("policy")
    cheapest = largest["mean"].drop("clairvoyant").idxmin()
    return PageSection(
        figure=battery_size(data, style=runs.style),
        data=data,
        conclusion=f"Of the ways that cannot see the future, `{cheapest}` makes the most of the "
        "largest batteries.",
        caption="Forecast buys for the self-use and threshold controllers, and the other two buy "
        "for themselves. A net cost is the bill, less the worth of the energy that the batteries "
        "gained. With the largest batteries, that of Planner is "
        f"{percent(largest.loc['planner'])} of the bill with no battery and nothing ahead, and "
        f"that of the price threshold {percent(largest.loc['threshold'])}.",
        setting=f"{compared_on(runs, data)} {_SETTING}",
    )


@styled
def battery_week(
    slots: pd.DataFrame,
    ax: AxesLike = None,
    *,
    currency: str = "",
    style: str = "wide",
    math: bool = False,
) -> Figure:
    """Prices, purchases and charge over time.

    `slots` has a row for each `slot`, with `price_ahead`, `price_spot`, `need_w`, `ahead_w` and
    `stored_wh`: one RRH's paid trials averaged over the frames, joined with its batteries' rows.
    """
    require(slots, _WEEK, "one RRH's prices, purchases and charge in each slot", ["slot"])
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
        drawing.describe(each, "", "Slot" if each is axes[-1] else "", quantity)
        drawing.legend([each], "above")
    return drawing.finished(axes)


def week_section(runs: Runs) -> PageSection:
    middle = runs.variants[len(runs.variants) // 2]
    result = runs.result(next(job for job in middle.jobs if job.policy.name == "planner"))
    assert result.batteries is not None
    paid = result.trials.query("paid and rrh == 1").groupby("slot")[_WEEK[:-1]].mean()
    data = paid.join(result.batteries.query("rrh == 1").set_index("slot")["stored_wh"])
    data, currency = data.reset_index(), runs.scenario.currency
    gained_wh = data["stored_wh"].diff()
    filling, emptying = (
        data["price_ahead"][rows].mean() for rows in (gained_wh > 0, gained_wh < 0)
    )
    if filling < emptying:
        conclusion = (
            "Planner fills the battery when power is cheap, and empties it when it is dear."
        )
    else:
        conclusion = "In these slots, the battery does not follow the ahead price."
    return PageSection(
        figure=battery_week(data, currency=currency, style=runs.style),
        data=data,
        conclusion=conclusion,
        caption=f"This is RRH 1, with a battery of {middle.values[CAPACITY_WH]:g} Wh. It buys "
        f"{data['ahead_w'].mean():.2f} W ahead on average, "
        f"for a need of {data['need_w'].mean():.2f} W.",
        setting=f"{conditions(runs, result.seed)} {_SETTING}",
    )
