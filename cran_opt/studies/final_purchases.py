"""The purchase on which each RRH settles: the figure `purchase`."""

import numpy as np
import pandas as pd
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure

from cran_opt.pairing import ROLES
from cran_opt.plots import drawing
from cran_opt.plots.drawing import BAR_EDGE, AxesLike, integer_ticks, styled
from cran_opt.plots.inputs import is_summary, require, roles, varied_keys
from cran_opt.plots.names import Labels
from cran_opt.plots.styles import Names, policy_styles
from cran_opt.plots.sweep_panels import panels_for_values
from cran_opt.results.result import Result
from cran_opt.stats import estimated, mean_of
from cran_opt.studies.common.captions import PageSection, conditions, number
from cran_opt.studies.common.experiment import Experiment
from cran_opt.studies.common.request import Request, papers_policies
from cran_opt.studies.common.runs import Runs
from cran_opt.sweeps.sweep_result import Sweep, policy_roles

_HATCHES = ("", "////", "....", "xxxx", "\\\\\\\\", "----")


def experiment(request: Request) -> Experiment:
    return papers_policies(request)


@styled
def final_purchase(
    study: Sweep | Result | pd.DataFrame,
    ax: AxesLike = None,
    *,
    policies: Names = None,
    labels: Labels = None,
    bands: bool = True,
    style: str = "wide",
    math: bool = False,
) -> Figure:
    """What each RRH buys ahead for the last slot, with a bar for each policy.

    A bar is the mean over the seeds. Each combination of varied values gets a panel.

    Args:
        study: A sweep, a run, or the `trials` of either.
        policies: By default all but `none`, which buys nothing.
    """
    summary = last_purchases(study)
    buyers = summary[roles(summary) != "none"]
    is_default = policies is None and not buyers.empty
    line_styles = policy_styles(buyers if is_default else summary, policies, labels)
    width = 0.8 / len(line_styles)
    drawn = panels_for_values(ax, summary, varied_keys(summary), labels)
    for axes, title, own in drawn:
        drawing.describe(axes, title, "RRH", "Bought for the last slot (W)")
        for place, (policy, line_style) in enumerate(line_styles.items()):
            rows = own[own["policy"] == policy]
            places = rows["rrh"] - 0.4 + width * (place + 0.5)
            look = {"label": line_style["label"], "hatch": _HATCHES[place % len(_HATCHES)]}
            fill = to_rgba(line_style["color"], 0.45)  # pale, so that the interval shows on it
            axes.bar(places, rows["mean"], width, color=fill, **look, **BAR_EDGE)
            if bands:
                drawing.error_bars(axes, rows, places, "y", "black")
        integer_ticks(axes.xaxis)
        axes.grid(False, axis="x")
    all_axes = [axes for axes, _, _ in drawn]
    for axes in all_axes:  # only now, since a limit stops the shared scale from growing
        axes.set_ylim(bottom=0)
    drawing.legend_for(all_axes, ax, handlelength=1.4)
    return drawing.finished(all_axes)


def last_purchases(study: Sweep | Result | pd.DataFrame) -> pd.DataFrame:
    """A row for each varied value, policy and RRH, in watts."""
    if isinstance(study, pd.DataFrame) and is_summary(study, "policy", "rrh"):
        return study
    rows = _in_the_last_slot(study)
    summary = estimated(rows, [*varied_keys(rows), "policy", "rrh"], mean_of, "ahead_w")
    summary.attrs = dict(rows.attrs)
    return summary


def _in_the_last_slot(study: Sweep | Result | pd.DataFrame) -> pd.DataFrame:
    """The paid trials of each run's last slot. An outage has its purchase too."""
    if isinstance(study, Result):
        trials = study.trials.assign(policy=study.policy)
    elif isinstance(study, Sweep):
        trials = study.trials.copy(deep=False)
        trials.attrs = {ROLES: policy_roles(study)}
    else:
        trials = study
    require(trials, ["paid", "slot", "rrh", "ahead_w"], "a sweep, a run, or the trials of either")
    paid = trials[trials["paid"]]
    paid = paid.assign(policy=paid.get("policy", ""), seed=paid.get("seed", 0))
    run = [*varied_keys(paid), "policy", "seed"]
    require(paid, [], "a paid trial", [*run, "slot", "frame", "rrh"])
    return paid[paid["slot"] == paid.groupby(run)["slot"].transform("max")]


def section(runs: Runs) -> PageSection:
    shown = runs.with_own("cmab", "ascending", "descending", "best-fixed")
    trials = runs.trials(shown, "paid", "ahead_w", "renewable_w")
    data = last_purchases(trials)
    means = data[data["policy"] == "cmab"].set_index("rrh")["mean"]
    supply_w = trials.groupby("rrh")["renewable_w"].mean()
    least, most = means.idxmin(), means.idxmax()
    if least == most:
        conclusion = f"Under Online CMAB, every RRH ends up buying {number(means.max())} W."
    elif least == supply_w.idxmax() and np.ptp(supply_w) > 0:
        conclusion = f"RRH {least} has the most renewable supply, and settles on buying least."
    else:
        conclusion = f"RRH {least} settles on buying least, and RRH {most} on buying most."
    caption = (
        "Each bar is what an RRH buys ahead for the last slot, as a mean over the seeds. Every "
        "seed has its own layout, and so its own best purchase, which widens the intervals."
    )
    if "best-fixed" in shown:
        bought_w = _in_the_last_slot(trials).pivot_table("ahead_w", ["seed", "rrh"], "policy")
        off_w = (bought_w["cmab"] - bought_w["best-fixed"]).abs().mean()
        off = off_w / runs.scenario.learning.package_w
        caption += (
            f" Within a seed, Online CMAB ends on average {off:.1f} packages "
            "from the best fixed purchase in hindsight."
        )
    return PageSection(
        figure=final_purchase(data, policies=shown, style=runs.style),
        data=data,
        conclusion=conclusion,
        caption=caption,
        setting=conditions(runs),
    )
