"""A sweep's summary: the cost and saving of each policy at each combination of values.

`summarise` works out the numbers, by the rules of `cran_opt.pairing`. The second half of the file
writes them for people, as a table and its legend.
"""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bandit.battery import Battery
from cran_opt import pairing, stats
from cran_opt.files.markup import number, share
from cran_opt.scenarios.scenario import world_of
from cran_opt.sweeps.labels import Labels, describe_labels
from cran_opt.sweeps.store import Store
from formulations.errors import InputError

_COLUMNS = [
    *("policy", "seeds", "failed", "frames", "left_out", "outages", "failures", "stored_wh"),
    *("served_share", "solves", "cost", "cost_low", "cost_high"),
    *("net_cost", "net_cost_low", "net_cost_high"),
    *("reference", "saving", "saving_low", "saving_high"),
    *("saving_share", "saving_share_low", "saving_share_high"),
]


class ScenarioFacts(NamedTuple):
    """The little that a comparison needs of a run's scenario, which may be too large to keep."""

    slots: int
    frames: int
    slot_minutes: int
    battery: Battery | None
    recorded_channels: bool


def read_scenario_facts(
    store: Store, runs: pd.DataFrame, varied: Sequence[str]
) -> dict[str, ScenarioFacts]:
    """The facts for each finished run, by its name. One scenario is read for each combination."""
    facts: dict[str, ScenarioFacts] = {}
    for _, group in _by_combination(finished_runs(runs), varied):
        scenario = store.scenario_of_run(group["run"].iloc[0])
        shared = ScenarioFacts(
            slots=scenario.learning.slots,
            frames=scenario.learning.frames,
            slot_minutes=scenario.clock.slot_minutes,
            battery=world_of(scenario, 0).battery,
            recorded_channels=scenario.channel.file is not None,
        )
        facts |= dict.fromkeys(group["run"], shared)
    return facts


class PairedRuns:
    """A sweep's finished runs, on the frames that are compared. It reads one run at a time."""

    def __init__(self, store: Store, runs: pd.DataFrame, varied: Sequence[str]) -> None:
        self._store = store
        self.varied = list(varied)
        self.runs = finished_runs(runs)
        self.pairing = pairing.Pairing(
            self.runs, [*varied, "policy"], lambda run: store.read("trials", [run], pairing.COLUMNS)
        )
        self._cache: dict[tuple[str, int, int], tuple[int, float, float]] = {}

    def costs_by_seed(
        self, runs: pd.DataFrame, battery: Battery | None, slots: int, frames: int
    ) -> pd.DataFrame:
        """For each of one series' runs: the `frames` compared, its mean `cost` and `net_cost`.

        Only the first `slots` slots count, and the first `frames` frames of each.
        """
        rows = []
        for run in runs["run"]:
            if (run, slots, frames) not in self._cache:
                self._cache[run, slots, frames] = self._run_cost(run, battery, slots, frames)
            rows.append(self._cache[run, slots, frames])
        return pd.DataFrame(rows, runs["seed"], ["frames", "cost", "net_cost"], dtype=float)

    def _run_cost(
        self, run: str, battery: Battery | None, slots: int, frames: int
    ) -> tuple[int, float, float]:
        if battery:
            batteries = self._store.read("batteries", [run], ["slot", "rrh", "stored_wh"])
            columns = pairing.COLUMNS + pairing.BATTERY_COLUMNS
        else:
            batteries = None
            columns = pairing.COLUMNS
        paid = self.pairing.compared(run, self._store.read("trials", [run], columns))
        paid = paid[(paid["slot"] <= slots) & (paid["frame"] <= frames)]
        costs = pairing.slot_costs(paid, battery, batteries)
        return costs["frames"].sum(), costs["cost"].mean(), costs["net_cost"].mean()


def summarise(
    paired: PairedRuns,
    runs: pd.DataFrame,
    facts: Mapping[str, ScenarioFacts],
    policies: Sequence[str],
    reference: str,
    pinned: Labels,
) -> pd.DataFrame:
    """The summary, with a row for each combination of values and policy.

    A row's saving is against the policy `reference` at the row's own values. For the keys in
    `pinned`, the reference has those values instead.
    """
    rows = []
    for labels, group in _by_combination(runs, paired.varied):
        reference_runs = runs_with(paired.runs, {**labels, **pinned, "policy": reference})
        for policy in policies:
            policy_runs = runs_with(group, {"policy": policy})
            if policy_runs.empty:
                continue
            row = {**labels, "policy": policy, "reference": reference}
            row |= _counts(paired, policy_runs)
            row |= _costs_and_savings(paired, policy_runs, reference_runs, facts)
            rows.append(row)

    absent = set()
    if "failures" not in runs:  # the sweep does not skip failed frames
        absent |= {"failures"}
    if "stored_wh" not in runs:  # no run has batteries
        absent |= {"stored_wh", "net_cost", "net_cost_low", "net_cost_high"}
    if "served_share" not in runs:  # no scenario sets `terminals.overload`
        absent |= {"served_share"}
    columns = [name for name in _COLUMNS if name not in absent]
    return pd.DataFrame(rows, columns=[*paired.varied, *columns])


def finished_runs(runs: pd.DataFrame) -> pd.DataFrame:
    """The rows of the table `runs` that did not fail."""
    return runs[runs["status"] == "finished"]


def runs_with(runs: pd.DataFrame, labels: Labels) -> pd.DataFrame:
    """The rows of the table `runs` that have these labels."""
    for key, label in labels.items():
        runs = runs[runs[key] == label]
    return runs


def _by_combination(runs: pd.DataFrame, varied: Sequence[str]) -> list[tuple[Labels, pd.DataFrame]]:
    """The labels and the runs of each combination of values."""
    if runs.empty:
        return []
    if not varied:
        return [({}, runs)]
    groups = runs.groupby(list(varied))
    return [(dict(zip(varied, values, strict=True)), group) for values, group in groups]


def _counts(paired: PairedRuns, runs: pd.DataFrame) -> dict[str, Any]:
    """The columns of one row that come from the runs' records, with no need of their trials."""
    finished = finished_runs(runs)
    counted = finished[finished["seed"].isin(paired.pairing.seeds)]
    if counted.empty:  # its outages are then the reason, and must be seen
        counted = finished
    return {
        "failed": len(runs) - len(finished),
        **{name: int(counted[name].sum()) for name in counted.filter(["outages", "failures"])},
        **counted.filter(["stored_wh", "served_share"]).mean(),
        "solves": float(counted["solves"].astype(float).mean()),
    }


def _costs_and_savings(
    paired: PairedRuns,
    runs: pd.DataFrame,
    reference_runs: pd.DataFrame,
    facts: Mapping[str, ScenarioFacts],
) -> dict[str, Any]:
    """The columns of one row that come from the compared frames of its runs and the reference's."""
    finished = finished_runs(runs)
    if finished.empty:
        return {"seeds": 0, "frames": 0, "left_out": 1.0}

    scenario = facts[finished["run"].iloc[0]]
    reference = scenario if reference_runs.empty else facts[reference_runs["run"].iloc[0]]
    if reference.slot_minutes != scenario.slot_minutes:
        labels = runs[paired.varied].to_dict("records")[0]
        raise InputError(
            f"The reference has slots of {reference.slot_minutes} minutes, and the runs with "
            f"{describe_labels(labels)} have {scenario.slot_minutes}, so their costs of a slot "
            "cannot be paired. Leave that key out of `values`."
        )
    # A reference that is pinned to other values may be shorter, or longer.
    slots = min(scenario.slots, reference.slots)
    frames = min(scenario.frames, reference.frames)
    costs = paired.costs_by_seed(finished, scenario.battery, slots, frames).dropna()
    reference_costs = paired.costs_by_seed(reference_runs, reference.battery, slots, frames)
    net_cost = costs["net_cost"]
    reference_net_cost = reference_costs["net_cost"].reindex(costs.index)

    frames_compared = int(costs["frames"].sum())
    row = {
        "seeds": len(costs),
        "frames": frames_compared,
        "left_out": 1 - frames_compared / (len(runs) * scenario.slots * scenario.frames),
    }
    estimates = {
        "cost": stats.mean_of(costs["cost"]),
        "net_cost": stats.mean_of(net_cost),
        "saving": stats.difference_of(reference_net_cost, net_cost),
    }
    if reference_net_cost.sum() > 0:  # a share of any other cost means nothing
        saving = reference_net_cost - net_cost
        estimates["saving_share"] = stats.ratio_of(saving, reference_net_cost)
    for name, estimate in estimates.items():
        if scenario.recorded_channels or reference.recorded_channels:
            estimate = stats.without_interval(estimate)
        row[name], row[f"{name}_low"], row[f"{name}_high"] = estimate
    return row


# The summary for people.


def format_summary(summary: pd.DataFrame) -> pd.DataFrame:
    """The summary with its numbers as text, and each interval beside its mean."""
    table = summary.loc[:, :"solves"].copy()
    table["left_out"] = list(map(share, summary["left_out"]))
    if "served_share" in summary:
        table["served_share"] = [
            _format_share(each, np.nan, np.nan) for each in summary["served_share"]
        ]
    table["cost"] = list(map(_format_mean, summary["cost"], summary["cost_high"]))
    for name in summary.filter(["stored_wh", "solves", "net_cost"]):
        table[name] = list(map(number, summary[name]))

    is_reference = is_own_reference(summary)
    if not is_reference.all():
        shares = summary[["saving_share", "saving_share_low", "saving_share_high"]].to_numpy()
        table["saving"] = list(map(_format_mean, summary["saving"], summary["saving_high"]))
        table["share"] = [_format_share(*estimate) for estimate in shares]
        table.loc[is_reference, ["saving", "share"]] = "-"
    if not summary["failed"].any():
        del table["failed"]
    return table


def is_own_reference(summary: pd.DataFrame) -> pd.Series:
    """The reference has no saving against itself, unless it is pinned to other values."""
    return (summary["policy"] == summary["reference"]) & ~(summary["saving"].abs() > 0)


def summary_legend(
    summary: pd.DataFrame,
    shown_columns: Collection[str],
    runs: pd.DataFrame,
    varied: Sequence[str],
    facts: Collection[ScenarioFacts],
) -> str:
    """The lines under the printed summary, which say what its columns mean."""
    everywhere = " at every value" if varied else ""
    lines = [f"cost: the bill of a slot, on the frames that every policy served{everywhere}."]
    if len({scenario.slot_minutes for scenario in facts}) > 1:
        lines.append("      The slots differ in length, and their bills with them.")
    lines.append("left_out: the share of the row's frames that are not among those.")
    if not summary["frames"].any() and runs["cost"].notna().any():
        lines.append(
            "      No frame is left. Repeat the sweep there with fewer values or policies."
        )
    if "failures" in shown_columns:
        lines.append("failures: frames skipped. They are left out as outages are.")
    if "served_share" in shown_columns:
        lines.append("served_share: the rate delivered over the rate asked for, in all frames.")
    if "stored_wh" in shown_columns:
        lines.append("stored_wh: what the batteries hold at the end.")
        lines.append("net_cost: the bill, less the worth of the energy that the batteries gained.")
    if "saving" in shown_columns:
        cost = "net cost" if "net_cost" in shown_columns else "cost"
        reference = summary["reference"][0]
        values = " at the same values" if varied else ""
        lines.append(f"saving: against the {cost} of {reference}{values}, paired by seed.")
        if any(key.partition(".")[0] == "battery" for key in varied):
            lines.append(
                "        So it has the same batteries. summary(values=...) pins it to one."
            )
        lines.append(f"share: the saving over that {cost}. With few seeds its interval is wide.")
    if summary.filter(["cost_high", "saving_high"]).notna().any(axis=None):
        lines.append("± and brackets: 95% intervals over seeds.")
    if any(scenario.recorded_channels for scenario in facts):
        lines.append("Recorded channels give no interval, since every seed meets the same ones.")
    if any(scenario.battery and np.any(scenario.battery.fixed_cost) for scenario in facts):
        lines += _best_sizes(summary, varied)
    return "\n".join(lines)


def _best_sizes(summary: pd.DataFrame, varied: Sequence[str]) -> list[str]:
    """The capacity with the lowest net cost, for each policy at each other varied value."""
    capacity = "battery.capacity_wh"
    if capacity not in varied:
        return []
    others = [key for key in varied if key != capacity]
    lines = []
    for _, rows in summary.dropna(subset="net_cost").groupby([*others, "policy"], sort=False):
        best = rows.loc[rows["net_cost"].idxmin()]
        at = f" with {describe_labels(best[others].to_dict())}" if others else ""
        lines.append(
            f"Best size for {best['policy']}{at}, after the annual cost: "
            f"{describe_labels({capacity: best[capacity]})}."
        )
    return lines


def _format_mean(mean: float, high: float) -> str:
    """A mean, with half the width of its interval if it has one."""
    if np.isnan(high):
        return number(mean)
    return f"{number(mean)} ± {number(high - mean, 2)}"


def _format_share(mean: float, low: float, high: float) -> str:
    """A share in percent. Fieller's interval is not symmetric, so both its ends are given."""
    if np.isnan(mean):
        return "-"
    if np.isnan(high):
        return f"{mean:.1%}"
    return f"{mean:.1%} ({100 * low:.1f} to {100 * high:.1f})"
