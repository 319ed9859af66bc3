"""What the network's targets and limits cost, from the trials of a sweep."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cran_opt.figures import style
from cran_opt.figures.style import AxesLike, whole_ticks
from cran_opt.stats import estimated, is_summary, mean_of, percent_of, require

SINR, DESIGN = "terminals.sinr_db", "market.dispatch"
CAPACITY, LINKS = "network.fronthaul_bps_hz", "links"
ERROR, ROBUSTNESS, SLEEP = "channel.error_db", "channel.robustness", "sleep"
_FRAME = ["seed", "slot", "frame"]
_FAINTEST = 1e-9
"""Link powers are drawn down to this share of the largest."""


def sinr_target(trials: pd.DataFrame, ax: AxesLike = None, *, currency: str = "") -> Figure:
    """One policy, in a sweep over `terminals.sinr_db` and `market.dispatch`.

    The panels are the cost, each design's cost above that of the first, and the outages.
    """
    summary = paired(trials, SINR, DESIGN)
    axes = style.panels(ax, "abc", 3)
    labels = _measures(summary[DESIGN].iloc[0], "Outages", currency)
    _draw(axes, summary, (SINR, DESIGN), "SINR target (dB)", labels)
    style.legend(axes[0], below=ax is None)
    return style.finished(axes)


def fronthaul(
    trials: pd.DataFrame,
    rounds: pd.DataFrame | None = None,
    ax: AxesLike = None,
    *,
    currency: str = "",
) -> Figure:
    """One policy, in a sweep over `network.fronthaul_bps_hz` and `links`.

    The panels are the cost, each mode's cost above that of the first, the frames not served if
    there are any, and the link powers in `rounds`: `Solution.rounds` of a reweighted solve.
    """
    summary = paired(trials, CAPACITY, LINKS)
    if rounds is None and "power_w" in trials:  # the figure's CSV has both
        rounds = trials.dropna(subset="power_w").astype({"rrh": int})
    labels = _measures(summary[LINKS].iloc[0], "Frames not served", currency)
    if not summary["mean"][summary["measure"] == "unserved"].any():
        del labels["unserved"]
    mosaic = ["abc"[: len(labels)]] if rounds is None else ["ab", "cd" if len(labels) > 2 else "cc"]
    axes = style.panels(ax, mosaic, 2.7 * len(mosaic))
    _draw(axes, summary, (CAPACITY, LINKS), "Fronthaul capacity (bit/s/Hz)", labels)
    style.legend(axes[0])
    for each in axes[1:2]:
        _write_values(each)
    if rounds is not None and len(axes) > len(labels):
        _link_powers(axes[-1], rounds)
        style.legend(axes[-1], below=ax is None)
    return style.finished(axes)


def sleep_savings(trials: pd.DataFrame, ax: AxesLike = None, *, currency: str = "") -> Figure:
    """One policy, in sweeps over `terminals.sinr_db`. A column `sleep` names each way to choose.

    The panels are the cost, and each way's cost above that of the first.
    """
    summary = paired(trials, SINR, SLEEP)
    axes = style.panels(ax, "ab", 3)
    labels = _measures(summary[SLEEP].iloc[0], "", currency)
    _draw(axes, summary, (SINR, SLEEP), "SINR target (dB)", labels)
    style.legend(axes[0], below=ax is None)
    return style.finished(axes)


def channel_error(
    trials: pd.DataFrame, slots: pd.DataFrame | None = None, ax: AxesLike = None
) -> Figure:
    """One policy, in a sweep over `channel.error_db` and `channel.robustness`.

    The panels are the power radiated, the targets missed on the true channels, and the outages.
    """
    summary = under_errors(trials, slots)
    named = summary.assign(**{ROBUSTNESS: summary[ROBUSTNESS].map("Robustness {:g}".format)})
    axes = style.panels(ax, "abc", 3)
    labels = {
        "power": ("Power", "Radiated in all (W)"),
        "missed": ("Missed targets", "Share of terminals (%)"),
        "unserved": ("Outages", "Share of frames (%)"),
    }
    _draw(axes, named, (ERROR, ROBUSTNESS), "Channel error (dB)", labels)
    style.legend(axes[0], below=ax is None)
    return style.finished(axes)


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
    frames = paid.groupby([*keys, *_FRAME])["transmit_w"].sum(min_count=1)
    by_all = frames.notna().groupby(_FRAME).transform("all")
    seeds = {
        "power": frames[by_all].groupby([*keys, "seed"]).mean(),
        "missed": 100 * slots.groupby([*keys, "seed"])["missed"].mean(),
        "unserved": 100 * frames.isna().groupby([*keys, "seed"]).mean(),
    }
    table = pd.DataFrame(seeds).reset_index()
    parts = [estimated(table, keys, mean_of, name).assign(measure=name) for name in seeds]
    summary = pd.concat(parts, ignore_index=True)[["measure", *keys, "mean", "low", "high"]]
    return summary.assign(low=summary["low"].clip(0))


def paired(trials: pd.DataFrame, x: str, series: str) -> pd.DataFrame:
    """A row for each `measure`, `series` and `x`.

    `cost` is on the frames that every series served at that `x`, and `extra` is the percentage
    above the first series there. `unserved` is the percentage of frames that a series has no bill
    for, of those that any series has a row for.
    """
    if is_summary(trials, "measure", x, series):
        return trials[trials[series].notna()]
    source = f"one policy's trials, from a sweep over {x} and {series}"
    require(trials, ["total_cost"], source, [x, series, *_FRAME, "trial", "rrh"])
    paid = trials[(trials["trial"] == 1) & (trials["rrh"] == 1)]
    names = list(paid[series].unique())
    bills = paid.pivot(index=[x, *_FRAME], columns=series, values="total_cost")
    costs = bills.where(bills.notna().all(axis=1), axis=0).groupby([x, "seed"]).mean()
    unserved = 100 * bills.isna().groupby([x, "seed"]).mean()
    parts = []
    for name in names:
        seeds = pd.DataFrame(
            {"cost": costs[name], "first": costs[names[0]], "unserved": unserved[name]}
        )
        seeds = seeds.assign(extra=seeds["cost"] - seeds["first"]).reset_index()
        measures = {
            "cost": estimated(seeds, [x], mean_of, "cost"),
            "unserved": estimated(seeds, [x], mean_of, "unserved"),
            "extra": estimated(seeds, [x], percent_of, "extra", "first"),
        }
        shares = measures["unserved"]
        shares[["low", "high"]] = shares[["low", "high"]].clip(0, 100)
        parts += [rows.assign(**{"measure": key, series: name}) for key, rows in measures.items()]
    return pd.concat(parts, ignore_index=True)[["measure", series, x, "mean", "low", "high"]]


def _measures(first: object, unserved: str, currency: str) -> dict[str, tuple[str, str]]:
    """Each measure's title and axis label."""
    return {
        "cost": ("Cost", style.in_unit("Cost of a slot", currency)),
        "extra": ("Paired difference", f"Cost above {first} (%)"),
        "unserved": (unserved, "Share of frames (%)"),
    }


def _draw(
    axes: list[Axes],
    summary: pd.DataFrame,
    keys: tuple[str, str],
    x_label: str,
    labels: dict[str, tuple[str, str]],
) -> None:
    x, series = keys
    values = np.unique(summary[x][np.isfinite(summary[x])])
    for each, (measure, (title, y_label)) in zip(axes, labels.items(), strict=False):
        own = summary[summary["measure"] == measure]
        for place, (name, rows) in enumerate(own.groupby(series, sort=False)):
            hollow = {"fillstyle": "none", "markersize": 7} if place else {}
            style.band(each, rows, x, str(name), {**style.series_look(place), **hollow})
        style.describe(each, title, x_label, y_label)
        if len(values) <= 6:
            each.set_xticks(values, [f"{value:.3g}" for value in values])
        if measure == "unserved" and not own["mean"].any():
            each.set_ylim(-0.5, 10)
        if measure == "cost" and 0 < 10 * own["mean"].min() < own["mean"].max():
            each.set(yscale="log", ylim=(own["mean"].min() / 2, own["mean"].max() * 2))
            each.yaxis.set_major_formatter("{x:g}")


def _write_values(axes: Axes) -> None:
    """Beside the last line's points, since one large value flattens the others."""
    axes.margins(x=0.1)
    for point in np.asarray(axes.lines[-1].get_xydata()):
        text = f"{round(point[1], 1) + 0.0:.1f}"
        axes.annotate(text, point, (3, 6), textcoords="offset points", fontsize="small")


def _link_powers(axes: Axes, rounds: pd.DataFrame) -> None:
    require(rounds, ["power_w"], "the rounds of a reweighted solve", ["round", "rrh", "terminal"])
    floor_w = _FAINTEST * rounds["power_w"].max()
    for place, (rrh, own) in enumerate(rounds.groupby("rrh")):
        powers = own.pivot(index="round", columns="terminal", values="power_w").clip(lower=floor_w)
        lines = axes.plot(
            powers, linewidth=0.9, markersize=2.5, markevery=3, **style.series_look(place)
        )
        lines[0].set_label(f"RRH {rrh}")
    axes.set_yscale("log")
    style.describe(axes, "Link powers in one frame", "Round", "Link power (W)")
    whole_ticks(axes.xaxis)
