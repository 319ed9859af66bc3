"""A sweep's summary: each policy at each combination of values, by the rules of `pairing`."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bandit.battery import Battery
from cran_opt import pairing, stats
from cran_opt.files.markup import number, share
from cran_opt.scenarios.scenario import world_of
from cran_opt.sweeps.labels import Labels, in_words
from cran_opt.sweeps.store import Store
from formulations.errors import InputError

COLUMNS = [
    *("policy", "seeds", "failed", "frames", "left_out", "outages", "failures", "stored_wh"),
    *("solves", "cost", "cost_low", "cost_high", "net_cost"),
    *("reference", "saving", "saving_low", "saving_high"),
    *("saving_share", "saving_share_low", "saving_share_high"),
]


class Point(NamedTuple):
    """What a comparison needs of the scenario at one combination of values."""

    slots: int
    frames: int
    slot_minutes: int
    battery: Battery | None
    recorded_channels: bool


class PairedRuns:
    """A sweep's finished runs, on the frames that are compared. It reads one run at a time."""

    def __init__(self, store: Store, runs: pd.DataFrame, varied: Sequence[str]) -> None:
        self._store, self.varied = store, list(varied)
        self.runs = runs[runs["status"] == "finished"]
        self.pairing = pairing.Pairing(
            self.runs, [*varied, "policy"], lambda run: store.read("trials", [run], pairing.COLUMNS)
        )
        self._means: dict[tuple[str, int, int], tuple[int, float, float]] = {}

    def means(
        self, runs: pd.DataFrame, battery: Battery | None, slots: int, frames: int
    ) -> pd.DataFrame:
        """By seed: `frames`, `cost` and `net_cost`, within the first `slots` and `frames`."""
        rows = [self._mean(run, battery, slots, frames) for run in runs["run"]]
        return pd.DataFrame(rows, runs["seed"], ["frames", "cost", "net_cost"], dtype=float)

    def _mean(
        self, run: str, battery: Battery | None, slots: int, frames: int
    ) -> tuple[int, float, float]:
        key = run, slots, frames
        if key not in self._means:
            columns, batteries = pairing.COLUMNS, None
            if battery:
                columns = columns + pairing.BATTERY_COLUMNS
                batteries = self._store.read("batteries", [run], ["slot", "rrh", "stored_wh"])
            paid = self.pairing.compared(run, self._store.read("trials", [run], columns))
            paid = paid[(paid["slot"] <= slots) & (paid["frame"] <= frames)]
            costs = pairing.slot_costs(paid, battery, batteries)
            self._means[key] = costs["frames"].sum(), costs["cost"].mean(), costs["net_cost"].mean()
        return self._means[key]


def points_of(store: Store, runs: pd.DataFrame, varied: Sequence[str]) -> dict[str, Point]:
    """Each finished run's `Point`, by the run's name."""
    points: dict[str, Point] = {}
    for _, here in _by_values(runs[runs["status"] == "finished"], varied):
        scenario = store.result(here["run"].iloc[0]).scenario
        point = Point(
            slots=scenario.learning.slots,
            frames=scenario.learning.frames,
            slot_minutes=scenario.clock.slot_minutes,
            battery=world_of(scenario, 0).battery,
            recorded_channels=scenario.channel.file is not None,
        )
        points |= dict.fromkeys(here["run"], point)
    return points


def summarise(
    paired: PairedRuns,
    runs: pd.DataFrame,
    points: dict[str, Point],
    policies: Sequence[str],
    reference: str,
    values: Labels,
) -> pd.DataFrame:
    """A row for each combination of values and policy.

    Its saving is against the policy `reference` at the same values, but for the keys in `values`.
    """
    rows, references = [], paired.runs[paired.runs["policy"] == reference]
    for labels, here in _by_values(runs, paired.varied):
        theirs = matching(references, {**labels, **values})
        for policy in policies:
            own = here[here["policy"] == policy]
            if len(own):
                row = _row(paired, own, theirs, points)
                rows.append({**labels, "policy": policy, **row, "reference": reference})
    absent = {"failures", "stored_wh"} - set(runs)
    if "stored_wh" in absent:
        absent.add("net_cost")
    columns = [name for name in COLUMNS if name not in absent]
    return pd.DataFrame(rows, columns=[*paired.varied, *columns])


def matching(runs: pd.DataFrame, labels: Labels) -> pd.DataFrame:
    """The runs that have these labels."""
    for key, label in labels.items():
        runs = runs[runs[key] == label]
    return runs


def _by_values(runs: pd.DataFrame, varied: Sequence[str]) -> list[tuple[Labels, pd.DataFrame]]:
    if not varied:
        return [({}, runs)] if len(runs) else []
    groups = runs.groupby(list(varied))
    return [(dict(zip(varied, key, strict=True)), here) for key, here in groups]


def _row(
    paired: PairedRuns, own: pd.DataFrame, theirs: pd.DataFrame, points: dict[str, Point]
) -> dict[str, Any]:
    """One policy's runs at one combination of values, beside the reference's finished runs."""
    finished = own[own["status"] == "finished"]
    counted = finished[finished["seed"].isin(paired.pairing.seeds)]
    if counted.empty:  # its outages are then the reason, and must be seen
        counted = finished
    row = {
        "seeds": 0,
        "failed": len(own) - len(finished),
        "frames": 0,
        "left_out": 1.0,
        **{name: int(counted[name].sum()) for name in counted.filter(["outages", "failures"])},
        **counted.filter(["stored_wh"]).mean(),
        "solves": float(counted["solves"].astype(float).mean()),
    }
    if finished.empty:
        return row

    point = points[finished["run"].iloc[0]]
    other = points[theirs["run"].iloc[0]] if len(theirs) else point
    if other.slot_minutes != point.slot_minutes:
        raise InputError(
            f"The reference has slots of {other.slot_minutes} minutes, and the runs with "
            f"{in_words(own[paired.varied].to_dict('records')[0])} have {point.slot_minutes}, so "
            "their costs of a slot cannot be paired. Leave that key out of `values`."
        )
    # A reference that is pinned to other values may be shorter, or longer.
    size = min(point.slots, other.slots), min(point.frames, other.frames)
    ours = paired.means(finished, point.battery, *size).dropna()
    reference = paired.means(theirs, other.battery, *size)["net_cost"].reindex(ours.index)

    independent = not (point.recorded_channels or other.recorded_channels)
    estimates = {
        "cost": stats.mean_of(ours["cost"]),
        "saving": stats.difference_of(reference, ours["net_cost"]),
    }
    if reference.sum() > 0:  # a share of any other cost means nothing
        estimates["saving_share"] = stats.ratio_of(reference - ours["net_cost"], reference)
    for name, estimate in estimates.items():
        mean, low, high = stats.if_independent(estimate, independent)
        row |= {name: mean, f"{name}_low": low, f"{name}_high": high}
    frames = int(ours["frames"].sum())
    return row | {
        "seeds": len(ours),
        "frames": frames,
        "left_out": 1 - frames / (len(own) * point.slots * point.frames),
        "net_cost": ours["net_cost"].mean(),
    }


def readable(summary: pd.DataFrame) -> pd.DataFrame:
    """The summary as people read it, with each interval beside its mean."""
    shares = (summary[f"saving_share{end}"] for end in ("", "_low", "_high"))
    shown = summary.loc[:, :"solves"].assign(
        left_out=list(map(share, summary["left_out"])),
        solves=list(map(number, summary["solves"])),
        cost=list(map(_with_interval, summary["cost"], summary["cost_high"])),
        **{name: list(map(number, summary[name])) for name in summary.filter(["net_cost"])},
        saving=list(map(_with_interval, summary["saving"], summary["saving_high"])),
        share=list(map(_percent, *shares)),
    )
    if "stored_wh" in shown:
        shown["stored_wh"] = list(map(number, shown["stored_wh"]))
    # Where the reference is pinned, its policy has a saving at the other values.
    is_reference = (summary["policy"] == summary["reference"]) & ~(summary["saving"].abs() > 0)
    shown.loc[is_reference, ["saving", "share"]] = "-"
    if is_reference.all():
        shown = shown.drop(columns=["saving", "share"])
    return shown if summary["failed"].any() else shown.drop(columns="failed")


def _with_interval(mean: float, high: float) -> str:
    return number(mean) if np.isnan(high) else f"{number(mean)} ± {number(high - mean, 2)}"


def _percent(mean: float, low: float, high: float) -> str:
    """Fieller's interval is not symmetric, so both its ends are given."""
    if np.isnan(mean):
        return "-"
    if np.isnan(high):
        return f"{mean:.1%}"
    return f"{mean:.1%} ({100 * low:.1f} to {100 * high:.1f})"
