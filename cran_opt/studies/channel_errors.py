"""What errors in the channel estimate cost: the figure `errors`."""

import pandas as pd
from matplotlib.figure import Figure

from cran_opt.pairing import on_common_frames
from cran_opt.plots import drawing
from cran_opt.plots.drawing import AxesLike, styled
from cran_opt.plots.inputs import is_summary, require, with_served_share
from cran_opt.plots.names import Labels
from cran_opt.plots.styles import series_styles
from cran_opt.plots.sweep_curves import (
    FRAME_KEYS,
    as_shares,
    by_measure,
    draw_measures,
    unserved_share,
)
from cran_opt.policy_lookup import find_policies
from cran_opt.scenarios import loading
from cran_opt.stats import RECORDED, estimated, percent_of, ratio_of
from cran_opt.studies.common.captions import PageSection, compared_on
from cran_opt.studies.common.experiment import (
    Experiment,
    NotApplicableError,
    Size,
    Sizes,
    Variant,
    jobs_for,
    varied,
)
from cran_opt.studies.common.request import Request
from cran_opt.studies.common.runs import Runs

SIZES = Sizes(full=Size(seeds=10, slots=24, frames=2), quick=Size(seeds=2, slots=12, frames=1))
ERROR, ROBUSTNESS = "channel.error_db", "channel.robustness"
_MISSED_IN_A_SLOT = "missed in a mean slot"
"""The measure for slots stored by version 0.1, which do not say how many terminals they served."""


def experiment(request: Request) -> Experiment:
    """Every RRH is awake, so that the power shows the error alone."""
    size = request.size(SIZES)
    base = size.cut(loading.scenario("dense", {"network.sleep_w": None}))
    none = find_policies(["none"], {})
    variants = []
    for robustness in (0, 1, 2, 4):
        for error_db in (-30, -25, -20, -15):
            values = {ROBUSTNESS: robustness, ERROR: error_db}
            variants.append(Variant(values, jobs_for(varied(base, values), none, size, "all")))
    return Experiment(base, "all", variants)


@styled
def channel_error(
    trials: pd.DataFrame,
    slots: pd.DataFrame | None = None,
    ax: AxesLike = None,
    *,
    labels: Labels = None,
    bands: bool = True,
    style: str = "wide",
    math: bool = False,
) -> Figure:
    """One policy, in a sweep over `channel.error_db` and `channel.robustness`.

    The panels are the power radiated, the targets missed on the true channels, and the outages.
    """
    summary = under_errors(trials, slots)
    words = {each: f"Robustness {each:g}" for each in summary[ROBUSTNESS].unique()}
    line_styles = series_styles(words, {**words, **(labels or {})})
    axes = drawing.panels(ax, "abc", 3)
    measures = {
        "power": ("Power", "Radiated in all (W)"),
        "missed": ("Missed targets", "Share of terminals (%)"),
        "unserved": ("Outages", "Share of frames (%)"),
    }
    if _MISSED_IN_A_SLOT in summary["measure"].to_numpy():
        summary = summary.replace({"measure": {_MISSED_IN_A_SLOT: "missed"}})
        measures["missed"] = ("Missed targets", "Share in a mean slot (%)")
    draw_measures(axes, summary, (ERROR, ROBUSTNESS), measures, line_styles, bands)
    drawing.legend_for(axes, ax)
    return drawing.finished(axes)


def under_errors(trials: pd.DataFrame, slots: pd.DataFrame | None) -> pd.DataFrame:
    """A row for each `measure`, robustness and error. `power` is on the frames that all served."""
    if is_summary(trials, "measure", ERROR, ROBUSTNESS):
        return trials
    keys, source = [ROBUSTNESS, ERROR], f"from a sweep over {ERROR} and {ROBUSTNESS}"
    require(
        trials,
        ["transmit_w"],
        f"one policy's trials, {source}",
        [*keys, *FRAME_KEYS, "trial", "rrh"],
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
        "power": with_served_share(
            power.assign(low=power["low"].clip(0), left_out=left_out), trials
        ),
        "missed" if is_counted else _MISSED_IN_A_SLOT: as_shares(missed),
        "unserved": unserved_share(frames, keys, "transmit_w"),
    }
    return by_measure(parts)


def section(runs: Runs) -> PageSection:
    data = under_errors(runs.trials(["none"], "transmit_w"), runs.slots())
    at = data[data[ERROR] == -20].set_index(["measure", ROBUSTNESS])["mean"]
    if at.isna().any():
        raise NotApplicableError("no frame was served at every error and robustness")
    missed, power = at["missed"], at["power"]
    return PageSection(
        figure=channel_error(data, style=runs.style),
        data=data,
        conclusion="With errors of −20 dB, beams that meet their targets on average still miss "
        f"{missed[1]:.0f}% of them on the true channels.",
        caption="Beams are designed on an estimate and scored on the true channel, with every RRH "
        "awake. A design allows for the error's variance times its robustness, so 0 trusts the "
        "estimate and 1 meets the targets on average. That margin grows faster than the error's "
        "effect on the signal, which is why misses can fall as the error grows. At −20 dB, a "
        f"robustness of 0 misses {missed[0]:.0f}% of the targets, and one of 4 misses "
        f"{missed[4]:.0f}%, with {power[4] / power[0]:.2f} times the power. Misses are a share of "
        "the terminals that each design served.",
        setting=compared_on(runs, data),
    )
