"""The solvers compared: the figure `solvers`. They are timed anew whenever it is drawn."""

from cran_opt.comparisons.solvers import compare
from cran_opt.files.markup import markdown_table
from cran_opt.plots.comparison_plot import plot_comparison
from cran_opt.studies.common.captions import PageSection, code, counted, number
from cran_opt.studies.common.experiment import Experiment, Size, Sizes, Variant
from cran_opt.studies.common.request import Request
from cran_opt.studies.common.runs import Runs
from formulations.registry import available_solvers

SIZES = Sizes(full=Size(seeds=1, frames=3), quick=Size(seeds=1, frames=1))
_SOLVERS = ("native", "ecos", "cvxopt", "clarabel", "scs", "zf", "rzf", "mrt")
_SLOW_SOLVERS = ("cvxopt", "clarabel", "scs")


def experiment(request: Request) -> Experiment:
    """It has no runs. A preview of one frame leaves out the solvers that take seconds."""
    frames = request.size(SIZES).frames
    solvers = [name for name in _SOLVERS if name in available_solvers()]
    if frames == 1:
        solvers = [name for name in solvers if name not in _SLOW_SOLVERS]
    learning = request.scenario.learning
    values = {"solvers": solvers, "frames": min(frames, learning.slots * learning.frames)}
    return Experiment(request.scenario, "all", [Variant(values, [])])


def section(runs: Runs) -> PageSection:
    asked = runs.experiment.variants[0].values
    data = compare(runs.scenario, links="all", progress=runs.progress, **asked)
    data = data.drop(columns="setup_s")
    rows = [["Solver", "Statuses", "Median time", "Median cost above the bound / scale"]]
    for name, own in data.groupby("solver", sort=False):
        statuses = ", ".join(f"{n} {status}" for status, n in own["status"].value_counts().items())
        distances = own["distance"].dropna()
        above = f"{distances.median():.1e}" if len(distances) else ""
        rows.append([code(name), statuses, f"{number(1e3 * own['solve_s'].median())} ms", above])
    proven = data[data["status"] == "optimal"].groupby("solver")["solve_s"].median()
    if proven.empty:
        conclusion = "No solver proves an optimum on these frames."
    else:
        conclusion = f"The fastest solver that proves the optimum is {code(proven.idxmin())}."
    return PageSection(
        figure=plot_comparison(data, style=runs.style),
        data=data,
        table=markdown_table(rows),
        conclusion=conclusion,
        caption="Each point is one solve, with its audit. The three heuristics fix the beams' "
        "directions, and prove nothing. The times are those of the machine that drew the page, and "
        "each is of a single solve in a process that was idle.",
        setting=f"Scenario {code(runs.scenario.name)}, {counted(asked['frames'], 'frame')} of seed "
        "0, no fronthaul limit.",
    )
