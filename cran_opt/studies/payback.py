"""Whether a battery pays in West Denmark: the figure `payback`, and the table `payback-scores`.

A policy's saving is its own net cost with no battery, less that with one. For a year and a kWh of
battery, that is also the annual cost at which the battery breaks even.
"""

import pandas as pd
from matplotlib.figure import Figure

from bandit.battery import HOURS_A_YEAR
from cran_opt.files.markup import markdown_table
from cran_opt.plots import drawing
from cran_opt.plots.drawing import AxesLike, styled
from cran_opt.plots.inputs import CAPACITY_WH, paired_slots, require
from cran_opt.plots.names import Labels
from cran_opt.plots.styles import GREY, Names, policy_styles
from cran_opt.policy_lookup import find_policies
from cran_opt.stats import ESTIMATE, percent_of, ratio_of
from cran_opt.studies.common import dk1
from cran_opt.studies.common.captions import (
    PageSection,
    clear_sign,
    code,
    compared_on,
    estimate,
    percent,
)
from cran_opt.studies.common.experiment import Experiment, Variant, jobs_for
from cran_opt.studies.common.request import Request
from cran_opt.studies.common.runs import Runs
from cran_opt.studies.danish_market import (
    SETTING,
    USUAL_WH,
    battery_policies,
    sites_and_size,
    with_batteries,
)

CAPACITIES_WH = (0.0, 1000.0, 2000.0, USUAL_WH, 8000.0)

# Our assumption of what a battery of a few kWh costs. docs/denmark.md says why.
_PRICE_PER_KWH, _YEARS, _INTEREST = 600, 15, 0.06
_ANNUITY = _INTEREST / (1 - (1 + _INTEREST) ** -_YEARS)
"""The share of a price that is paid in each year, with interest."""


def experiment(request: Request) -> Experiment:
    base, size = sites_and_size(request)
    policies = [*battery_policies(), *find_policies(["clairvoyant"], {})]
    variants = [
        Variant({CAPACITY_WH: wh}, jobs_for(with_batteries(base, wh), policies, size, "all"))
        for wh in CAPACITIES_WH
    ]
    return Experiment(base, "all", variants)


@styled
def battery_payback(
    summary: pd.DataFrame,
    ax: AxesLike = None,
    *,
    annual_cost: float | None = None,
    currency: str = "EUR",
    policies: Names = None,
    labels: Labels = None,
    bands: bool = True,
    style: str = "wide",
    math: bool = False,
) -> Figure:
    """What a kWh of battery saves in a year, against the capacity, with a panel for each period.

    `summary` is the table in `payback.csv`. A battery pays where it is above `annual_cost`.
    """
    require(summary, ESTIMATE, "the table in payback.csv", [CAPACITY_WH, "period", "policy"])
    line_styles = policy_styles(summary, policies, labels)
    summary = summary[summary["period"] != dk1.FIRST].assign(kwh=summary[CAPACITY_WH] / 1000)
    periods = summary.groupby("period", sort=False)
    axes = drawing.panels(ax, drawing.wrapped(len(periods), 2), 3.2, 1.9, sharey=True)
    for each, (period, rows) in zip(axes, periods, strict=False):
        y_label = f"Saving ({currency} a year\nfor each kWh)"
        has_label = each is axes[0] or drawing.is_narrow()
        drawing.describe(
            each,
            str(period).capitalize(),
            "Battery at each site (kWh)",
            y_label if has_label else "",
        )
        drawing.curves(each, rows, "policy", "kwh", line_styles, bands)
        drawing.note_left_out(each, rows)
        each.axhline(0, color=GREY, linewidth=0.6)
        if annual_cost is not None:
            each.axhline(annual_cost, color="black", ls="--", lw=1, label="Assumed annual cost")
        each.set_xticks(rows["kwh"].unique())
    drawing.legend_for(axes, ax)
    return drawing.finished(axes)


def _savings(runs: Runs) -> tuple[pd.DataFrame, float]:
    """A row for each capacity, policy and slot, and the share of the frames left out."""
    rows, left_out = paired_slots(runs.comparison, CAPACITY_WH)
    slot = ["seed", "slot"]

    def beside(others: pd.DataFrame, column: str, keys: list[str]) -> pd.Series:
        """For each of `rows`, the value in that row of `others` which has the same keys."""
        return rows[keys].join(others.set_index(keys)[column], on=keys)[column]

    no_battery = rows[rows[CAPACITY_WH] == 0]
    rows["saved"] = beside(no_battery, "net_cost", ["policy", *slot]) - rows["net_cost"]
    rows = rows[rows[CAPACITY_WH] > 0].dropna(subset="saved")
    foresight, planner = (rows[rows["policy"] == name] for name in ("clairvoyant", "planner"))
    scenario = runs.scenario
    years = scenario.clock.slot_minutes / 60 / HOURS_A_YEAR
    rows = rows.assign(
        kwh_years=scenario.network.rrhs * rows[CAPACITY_WH] / 1000 * years,
        ideal=beside(foresight, "saved", [CAPACITY_WH, *slot]),
        above_planner=rows["net_cost"] - beside(planner, "net_cost", [CAPACITY_WH, *slot]),
    )
    return rows, left_out


def figure_section(runs: Runs) -> PageSection:
    rows, left_out = _savings(runs)
    data = dk1.by_period(runs, rows, [CAPACITY_WH, "policy"], ratio_of, "saved", "kwh_years")
    data = data.assign(left_out=left_out)
    planner = data[(data["policy"] == "planner") & (data["period"] == dk1.ENTIRE)]
    best = planner.loc[planner["mean"].idxmax()]
    usual = planner.set_index(CAPACITY_WH).loc[USUAL_WH]
    annual_cost = _PRICE_PER_KWH * _ANNUITY
    if best["high"] < annual_cost:
        conclusion = "At the price that we assume, Planner makes no size of battery pay."
    elif best["low"] > annual_cost:
        conclusion = "At the price that we assume, a battery of the best size pays."
    else:
        conclusion = "At the price that we assume, it is not clear whether a battery pays."
    return PageSection(
        figure=battery_payback(data, annual_cost=annual_cost, style=runs.style),
        data=data,
        conclusion=conclusion,
        caption="Three sites of about 680 W bid at noon for the next day, settle the rest at one "
        "imbalance price that comes an hour late, and pay grid tariffs and the batteries' wear. "
        "Each curve is what a policy saves against itself with no battery, which is the annual "
        f"cost at which the battery breaks even. Planner saves {estimate(best)} EUR a year for "
        f"each kWh with its best size, {best[CAPACITY_WH] / 1000:g} kWh, and {estimate(usual)} "
        f"with {USUAL_WH / 1000:g} kWh. "
        f"We assume that a battery costs {_PRICE_PER_KWH} EUR for each kWh, "
        f"which over {_YEARS} years at {_INTEREST:.0%} is {annual_cost:.0f} EUR a year. "
        f"The best size would break even at {best['mean'] / _ANNUITY:.0f} EUR for each "
        "kWh. The clairvoyant knows every imbalance price beforehand, as no operator can.",
        setting=f"{compared_on(runs, data)} {SETTING} {dk1.SAMPLES}",
    )


def scores_section(runs: Runs) -> PageSection:
    (rows, left_out), keys = _savings(runs), [CAPACITY_WH, "policy"]
    # The clairvoyant's own bill is mostly its bets on the imbalance price, so it is left out.
    live = rows[~rows["policy"].isin(["clairvoyant", "planner"])]
    measures = {
        "saving": dk1.by_period(runs, rows, keys, ratio_of, "saved", "kwh_years"),
        "share": dk1.by_period(runs, rows, keys, percent_of, "saved", "ideal"),
        "above planner": dk1.by_period(runs, live, keys, ratio_of, "above_planner", "kwh_years"),
    }
    data = pd.concat(part.assign(measure=name) for name, part in measures.items())
    data = data[[CAPACITY_WH, "period", "policy", "measure", *ESTIMATE]].assign(left_out=left_out)

    lines = [["kWh", "Policy", "Saving in the second half (EUR a year for each kWh)"]]
    lines[0] += ["Share of the clairvoyant's saving", "Bill above Planner's (the same unit)"]
    late = data[data["period"] == dk1.SECOND]
    for (capacity_wh, policy), own in late.groupby(keys, sort=False):
        row = {each["measure"]: each for _, each in own.iterrows()}
        share = "" if policy == "clairvoyant" else percent(row["share"])
        above = estimate(row["above planner"]) if "above planner" in row else ""
        lines.append(
            [f"{capacity_wh / 1000:g}", code(policy), estimate(row["saving"]), share, above]
        )
    others = late[late["measure"] == "above planner"]
    if len(others) and all(clear_sign(row) > 0 for _, row in others.iterrows()):
        conclusion = "At every size, Planner has a clearly lower bill than the two simpler ways."
    else:
        conclusion = "Planner is not clearly cheaper than both simpler ways at every size."
    return PageSection(
        figure=None,
        data=data,
        table=markdown_table(lines),
        conclusion=conclusion,
        caption="We designed Planner on the first half of the hours, and these figures are from "
        "the second half, which it had never seen. The "
        "saving, and the amount by which a policy's whole bill is above that of Planner, are in "
        "EUR a year for each kWh of battery. `balanced` is the cautious baseline, which plans each "
        "day on the latest published prices and never trades the imbalance on purpose.",
        setting=f"{compared_on(runs, data)} {dk1.SAMPLES}",
    )
