"""Compare a sweep's policies at each point: seed by seed, on the frames that all served."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from cran_opt import stats
from cran_opt.files.markup import number
from cran_opt.sweeps.grid import METHOD_KEYS
from cran_opt.sweeps.labels import Labels
from cran_opt.sweeps.store import Store

COLUMNS = [
    *("policy", "seeds", "failed", "frames", "outages", "failures", "stored_wh", "solves"),
    *("cost", "cost_low", "cost_high"),
    *("reference", "saving", "saving_low", "saving_high"),
    *("saving_share", "saving_share_low", "saving_share_high"),
]
_THEIRS = "\0"  # the reference's column, by a name that no policy has


def summarise(
    store: Store, runs: pd.DataFrame, policies: Sequence[str], reference: str, values: Labels
) -> pd.DataFrame:
    """A row for each point and policy. Only one seed's trials are in memory at a time.

    Each is paired with the policy `reference` at the same point, but for the keys in `values`.
    """
    varied, rows = _varied(runs), []
    references = runs[runs["policy"] == reference]
    for key, here in runs.groupby(varied) if varied else [((), runs)]:
        point = dict(zip(varied, key, strict=True))
        theirs = matching(references, {**point, **values})
        compared = _compared(store, here, theirs, rivals(runs, point), policies)
        rows += [{**point, **row, "reference": reference} for row in compared]
    columns = [name for name in COLUMNS if name in runs or name not in ("failures", "stored_wh")]
    return pd.DataFrame(rows, columns=[*varied, *columns])


def matching(runs: pd.DataFrame, labels: Labels) -> pd.DataFrame:
    """The runs that have these labels."""
    for key, label in labels.items():
        runs = runs[runs[key] == label]
    return runs


def rivals(runs: pd.DataFrame, point: Labels) -> pd.DataFrame:
    """The runs that skipped frames at this point, with any solver or links.

    No run is judged on those frames, or a heuristic that fails on the dear ones would look cheap.
    One that served no frame with any seed has no cost to show, and is left out.
    """
    if "failures" not in runs:
        return runs[:0]
    runs = matching(runs, {key: label for key, label in point.items() if key not in METHOD_KEYS})
    has_cost = runs.groupby([*_varied(runs), "policy"])["cost"].transform("count") > 0
    return runs[has_cost & (runs["failures"].fillna(0) > 0)]


def _varied(runs: pd.DataFrame) -> list[str]:
    return list(runs.columns[: list(runs.columns).index("policy")])


def _compared(
    store: Store,
    runs: pd.DataFrame,
    reference: pd.DataFrame,
    rivals: pd.DataFrame,
    policies: Sequence[str],
) -> Iterator[dict[str, Any]]:
    """The rows of one point. A policy with no finished run there takes no part in the pairing."""
    finished = runs[runs["status"] == "finished"]
    both = pd.concat(
        [finished, reference[reference["status"] == "finished"].assign(policy=_THEIRS)]
    )
    names = both.pivot(index="seed", columns="policy", values="run").dropna()
    costs, frames = _paired_costs(store, names, rivals)
    paired = finished[finished["seed"].isin(names.index)]
    for policy in (name for name in policies if (runs["policy"] == name).any()):
        own, ours = paired[paired["policy"] == policy], runs[runs["policy"] == policy]
        cost = costs[policy].to_numpy() if policy in costs else np.zeros(0)
        theirs = costs[_THEIRS].to_numpy() if len(cost) and _THEIRS in costs else np.zeros(0)
        saving = theirs - cost[: len(theirs)]
        yield {
            "policy": policy,
            "seeds": len(cost),
            "failed": int((ours["status"] == "failed").sum()),
            "frames": frames if len(cost) else 0,
            **{name: int(own[name].sum()) for name in ("outages", "failures") if name in own},
            **own.filter(["stored_wh"]).mean(),
            "solves": float(own["solves"].astype(float).mean()),
            **_interval("cost", cost),
            **_interval("saving", saving),
            **_share(saving, theirs),
        }


def _paired_costs(
    store: Store, names: pd.DataFrame, rivals: pd.DataFrame
) -> tuple[pd.DataFrame, int]:
    """Each column's mean cost a slot for each seed with a common frame, and all those frames."""
    rows, frames = [], 0
    for seed, runs in zip(names.index, names.to_numpy(), strict=True):
        every = list(dict.fromkeys([*runs, *rivals["run"][rivals["seed"] == seed]]))
        costs, counts = stats.common_costs(
            [store.read("trials", [run], stats.COLUMNS) for run in every]
        )
        rows.append(costs.mean().to_numpy()[list(map(every.index, runs))])
        frames += int(counts.sum())
    return pd.DataFrame(rows, columns=names.columns, dtype=float).dropna(), frames


def _interval(name: str, samples: Any) -> dict[str, float]:
    mean, low, high = map(float, stats.mean_interval(samples))
    return {name: mean, f"{name}_low": low, f"{name}_high": high}


def _share(saving: Any, theirs: Any) -> dict[str, float]:
    """Of a cost that is not above 0, a share means nothing."""
    percent = stats.percent_of(pd.Series(saving), pd.Series(theirs))
    shares = np.divide(percent, 100 if theirs.sum() > 0 else np.nan).tolist()
    return dict(zip(COLUMNS[-3:], shares, strict=True))


def readable(summary: pd.DataFrame) -> pd.DataFrame:
    """The summary as people read it, with each interval as ± beside its mean."""
    shown = summary.loc[:, :"solves"].assign(
        solves=[number(solves) for solves in summary["solves"]],
        cost=list(map(_with_interval, summary["cost"], summary["cost_high"])),
        saving=list(map(_with_interval, summary["saving"], summary["saving_high"])),
        share=list(map(_percent, summary["saving_share"], summary["saving_share_high"])),
    )
    shown.loc[summary["policy"] == summary["reference"], ["saving", "share"]] = "-"
    unused = [] if summary["failed"].any() else ["failed"]
    return shown.drop(columns=unused + ["saving", "share"] * (summary["policy"].nunique() < 2))


def _with_interval(mean: float, high: float) -> str:
    return number(mean) if np.isnan(high) else f"{number(mean)} ± {number(high - mean, 2)}"


def _percent(share: float, high: float) -> str:
    interval = "" if np.isnan(high) else f" ± {100 * (high - share):.1f}"
    return "-" if np.isnan(share) else f"{100 * share:.1f}{interval}%"
