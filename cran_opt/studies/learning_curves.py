"""How the paper's algorithm learns, beside its baselines: the figures `cost` and `regret`."""

import pandas as pd
from matplotlib.figure import Figure

from cran_opt.pairing import on_common_frames
from cran_opt.plots import drawing
from cran_opt.plots.drawing import AxesLike, in_unit, integer_ticks, styled
from cran_opt.plots.inputs import is_summary, require, summary_of
from cran_opt.plots.policy_costs import (
    COMPARISON,
    SLOT_KEYS,
    over_time,
    relative_costs,
    require_policy,
)
from cran_opt.plots.styles import Labels, Names, policy_styles
from cran_opt.stats import estimated, mean_of
from cran_opt.studies.common.captions import PageSection, compared_on, money, savings_in_words
from cran_opt.studies.common.experiment import Experiment
from cran_opt.studies.common.request import Request, all_policies
from cran_opt.studies.common.runs import Runs

_THE_PAPERS = ["none", "best-fixed", "cmab", "ascending", "descending"]


def experiment(request: Request) -> Experiment:
    return all_policies(request)


@styled
def cost_over_slots(
    comparison: pd.DataFrame,
    ax: AxesLike = None,
    *,
    policies: Names = None,
    labels: Labels = None,
    bands: bool = True,
    whole_run: bool = True,
    style: str = "wide",
) -> Figure:
    """Each policy's cost above that of `none`, in percent, so a saving is negative.

    The panels are slot by slot, five policies in each, and then the `whole_run`.
    """
    summary = relative_costs(comparison, "slot")
    line_styles = policy_styles(summary, policies, labels)
    return over_time(summary, ("slot", "Slot"), ax, line_styles, bands, whole_run)


def cost_section(runs: Runs) -> PageSection:
    data = relative_costs(runs.comparison, "slot")
    saved = savings_in_words(data[data["slot"].isna()])
    return PageSection(
        figure=cost_over_slots(
            data, policies=_THE_PAPERS + runs.own_policies, whole_run=False, style=runs.style
        ),
        data=data,
        caption="Online CMAB is the paper's algorithm, and the two searches stand for its authors' "
        f"earlier ones. Over the run, it saves {saved['cmab']} of the cost of buying nothing "
        f"ahead. The ascending search saves {saved['ascending']}, the descending one "
        f"{saved['descending']}, and the best fixed purchase in hindsight {saved['best-fixed']}.",
        setting=compared_on(runs, data),
    )


@styled
def cumulative_regret(
    comparison: pd.DataFrame,
    ax: AxesLike = None,
    *,
    currency: str = "",
    policies: Names = None,
    labels: Labels = None,
    bands: bool = True,
    style: str = "wide",
) -> Figure:
    """Each policy's cost less that of `best-fixed`, summed over the slots so far."""
    summary = regrets(comparison)
    drawn = drawing.panels_for_lines(ax, policy_styles(summary, policies, labels), 3.8)
    for axes, line_styles in drawn:
        drawing.describe(axes, "", "Slot", in_unit("Cumulative regret", currency))
        drawing.curves(axes, summary, "policy", "slot", line_styles, bands)
        drawing.note_left_out(axes, summary)
        integer_ticks(axes.xaxis)
    drawing.legend_for([axes for axes, _ in drawn], ax)
    return drawing.finished([axes for axes, _ in drawn])


def regrets(comparison: pd.DataFrame) -> pd.DataFrame:
    """A row for each policy and slot."""
    if is_summary(comparison, "policy", "slot"):
        return comparison
    require(comparison, ["cumulative_regret"], COMPARISON, SLOT_KEYS)
    rows, left_out = on_common_frames(comparison, ["policy"], "cumulative_regret")
    require_policy(rows, "cumulative_regret", "best-fixed")
    summary = estimated(rows, ["policy", "slot"], mean_of, "cumulative_regret")
    return summary_of(comparison, summary, left_out)


def regret_section(runs: Runs) -> PageSection:
    data = regrets(runs.comparison)
    final = data[data["slot"] == data["slot"].max()].set_index("policy")["mean"]
    shown = [*_THE_PAPERS[2:], "forecast", "recent", "none", "fixed", "cucb", "thompson"]
    return PageSection(
        figure=cumulative_regret(
            data,
            currency=runs.scenario.currency,
            policies=shown + runs.own_policies,
            style=runs.style,
        ),
        data=data,
        caption="Each policy's cost less that of the best fixed purchase, summed over the slots so "
        f"far. Each panel has its own scale. Online CMAB ends at {money(final['cmab'], runs)}, "
        f"Forecast at {money(final['forecast'], runs)}, and Recent needs at "
        f"{money(final['recent'], runs)}.",
        setting=compared_on(runs, data),
    )
