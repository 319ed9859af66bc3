"""What each policy pays as the SINR target rises: the figure `targets`."""

import pandas as pd
from matplotlib.figure import Figure

from cran_opt.comparisons.against import draw_column
from cran_opt.plots import drawing
from cran_opt.plots.drawing import styled
from cran_opt.plots.inputs import paired_slots
from cran_opt.plots.names import column_name, key_name
from cran_opt.plots.styles import policy_styles
from cran_opt.plots.sweep_curves import SINR
from cran_opt.stats import estimated, mean_of, ratio_of
from cran_opt.studies.common.captions import PageSection, compared_on, money, number, tenths
from cran_opt.studies.common.experiment import (
    Experiment,
    NotApplicableError,
    Size,
    Sizes,
    Variant,
    jobs_for,
    targets_db,
    varied,
)
from cran_opt.studies.common.request import Request
from cran_opt.studies.common.runs import Runs

SIZES = Sizes(full=Size(seeds=10, slots=40, frames=1), quick=Size(seeds=3, slots=12, frames=1))
_STEPS_DB = (-5, 0, 5, 10, 15)
"""From the scenario's own target. In `paper`, only high targets move the cost."""


def experiment(request: Request) -> Experiment:
    size = request.size(SIZES)
    base = size.cut(request.scenario)
    policies = request.named("none", "cmab", "ascending", "descending").values()
    variants = []
    for target in targets_db(base, _STEPS_DB):
        jobs = jobs_for(varied(base, {SINR: target}), policies, size, "exact")
        variants.append(Variant({SINR: target}, jobs))
    return Experiment(base, "exact", variants)


def _summary(runs: Runs) -> pd.DataFrame:
    """It has the form of a sweep's summary, so that `against` can draw the figure's CSV."""
    rows, left_out = paired_slots(runs.comparison, SINR)
    keys = [SINR, "policy"]
    estimates = {
        "cost": estimated(rows, keys, mean_of, "net_cost"),
        "saving_share": estimated(rows, keys, ratio_of, "saving", "none"),
    }
    parts = [
        estimate.set_index(keys).set_axis([name, f"{name}_low", f"{name}_high"], axis=1)
        for name, estimate in estimates.items()
    ]
    return pd.concat(parts, axis=1).reset_index().assign(left_out=left_out)


@styled
def _figure(summary: pd.DataFrame, *, currency: str, style: str) -> Figure:
    axes, targets = drawing.panels(None, "ab", 3.1), summary[SINR].drop_duplicates()
    line_styles = policy_styles(summary)
    for each, column in zip(axes, ["cost", "saving_share"], strict=True):
        drawing.describe(each, "", key_name(SINR), column_name(column, currency))
        draw_column(each, summary, targets, column, line_styles, {}, bands=True)
    drawing.legend_for(axes, None)
    return drawing.finished(axes)


def section(runs: Runs) -> PageSection:
    data = _summary(runs)
    own = data[data["policy"] == "cmab"].dropna(subset="cost").set_index(SINR).sort_index()
    if len(own) < 2:
        raise NotApplicableError("fewer than two of the targets can be met")
    low, high = own.index[[0, -1]]
    cost, saved = own["cost"], 100 * own["saving_share"]
    steepest = int(cost.diff().abs().argmax())
    before, after = map(number, own.index[[steepest - 1, steepest]])
    unmet = sorted(set(data[SINR]) - set(own.index))
    missing = f" No frame can be served at {' or '.join(map(number, unmet))} dB." if unmet else ""
    return PageSection(
        figure=_figure(data, currency=runs.scenario.currency, style=runs.style),
        data=data,
        conclusion=f"Under Online CMAB a slot costs {money(cost[low], runs)} at {number(low)} dB "
        f"and {money(cost[high], runs)} at {number(high)} dB, with the largest step between "
        f"{before} and {after} dB.",
        caption="A higher target takes more power. It also takes more fronthaul for each link, so "
        "the cost can jump where an RRH has room for one terminal fewer. At those two ends, Online "
        f"CMAB saves {tenths(saved[low])}% and {tenths(saved[high])}% against buying nothing "
        f"ahead. The runs are short, and include the slots in which the policies learn.{missing}",
        setting=compared_on(runs, data),
    )
