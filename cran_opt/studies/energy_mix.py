"""Where the energy comes from, and what it costs on a real market."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, DateFormatter
from matplotlib.figure import Figure

from cran_opt.pairing import on_common_frames
from cran_opt.plots import drawing
from cran_opt.plots.drawing import AxesLike, in_unit, styled, whole_ticks
from cran_opt.plots.inputs import is_summary, paired_slots, require, summary_of
from cran_opt.plots.styles import (
    BLUE,
    GREEN,
    ORANGE,
    RED,
    SKY,
    Labels,
    Look,
    Looks,
    Names,
    policy_looks,
)
from cran_opt.stats import RECORDED, estimated, mean_of, ratio_of

LEAD = "learning.lead_slots"
_SOURCES = {
    "renewable": ("Renewable supply", GREEN, ""),
    "ahead": ("Bought ahead", SKY, "////"),
    "spot": ("Bought in real time", RED, "xxxx"),
    "sold": ("Sold back", "white", "...."),
}
_LEAD_BARS = [(BLUE, ""), (ORANGE, "////"), (GREEN, "xxxx"), ("white", "....")]
_EDGE: Look = {"edgecolor": "black", "linewidth": 0.5}


@styled
def energy_mix(
    trials: pd.DataFrame,
    ax: AxesLike = None,
    *,
    policies: Names = None,
    labels: Labels = None,
    bands: bool = True,
    style: str = "wide",
) -> Figure:
    """Each RRH's mean renewable supply, purchases and sales. A panel for each policy."""
    summary = mixes(trials)
    looks = policy_looks(
        summary, summary["policy"].unique() if policies is None else policies, labels
    )
    mosaic = drawing.wrapped(len(looks), 3)
    axes = drawing.panels(ax, mosaic, 0.6 + 2.4 * len(mosaic), 1.5, sharey=True)
    for each, (policy, look) in zip(axes, looks.items(), strict=False):
        for place, (source, (label, colour, hatch)) in enumerate(_SOURCES.items()):
            rows = summary[(summary["policy"] == policy) & (summary["source"] == source)]
            places = rows["rrh"] + 0.2 * (place - 1.5)
            each.bar(places, rows["mean"], 0.2, label=label, color=colour, hatch=hatch, **_EDGE)
            if bands:
                drawing.error_bars(each, rows, places, "y", "black")
        drawing.describe(each, "", "RRH", "Mean power (W)")
        drawing.note_left_out(each, summary)
        each.set_title(look["label"], loc="left")
        whole_ticks(each.xaxis)
        each.grid(False, axis="x")
    for each in axes:
        each.set_ylim(bottom=0)
        if ax is None:
            each.label_outer()
    drawing.legend_for(axes, ax)
    return drawing.finished(axes)


def mixes(trials: pd.DataFrame) -> pd.DataFrame:
    """A row for each policy, RRH and source, in watts, over the frames that all of them served."""
    if is_summary(trials, "policy", "rrh", "source"):
        return trials
    columns = {f"{source}_w": source for source in _SOURCES}
    require(trials, ["paid", *columns], "the trials of a run or a sweep")
    paid = trials[trials["paid"]]
    paid = paid.assign(policy=paid.get("policy", ""), seed=paid.get("seed", 0))
    require(paid, [], "a frame that was served", ["policy", "seed", "slot", "frame", "rrh"])
    paid, left_out = on_common_frames(paid, ["policy"], "spot_w")
    paid = paid.dropna(subset="spot_w").rename(columns=columns).assign(frames=1)
    require(paid, [], "a frame that all the policies served")
    # Every frame weighs the same, though one seed may have fewer than another.
    keys = paid.filter(["policy", "rrh", "seed", RECORDED]).columns
    sums = paid.groupby(list(keys), sort=False, dropna=False)[["frames", *_SOURCES]].sum()
    rows = sums.reset_index().melt([*keys, "frames"], var_name="source")
    means = estimated(rows, ["policy", "rrh", "source"], ratio_of, "value", "frames")
    return summary_of(trials, means, left_out)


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
    over_time = [chr(ord("b") + place) for place in range(len(leads) + bool(leads))]
    axes = drawing.panels(ax, [*over_time, "a"], 2.4 + 1.8 * len(over_time), 1.8, apart=True)
    looks = policy_looks(summary, policies, labels)
    _bills(axes[0], summary[summary["policy"].isin(looks)], looks, currency, bands)
    if week is not None and len(axes) > 1:
        paid = week[week["paid"]]
        _prices(axes[1], paid, currency)
        for each, lead in zip(axes[2:], leads, strict=False):
            _purchases(each, paid[paid[LEAD] == lead], lead, looks)
        for each in axes[1:]:
            each.xaxis.set_major_locator(
                AutoDateLocator(minticks=2, maxticks=9 - 4 * drawing.is_narrow())
            )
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


def _bills(axes: Axes, summary: pd.DataFrame, looks: Looks, currency: str, bands: bool) -> None:
    names, leads = list(looks), summary.groupby(LEAD)
    height = 0.8 / len(leads)
    for place, (lead, rows) in enumerate(leads):
        colour, hatch = _LEAD_BARS[place % len(_LEAD_BARS)]
        places = rows["policy"].map(names.index) - 0.4 + height * (place + 0.5)
        axes.barh(
            places, rows["mean"], height, label=_ahead(lead), color=colour, hatch=hatch, **_EDGE
        )
        if bands:
            drawing.error_bars(axes, rows, places, "x", "black")
    axes.set_yticks(
        range(len(names)), [drawing.folded(look["label"], 28) for look in looks.values()]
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


def _purchases(axes: Axes, paid: pd.DataFrame, lead: int, looks: Looks) -> None:
    """Summed over the RRHs. One RRH's surplus does not meet another's need."""
    paid = paid.assign(need_w=paid["need_w"].clip(lower=0))
    frames = paid.groupby(["policy", "time", "frame"])[["ahead_w", "need_w"]].sum(min_count=1)
    slots = frames.groupby(["policy", "time"]).mean()
    need_w = slots["need_w"].groupby("time").mean()
    axes.fill_between(need_w.index, need_w, step="mid", color="0.85", lw=0, label="Need")
    for name in filter(set(paid["policy"]).__contains__, looks):
        line: Look = {"drawstyle": "steps-mid", "markevery": 12, "markersize": 3, "lw": 1}
        axes.plot(slots["ahead_w"][name], **looks[name] | line)
    axes.set_ylim(bottom=0)
    drawing.describe(axes, "", "", f"Bought {_ahead(lead)} (W)")


def _ahead(lead: object) -> str:
    return f"{lead} slot{'' if lead == 1 else 's'} ahead"
