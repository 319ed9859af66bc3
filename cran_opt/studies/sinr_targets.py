"""The cost of higher SINR targets, with and without joint design: the figure `sinr`."""

import pandas as pd
from matplotlib.figure import Figure

from cran_opt.plots.drawing import AxesLike, styled
from cran_opt.plots.names import Labels
from cran_opt.plots.sweep_curves import SINR, cost_curves, paired
from cran_opt.scenarios import loading
from cran_opt.studies.common.captions import (
    PageSection,
    clear_sign,
    compared_on,
    extra_cost_at_ends,
    extra_costs,
)
from cran_opt.studies.common.experiment import (
    Experiment,
    Size,
    Sizes,
    Variant,
    jobs_for,
    targets_db,
    varied,
)
from cran_opt.studies.common.request import Request
from cran_opt.studies.common.runs import Runs

SIZES = Sizes(full=Size(seeds=10, slots=24, frames=1), quick=Size(seeds=2, slots=12, frames=1))
DESIGN = "market.dispatch"
LEAST_POWER = "Least power first"
_DISPATCH_PRICES = {"Joint design": None, LEAST_POWER: {"spot": 1, "sell": 1}}


def experiment(request: Request) -> Experiment:
    """In `paper` the targets hardly change the cost, so `dense` stands in for it."""
    size = request.size(SIZES)
    is_paper = request.scenario == loading.scenario("paper")
    base = size.cut(loading.scenario("dense") if is_paper else request.scenario)
    variants = []
    for target in targets_db(base):
        for design, dispatch in _DISPATCH_PRICES.items():
            scenario = varied(base, {SINR: target, DESIGN: dispatch})
            jobs = jobs_for(scenario, [request.policies["cmab"]], size, "all")
            variants.append(Variant({SINR: target, DESIGN: design}, jobs))
    return Experiment(base, "all", variants)


@styled
def sinr_target(
    trials: pd.DataFrame,
    ax: AxesLike = None,
    *,
    currency: str = "",
    labels: Labels = None,
    bands: bool = True,
    style: str = "wide",
    math: bool = False,
) -> Figure:
    """One policy, in a sweep over `terminals.sinr_db` and `market.dispatch`.

    The panels are the cost, each design's cost above that of the first, and the outages.
    """
    return cost_curves(trials, SINR, DESIGN, "abc", ax, currency, labels, bands)


def section(runs: Runs) -> PageSection:
    data = paired(runs.trials(["cmab"]), SINR, DESIGN)
    low, high = extra_cost_at_ends(data, DESIGN, LEAST_POWER, SINR, "dB")
    extra = extra_costs(data, DESIGN, LEAST_POWER)
    clear = sum(clear_sign(row) > 0 for _, row in extra.iterrows())
    return PageSection(
        figure=sinr_target(data, currency=runs.scenario.currency, style=runs.style),
        data=data,
        conclusion="Choosing the beams with the prices in mind is clearly cheaper at "
        f"{clear} of the {len(extra)} targets.",
        caption="Online CMAB buys ahead in both designs. In the joint design the beams minimise "
        "the bill. In the other they minimise the power, and the RRHs trade afterwards. The extra "
        f"cost of the second is {low}, and {high}.",
        setting=compared_on(runs, data),
    )
