"""Compare policies slot by slot: the saving over `none`, and the regret against `best-fixed`."""

import warnings
from collections.abc import Iterable, Iterator, Mapping
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from cran_opt.results.result import Result, role_of, stored_wh
from cran_opt.scenarios.scenario import cost_settings
from cran_opt.stats import ROLES, common_costs
from cran_opt.sweeps.result import Sweep, rival_trials
from formulations.errors import InputError

Runs = list[tuple[str, Result]]
"""Labelled runs that share their draws."""


def compare_policies(results: Iterable[Result] | Mapping[str, Result] | Sweep) -> pd.DataFrame:
    """A row for each seed, policy and slot, and for each varied value of a sweep.

    Costs are means over the frames that all the policies of that seed served, so an outage never
    looks cheap. `saving` is the cost of `none` less the policy's, and `regret` is the policy's less
    that of `best-fixed`. Each is NaN unless that policy is among the results.

    Args:
        results: Runs of one scenario, a mapping from labels to such runs, or a sweep.
    """
    groups = _of_sweep(results) if isinstance(results, Sweep) else _by_seed(_labelled(results))
    tables = []
    roles: dict[str, str] = {}
    for keys, runs in groups:
        rivals = rival_trials(results, keys) if isinstance(results, Sweep) else []
        tables.append(_compared(runs, keys, rivals))
        roles |= {label: role_of(result) for label, result in runs if role_of(result) != label}
    if not tables:
        raise InputError("There are no finished runs to compare.")
    table = pd.concat(tables, ignore_index=True)
    if "failures" in table:  # a run that does not skip has none
        table["failures"] = table["failures"].fillna(0).astype(int)
    table.attrs = {ROLES: roles} if roles else {}
    return table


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


def _by_seed(runs: Runs) -> Iterator[tuple[dict[str, Any], Runs]]:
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
        yield {"seed": seed}, group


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
    if not (one[1].scenario.battery and other[1].scenario.battery):  # the usual yardstick has none
        keys = [key for key in keys if not key.startswith("battery.")]
    if keys:
        warnings.warn(
            f"{one[0]!r} and {other[0]!r} differ in {', '.join(keys)}, so the difference in their "
            "costs is not that of their policies alone. Run both on one scenario to compare those.",
            stacklevel=1,
        )


def _of_sweep(sweep: Sweep) -> Iterator[tuple[dict[str, Any], Runs]]:
    """One combination of values and seed at a time, so that memory stays flat."""
    keys, runs = [*sweep.varied, "seed"], sweep.runs
    for _, group in runs[runs["status"] == "finished"].groupby(keys, sort=True):
        shared = group[keys].to_dict("records")[0]
        values = {key: shared[key] for key in sweep.varied}
        yield (
            shared,
            [(name, sweep.result(name, shared["seed"], values)) for name in group["policy"]],
        )


def _compared(runs: Runs, keys: Mapping[str, Any], rivals: list[pd.DataFrame]) -> pd.DataFrame:
    """The rows of runs that share their draws, on the slots that all of them finished."""
    slots = reduce(np.intersect1d, (result.slots["slot"].to_numpy() for _, result in runs))
    costs, frames = common_costs([result.trials for _, result in runs] + rivals)
    costs, frames = costs.reindex(slots), frames.reindex(slots)

    def cost_of(policy: str) -> Any:
        found = [k for k, (_, result) in enumerate(runs) if role_of(result) == policy]
        return costs[found[0]].to_numpy() if found else np.full(len(slots), np.nan)

    tables = []
    for k, (label, result) in enumerate(runs):
        own = result.slots[result.slots["slot"].isin(slots)].reset_index(drop=True)
        cost = costs[k].to_numpy()
        regret = cost - cost_of("best-fixed")
        hindsight = (result.info["hindsight"] or {}).get("solves", 0)
        columns = {
            **{key: [value] * len(slots) for key, value in keys.items()},
            "policy": label,
            "feedback": result.info["feedback"],
            **own.filter(["slot", "time"]),
            "frames": frames.to_numpy(),
            "cost": cost,
            "saving": cost_of("none") - cost,
            "regret": regret,
            "cumulative_regret": pd.Series(regret).cumsum().ffill(),
            **own.filter(["outages", "failures"]),
            "solves": own["solves"] + hindsight * (own.index == 0),
        }
        if result.batteries is not None:
            columns["stored_wh"] = stored_wh(result)[slots].to_numpy()
        tables.append(pd.DataFrame(columns))
    return pd.concat(tables)
