"""The section that compares the solvers. It times them anew whenever it is drawn."""

from cran_opt.comparisons.solvers import compare
from cran_opt.files.markup import markdown_table
from cran_opt.plots.comparison_plot import plot_comparison
from cran_opt.studies.common.captions import PageSection, code, counted, number
from cran_opt.studies.common.runs import Runs


def solvers(runs: Runs) -> PageSection:
    asked = runs.experiment.variants[0].values
    data = compare(runs.scenario, links="all", **asked).drop(columns="setup_s")
    rows = [["Solver", "Statuses", "Median time", "Median cost above the bound / scale"]]
    for name, own in data.groupby("solver", sort=False):
        statuses = ", ".join(f"{n} {status}" for status, n in own["status"].value_counts().items())
        distances = own["distance"].dropna()
        above = f"{distances.median():.1e}" if len(distances) else ""
        rows.append([code(name), statuses, f"{number(1e3 * own['solve_s'].median())} ms", above])
    return PageSection(
        figure=plot_comparison(data, style=runs.style),
        data=data,
        table=markdown_table(rows),
        caption="Each point is one solve, with its audit. The three heuristics fix the beams' "
        "directions, and prove nothing. The times are those of the machine that drew the page, and "
        "each is of a single solve in a process that was idle.",
        setting=f"Scenario {code(runs.scenario.name)}, {counted(asked['frames'], 'frame')} of seed "
        "0, no fronthaul limit.",
    )
