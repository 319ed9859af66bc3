"""Compare a sweep's policies at each point: seed by seed, on the frames that all served."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from cran_opt import stats
from cran_opt.files.markup import number
from cran_opt.sweeps.store import Store

COLUMNS = [
    *("policy", "seeds", "failed", "frames", "outages", "solves"),
    *("cost", "cost_low", "cost_high"),
    *("reference", "saving", "saving_low", "saving_high", "saving_share"),
]


def summarise(
    store: Store, runs: pd.DataFrame, varied: list[str], policies: Sequence[str], reference: str
) -> pd.DataFrame:
    """A row for each point and policy. Only one seed's trials are in memory at a time."""
    points = runs.groupby(varied) if varied else [((), runs)]
    rows = [
        {**dict(zip(varied, values, strict=True)), **row}
        for values, here in points
        for row in _compared(store, here, policies, reference)
    ]
    return pd.DataFrame(rows, columns=[*varied, *COLUMNS])


def _compared(
    store: Store, runs: pd.DataFrame, policies: Sequence[str], reference: str
) -> Iterator[dict[str, Any]]:
    """The rows of one point. A policy with no finished run there takes no part in the pairing."""
    finished = runs[runs["status"] == "finished"]
    names = finished.pivot(index="seed", columns="policy", values="run").dropna()
    costs, frames = _paired_costs(store, names)
    paired = finished[finished["seed"].isin(names.index)]
    for policy in (name for name in policies if (runs["policy"] == name).any()):
        own, ours = paired[paired["policy"] == policy], runs[runs["policy"] == policy]
        cost = costs[policy].to_numpy() if policy in costs else np.zeros(0)
        theirs = costs[reference].to_numpy() if len(cost) and reference in costs else np.zeros(0)
        saving = theirs - cost[: len(theirs)]
        yield {
            "policy": policy,
            "seeds": len(cost),
            "failed": int((ours["status"] == "failed").sum()),
            "frames": frames if len(cost) else 0,
            "outages": int(own["outages"].sum()),
            "solves": float(own["solves"].astype(float).mean()),
            **_interval("cost", cost),
            "reference": reference,
            **_interval("saving", saving),
            "saving_share": saving.sum() / theirs.sum() if theirs.sum() > 0 else np.nan,
        }


def _paired_costs(store: Store, names: pd.DataFrame) -> tuple[pd.DataFrame, int]:
    """Each policy's mean cost a slot for each seed with a common frame, and all those frames."""
    rows, frames = [], 0
    for runs in names.to_numpy():
        tables = [store.read("trials", [run], stats.COLUMNS) for run in runs]
        costs, counts = stats.common_costs(tables)
        rows.append(costs.mean().to_numpy())
        frames += int(counts.sum())
    return pd.DataFrame(rows, columns=names.columns, dtype=float).dropna(), frames


def _interval(name: str, samples: Any) -> dict[str, float]:
    mean, low, high = map(float, stats.mean_interval(samples))
    return {name: mean, f"{name}_low": low, f"{name}_high": high}


def readable(summary: pd.DataFrame) -> pd.DataFrame:
    """The summary as people read it, with each interval as ± beside its mean."""
    shown = summary.loc[:, :"outages"].assign(
        solves=[number(solves) for solves in summary["solves"]],
        cost=list(map(_with_interval, summary["cost"], summary["cost_high"])),
        saving=list(map(_with_interval, summary["saving"], summary["saving_high"])),
        share=["-" if np.isnan(share) else f"{share:.1%}" for share in summary["saving_share"]],
    )
    shown.loc[summary["policy"] == summary["reference"], ["saving", "share"]] = "-"
    unused = [] if summary["failed"].any() else ["failed"]
    return shown.drop(columns=unused + ["saving", "share"] * (summary["policy"].nunique() < 2))


def _with_interval(mean: float, high: float) -> str:
    return number(mean) if np.isnan(high) else f"{number(mean)} ± {number(high - mean, 2)}"
