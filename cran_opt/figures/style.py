"""How the figures look. Lines differ in dashes and markers as well as colour, for grey print."""

import io
import re
from collections.abc import Iterable, Sequence
from typing import Any, cast

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from cran_opt.stats import roles
from formulations.errors import InputError

AxesLike = Axes | Iterable[Axes] | None
Look = dict[str, Any]

WIDTH = 7.2
"""Inches: two columns of a journal."""
# Okabe and Ito's colours, which stay apart for colour-blind readers.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
BLUE, RED, GREEN, PINK, ORANGE, SKY, BLACK = COLOURS
GREY = "0.45"
_DASH_DOT_DOT = (0, (4, 1, 1, 1, 1, 1))
_MARKS_ON_A_LINE = 6


def _look(colour: str, dashes: Any, marker: str) -> Look:
    look = {"color": colour, "linestyle": dashes, "marker": marker}
    is_pale = colour in (ORANGE, PINK, SKY)  # in grey, these fade into the bands
    return look | {"markeredgecolor": BLACK, "markeredgewidth": 0.5} if is_pale else look


_POLICIES = {
    "none": _look(GREY, "-", ""),
    "fixed": _look(GREY, "-.", "x"),
    "cmab": _look(RED, "-", "o"),
    "ascending": _look(ORANGE, "--", "^"),
    "descending": _look(PINK, "--", "v"),
    "cucb": _look(GREEN, "-.", "D"),
    "thompson": _look(SKY, _DASH_DOT_DOT, "P"),
    "forecast": _look(BLUE, "-", "s"),
    "planner": _look(GREEN, "-", "<"),
    "best-fixed": _look(BLACK, "--", ""),
    "clairvoyant": _look(BLACK, ":", ""),
}
_SERIES = list(zip(["-", "--", "-.", ":", _DASH_DOT_DOT], "os^Dv", strict=True))
_USERS = list(zip(["#332288", "#882255", "#117733", "#999933"], "*Xph", strict=True))


def series_look(place: int) -> Look:
    """For the series in this place, from 0."""
    return _look(COLOURS[place % len(COLOURS)], *_SERIES[place % len(_SERIES)])


def policy_looks(table: pd.DataFrame) -> dict[str, Look]:
    """A built-in policy looks the same in every figure, under any label. Others come last."""
    given = dict(zip(table["policy"], roles(table), strict=True))
    first = {role: label for label, role in reversed(given.items())}
    looks = {first[name]: look for name, look in _POLICIES.items() if name in first}
    for place, name in enumerate([name for name in given if name not in looks]):
        colour, marker = _USERS[place % len(_USERS)]
        looks[name] = _look(colour, _SERIES[place // len(_USERS) % len(_SERIES)][0], marker)
    return looks


def panels(ax: AxesLike, mosaic: str | Sequence[str], height: float, **grid: Any) -> list[Axes]:
    """The user's axes, or a new figure's, in the order of the letters of its mosaic."""
    rows = [list(row) for row in (mosaic.split(";") if isinstance(mosaic, str) else mosaic)]
    if ax is not None:
        given = list(np.ravel(np.array(ax, object)))
        if not given or not all(isinstance(each, Axes) for each in given):
            raise InputError(f"ax must be a matplotlib Axes, or a list of them, not {ax!r:.60}.")
        return given[: len({letter for row in rows for letter in row} - {"."})]
    figure = ShownFigure(figsize=(WIDTH, height), layout="constrained")
    made = figure.subplot_mosaic(rows, **grid)  # type: ignore[arg-type]
    return [made[letter] for letter in sorted(made)]


def wrapped(count: int, width: int) -> list[str]:
    """A mosaic of `count` panels, in rows of at most `width`."""
    letters, width = "".join(chr(ord("a") + place) for place in range(count)), min(count, width)
    return [letters[first : first + width].ljust(width, ".") for first in range(0, count, width)]


def finished(axes: Sequence[Axes]) -> Figure:
    """The figure that holds these panels."""
    for each in axes:
        each.spines[["top", "right"]].set_visible(False)
        each.set_axisbelow(True)
    return figure_of(axes[0])


def describe(axes: Axes, title: str, x: str, y: str) -> None:
    axes.set_title(plain_text(title), loc="left", fontsize="medium")
    axes.set(xlabel=plain_text(x), ylabel=plain_text(y))
    axes.grid(color="0.9", linewidth=0.6)


def legend(axes: Axes, below: bool = False, **options: Any) -> None:
    """Of all that has a label: in the panel, or `below` the whole figure."""
    # Matplotlib would drop a user's name that starts with an underscore, as its own names do.
    lines = [line for line in axes.lines if not str(line.get_label()).startswith("_child")]
    handles = [*lines, *(each for each in axes.get_legend_handles_labels()[0] if each not in lines)]
    labels = [re.sub("^_", " _", str(handle.get_label())) for handle in handles]
    options = {"frameon": False, "fontsize": "small", "handlelength": 2.8, **options}
    if below:
        axes.figure.legend(handles, labels, loc="outside lower center", ncols=5, **options)
    else:
        axes.legend(handles, labels, **options)


def band(
    axes: Axes, rows: pd.DataFrame, x: str, label: str, look: Look, among: tuple[int, int] = (0, 1)
) -> None:
    """A summary's mean and its 95% band.

    `among` is the series' place and the number of series. The markers of long lines take turns,
    and many bands are fainter, so that together they do not hide the lines.
    """
    place, count = among
    rows = rows.sort_values(x)
    step = 1 if len(rows) <= 2 * _MARKS_ON_A_LINE else len(rows) // _MARKS_ON_A_LINE
    across, mean, low, high = (rows[each].to_numpy(float) for each in (x, "mean", "low", "high"))
    axes.fill_between(
        across,
        low,
        high,
        color=look["color"],
        alpha=min(0.14, 0.7 / count),
        linewidth=0,
    )
    axes.plot(
        across,
        mean,
        label=plain_text(label),
        linewidth=1.2,
        markevery=(place * step // count, step),
        **{"markersize": 4, **look},
    )


def error_bars(rows: pd.DataFrame) -> np.ndarray:
    """A summary's intervals, as matplotlib takes them."""
    return np.abs(np.array([rows["mean"] - rows["low"], rows["high"] - rows["mean"]], float))


def in_unit(quantity: str, unit: str) -> str:
    return f"{quantity} ({unit})" if unit else quantity


class ShownFigure(Figure):
    """A figure that a notebook shows even if pyplot has not been used there."""

    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        self.savefig(image, format="png", dpi="figure")
        return image.getvalue()


def plain_text(text: str) -> str:
    """Users' text, which matplotlib must not read as mathematics."""
    return text.replace("$", r"\$")


def whole_ticks(axis: Axis) -> None:
    """Put ticks at whole numbers only, for slots, trials and packages."""
    axis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))


def figure_of(axes: Axes) -> Figure:
    """The whole figure, even for axes in a subfigure."""
    return cast(Figure, axes.figure.figure)
