"""Compare policies slot by slot: the saving over `none`, and the regret against `best-fixed`."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from cran_opt.pairing import ROLES, Pairing, slot_costs
from cran_opt.results.result import Result, role_of, stored_wh
from cran_opt.scenarios.scenario import cost_settings, world_of
from cran_opt.stats import RECORDED
from cran_opt.sweeps.sweep_result import Sweep, paired_runs
from formulations.errors import InputError

Runs = list[tuple[str, Result]]
"""Labelled runs."""


def compare_policies(results: Iterable[Result] | Mapping[str, Result] | Sweep) -> pd.DataFrame:
    """A row for each seed, policy and slot, and for each varied value of a sweep.

    Costs are means over the frames that all the policies served, at every value of a sweep, so an
    outage never looks cheap. `saving` is the cost of `none` less the policy's, and `regret` is the
    policy's less that of `best-fixed`. Both are net of the change in stored energy, and each is
    NaN unless that policy is among the results.

    Args:
        results: Runs of one scenario, a mapping from labels to such runs, or a sweep.
    """
    if isinstance(results, Sweep):
        return _of_sweep(results)
    runs = _labelled(results)
    seeds = list(_by_seed(runs))
    if isinstance(results, Mapping):  # each label names one run, so compare seed by seed
        return _joined([_of_results(group) for group in seeds])
    return _of_results(runs)


def compare_runs(
    runs: pd.DataFrame, varied: Sequence[str], pairing: Pairing, load: Callable[[Any], Result]
) -> pd.DataFrame:
    """The table of `compare_policies`, for the `runs` of a `Pairing`. `load` takes a row's `run`.

    It loads one combination of values and seed at a time, so that memory stays flat.
    """
    keys, tables = [*varied, "seed"], []
    for _, group in runs.groupby(keys, sort=True):
        tables.append(_compared(group, keys, pairing, [load(run) for run in group["run"]]))
    return _joined(tables)


def own_totals(slots: pd.DataFrame) -> dict[str, float]:
    """What a `Pairing` needs to know of a run before it reads any trials."""
    return {"cost": slots["cost"].mean(), **slots.filter(["outages", "failures"]).sum()}


def _labelled(results: Any) -> Runs:
    if isinstance(results, str) or not isinstance(results, Iterable):
        results = [results]
    if isinstance(results, Mapping):
        runs = [(str(label), result) for label, result in results.items()]
    else:
        runs = [(getattr(result, "policy", ""), result) for result in results]
    for _, result in runs:
        if not isinstance(result, Result):
            raise InputError(
                f"compare_policies takes results of run(), or one sweep, not {result!r:.60}. "
                "Open a saved folder with load()."
            )
    return runs


def _by_seed(runs: Runs) -> Iterator[Runs]:
    for seed in sorted({result.seed for _, result in runs}):
        group = [(label, result) for label, result in runs if result.seed == seed]
        labels = [label for label, _ in group]
        for label, result in group:
            if labels.count(label) > 1:
                raise InputError(
                    f"Two results are {label!r} with seed {seed}. To tell them apart, give a "
                    "mapping from labels to results."
                )
            _check_same_draws(group[0], (label, result))
            _check_same_network(group[0], (label, result))
        yield group


def _check_same_draws(one: tuple[str, Result], other: tuple[str, Result]) -> None:
    """The checksums cover channels, targets, supply and prices, but no setting of the learner."""
    pairs = zip(one[1].info["channel_checksums"], other[1].info["channel_checksums"], strict=False)
    for slot, (first, second) in enumerate(pairs, start=1):
        if first and second and first != second:
            raise InputError(
                f"{one[0]!r} and {other[0]!r} met different channels, supply or prices in slot "
                f"{slot}, so their costs cannot be paired. Run both on one scenario."
            )


def _check_same_network(one: tuple[str, Result], other: tuple[str, Result]) -> None:
    """Only a warning, since two designs may be compared on purpose."""
    first, second = (
        cost_settings(result.scenario) | {"links 'all'": result.info["method"]["links"] == "all"}
        for _, result in (one, other)
    )
    keys = [key for key in first | second if first.get(key) != second.get(key)]
    if not (one[1].scenario.battery and other[1].scenario.battery):  # the usual baseline has none
        keys = [key for key in keys if not key.startswith("battery.")]
    if keys:
        warnings.warn(
            f"{one[0]!r} and {other[0]!r} differ in {', '.join(keys)}, so the difference in their "
            "costs is not that of their policies alone. Run both on one scenario to compare those.",
            stacklevel=1,
        )


def _of_results(labelled: Runs) -> pd.DataFrame:
    results = [result for _, result in labelled]
    if not results:
        return _joined([])
    runs = pd.DataFrame(
        {"policy": label, "seed": result.seed, "run": k, **own_totals(result.slots)}
        for k, (label, result) in enumerate(labelled)
    )
    pairing = Pairing(runs, ["policy"], lambda k: results[k].trials)
    if not pairing.seeds and runs["cost"].notna().any():
        raise InputError(
            "No seed has a run of every policy, so their costs cannot be paired. "
            "Run them all with the same seeds."
        )
    return compare_runs(runs, [], pairing, results.__getitem__)


def _of_sweep(sweep: Sweep) -> pd.DataFrame:
    paired = paired_runs(sweep)
    rows = {row["run"]: row for row in paired.runs.to_dict("records")}

    def load(run: str) -> Result:
        row = rows[run]
        return sweep.result(row["policy"], row["seed"], {key: row[key] for key in sweep.varied})

    return compare_runs(paired.runs, sweep.varied, paired.pairing, load)


def _compared(
    runs: pd.DataFrame, keys: Sequence[str], pairing: Pairing, results: Sequence[Result]
) -> pd.DataFrame:
    """The rows of runs that share their draws, on the slots that all of them finished."""
    slots = reduce(np.intersect1d, (result.slots["slot"].to_numpy() for result in results))
    costs = []
    for run, result in zip(runs["run"], results, strict=True):
        paid = pairing.compared(run, result.trials[result.trials["slot"].isin(slots)])
        battery = world_of(result.scenario, 0).battery
        costs.append(slot_costs(paid, battery, result.batteries).reindex(slots))

    def net_cost_of(policy: str) -> pd.Series:
        for result, cost in zip(results, costs, strict=True):
            if role_of(result) == policy:
                return cost["net_cost"]
        return pd.Series(np.nan, slots)

    tables, shared = [], runs[list(keys)].to_dict("records")[0]
    for label, result, cost in zip(runs["policy"], results, costs, strict=True):
        own = result.slots.set_index("slot", drop=False).loc[slots]
        frames = cost["frames"].fillna(0).astype(int)
        regret = cost["net_cost"] - net_cost_of("best-fixed")
        hindsight_solves = (result.info["hindsight"] or {}).get("solves", 0)
        columns = {
            **{key: [value] * len(slots) for key, value in shared.items()},
            "policy": label,
            "feedback": result.info["feedback"],
            **own.filter(["slot", "time"]),
            "frames": frames,
            "left_out": 1 - frames / result.scenario.learning.frames,
            "cost": cost["cost"],
            **own.filter(["served_share"]),
            "saving": net_cost_of("none") - cost["net_cost"],
            "regret": regret,
            "cumulative_regret": regret.fillna(0).cumsum() if regret.notna().any() else regret,
            **own.filter(["outages", "failures"]),
            "solves": own["solves"] + np.where(np.arange(len(slots)) == 0, hindsight_solves, 0),
        }
        if result.batteries is not None:
            columns |= {"stored_wh": stored_wh(result)[slots], "net_cost": cost["net_cost"]}
        if result.scenario.channel.file is not None:
            columns[RECORDED] = True
        tables.append(pd.DataFrame(columns))
        if role_of(result) != label:
            tables[-1].attrs = {ROLES: {label: role_of(result)}}
    return _joined(tables)


def _joined(tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """One table, in which a column that only some runs have is filled in for the others."""
    if not tables:
        raise InputError("There are no finished runs to compare.")
    table = pd.concat(tables, ignore_index=True)
    if "failures" in table:
        table["failures"] = table["failures"].fillna(0).astype(int)
    if "net_cost" in table:
        table["net_cost"] = table["net_cost"].fillna(table["cost"])
    if RECORDED in table:
        table[RECORDED] = table[RECORDED].eq(True)
    roles = {label: role for each in tables for label, role in each.attrs.get(ROLES, {}).items()}
    table.attrs = {ROLES: roles} if roles else {}
    return table
