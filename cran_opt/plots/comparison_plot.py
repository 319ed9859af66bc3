"""Accuracy against time."""

from itertools import cycle

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cran_opt.plots import drawing
from cran_opt.plots.drawing import styled
from cran_opt.plots.label_text import label_text
from cran_opt.plots.names import Labels
from cran_opt.plots.styles import COLOURS

_SMALLEST = 1e-12  # a logarithmic axis has no 0
_SOLVERS = {"native": "Native", "clarabel": "Clarabel", "ecos": "ECOS", "scs": "SCS"}
_SOLVERS |= {"zf": "Zero forcing", "rzf": "Regularised ZF", "mrt": "Maximum ratio"}


@styled
def plot_comparison(
    table: pd.DataFrame,
    ax: Axes | None = None,
    *,
    labels: Labels = None,
    style: str = "wide",
    math: bool = False,
) -> Figure:
    """Draw a table from `compare`: a point for each answer, hollow where it is not `optimal`."""
    [axes] = drawing.panels(ax, "a", 4, 2.3)
    names = {**_SOLVERS, **(labels or {})}
    series = table.groupby(["solver", "links"], sort=False)
    for ((solver, links), rows), colour, marker in zip(
        series, cycle(COLOURS), cycle("os^DvPX<>ph"), strict=False
    ):
        absent = rows["status"][rows["cost"].isna()].value_counts()
        notes = [f"links {links}"] if table["links"].nunique() > 1 else []
        notes += [f"{count} {status}" for status, count in absent.items()]
        label = label_text(", ".join([str(names.get(solver, solver)), *notes]))
        for status, fill in (("feasible", "none"), ("optimal", "full")):
            shown = rows[rows["status"] == status]
            points = shown["solve_s"], shown["distance"].clip(lower=_SMALLEST)
            (line,) = axes.plot(*points, marker, color=colour, fillstyle=fill, markersize=5)
        line.set_label(label)
    if table["distance"].notna().any():
        axes.set(xscale="log", yscale="log")
    drawing.describe(axes, "", "Solve time (s)", "Cost above the bound / scale")
    drawing.legend([axes], "above", handlelength=1, title="Hollow: not proven optimal")
    return drawing.finished([axes])
