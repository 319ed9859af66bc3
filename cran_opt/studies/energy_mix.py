"""Where each RRH's energy comes from: the figure `mix`."""

import pandas as pd
from matplotlib.figure import Figure

from cran_opt.pairing import on_common_frames
from cran_opt.plots import drawing
from cran_opt.plots.drawing import BAR_EDGE, AxesLike, integer_ticks, styled
from cran_opt.plots.inputs import is_summary, require, summary_of
from cran_opt.plots.names import Labels
from cran_opt.plots.styles import GREEN, RED, SKY, Names, policy_styles
from cran_opt.stats import RECORDED, estimated, ratio_of
from cran_opt.studies.common.captions import PageSection, compared_on, number
from cran_opt.studies.common.experiment import Experiment
from cran_opt.studies.common.request import Request, all_policies
from cran_opt.studies.common.runs import Runs

_SOURCES = {
    "renewable": ("Renewable supply", GREEN, ""),
    "ahead": ("Bought ahead", SKY, "////"),
    "spot": ("Bought in real time", RED, "xxxx"),
    "sold": ("Sold back", "white", "...."),
}


def experiment(request: Request) -> Experiment:
    return all_policies(request)


@styled
def energy_mix(
    trials: pd.DataFrame,
    ax: AxesLike = None,
    *,
    policies: Names = None,
    labels: Labels = None,
    bands: bool = True,
    style: str = "wide",
    math: bool = False,
) -> Figure:
    """Each RRH's mean renewable supply, purchases and sales. A panel for each policy."""
    summary = mixes(trials)
    line_styles = policy_styles(
        summary, summary["policy"].unique() if policies is None else policies, labels
    )
    mosaic = drawing.wrapped(len(line_styles), 3)
    axes = drawing.panels(ax, mosaic, 0.6 + 2.4 * len(mosaic), 1.5, sharey=True)
    for each, (policy, line_style) in zip(axes, line_styles.items(), strict=False):
        for place, (source, (label, colour, hatch)) in enumerate(_SOURCES.items()):
            rows = summary[(summary["policy"] == policy) & (summary["source"] == source)]
            places = rows["rrh"] + 0.2 * (place - 1.5)
            each.bar(places, rows["mean"], 0.2, label=label, color=colour, hatch=hatch, **BAR_EDGE)
            if bands:
                drawing.error_bars(each, rows, places, "y", "black")
        drawing.describe(each, "", "RRH", "Mean power (W)")
        drawing.note_left_out(each, summary)
        each.set_title(line_style["label"], loc="left")
        integer_ticks(each.xaxis)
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


def section(runs: Runs) -> PageSection:
    columns = ["paid", "renewable_w", "ahead_w", "spot_w", "sold_w"]
    data = mixes(runs.trials(["none", "cmab", "forecast", *runs.own_policies], *columns))
    spot_w = data[data["source"] == "spot"].groupby("policy")["mean"].sum()
    moved = "less" if spot_w["cmab"] < spot_w["none"] else "no less"
    spot_w = spot_w.map(number)
    return PageSection(
        figure=energy_mix(data, style=runs.style),
        data=data,
        conclusion=f"By buying ahead, the RRHs need {moved} power from the real-time market.",
        caption="The bars are each RRH's mean powers over the run. Together the RRHs buy "
        f"{spot_w['none']} W in real time with nothing ahead, {spot_w['cmab']} W under Online "
        f"CMAB, and {spot_w['forecast']} W under Forecast.",
        setting=compared_on(runs, data),
    )
