"""The policies through a day of sun, prices and traffic: the figure `daily`."""

import pandas as pd
from matplotlib.figure import Figure

from cran_opt.plots.drawing import AxesLike, styled
from cran_opt.plots.names import Labels
from cran_opt.plots.policy_costs import ENTIRE, costs_over_time, over_time, ranks
from cran_opt.plots.styles import Names, policy_styles
from cran_opt.scenarios import loading
from cran_opt.studies.common.captions import (
    PageSection,
    compared_on,
    costs_beside,
    savings_in_words,
)
from cran_opt.studies.common.experiment import Experiment, Size, Sizes, side_by_side
from cran_opt.studies.common.request import Request
from cran_opt.studies.common.runs import Runs

SIZES = Sizes(full=Size(seeds=5, frames=2), quick=Size(seeds=3, slots=48, frames=1))


def experiment(request: Request) -> Experiment:
    scenario = loading.scenario("daily")
    return side_by_side(scenario, request.policies_on(scenario), request.size(SIZES), "all")


@styled
def daily_cycle(
    comparison: pd.DataFrame,
    ax: AxesLike = None,
    *,
    policies: Names = None,
    labels: Labels = None,
    bands: bool = True,
    style: str = "wide",
    math: bool = False,
) -> Figure:
    """As `cost_over_slots`, by the hour of the day. The scenario must have a clock."""
    summary = costs_over_time(comparison, "hour")
    line_styles = policy_styles(summary, policies, labels)
    return over_time(
        summary, ("hour", "Hour of the day (UTC)"), ax, line_styles, bands, with_dots=True
    )


def section(runs: Runs) -> PageSection:
    data = costs_over_time(runs.comparison, "hour")
    saved = savings_in_words(data[data["hour"].isna()])
    shown = runs.with_own("best-fixed", "cmab", "forecast", "recent", "clairvoyant")
    forecast = (
        ranks(runs.comparison, "cmab").set_index(["period", "policy"]).loc[ENTIRE, "forecast"]
    )
    return PageSection(
        figure=daily_cycle(data, policies=shown, style=runs.style),
        data=data,
        conclusion=f"With a daily cycle, Forecast {costs_beside(forecast, 'Online CMAB')}.",
        caption="Sun, prices and traffic follow a made-up daily cycle, of which Online CMAB knows "
        "nothing. The conclusion is from the two policies' differences on the same seeds, which "
        "vary less than the costs. A saving is drawn below zero. With the days of learning "
        f"included, Online CMAB saves {saved['cmab']}, Forecast {saved['forecast']}, and Recent "
        f"needs {saved['recent']}. The CSV has every policy.",
        setting=compared_on(runs, data),
    )
