"""The sections on the paper's learner: its two algorithms, and its settings."""

import pandas as pd

from cran_opt.figures import algorithms, settings
from cran_opt.report.captions import PageSection, conditions, money, number
from cran_opt.report.runs import Runs

_SYMBOLS = dict(zip(settings.NAMES, ("K", "F", "ΔE", "`reward_unit`"), strict=True))


def frame(runs: Runs) -> PageSection:
    run = runs.first("cmab")
    data = algorithms.frame_trials(run.trials)
    packages = data.pivot(index="trial", columns="rrh", values="package")
    costs = data.groupby("trial")["total_cost"].first()
    best = costs.fillna(float("inf")).idxmin()
    return PageSection(
        figure=algorithms.one_frame(data, currency=runs.scenario.currency),
        data=data,
        caption=f"The trials of `cmab` in slot {data['slot'][0]}, frame {data['frame'][0]}: the "
        "first frame in which one RRH moves while another stays, or else the very first. Only "
        f"trial 1 is paid for. {conditions(runs, run.seed)}",
        findings=[
            f"The packages tried go from {packages.iloc[0].tolist()} in trial 1 to "
            f"{packages.iloc[-1].tolist()} in trial {packages.index[-1]}.",
            f"Trial 1 costs {money(costs[1], runs)}. The cheapest is trial {best}, at "
            f"{money(costs[best], runs)}.",
        ],
    )


def index(runs: Runs) -> PageSection:
    run = runs.first("cmab")
    data = algorithms.indexes(run.arms)
    chosen = data[data["chosen"]].pivot(index="slot", columns="rrh", values="package")
    moved = (chosen != chosen.shift(fill_value=0)).any(axis=1)
    best = runs.first("best-fixed").info["hindsight"]["note"]["packages"]
    return PageSection(
        figure=algorithms.running_index(data),
        data=data,
        caption="The running index of `cmab` after each slot, and the super arm `S*` that it "
        f"chooses. A package that was never tried has the index 0. {conditions(runs, run.seed)}",
        findings=[
            f"`S*` changes after {moved.sum()} of the {len(moved)} slots"
            + (f", last after slot {moved[moved].index[-1]}." if moved.any() else "."),
            f"It ends at {chosen.iloc[-1].tolist()}. The best super arm in hindsight is {best}.",
        ],
    )


def sensitivity(runs: Runs) -> PageSection:
    tables = {
        key: pd.concat([table for table in runs.comparisons if key in table])
        for key in settings.NAMES
    }
    data = settings.savings(tables)
    own = runs.scenario.learning
    held = (own.trials, own.frames, own.package_w, own.reward_unit)
    ranges = []
    for key, rows in data.dropna(subset="mean").groupby("key", sort=False):
        worst, best = rows.sort_values("mean").iloc[[0, -1]].itertuples()
        ranges.append(
            f"{number(worst.mean)}% at {_SYMBOLS[key]} = {number(worst.value)} to "
            f"{number(best.mean)}% at {number(best.value)}"
        )
    return PageSection(
        figure=settings.sensitivity(data, currency=runs.scenario.currency),
        data=data,
        caption="The saving of `cmab` over the run, as one setting changes from "
        f"{', '.join(f'{s} = {number(v)}' for s, v in zip(_SYMBOLS.values(), held, strict=True))}. "
        "J changes with ΔE, so that the top package keeps its watts. Every point has the same "
        f"seeds, so differences are surer than the bands suggest. {conditions(runs)}",
        findings=[
            f"The saving ranges from {', and from '.join(pair)}."
            for pair in (ranges[:2], ranges[2:])
        ],
    )
