"""The paper's two algorithms at work in one run: the figures `frame` and `index`."""

import numpy as np
import pandas as pd
from matplotlib import rcParams
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.patheffects import withStroke

from cran_opt.plots import drawing
from cran_opt.plots.drawing import AxesLike, integer_ticks, styled
from cran_opt.plots.inputs import require
from cran_opt.plots.names import in_unit
from cran_opt.plots.styles import BLACK, LineStyle, series_styles
from cran_opt.studies.common.captions import PageSection, conditions, counted, money
from cran_opt.studies.common.experiment import Experiment
from cran_opt.studies.common.request import Request, papers_policies
from cran_opt.studies.common.runs import Runs
from formulations.errors import InputError

_TRIAL_KEYS = ["slot", "frame", "trial", "rrh"]
_TRIAL_VALUES = ["package", "reward", "total_cost"]
_ARM_KEYS = ["slot", "rrh", "package"]
_ARM_VALUES = ["running_index", "chosen"]


def experiment(request: Request) -> Experiment:
    return papers_policies(request)


@styled
def one_frame(
    trials: pd.DataFrame,
    ax: AxesLike = None,
    *,
    slot: int | None = None,
    frame: int | None = None,
    currency: str = "",
    style: str = "wide",
    math: bool = False,
) -> Figure:
    """Algorithm 1 in one frame. The panels are the packages, the rewards and the total cost.

    By default the frame is the first in which one RRH moves while another stays.
    """
    rows = frame_trials(trials, slot, frame)
    axes = drawing.panels(ax, "abc", 2.8, 1.5)
    shown = [
        ("package", "Packages tried", "Package"),
        ("reward", "Rewards", "Reward (reward units)"),
        ("total_cost", "Total cost", in_unit("Cost of the frame", currency)),
    ]
    line_styles = series_styles(f"RRH {rrh}" for rrh in rows["rrh"].unique())
    for each, (column, title, label) in zip(axes, shown, strict=False):
        for place, (rrh, own) in enumerate(rows.groupby("rrh")):
            trial, values = own["trial"], own[column].astype(float)
            if column != "total_cost":
                # Hollow, and of several sizes, since RRHs often try the same package.
                marks: LineStyle = {"fillstyle": "none", "markersize": 9 - 2 * (place % 3)}
                each.plot(trial, values, **marks, **line_styles[f"RRH {rrh}"])
            elif place == 0:
                each.plot(trial, values, color=BLACK, marker="o", markersize=4)
        drawing.describe(each, title, "Trial", label)
        integer_ticks(each.xaxis)
    integer_ticks(axes[0].yaxis)
    drawing.legend_for(axes, ax)
    return drawing.finished(axes)


def frame_trials(
    trials: pd.DataFrame, slot: int | None = None, frame: int | None = None
) -> pd.DataFrame:
    """A row for each trial and RRH of one frame."""
    require(trials, _TRIAL_VALUES, "one run's trials", _TRIAL_KEYS)
    rows = trials[[*_TRIAL_KEYS, *_TRIAL_VALUES]].sort_values(_TRIAL_KEYS)
    for column, number in {"slot": slot, "frame": frame}.items():
        rows = rows if number is None else rows[rows[column] == number]
        if rows.empty:
            raise InputError(f"The table has no {column} {number!r}.")
    moves = rows.groupby(["slot", "frame", "rrh"])["package"].diff().astype(float).dropna() != 0
    kinds = moves.groupby([rows[key] for key in ("slot", "frame", "trial")]).nunique()
    slot, frame = kinds.idxmax()[:2] if len(kinds) else rows[["slot", "frame"]].iloc[0]
    return rows[(rows["slot"] == slot) & (rows["frame"] == frame)].reset_index(drop=True)


def frame_section(runs: Runs) -> PageSection:
    run = runs.first("cmab")
    data = frame_trials(run.trials)
    costs = data.groupby("trial")["total_cost"].first()
    return PageSection(
        figure=one_frame(data, currency=runs.scenario.currency, style=runs.style),
        data=data,
        conclusion="An RRH whose reward has just fallen waits for one trial, and the others go on.",
        caption=f"These are the trials of slot {data['slot'][0]}, frame {data['frame'][0]}, which "
        "the paper's Algorithm 1 chooses. A reward is what an RRH saves against trial 1. While it "
        "waits, its reward often stays level, and then it moves up again. Only trial 1 is paid "
        "for: it "
        f"costs {money(costs[1], runs)}, and the cheapest trial {money(costs.min(), runs)}.",
        setting=conditions(runs, run.seed),
    )


@styled
def running_index(
    arms: pd.DataFrame,
    ax: AxesLike = None,
    *,
    style: str = "wide",
    math: bool = False,
) -> Figure:
    """Algorithm 2: each package's running index over the slots, with `S*`. A panel for each RRH."""
    rows = indexes(arms)
    mosaic = drawing.wrapped(rows["rrh"].nunique(), 3)
    axes = drawing.panels(ax, mosaic, 0.6 + 2.3 * len(mosaic))
    # The first slots' indexes are far above the rest, and would take up the whole scale.
    scale = Normalize(*rows["running_index"].quantile([0.005, 0.98]))
    for each, (rrh, own) in zip(axes, rows.groupby("rrh"), strict=False):
        grid = own.pivot(index="package", columns="slot", values="running_index")
        edges = [np.append(ticks, ticks[-1] + 1) - 0.5 for ticks in (grid.columns, grid.index)]
        mesh = each.pcolormesh(*edges, grid, cmap="cividis", norm=scale, rasterized=True)
        chosen = own[own["chosen"]].sort_values("slot")
        each.plot(
            chosen["slot"],
            chosen["package"],
            color="white",
            drawstyle="steps-mid",
            path_effects=[withStroke(linewidth=3, foreground="black")],
            label="S*, the package with the highest index",
        )
        drawing.describe(each, f"RRH {rrh}", "Slot", "Package")
        each.grid(False)
        integer_ticks(each.xaxis)
        integer_ticks(each.yaxis)
    bar = axes[0].figure.colorbar(
        mesh, ax=axes, label="Running index (reward units)", pad=0.02, extend="both", aspect=30
    )
    bar.ax.tick_params(labelsize=rcParams["ytick.labelsize"])
    drawing.legend_for(axes, ax, frameon=ax is not None)
    return drawing.finished(axes)


def indexes(arms: pd.DataFrame) -> pd.DataFrame:
    """A row for each slot, RRH and package."""
    require(arms, _ARM_VALUES, "the arms of one run of a policy with an index", _ARM_KEYS)
    return arms[[*_ARM_KEYS, *_ARM_VALUES]]


def index_section(runs: Runs) -> PageSection:
    run = runs.first("cmab")
    data = indexes(run.arms)
    last = data[data["chosen"] & (data["slot"] == data["slot"].max())]["package"].tolist()
    conclusion = f"In this run, the RRHs end at the packages {last}."
    if runs.has_policy("best-fixed"):
        best = runs.first("best-fixed").info["hindsight"]["note"]["packages"]
        furthest = counted(np.abs(np.subtract(last, best)).max(), "package")
        conclusion += f" Each is within {furthest} of the best fixed purchase, {best}."
    return PageSection(
        figure=running_index(data, style=runs.style),
        data=data,
        conclusion=conclusion,
        caption="The colour is each package's running index after each slot, which is its mean "
        "reward plus a small bonus. The line is the package with the highest index, which the RRH "
        "buys next. A package that was never tried has the index 0. The trials of a frame reach "
        "only a few packages above the purchase, so a purchase can climb only in steps.",
        setting=conditions(runs, run.seed),
    )
