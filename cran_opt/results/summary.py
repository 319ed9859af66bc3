"""Say in a few lines how a run went."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import pandas as pd

if TYPE_CHECKING:
    from cran_opt.results.result import Result


def as_text(result: "Result") -> str:
    if result.slots.empty:
        return headline(result)
    table = purchases(result).to_string(index=False, float_format="{:.4g}".format, na_rep="-")
    lines = [f"{label + ':':<17}{text}" for label, text in facts(result)]
    return "\n".join([headline(result), "", table, "", *lines])


def headline(result: "Result") -> str:
    info, planned = result.info, result.scenario.learning.slots
    slots = f"{planned}" if result.complete else f"{info['finished_slots']} of {planned}"
    return (
        f"{result.policy} on {result.scenario.name}, seed {result.seed}, {slots} slots, "
        f"solver {info['solver']}, links {info['method']['links']}"
    )


def purchases(result: "Result") -> pd.DataFrame:
    """For each RRH: what it bought in the last slot, beside its mean purchase and need."""
    paid = result.trials[result.trials["paid"]]
    whole, last = paid.groupby("rrh"), paid[paid["slot"] == paid["slot"].max()].groupby("rrh")
    columns = {
        "last package": last["package"].first(),
        "last ahead (W)": last["ahead_w"].mean(),
        "mean ahead (W)": whole["ahead_w"].mean(),
        "mean need (W)": whole["need_w"].mean(),
    }
    if columns["last package"].isna().all():
        del columns["last package"]
    return pd.DataFrame(columns).rename_axis("RRH").reset_index()


def facts(result: "Result") -> Iterator[tuple[str, str]]:
    """Each line of the summary, as a label and a text."""
    slots, trials = result.slots, result.trials[result.trials["rrh"] == 1]
    if slots.empty:
        return
    yield "Cost", _cost(result)
    if result.baseline is not None and result.policy != "none":
        yield "Against none", _comparison(result, result.baseline)
    yield "Outages", f"{slots['outages'].sum():,} of {trials['paid'].sum():,} frames"
    counts = ", ".join(f"{n:,} {status}" for status, n in trials["status"].value_counts().items())
    gaps = trials["gap"][trials["status"] != "infeasible"]
    yield "Trials", counts + (f"; worst gap {gaps.max():.1e}" if len(gaps) else "")
    yield "Solves", _solves(result)
    if text := (result.info["hindsight"] or {}).get("note", {}).get("text"):
        yield "Hindsight", str(text)
    if floored := slots["price_floored"].sum():
        yield "Price floor", f"raised the dispatch prices in {floored:,} slots, but no bill"
    if filled := [f"{count:,} in {name}" for name, count in result.filled.items() if count]:
        yield "Filled values", ", ".join(filled)


def _cost(result: "Result") -> str:
    cost = result.slots["cost"].dropna()
    if cost.empty:
        return "none: no frame was served"
    return (
        f"{_money(result, cost.mean())} a slot, {_money(result, cost.sum())} "
        f"over the {len(cost):,} slots served"
    )


def _comparison(result: "Result", baseline: pd.DataFrame) -> str:
    frames, failures = baseline["frames"].sum(), baseline["failures"].sum()
    failed = f"; its solve failed on {failures:,} more" if failures else ""
    if not frames:
        return f"no frame was served by both{failed}"
    theirs = baseline["none_cost"].mean()
    saved = theirs - baseline["cost"].mean()
    share = f" ({abs(saved) / theirs:.1%})" if theirs > 0 else ""
    amount = f"{_money(result, abs(saved))} a slot{share}"
    verdict = "ties" if saved == 0 else f"saves {amount}" if saved > 0 else f"LOSES {amount}"
    return (
        f"{result.policy} {verdict}: buying nothing ahead costs {_money(result, theirs)} a slot "
        f"on the {frames:,} frames that both served{failed}"
    )


def _solves(result: "Result") -> str:
    parts = [f"{result.slots['solves'].sum():,} for the trials"]
    if result.info["hindsight"]:
        parts.append(f"{result.info['hindsight']['solves']:,} with hindsight")
    if result.baseline is not None and (extra := result.baseline["solves"].sum()):
        parts.append(f"{extra:,} for the comparison")
    return ", ".join(parts)


def _money(result: "Result", amount: float) -> str:
    number = f"{amount:,.0f}" if abs(amount) >= 1000 else f"{amount:.4g}"
    return f"{number} {result.scenario.currency or ''}".rstrip()
