"""A panel for each combination of a sweep's varied values, all on the same scales."""

from collections.abc import Sequence

import pandas as pd
from matplotlib.axes import Axes

from cran_opt.plots import drawing
from cran_opt.plots.drawing import AxesLike
from cran_opt.plots.names import Labels, checked_labels, key_name, value_name
from formulations.errors import InputError

_MOST_PANELS = 24


def panels_for_values(
    ax: AxesLike, table: pd.DataFrame, keys: Sequence[str], labels: Labels, price_unit: str = ""
) -> list[tuple[Axes, str, pd.DataFrame]]:
    """For each combination of the values of `keys`: a panel, its title, and its rows."""
    texts = checked_labels(labels)
    groups = list(table.groupby(list(keys))) if keys else [((), table)]
    if len(groups) > _MOST_PANELS:
        raise InputError(
            f"The values of {' and '.join(keys)} would need {len(groups):,} panels, and the limit "
            f"is {_MOST_PANELS}. Give the figure only the rows of some of them."
        )
    # Where the last key has three values, a row of three keeps the other keys the same along it.
    width = 3 if keys and table[keys[-1]].nunique() == 3 else 2
    mosaic = drawing.wrapped(len(groups), width)
    axes = drawing.panels(ax, mosaic, 0.7 + 2.5 * len(mosaic), 2, sharex=True, sharey=True)
    if len(axes) < len(groups):
        raise InputError(
            f"The values of {' and '.join(keys)} need {len(groups)} panels, but ax has "
            f"{len(axes)}. Give more axes, or only the rows of some of those values."
        )
    drawn = []
    for each, (values, rows) in zip(axes, groups, strict=True):
        lines = []
        for key, value in zip(keys, values, strict=True):
            name = texts.get(key, key_name(key, price_unit))
            lines.append(f"{name}: {texts.get(value, value_name(value))}")
        each.tick_params(labelbottom=True)  # every panel has its own label under it
        drawn.append((each, "\n".join(lines), rows))
    return drawn
