"""What the figures share: styles, panels, legends and bands."""

import io
import math
import re
import textwrap
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import wraps
from typing import Any, ParamSpec, cast

import numpy as np
import pandas as pd
from matplotlib import rc_context, rcParams
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.cbook import is_math_text
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from cran_opt.files.markup import share
from cran_opt.plots.label_text import allowing_math, label_text
from cran_opt.plots.styles import LineStyle, LineStyles, in_fives
from formulations.errors import InputError, suggest

AxesLike = Axes | Iterable[Axes] | None
P = ParamSpec("P")

_COLUMN = 3.5  # inches
_TYPE = "font.size axes.titlesize axes.labelsize xtick.labelsize ytick.labelsize legend.fontsize"
STYLES: dict[str, dict[Any, Any]] = {
    "wide": {"figure.figsize": (7.2, 3), "legend.fontsize": "small", "axes.titlesize": "medium"},
    "ieee": {
        "figure.figsize": (_COLUMN, 3),
        "font.family": "STIXGeneral",  # like Times, and it comes with matplotlib
        "mathtext.fontset": "stix",
        "hatch.linewidth": 0.5,
        **dict.fromkeys([*_TYPE.split(), "legend.title_fontsize"], 8),
    },
}
_CLOSE = {"columnspacing": 0.9, "handletextpad": 0.5, "labelspacing": 0.3, "borderpad": 0.1}
_ABOVE = {"loc": "lower right", "bbox_to_anchor": (1, 1), "borderaxespad": 0}
_MARKS_ON_A_LINE = 6
_MOST_TICKS = 7
BAR_EDGE: LineStyle = {"edgecolor": "black", "linewidth": 0.5}


def styled(plot: Callable[P, Figure]) -> Callable[P, Figure]:
    """Apply a plot's `style` and `math` while it draws, and then restore the user's settings."""

    @wraps(plot)
    def drawn(*arguments: P.args, **options: P.kwargs) -> Figure:
        style = STYLES[style_name(options.get("style"))]
        with rc_context(style), allowing_math(bool(options.get("math"))):
            return plot(*arguments, **options)

    return drawn


def style_name(given: object) -> str:
    if (name := str(given or "wide").strip().lower()) not in STYLES:
        raise InputError(f"There is no style {given!r:.40}. {suggest(name, STYLES)}")
    return name


def is_narrow() -> bool:
    return rcParams["figure.figsize"][0] == _COLUMN


class ShownFigure(Figure):
    """A notebook shows it without pyplot, and it is saved with no Type 3 font, as journals ask."""

    def savefig(self, fname: Any, **options: Any) -> None:
        # A PdfPages writes its fonts when it closes, so all its pages keep the user's setting.
        fonts: Any = {} if hasattr(fname, "savefig") else {"pdf.fonttype": 42, "ps.fonttype": 42}
        with rc_context(fonts):
            super().savefig(fname, **options)

    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        self.savefig(image, format="png", dpi="figure")
        return image.getvalue()


def panels(
    ax: AxesLike,
    mosaic: str | Sequence[str],
    height: float,
    each: float = 1.7,
    apart: bool = False,
    **grid: Any,
) -> list[Axes]:
    """The user's axes, or a new figure's, in the order of the letters of its mosaic.

    In the `ieee` style they are stacked, and are `each` inches high. If they are `apart`, one
    panel's long labels do not narrow the others.
    """
    rows = [list(row) for row in (mosaic.split(";") if isinstance(mosaic, str) else mosaic)]
    letters = list(dict.fromkeys(letter for row in rows for letter in row if letter != "."))
    if ax is not None:
        given = list(np.ravel(np.array(ax, object)))
        if not given or not all(isinstance(axes, Axes) for axes in given):
            raise InputError(f"ax must be a matplotlib Axes, or a list of them, not {ax!r:.60}.")
        return given[: len(letters)]
    if is_narrow():
        rows, height = [[letter] for letter in letters], 0.7 + each * len(letters)
        grid.pop("width_ratios", None)
    figure = ShownFigure(figsize=(rcParams["figure.figsize"][0], height), layout="constrained")
    if apart and len(rows) > len(rows[0]) == 1:
        parts = figure.subfigures(len(rows), squeeze=False)[:, 0]
        made = {row[0]: part.subplots() for row, part in zip(rows, parts, strict=True)}
    else:
        made = figure.subplot_mosaic(rows, **grid)  # type: ignore[arg-type]
    return [made[letter] for letter in sorted(made)]


def panels_for_lines(
    ax: AxesLike, line_styles: LineStyles, height: float
) -> list[tuple[Axes, LineStyles]]:
    """A panel for each five lines, on one scale. If the user gives too few, the last takes more."""
    groups = in_fives(line_styles)
    mosaic = wrapped(len(groups), 2)
    axes = panels(ax, mosaic, 0.8 + (height - 0.8) * len(mosaic), 2, sharey=True)
    groups[len(axes) - 1] = dict(list(line_styles.items())[5 * (len(axes) - 1) :])
    return list(zip(axes, groups, strict=False))


def wrapped(count: int, width: int) -> list[str]:
    """A mosaic of `count` panels, in rows of at most `width`."""
    letters, width = "".join(chr(ord("a") + place) for place in range(count)), min(count, width)
    return [letters[first : first + width].ljust(width, ".") for first in range(0, count, width)]


def finished(axes: Sequence[Axes]) -> Figure:
    """The figure that holds these panels."""
    for each in axes:
        each.spines[["top", "right"]].set_visible(False)
        each.set_axisbelow(True)
        if is_narrow():  # ticks are made when the figure is shown, under other settings
            each.tick_params(which="both", labelsize=8, labelfontfamily=rcParams["font.family"])
    return _root_figure(axes[0])


def _root_figure(axes: Axes) -> Figure:
    """The outermost figure, also for a panel in a subfigure."""
    return cast(Figure, axes.figure.figure)


def folded(label: str, letters: int) -> str:
    """In one column a long label takes several lines, unless that could cut its mathematics."""
    if not is_narrow() or is_math_text(label):
        return label
    return "\n".join(textwrap.wrap(label, letters, drop_whitespace=False))


def in_a_sentence(label: str) -> str:
    """A label that starts with a capital only because it stands alone."""
    return label[0].lower() + label[1:] if label[1:].islower() else label


def describe(axes: Axes, title: str, x: str, y: str) -> None:
    axes.set_title(label_text(title), loc="left")
    axes.set(xlabel=label_text(x), ylabel=label_text(y))
    axes.grid(color="0.9", linewidth=0.6)


def legend(axes: Sequence[Axes], place: str, **options: Any) -> None:
    """Of the labels in these panels: `below` the figure, `above` the first, or `inside` it."""
    named: dict[str, Any] = {}
    for each in axes:
        # Matplotlib would drop a user's name that starts with an underscore, as its own names do.
        lines = [
            line for line in each.lines if not re.match("_child|_nolegend_", str(line.get_label()))
        ]
        for handle in [*lines, *each.get_legend_handles_labels()[0]]:
            named.setdefault(re.sub("^_", " _", str(handle.get_label())), handle)
    options = {"frameon": False, "handlelength": 2.6, **_CLOSE, **options}
    entries = named.values(), [folded(label, 50) for label in named]
    figure = _root_figure(axes[0])
    if place == "inside":
        axes[0].legend(*entries, **options)
        return
    owner, room = (axes[0].figure, 0.97) if place == "below" else (axes[0], 0.8)
    options |= {"loc": "outside lower center"} if place == "below" else _ABOVE
    for rows in range(1, len(named) + 1):  # as few as fit
        made = owner.legend(*entries, ncols=math.ceil(len(named) / rows), **options)
        if made.get_window_extent().width <= room * figure.bbox.width or rows == len(named):
            break
        made.remove()


def legend_for(axes: Sequence[Axes], ax: AxesLike, **options: Any) -> None:
    """Below a figure of our own, where it covers nothing. A user's may hold other things."""
    if ax is not None:
        legend(axes, "inside", **options)
        return
    for part in dict.fromkeys(each.figure for each in axes):
        legend([each for each in axes if each.figure is part], "below", **options)


def curves(
    axes: Axes, summary: pd.DataFrame, by: str, x: str, line_styles: LineStyles, bands: bool
) -> None:
    """A summary's mean for each value of `by`, and its 95% band. Markers take turns."""
    shown = summary[summary[by].isin(list(line_styles)) & summary[x].notna()].sort_values(x)
    for place, (name, line_style) in enumerate(line_styles.items()):
        rows = shown[shown[by] == name]
        step = 1 if len(rows) <= 2 * _MARKS_ON_A_LINE else len(rows) // _MARKS_ON_A_LINE
        across, mean = rows[x].to_numpy(float), rows["mean"].to_numpy(float)
        line: LineStyle = {"linewidth": 1.2, "markersize": 4, **line_style}
        axes.plot(across, mean, markevery=(place * step // len(line_styles), step), **line)
    if bands and shown["low"].notna().any():
        _bands(axes, shown, by, x, line_styles)


def _bands(axes: Axes, rows: pd.DataFrame, by: str, x: str, line_styles: LineStyles) -> None:
    """With few seeds, some intervals of a ratio are huge or have no bound, and would hide all else.

    So huge intervals extend beyond the axes. Unbounded ones are left out, and the panel says so.
    """
    mean = rows["mean"].to_numpy(float)
    ends = rows[["low", "high"]].to_numpy(float).T
    is_unbounded = np.isinf(ends).any(axis=0)
    ends = np.where(is_unbounded, np.nan, ends)
    if is_unbounded.any():
        note(axes, "no band where unbounded")
    if np.isnan(ends).all():
        return
    widths = ends[1] - ends[0]
    usual_width = np.median(widths[widths > 0]) if (widths > 0).any() else 0
    reach = max(np.nanmax(np.abs(mean)), 2 * usual_width)
    in_view = ends.clip(np.nanmin(mean) - reach, np.nanmax(mean) + reach)
    with _scaled_to(axes, in_view[np.isfinite(in_view)], "y"):
        for name, line_style in line_styles.items():
            own = (rows[by] == name).to_numpy()
            across, (low, high) = rows[x].to_numpy(float)[own], ends[:, own]
            axes.fill_between(across, low, high, color=line_style["color"], alpha=0.13, linewidth=0)


def error_bars(axes: Axes, rows: pd.DataFrame, places: ArrayLike, along: str, colour: Any) -> None:
    """A summary's intervals `along` the x or the y axis. One with no bound leaves the panel."""
    ends = rows[["low", "high"]].to_numpy(float).T
    finite = ends[np.isfinite(ends)]
    far = 1000 * np.abs([*finite, *rows["mean"].dropna(), 1]).max()
    low, high = ends.clip(-far, far)
    draw = axes.hlines if along == "x" else axes.vlines
    with _scaled_to(axes, finite, along):
        draw(places, low, high, colors=colour, linewidth=0.9)


@contextmanager
def _scaled_to(axes: Axes, values: np.ndarray, along: str) -> Iterator[None]:
    """These values count for the panel's scale, in place of what is drawn meanwhile."""
    limits = axes.dataLim.frozen()
    yield
    axes.dataLim.set(limits)
    axes.update_datalim(np.column_stack([values, values]), along == "x", along == "y")


def note_left_out(axes: Axes, summary: pd.DataFrame) -> None:
    """Say under a panel what share of the frames its costs leave out, and of the rate too."""
    left_out = summary["left_out"].max() if "left_out" in summary else 0
    if left_out > 0:
        note(axes, f"{share(left_out)} of frames left out")
    if "served_share" in summary and summary["served_share"].min() < 1:
        ends = (f"{each:.1%}" for each in summary["served_share"].agg(["min", "max"]))
        note(axes, f"{' to '.join(dict.fromkeys(ends))} of the rate served")


def note(axes: Axes, text: str) -> None:
    """A line under the label of the x axis, so the panel must have been described."""
    axes.set_xlabel(f"{axes.get_xlabel()}\n({text})")


def fit_x_axis(axes: Axes, values: Sequence[float]) -> None:
    """For the values of a varied key: a logarithmic scale if they grow by factors, and ticks at
    the values themselves if those are few."""
    values = sorted(values)
    steps = np.diff(values)
    if values[0] > 0 and values[-1] >= 8 * values[0] and steps.max() > 2 * steps.min():
        axes.set_xscale("log")
        axes.tick_params(axis="x", which="minor", bottom=False, labelbottom=False)
        if values[-1] >= 1000 * values[0]:
            return
    if len(values) <= _MOST_TICKS:
        axes.set_xticks(values, [f"{value:.4g}".replace("-", "−") for value in values])


def share_y_axis(axes: Sequence[Axes], ax: AxesLike) -> None:
    """One scale for panels that are to be compared. A user's own axes are left as they are."""
    if ax is None:
        for each in axes[1:]:
            each.sharey(axes[0])
        axes[0].autoscale(axis="y")


def integer_ticks(axis: Axis) -> None:
    """Put ticks at integers only, for slots, trials and packages."""
    axis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))
