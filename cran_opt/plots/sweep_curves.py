"""Curves of cost and outage against a varied key, from the trials of a sweep."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cran_opt.pairing import GAIN, on_common_frames
from cran_opt.plots import drawing
from cran_opt.plots.drawing import AxesLike
from cran_opt.plots.inputs import is_summary, require, with_served_share
from cran_opt.plots.names import Labels, column_name, key_name
from cran_opt.plots.styles import LineStyles, series_styles
from cran_opt.stats import RECORDED, estimated, mean_of, percent_of

SINR = "terminals.sinr_db"

FRAME_KEYS = ["seed", "slot", "frame"]


def paired(trials: pd.DataFrame, x: str, series: str) -> pd.DataFrame:
    """A row for each `measure`, `series` and `x`.

    `cost` is on the frames that every series served at every `x`, and `extra` is the net cost
    above that of the first series, in percent. `unserved` is the percentage of frames that a
    series has no bill for, of those that any series has a row for at that `x`.
    """
    if is_summary(trials, "measure", x, series):
        return trials[trials[series].notna()]
    source = f"one policy's trials, from a sweep over {x} and {series}"
    require(trials, ["total_cost"], source, [x, series, *FRAME_KEYS, "trial", "rrh"])
    keys, names = [series, x], trials[series].drop_duplicates()
    paid = trials[(trials["trial"] == 1) & (trials["rrh"] == 1)]
    paid = paid.filter([*keys, *FRAME_KEYS, "total_cost", GAIN, RECORDED])
    # A run that failed has no rows, and served none of the frames that the others have.
    every = paid.filter([x, *FRAME_KEYS, RECORDED]).drop_duplicates().merge(names, how="cross")
    frames = every.merge(paid, how="left")

    compared, left_out = on_common_frames(frames, keys, "total_cost")
    gain = compared[GAIN].fillna(0) if GAIN in compared else 0
    compared["net_cost"] = compared["total_cost"] - gain
    places = list(compared.filter([*keys, "seed", "slot", RECORDED]))
    slots = compared.groupby(places, sort=False, dropna=False)[["total_cost", "net_cost"]].mean()
    slots = slots.reset_index().sort_values(x, kind="stable")
    first = slots[slots[series] == names.iloc[0]].set_index([x, "seed", "slot"])["net_cost"]
    slots = slots.join(first.rename("first"), on=[x, "seed", "slot"])
    slots["extra"] = slots["net_cost"] - slots["first"]
    parts = {
        "cost": estimated(slots, keys, mean_of, "total_cost").assign(left_out=left_out),
        "unserved": unserved_share(frames, keys, "total_cost"),
        "extra": estimated(slots, keys, percent_of, "extra", "first").assign(left_out=left_out),
    }
    parts = {name: with_served_share(part, trials) for name, part in parts.items()}
    return by_measure(parts)


def unserved_share(frames: pd.DataFrame, keys: list[str], column: str) -> pd.DataFrame:
    """The percentage of the frames in which `column` is NaN."""
    frames = frames.assign(unserved=100.0 * frames[column].isna())
    return as_shares(estimated(frames, keys, mean_of, "unserved"))


def as_shares(percents: pd.DataFrame) -> pd.DataFrame:
    return percents.assign(low=percents["low"].clip(0, 100), high=percents["high"].clip(0, 100))


def by_measure(parts: dict[str, pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(parts, names=["measure"]).reset_index("measure").reset_index(drop=True)


def cost_curves(
    trials: pd.DataFrame,
    x: str,
    series: str,
    mosaic: str,
    ax: AxesLike,
    currency: str,
    labels: Labels,
    bands: bool,
) -> Figure:
    """Curves against the column `x`, with a line for each value of the column `series`.

    For a single line, `series` can be "policy". The mosaic "a" shows the cost, "ab" adds the cost
    above that of the first line, and "abc" adds the outages.
    """
    summary = paired(trials, x, series)
    axes = drawing.panels(ax, mosaic, 3)
    line_styles = series_styles(summary[series].unique(), labels)
    measures = cost_measures(line_styles, "Outages", currency)
    draw_measures(axes, summary, (x, series), measures, line_styles, bands)
    drawing.legend_for(axes, ax)
    return drawing.finished(axes)


def cost_measures(
    line_styles: LineStyles, unserved: str, currency: str
) -> dict[str, tuple[str, str]]:
    """Each measure's title and axis label."""
    first = drawing.in_a_sentence(next(iter(line_styles.values()))["label"])
    return {
        "cost": ("Cost", column_name("cost", currency)),
        "extra": (f"Against {first}", "Extra cost (%)"),
        "unserved": (unserved, "Share of frames (%)"),
    }


def draw_measures(
    axes: list[Axes],
    summary: pd.DataFrame,
    keys: tuple[str, str],
    measures: dict[str, tuple[str, str]],
    line_styles: LineStyles,
    bands: bool,
) -> None:
    x, series = keys
    # Hollow and larger, so that lines which coincide can all be seen.
    for line_style in list(line_styles.values())[1:]:
        line_style |= {"fillstyle": "none", "markersize": 6}
    values = np.unique(summary[x][np.isfinite(summary[x])])
    for each, (measure, (title, y_label)) in zip(axes, measures.items(), strict=False):
        own = summary[summary["measure"] == measure]
        drawing.describe(each, "", key_name(x), y_label)
        each.set_title(title, loc="left")  # it may hold a line's label, which is already escaped
        drawing.curves(each, own, series, x, line_styles, bands)
        drawing.note_left_out(each, own)
        drawing.fit_x_axis(each, list(values))
        if measure == "unserved" and not own["mean"].any():
            each.set_ylim(-0.5, 10)
        if measure == "cost" and 0 < 10 * own["mean"].min() < own["mean"].max():
            each.set(yscale="log", ylim=(own["mean"].min() / 2, own["mean"].max() * 2))
            each.yaxis.set_major_formatter("{x:g}")
