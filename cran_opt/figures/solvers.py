"""Accuracy against time."""

from itertools import cycle

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cran_opt.figures.style import COLOURS, ShownFigure, figure_of, plain_text

_MARKERS = {"exact": "o", "reweighted": "^", "nearest": "v", "all": "s"}
_SMALLEST = 1e-12  # a logarithmic axis has no 0


def plot_comparison(table: pd.DataFrame, ax: Axes | None = None) -> Figure:
    """Draw a table from `compare`: a point for each answer, hollow where it is not `optimal`."""
    axes = ax or ShownFigure(figsize=(8, 4.5), layout="constrained").subplots()
    colours = dict(zip(table["solver"].unique(), cycle(COLOURS)))
    lines, labels = [], []
    for (solver, links), rows in table.groupby(["solver", "links"], sort=False):
        for status, fill in (("feasible", "none"), ("optimal", "full")):
            shown = rows[rows["status"] == status]
            (line,) = axes.plot(
                shown["solve_s"],
                shown["distance"].clip(lower=_SMALLEST),
                _MARKERS[str(links)],
                color=colours[solver],
                fillstyle=fill,
            )
        absent = rows["status"][rows["cost"].isna()].value_counts()
        notes = "".join(f", {count} {status}" for status, count in absent.items())
        lines.append(line)
        labels.append(plain_text(f"{solver}, links {links}{notes}"))
    if table["distance"].notna().any():
        axes.set(xscale="log", yscale="log")
    axes.set(xlabel="Solve time (s)", ylabel="Cost above the best proven bound, over scale")
    axes.grid(alpha=0.3)
    axes.legend(
        lines,
        labels,
        title="Hollow: not proven optimal",
        loc="upper left",
        bbox_to_anchor=(1, 1),
        frameon=False,
        fontsize="small",
        title_fontsize="small",
    )
    return figure_of(axes)
