"""A layout from above."""

import numpy as np
import pandas as pd
from matplotlib import rcParams
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cran_opt.plots import drawing
from cran_opt.plots.drawing import AxesLike, styled
from cran_opt.plots.inputs import require
from cran_opt.plots.styles import (
    BLACK,
    BLUE,
    GREEN,
    GREY,
    RED,
    LineStyle,
)
from formulations.errors import InputError
from formulations.proof.audit import rrh_powers
from formulations.proof.solution import Solution

_PLACE = ["x_m", "y_m"]
_MOST_NUMBERED = 30


@styled
def network_map(
    layout: pd.DataFrame,
    solution: Solution | None = None,
    ax: AxesLike = None,
    *,
    style: str = "wide",
    math: bool = False,
) -> Figure:
    """The places in `cran_opt.layout`, with that frame's links and sleeping RRHs if it is solved.

    A link is as heavy as its share of its beam's power.
    """
    require(layout, _PLACE, "the table of cran_opt.layout", ["kind", "number"])
    if layout.loc[layout["kind"] == "rrh", "x_m"].isna().any():
        raise InputError(
            "The layout has no places, since its channels are recorded ones. Give them in "
            "network.sites or network.positions_m."
        )
    active = layout[layout["active"]] if "active" in layout else layout
    rrhs, information, energy = (
        active[active["kind"] == kind] for kind in ("rrh", "information", "energy")
    )
    axes, awake = drawing.panels(ax, "a", 5, 3.2)[:1], np.ones(len(rrhs), bool)
    if solution is not None:
        _links(axes[0], rrhs, information, solution)
        awake = solution.awake | np.isnan(solution.cost)
    for rows, label, marker, colour, fill in (
        (rrhs[awake], "RRH", "^", RED, "full"),
        (rrhs[~awake], "RRH asleep", "^", BLACK, "none"),
        (information, "Information terminal", "o", BLUE, "full"),
        (energy, "Energy terminal", "s", GREEN, "full"),
    ):
        if rows["x_m"].notna().any():
            line_style: LineStyle = {
                "color": colour,
                "fillstyle": fill,
                "markersize": 8 if marker == "^" else 4,
            }
            axes[0].plot(*rows[_PLACE].to_numpy().T, marker, label=label, **line_style)
    if len(rrhs) <= _MOST_NUMBERED:
        size = rcParams["legend.fontsize"]
        for number, x, y in rrhs[["number", *_PLACE]].to_numpy():
            axes[0].annotate(f"{number:g}", (x, y), (5, 3), textcoords="offset points", size=size)
    axes[0].set_aspect("equal")
    drawing.describe(axes[0], "", "x (m)", "y (m)")
    drawing.legend_for(axes, ax)
    return drawing.finished(axes)


def _links(axes: Axes, rrhs: pd.DataFrame, terminals: pd.DataFrame, solution: Solution) -> None:
    if not isinstance(solution, Solution) or solution.links.shape != (len(rrhs), len(terminals)):
        raise InputError(
            f"The layout has {len(rrhs)} RRHs and {len(terminals)} active information terminals. "
            "Give the Solution of a case with the same scenario, seed, slot and frame."
        )
    power = rrh_powers(solution.case, solution.beams)
    starts, ends = rrhs[_PLACE].to_numpy(), terminals[_PLACE].to_numpy()
    for n, i in np.argwhere(solution.links):
        weight = np.sqrt(power[n, i] / power[:, i].sum())
        line = np.transpose([starts[n], ends[i]])
        axes.plot(*line, color=GREY, linewidth=0.2 + 1.6 * weight, alpha=0.2 + 0.8 * weight)
