"""The paper's kind of market, on West Denmark's prices: the figure `dk1`, and `dk1-scores`."""

from dataclasses import replace

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, DateFormatter
from matplotlib.figure import Figure

from cran_opt.files.markup import markdown_table
from cran_opt.plots import drawing
from cran_opt.plots.drawing import BAR_EDGE, AxesLike, styled
from cran_opt.plots.inputs import is_summary, paired_slots, require, summary_of
from cran_opt.plots.names import Labels, in_unit
from cran_opt.plots.styles import BLUE, GREEN, ORANGE, LineStyle, LineStyles, Names, policy_styles
from cran_opt.policy_lookup import find_policies
from cran_opt.scenarios import loading
from cran_opt.stats import estimated, mean_of, percent_of
from cran_opt.studies.common import dk1
from cran_opt.studies.common.captions import (
    PageSection,
    code,
    compared_on,
    money,
    named,
    percent,
    tenths,
)
from cran_opt.studies.common.experiment import Experiment, Variant, jobs_for
from cran_opt.studies.common.request import Request
from cran_opt.studies.common.runs import Runs

LEAD = "learning.lead_slots"
_LEADS = (1, 24)
LAST_NEED = "last need"
_LABELS = {LAST_NEED: "The last need"}
_LEAD_BARS = [(BLUE, ""), (ORANGE, "////"), (GREEN, "xxxx"), ("white", "....")]


def experiment(request: Request) -> Experiment:
    """The learners run at each lead. The lead changes nothing for the others, so they run once."""
    base, size = dk1.scenario_and_size(request)
    policies = request.policies_on(base)
    [last_need] = find_policies(["recent"], {"window": 1})
    learners = [*dk1.learners(policies), replace(last_need, name=LAST_NEED)]
    others = [policies[name] for name in ("none", "best-fixed", "clairvoyant")]
    shared = jobs_for(loading.scenario(base, {LEAD: 1}), others, size, "all")
    variants = []
    for lead in _LEADS:
        jobs = jobs_for(loading.scenario(base, {LEAD: lead}), learners, size, "all")
        variants.append(Variant({LEAD: lead}, jobs + shared))
    return Experiment(base, "all", variants)


@styled
def market_study(
    comparison: pd.DataFrame,
    week: pd.DataFrame | None = None,
    ax: AxesLike = None,
    *,
    currency: str = "",
    policies: Names = None,
    labels: Labels = None,
    bands: bool = True,
    style: str = "wide",
    math: bool = False,
) -> Figure:
    """The bills for each `learning.lead_slots`, and then a stretch of the run.

    `week` has the trials of the slots to show, with a `time` column. Its panels are the prices,
    and the purchases for each lead. It takes prices for a watt held for a slot, and shows them
    for a megawatt hour.
    """
    summary = bills(comparison)
    if week is None:
        leads = []
    else:
        columns = ["paid", "ahead_w", "need_w", "price_ahead", "price_spot", "price_sell"]
        require(
            week, columns, "trials with a time", [LEAD, "policy", "time", "frame", "trial", "rrh"]
        )
        leads = sorted(week[LEAD].unique())
    count = 1 + len(leads) if leads else 0  # the prices, and the purchases at each lead
    over_time = [chr(ord("b") + place) for place in range(count)]
    axes = drawing.panels(ax, [*over_time, "a"], 2.4 + 1.8 * len(over_time), 1.8, apart=True)
    line_styles = policy_styles(summary, policies, labels)
    _bills(axes[0], summary[summary["policy"].isin(line_styles)], line_styles, currency, bands)
    if week is not None and len(axes) > 1:
        paid = week[week["paid"]]
        _prices(axes[1], paid, currency)
        for each, lead in zip(axes[2:], leads, strict=False):
            _purchases(each, paid[paid[LEAD] == lead], lead, line_styles)
        drawing.share_y_axis(axes[2:], ax)
        for each in axes[2:]:  # only now, since a limit stops the shared scale from growing
            each.set_ylim(bottom=0)
        for each in axes[1:]:
            most_ticks = 5 if drawing.is_narrow() else 9
            each.xaxis.set_major_locator(AutoDateLocator(minticks=2, maxticks=most_ticks))
            is_long = np.ptp(each.get_xlim()) > 4  # days
            each.xaxis.set_major_formatter(DateFormatter("%d %b" if is_long else "%d %b\n%H:%M"))
            each.margins(x=0)
            drawing.legend([each], "above", handlelength=2)
        axes[-1].set_xlabel(f"Time (UTC), {paid['time'].min():%Y}")
    return drawing.finished(axes)


def bills(comparison: pd.DataFrame) -> pd.DataFrame:
    """A row for each lead and policy: the bill of the slots compared, as a mean over the seeds."""
    if is_summary(comparison, LEAD, "policy"):
        return comparison
    source = f"the table of compare_policies, for a sweep over {LEAD}"
    require(comparison, ["cost"], source, [LEAD, "policy", "seed", "slot"])
    rows, left_out = paired_slots(comparison, LEAD)
    totals = estimated(rows, [LEAD, "policy"], mean_of, "cost", summed=True)
    return summary_of(comparison, totals, left_out)


def _bills(
    axes: Axes, summary: pd.DataFrame, line_styles: LineStyles, currency: str, bands: bool
) -> None:
    names, leads = list(line_styles), summary.groupby(LEAD)
    height = 0.8 / len(leads)
    for place, (lead, rows) in enumerate(leads):
        colour, hatch = _LEAD_BARS[place % len(_LEAD_BARS)]
        places = rows["policy"].map(names.index) - 0.4 + height * (place + 0.5)
        axes.barh(
            places, rows["mean"], height, label=_ahead(lead), color=colour, hatch=hatch, **BAR_EDGE
        )
        if bands:
            drawing.error_bars(axes, rows, places, "x", "black")
    axes.set_yticks(
        range(len(names)),
        [drawing.folded(line_style["label"], 28) for line_style in line_styles.values()],
    )
    axes.invert_yaxis()
    drawing.describe(axes, "", in_unit("The whole bill", currency), "")
    drawing.note_left_out(axes, summary)
    axes.grid(False, axis="y")
    drawing.legend([axes], "above", handlelength=1.2)


def _prices(axes: Axes, paid: pd.DataFrame, currency: str) -> None:
    prices = paid.groupby("time")[["price_ahead", "price_spot", "price_sell"]].mean()
    prices *= 1e6 / (prices.index.to_series().diff().min() / pd.Timedelta(hours=1))
    low, high = prices["price_sell"], prices["price_spot"]
    axes.fill_between(
        prices.index, low, high, step="mid", color="0.7", lw=0, label="From sell to spot"
    )
    axes.plot(prices["price_ahead"], color="black", drawstyle="steps-mid", lw=0.9, label="Ahead")
    drawing.describe(axes, "", "", f"Price ({currency or 'money'}/MWh)")


def _purchases(axes: Axes, paid: pd.DataFrame, lead: int, line_styles: LineStyles) -> None:
    """Summed over the RRHs. One RRH's surplus does not meet another's need."""
    paid = paid.assign(need_w=paid["need_w"].clip(lower=0))
    frames = paid.groupby(["policy", "time", "frame"])[["ahead_w", "need_w"]].sum(min_count=1)
    slots = frames.groupby(["policy", "time"]).mean()
    need_w = slots["need_w"].groupby("time").mean()
    axes.fill_between(need_w.index, need_w, step="mid", color="0.85", lw=0, label="Need")
    steps: LineStyle = {"drawstyle": "steps-mid", "markevery": 12, "markersize": 3, "lw": 1}
    for name, line_style in line_styles.items():
        if (paid["policy"] == name).any():
            axes.plot(slots["ahead_w"][name], **line_style | steps)
    drawing.describe(axes, "", "", f"Bought {_ahead(lead)} (W)")


def _ahead(lead: object) -> str:
    return f"{lead} slot{'' if lead == 1 else 's'} ahead"


def bills_section(runs: Runs) -> PageSection:
    data = bills(runs.comparison)
    bill = data.set_index([LEAD, "policy"])["mean"]
    times = runs.first("none").slots.set_index("slot")["time"]
    start = len(times) // 2 + 1
    columns = ["paid", "ahead_w", "need_w", "price_ahead", "price_spot", "price_sell"]
    trials = runs.trials(["cmab", "forecast"], *columns)
    shown = trials["slot"].between(start, start + dk1.WEEK - 1) & (trials["seed"] == runs.seeds[0])
    week, currency = trials[shown].join(times, on="slot"), runs.scenario.currency
    saved = {name: 100 * (1 - bill[1, name] / bill[1, "none"]) for name in ("cmab", "forecast")}
    return PageSection(
        figure=market_study(data, week, currency=currency, labels=_LABELS, style=runs.style),
        data=data,
        conclusion=f"In the paper's kind of market, on real prices, Online CMAB saves "
        f"{tenths(saved['cmab'])}% of the bill, and Forecast {tenths(saved['forecast'])}%.",
        caption=f"The prices are real, from {times.iloc[0]:%Y-%m-%d} to {times.iloc[-1]:%Y-%m-%d}, "
        f"but the rules are not Denmark's: the settlement is `{runs.scenario.market.settlement}`, "
        "and each purchase knows the cleared day-ahead price, which no real bidder does. Bought an "
        f"hour ahead, the bill is {money(bill[1, 'none'], runs)} with nothing ahead, "
        f"{money(bill[1, 'cmab'], runs)} under Online CMAB, and {money(bill[1, 'forecast'], runs)} "
        "under Forecast. The week is that in the middle of the run.",
        setting=f"{compared_on(runs, data)} {dk1.CREDIT}",
    )


def scores_section(runs: Runs) -> PageSection:
    (rows, left_out), keys = paired_slots(runs.comparison, LEAD), [LEAD, "policy"]
    ideal = rows[rows["policy"] == "clairvoyant"].set_index([LEAD, "seed", "slot"])["saving"]
    rows = rows.join(ideal.rename("ideal"), on=ideal.index.names)
    effort = rows.groupby([*keys, "seed"])[["solves", "outages"]].sum().groupby(keys).mean()
    data = dk1.by_period(runs, rows[rows["policy"] != "none"], keys, percent_of, "saving", "ideal")
    data = data.join(effort, on=keys).assign(left_out=left_out)
    shown = data.assign(share=data.apply(percent, axis=1), policy=data["policy"].map(code))
    table = shown.pivot_table("share", keys, "period", "first", sort=False).reset_index()
    header = ["Hours ahead", "Policy", *map(str.capitalize, table.columns[2:])]
    live = data[
        (data["period"] == dk1.SECOND) & ~data["policy"].isin(["best-fixed", "clairvoyant"])
    ]
    best = live.dropna(subset="mean").sort_values("mean").groupby(LEAD)["policy"].last()
    winners = " or ".join(map(named, best.unique()))
    return PageSection(
        figure=None,
        data=data,
        table=markdown_table([header, *table.to_numpy()]),
        conclusion=f"At each lead, {winners} saves most in the second half, of the policies that "
        "cannot see the future.",
        caption="The table gives each policy's share of the clairvoyant's saving, in that market. "
        f"`{LAST_NEED}` is `recent` with a window of one frame.",
        setting=f"{compared_on(runs, data)} {dk1.SAMPLES}",
    )
