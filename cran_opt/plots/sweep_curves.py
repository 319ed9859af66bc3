"""What the network's targets and limits cost, from the trials of a sweep."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cran_opt.pairing import GAIN, on_common_frames
from cran_opt.plots import drawing
from cran_opt.plots.drawing import AxesLike, in_unit, styled, whole_ticks
from cran_opt.plots.inputs import is_summary, require
from cran_opt.plots.styles import (
    Labels,
    Looks,
    series_looks,
)
from cran_opt.stats import RECORDED, estimated, mean_of, percent_of, ratio_of

SINR, DESIGN = "terminals.sinr_db", "market.dispatch"
CAPACITY, LINKS = "network.fronthaul_bps_hz", "links"
ERROR, ROBUSTNESS, SLEEP = "channel.error_db", "channel.robustness", "sleep"
_FRAME = ["seed", "slot", "frame"]
_LINK_MODES = {"exact": "Branch and bound", "reweighted": "Reweighting"}
_LINK_MODES |= {"nearest": "Nearest RRHs", "all": "No fronthaul limit"}
_MISSED_IN_A_SLOT = "missed in a mean slot"
"""The measure for slots stored by version 0.1, which do not say how many terminals they served."""
_FAINTEST = 1e-9
"""Link powers are drawn down to this share of the largest."""


@styled
def sinr_target(
    trials: pd.DataFrame,
    ax: AxesLike = None,
    *,
    currency: str = "",
    labels: Labels = None,
    bands: bool = True,
    style: str = "wide",
) -> Figure:
    """One policy, in a sweep over `terminals.sinr_db` and `market.dispatch`.

    The panels are the cost, each design's cost above that of the first, and the outages.
    """
    return _against_target(trials, DESIGN, "abc", ax, currency, labels, bands)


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
) -> Figure:
    """One policy, in a sweep over `network.fronthaul_bps_hz` and `links`.

    The panels are the cost, each mode's cost above that of the first, the frames not served if
    there are any, and the link powers in `rounds`: `Solution.rounds` of a reweighted solve.
    """
    summary = paired(trials, CAPACITY, LINKS)
    if rounds is None and "power_w" in trials:  # the figure's CSV has both
        rounds = trials.dropna(subset="power_w").astype({"rrh": int})
    looks = series_looks(summary[LINKS].unique(), {**_LINK_MODES, **(labels or {})})
    measures = _measures(looks, "Frames not served", currency)
    if not summary["mean"][summary["measure"] == "unserved"].any():
        del measures["unserved"]
    mosaic = (
        ["abc"[: len(measures)]] if rounds is None else ["ab", "cd" if len(measures) > 2 else "cc"]
    )
    axes = drawing.panels(ax, mosaic, 2.7 * len(mosaic))
    _draw(axes, summary, (CAPACITY, LINKS), "Fronthaul capacity (bit/s/Hz)", measures, looks, bands)
    if rounds is not None and len(axes) > len(measures):
        drawing.legend(axes[:1], "above")  # below, it would seem to name the last panel's lines
        _link_powers(axes[-1], rounds)
    else:
        drawing.legend_for(axes[:1], ax)
    return drawing.finished(axes)


@styled
def sleep_savings(
    trials: pd.DataFrame,
    ax: AxesLike = None,
    *,
    currency: str = "",
    labels: Labels = None,
    bands: bool = True,
    style: str = "wide",
) -> Figure:
    """One policy, in sweeps over `terminals.sinr_db`. A column `sleep` names each way to choose.

    The panels are the cost, and each way's cost above that of the first.
    """
    return _against_target(trials, SLEEP, "ab", ax, currency, labels, bands)


@styled
def channel_error(
    trials: pd.DataFrame,
    slots: pd.DataFrame | None = None,
    ax: AxesLike = None,
    *,
    labels: Labels = None,
    bands: bool = True,
    style: str = "wide",
) -> Figure:
    """One policy, in a sweep over `channel.error_db` and `channel.robustness`.

    The panels are the power radiated, the targets missed on the true channels, and the outages.
    """
    summary = under_errors(trials, slots)
    words = {each: f"Robustness {each:g}" for each in summary[ROBUSTNESS].unique()}
    looks = series_looks(words, {**words, **(labels or {})})
    axes = drawing.panels(ax, "abc", 3)
    measures = {
        "power": ("Power", "Radiated in all (W)"),
        "missed": ("Missed targets", "Share of terminals (%)"),
        "unserved": ("Outages", "Share of frames (%)"),
    }
    if _MISSED_IN_A_SLOT in summary["measure"].to_numpy():
        summary = summary.replace({"measure": {_MISSED_IN_A_SLOT: "missed"}})
        measures["missed"] = ("Missed targets", "Share in a mean slot (%)")
    _draw(axes, summary, (ERROR, ROBUSTNESS), "Channel error (dB)", measures, looks, bands)
    drawing.legend_for(axes, ax)
    return drawing.finished(axes)


def under_errors(trials: pd.DataFrame, slots: pd.DataFrame | None) -> pd.DataFrame:
    """A row for each `measure`, robustness and error. `power` is on the frames that all served."""
    if is_summary(trials, "measure", ERROR, ROBUSTNESS):
        return trials
    keys, source = [ROBUSTNESS, ERROR], f"from a sweep over {ERROR} and {ROBUSTNESS}"
    require(
        trials, ["transmit_w"], f"one policy's trials, {source}", [*keys, *_FRAME, "trial", "rrh"]
    )
    require(slots, ["missed"], f"that policy's slots too, {source}", [*keys, "seed", "slot"])
    assert slots is not None
    paid = trials[trials["trial"] == 1]
    runs = list(paid.filter([*keys, "seed", RECORDED]))
    radiated = paid.groupby([*runs, "slot", "frame"], dropna=False)["transmit_w"].sum(min_count=1)
    frames = radiated.reset_index()
    compared, left_out = on_common_frames(frames, keys, "transmit_w")
    compared["frames"] = compared["transmit_w"].notna()
    power = estimated(compared, keys, ratio_of, "transmit_w", "frames", summed=True)

    slots = slots.drop(columns=RECORDED, errors="ignore").merge(frames[runs].drop_duplicates())
    is_counted = "served_terminals" in slots and slots["served_terminals"].notna().all()
    terminals = slots["served_terminals"] if is_counted else slots["missed"].notna()
    slots = slots.assign(terminals=terminals, misses=slots["missed"].fillna(0) * terminals)
    missed = estimated(slots, keys, percent_of, "misses", "terminals", summed=True)

    parts = {
        "power": power.assign(low=power["low"].clip(0), left_out=left_out),
        "missed" if is_counted else _MISSED_IN_A_SLOT: _as_shares(missed),
        "unserved": _unserved(frames, keys, "transmit_w"),
    }
    return _by_measure(parts)


def paired(trials: pd.DataFrame, x: str, series: str) -> pd.DataFrame:
    """A row for each `measure`, `series` and `x`.

    `cost` is on the frames that every series served at every `x`, and `extra` is the net cost
    above that of the first series, in percent. `unserved` is the percentage of frames that a
    series has no bill for, of those that any series has a row for at that `x`.
    """
    if is_summary(trials, "measure", x, series):
        return trials[trials[series].notna()]
    source = f"one policy's trials, from a sweep over {x} and {series}"
    require(trials, ["total_cost"], source, [x, series, *_FRAME, "trial", "rrh"])
    keys, names = [series, x], trials[series].drop_duplicates()
    paid = trials[(trials["trial"] == 1) & (trials["rrh"] == 1)]
    paid = paid.filter([*keys, *_FRAME, "total_cost", GAIN, RECORDED])
    # A run that failed has no rows, and served none of the frames that the others have.
    every = paid.filter([x, *_FRAME, RECORDED]).drop_duplicates().merge(names, how="cross")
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
        "unserved": _unserved(frames, keys, "total_cost"),
        "extra": estimated(slots, keys, percent_of, "extra", "first").assign(left_out=left_out),
    }
    return _by_measure(parts)


def _unserved(frames: pd.DataFrame, keys: list[str], column: str) -> pd.DataFrame:
    """The percentage of the frames in which `column` is NaN."""
    frames = frames.assign(unserved=100.0 * frames[column].isna())
    return _as_shares(estimated(frames, keys, mean_of, "unserved"))


def _as_shares(percents: pd.DataFrame) -> pd.DataFrame:
    return percents.assign(low=percents["low"].clip(0, 100), high=percents["high"].clip(0, 100))


def _by_measure(parts: dict[str, pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(parts, names=["measure"]).reset_index("measure").reset_index(drop=True)


def _against_target(
    trials: pd.DataFrame,
    series: str,
    mosaic: str,
    ax: AxesLike,
    currency: str,
    labels: Labels,
    bands: bool,
) -> Figure:
    """A line for each value of the column `series`, in as many panels as the mosaic has."""
    summary = paired(trials, SINR, series)
    axes = drawing.panels(ax, mosaic, 3)
    looks = series_looks(summary[series].unique(), labels)
    measures = _measures(looks, "Outages", currency)
    _draw(axes, summary, (SINR, series), "SINR target (dB)", measures, looks, bands)
    drawing.legend_for(axes, ax)
    return drawing.finished(axes)


def _measures(looks: Looks, unserved: str, currency: str) -> dict[str, tuple[str, str]]:
    """Each measure's title and axis label."""
    first = drawing.in_a_sentence(next(iter(looks.values()))["label"]).replace(r"\$", "$")
    return {
        "cost": ("Cost", in_unit("Cost of a slot", currency)),
        "extra": (f"Against {first}", "Extra cost (%)"),
        "unserved": (unserved, "Share of frames (%)"),
    }


def _draw(
    axes: list[Axes],
    summary: pd.DataFrame,
    keys: tuple[str, str],
    x_label: str,
    measures: dict[str, tuple[str, str]],
    looks: Looks,
    bands: bool,
) -> None:
    x, series = keys
    for look in list(looks.values())[1:]:  # so that lines which coincide can all be seen
        look |= {"fillstyle": "none", "markersize": 6}
    values = np.unique(summary[x][np.isfinite(summary[x])])
    for each, (measure, (title, y_label)) in zip(axes, measures.items(), strict=False):
        own = summary[summary["measure"] == measure]
        drawing.describe(each, title, x_label, y_label)
        drawing.curves(each, own, series, x, looks, bands)
        drawing.note_left_out(each, own)
        if len(values) <= 6:
            each.set_xticks(values, [f"{value:.3g}".replace("-", "−") for value in values])
        if measure == "unserved" and not own["mean"].any():
            each.set_ylim(-0.5, 10)
        if measure == "cost" and 0 < 10 * own["mean"].min() < own["mean"].max():
            each.set(yscale="log", ylim=(own["mean"].min() / 2, own["mean"].max() * 2))
            each.yaxis.set_major_formatter("{x:g}")


def _link_powers(axes: Axes, rounds: pd.DataFrame) -> None:
    """Those of the terminal whose links part furthest, and of its five strongest at the start."""
    require(rounds, ["power_w"], "the rounds of a reweighted solve", ["round", "rrh", "terminal"])
    powers = rounds.pivot(index="round", columns=["terminal", "rrh"], values="power_w")
    powers = powers.clip(lower=_FAINTEST * rounds["power_w"].max())
    terminal = (powers.iloc[0] / powers.iloc[-1]).groupby("terminal").max().idxmax()
    own = powers[terminal]
    rrhs = sorted(own.iloc[0].nlargest(5).index)
    for rrh, look in series_looks(rrhs, {rrh: f"RRH {rrh}" for rrh in rrhs}).items():
        axes.plot(own[rrh], linewidth=0.9, markersize=2.5, markevery=3, **look)
    axes.set_yscale("log")
    drawing.describe(axes, "", "Round of reweighting", f"Links to terminal {terminal:g} (W)")
    drawing.legend([axes], "above", handlelength=2)
    whole_ticks(axes.xaxis)
