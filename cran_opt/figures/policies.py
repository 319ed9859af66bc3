"""The policies side by side, from the table of `compare_policies`."""

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cran_opt.figures import style
from cran_opt.figures.style import AxesLike, plain_text, whole_ticks
from cran_opt.stats import estimated, is_summary, mean_of, percent_of, require, roles, summary_of
from formulations.errors import InputError

NOT_LEARNERS = ("none", "fixed", "best-fixed", "clairvoyant")
_SOURCE = "the table of compare_policies"
_KEYS = ("policy", "seed", "slot")
_RELATIVE = "Cost relative to buying nothing ahead (%)"


def cost_over_slots(comparison: pd.DataFrame, ax: AxesLike = None) -> Figure:
    """Each policy's cost above that of `none`, in percent, so a saving is negative.

    The panels are slot by slot, and the whole run.
    """
    summary = relative_costs(comparison, "slot")
    axes = style.panels(ax, "ab", 4.1, width_ratios=[2.5, 1])
    _lines(axes[0], summary, "slot")
    style.describe(axes[0], "Slot by slot", "Slot", _RELATIVE)
    style.legend(axes[0], below=ax is None)
    return _with_whole_run(axes, summary[summary["slot"].isna()])


def daily_cycle(comparison: pd.DataFrame, ax: AxesLike = None) -> Figure:
    """As `cost_over_slots`, by the hour of the day. The scenario must have a clock."""
    summary = relative_costs(comparison, "hour")
    axes = style.panels(ax, "ab", 4.1, width_ratios=[2.5, 1])
    _lines(axes[0], summary, "hour")
    style.describe(axes[0], "Mean over the days", "Hour of the day (UTC)", _RELATIVE)
    axes[0].set_xticks(range(0, 24, 3))
    style.legend(axes[0], below=ax is None)
    return _with_whole_run(axes, summary[summary["hour"].isna()])


def cumulative_regret(
    comparison: pd.DataFrame, ax: AxesLike = None, *, currency: str = ""
) -> Figure:
    """Each policy's cost less that of `best-fixed`, summed over the slots so far.

    The panels are all the policies, and those that learn.
    """
    summary = regrets(comparison)
    learners = summary[~roles(summary).isin(NOT_LEARNERS)]
    axes = style.panels(ax, "ab" if len(learners) else "a", 3.8)
    titles = ("All policies", "The learners, enlarged")
    for each, rows, title in zip(axes, (summary, learners), titles, strict=False):
        _lines(each, rows, "slot", style.policy_looks(summary))
        style.describe(each, title, "Slot", style.in_unit("Cumulative regret", currency))
    style.legend(axes[0], below=ax is None)
    return style.finished(axes)


def relative_costs(comparison: pd.DataFrame, by: str) -> pd.DataFrame:
    """A row for each policy and slot or hour, in percent. Where `by` is empty, the whole run."""
    if is_summary(comparison, "policy", by):
        return comparison
    require(comparison, ["cost", "saving", *["time"] * (by == "hour")], _SOURCE, _KEYS)
    _require_policy(comparison, "saving", "none")
    rows = comparison.assign(
        extra=-comparison["saving"], none=comparison["cost"] + comparison["saving"]
    )
    if by == "hour":
        rows["hour"] = pd.to_datetime(rows["time"], utc=True).dt.hour
    runs = rows.groupby(["policy", "seed"], sort=False)[["extra", "none"]].mean()
    steps = rows.groupby(["policy", by, "seed"], sort=False)[["extra", "none"]].mean()
    parts = [
        estimated(steps.reset_index(), ["policy", by], percent_of, "extra", "none"),
        estimated(runs.reset_index(), ["policy"], percent_of, "extra", "none"),
    ]
    return summary_of(comparison, pd.concat(parts, ignore_index=True).astype({by: "Int64"}))


def regrets(comparison: pd.DataFrame) -> pd.DataFrame:
    """A row for each policy and slot."""
    if is_summary(comparison, "policy", "slot"):
        return comparison
    require(comparison, ["cumulative_regret"], _SOURCE, _KEYS)
    _require_policy(comparison, "cumulative_regret", "best-fixed")
    rows = estimated(comparison, ["policy", "slot"], mean_of, "cumulative_regret")
    return summary_of(comparison, rows)


def _require_policy(comparison: pd.DataFrame, column: str, policy: str) -> None:
    if comparison[column].isna().all():
        raise InputError(
            f"The table has no {column}. It needs runs of the policy {policy!r}, "
            "and a frame that all the policies served."
        )


def _lines(
    axes: Axes, summary: pd.DataFrame, x: str, looks: dict[str, style.Look] | None = None
) -> None:
    looks = looks or style.policy_looks(summary)
    for place, (name, look) in enumerate(looks.items()):
        rows = summary[(summary["policy"] == name) & summary[x].notna()]
        if len(rows):
            style.band(axes, rows, x, name, look, among=(place, len(looks)))
    whole_ticks(axes.xaxis)
    axes.margins(x=0.01)


def _with_whole_run(axes: list[Axes], whole: pd.DataFrame) -> Figure:
    looks = style.policy_looks(whole)
    ranked = whole.sort_values("mean")
    for dots in axes[1:]:
        for place, name in enumerate(ranked["policy"]):
            row, look = ranked.iloc[[place]], looks[name]
            dots.errorbar(
                row["mean"],
                place,
                xerr=style.error_bars(row),
                color=look["color"],
                marker=look["marker"] or "|",
                markersize=6,
                linewidth=1,
            )
        dots.set_yticks(range(len(ranked)), [plain_text(name) for name in ranked["policy"]])
        style.describe(dots, "Whole run", "Relative cost (%)", "")
    return style.finished(axes)
