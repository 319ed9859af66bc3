"""What it saves to let RRHs sleep: the figure `sleep`."""

import pandas as pd
from matplotlib.figure import Figure

from cran_opt.plots.drawing import AxesLike, styled
from cran_opt.plots.names import Labels
from cran_opt.plots.sweep_curves import SINR, cost_curves, paired
from cran_opt.policy_lookup import find_policies
from cran_opt.scenarios import loading
from cran_opt.studies.common.captions import (
    PageSection,
    compared_on,
    extra_cost_at_ends,
    extra_costs,
    tenths,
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
SLEEP = "sleep"
_MODES: dict[str, tuple[str, dict[str, None]]] = {
    "The optimum": ("exact", {}),
    "Group sparsity": ("reweighted", {}),
    "All RRHs on": ("exact", {"network.sleep_w": None}),
}
"""Each way to choose the RRHs that stay awake: its link mode, and its changes to the scenario."""


def experiment(request: Request) -> Experiment:
    """It always runs on `dense`. A study that follows `--scenario` uses `request.scenario`."""
    size = request.size(SIZES)
    base = size.cut(loading.scenario("dense"))
    none = find_policies(["none"], {})
    variants = []
    for target in targets_db(base):
        for name, (links, changes) in _MODES.items():
            jobs = jobs_for(varied(base, {SINR: target, **changes}), none, size, links)
            variants.append(Variant({SINR: target, SLEEP: name}, jobs))
    return Experiment(base, "exact and reweighted", variants)


@styled
def sleep_savings(
    trials: pd.DataFrame,
    ax: AxesLike = None,
    *,
    currency: str = "",
    labels: Labels = None,
    bands: bool = True,
    style: str = "wide",
    math: bool = False,
) -> Figure:
    """Cost against the SINR target, with a line for each method of choosing the RRHs that sleep.

    `trials` are one policy's, from sweeps over `terminals.sinr_db`. Their column `sleep` names the
    method. The panels are the cost, and each method's cost above that of the first.
    """
    return cost_curves(trials, SINR, SLEEP, "ab", ax, currency, labels, bands)


def section(runs: Runs) -> PageSection:
    data = paired(runs.trials(["none"]), SINR, SLEEP)
    usual = extra_cost_at_ends(data, SLEEP, "Group sparsity", SINR, "dB")
    awake = extra_cost_at_ends(data, SLEEP, "All RRHs on", SINR, "dB")
    least = extra_costs(data, SLEEP, "All RRHs on")["mean"].min()
    return PageSection(
        figure=sleep_savings(data, currency=runs.scenario.currency, style=runs.style),
        data=data,
        conclusion=f"At these targets, keeping every RRH awake costs {tenths(least)}% more than "
        "letting the right ones sleep, or worse.",
        caption=f"With all RRHs on, the extra cost over the optimum is {awake[0]}, and {awake[1]}. "
        "Group sparsity is the usual heuristic for choosing the RRHs that sleep, and its extra "
        f"cost is {usual[0]}, and {usual[1]}. Nothing is bought ahead.",
        setting=compared_on(runs, data),
    )
