"""The cost of a narrow fronthaul, by exact search and by reweighting: the figure `fronthaul`."""

import math

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cran_opt.plots import drawing
from cran_opt.plots.drawing import AxesLike, integer_ticks, styled
from cran_opt.plots.inputs import (
    require,
)
from cran_opt.plots.names import Labels
from cran_opt.plots.styles import series_styles
from cran_opt.plots.sweep_curves import (
    cost_measures,
    draw_measures,
    paired,
)
from cran_opt.studies.common.captions import (
    PageSection,
    clear_sign,
    compared_on,
    extra_cost_at_ends,
    extra_costs,
    number,
)
from cran_opt.studies.common.experiment import (
    Experiment,
    NotApplicableError,
    Size,
    Sizes,
    Variant,
    first_targets,
    jobs_for,
    varied,
)
from cran_opt.studies.common.request import Request
from cran_opt.studies.common.runs import Runs
from formulations.proof.solution import Solution
from formulations.solve import solve

SIZES = Sizes(full=Size(seeds=80, slots=1, frames=1), quick=Size(seeds=10, slots=1, frames=1))
_MOST_CAPACITIES = 5
CAPACITY, LINKS = "network.fronthaul_bps_hz", "links"
_LINK_MODES = {"exact": "Branch and bound", "reweighted": "Reweighting"}
_LINK_MODES |= {"nearest": "Nearest RRHs", "all": "No fronthaul limit"}
_FAINTEST = 1e-9
"""Link powers are drawn down to this share of the largest."""


def experiment(request: Request) -> Experiment:
    """Each capacity has room for an integer number of terminals, from the fewest that can do.

    A run is one frame, so a frame that reweighting cannot serve costs no other.
    """
    size = request.size(SIZES)
    base = size.cut(request.scenario)
    rates = np.sort(np.log2(1 + first_targets(base)))[::-1]
    fewest = math.ceil(len(rates) / base.network.rrhs)
    counts = np.unique(np.linspace(fewest, len(rates), _MOST_CAPACITIES).round().astype(int))
    variants = []
    for count in counts:
        capacity = math.ceil(10 * rates[:count].sum()) / 10
        scenario = varied(base, {CAPACITY: capacity})
        for links in ("exact", "reweighted"):
            jobs = jobs_for(scenario, [request.policies["none"]], size, links)
            variants.append(Variant({CAPACITY: capacity, LINKS: links}, jobs))
    return Experiment(base, "exact and reweighted", variants)


@styled
def fronthaul(
    trials: pd.DataFrame,
    rounds: pd.DataFrame | None = None,
    ax: AxesLike = None,
    *,
    currency: str = "",
    labels: Labels = None,
    bands: bool = True,
    style: str = "wide",
    math: bool = False,
) -> Figure:
    """One policy, in a sweep over `network.fronthaul_bps_hz` and `links`.

    The panels are the cost, each mode's cost above that of the first, the frames not served if
    there are any, and the link powers in `rounds`: `Solution.rounds` of a reweighted solve.
    """
    summary = paired(trials, CAPACITY, LINKS)
    if rounds is None and "power_w" in trials:  # the figure's CSV has both
        rounds = trials.dropna(subset="power_w").astype({"rrh": int})
    line_styles = series_styles(summary[LINKS].unique(), {**_LINK_MODES, **(labels or {})})
    measures = cost_measures(line_styles, "Frames not served", currency)
    if not summary["mean"][summary["measure"] == "unserved"].any():
        del measures["unserved"]
    mosaic = (
        ["abc"[: len(measures)]] if rounds is None else ["ab", "cd" if len(measures) > 2 else "cc"]
    )
    axes = drawing.panels(ax, mosaic, 2.7 * len(mosaic))
    draw_measures(axes, summary, (CAPACITY, LINKS), measures, line_styles, bands)
    if rounds is not None and len(axes) > len(measures):
        drawing.legend(axes[:1], "above")  # below, it would seem to name the last panel's lines
        _link_powers(axes[-1], rounds)
    else:
        drawing.legend_for(axes[:1], ax)
    return drawing.finished(axes)


def _link_powers(axes: Axes, rounds: pd.DataFrame) -> None:
    """Those of the terminal whose links part furthest, and of its five strongest at the start."""
    require(rounds, ["power_w"], "the rounds of a reweighted solve", ["round", "rrh", "terminal"])
    powers = rounds.pivot(index="round", columns=["terminal", "rrh"], values="power_w")
    powers = powers.clip(lower=_FAINTEST * rounds["power_w"].max())
    terminal = (powers.iloc[0] / powers.iloc[-1]).groupby("terminal").max().idxmax()
    own = powers[terminal]
    rrhs = sorted(own.iloc[0].nlargest(5).index)
    for rrh, line_style in series_styles(rrhs, {rrh: f"RRH {rrh}" for rrh in rrhs}).items():
        axes.plot(own[rrh], linewidth=0.9, markersize=2.5, markevery=3, **line_style)
    axes.set_yscale("log")
    drawing.describe(axes, "", "Round of reweighting", f"Links to terminal {terminal:g} (W)")
    drawing.legend([axes], "above", handlelength=2)
    integer_ticks(axes.xaxis)


def section(runs: Runs) -> PageSection:
    data = paired(runs.trials(["none"]), CAPACITY, LINKS)
    low, _ = extra_cost_at_ends(data, LINKS, "reweighted", CAPACITY, "bit/s/Hz")
    extra = extra_costs(data, LINKS, "reweighted")
    worst = extra.loc[extra["mean"].idxmax()]
    if clear_sign(worst) > 0:
        conclusion = (
            "Reweighting, the usual heuristic, loses most against the optimum at "
            f"{number(worst[CAPACITY])} bit/s/Hz."
        )
    else:
        conclusion = "Reweighting, the usual heuristic, is not clearly worse than the optimum here."
    seed, capacity, example = _example(runs)
    kept = pd.concat([data, example.rounds.assign(measure="link power")], ignore_index=True)
    return PageSection(
        figure=fronthaul(kept, currency=runs.scenario.currency, style=runs.style),
        data=kept.astype(dict.fromkeys(["round", "rrh", "terminal"], "Int64")),
        conclusion=conclusion,
        caption="The fronthaul limits how many terminals an RRH can serve, and branch and bound "
        "finds the cheapest links within that limit. Nothing is bought ahead. Each capacity has "
        "room for an integer number of terminals. The extra cost of reweighting over the optimum "
        f"is {low}. The last panel follows one terminal's links through its rounds, for seed "
        f"{seed} at {number(capacity)} bit/s/Hz.",
        setting=compared_on(runs, data),
    )


def _example(runs: Runs) -> tuple[int, float, Solution]:
    """The first frame that has rounds, at the middle capacity if there is one there."""
    variants = [variant for variant in runs.variants if variant.values[LINKS] == "reweighted"]
    middle = len(variants) // 2
    for variant in [*variants[middle:], *variants[:middle]]:
        for job in variant.jobs:
            solution = solve(runs.result(job).case(slot=1), links="reweighted")
            if solution.rounds["round"].nunique() > 1:
                return job.seed, variant.values[CAPACITY], solution
    raise NotApplicableError("the fronthaul limits no frame that can be served")
