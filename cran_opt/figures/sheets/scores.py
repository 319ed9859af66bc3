"""The tables that score the policies, with the aims that were set for `forecast` beforehand."""

import pandas as pd

from cran_opt.figures.estimates import estimated, percent_of
from cran_opt.figures.plots.energy import LEAD
from cran_opt.figures.sheets import market
from cran_opt.figures.sheets.sheet import Sheet, code, conditions, markdown, number, percent
from cran_opt.figures.stored import Runs

MOST_ABOVE_BEST_FIXED = 2
LEAST_SHARE = {1: 88, 24: 70}


def scores(runs: Runs) -> Sheet:
    rows = runs.comparison
    rows = rows.assign(best=rows["cost"] - rows["regret"])
    seeds = rows.groupby(["policy", "seed"], sort=False)[["regret", "best"]].mean().reset_index()
    own = (100 * seeds["regret"] / seeds["best"].abs()).groupby(seeds["policy"])
    data = (
        estimated(seeds, ["policy"], percent_of, "regret", "best")
        .join(own.agg(seed_mean="mean", seed_min="min", seed_max="max"), on="policy")
        .join(_effort(rows, ["policy"]), on="policy")
        .sort_values("mean", ascending=False)
    )
    table = {
        "Policy": data["policy"].map(code),
        "Cost above `best-fixed`": data.apply(percent, axis=1),
        "Each seed's own: mean (range)": [
            percent(pd.Series({"mean": row.seed_mean, "low": row.seed_min, "high": row.seed_max}))
            for row in data.itertuples()
        ],
        "Solves a run": data["solves"].map("{:,.0f}".format),
        "Outages a run": data["outages"].map(number),
        "Learns from": [_prose(text) for text in data["feedback"]],
    }
    above = data.set_index("policy")[["mean", "seed_mean"]]
    ours, theirs = above.loc["forecast"], above.loc["cmab"]
    aims = {
        f"at most {MOST_ABOVE_BEST_FIXED}% above `best-fixed`": ours <= MOST_ABOVE_BEST_FIXED,
        "under a third of the excess of `cmab`": ours < theirs / 3,
    }
    return Sheet(
        figure=None,
        data=data,
        caption="The first percentage is of the mean costs, with its 95% interval. The yardsticks' "
        f"solves include their searches. {conditions(runs, bands=False)}",
        table=markdown(pd.DataFrame(table)),
        findings=[
            f"The aim for `forecast` on the whole of `paper` is to be {aim}. Here that is "
            + ("met" if met.all() else "met by one of the two means" if met.any() else "missed")
            + f": {number(ours['mean'])}%"
            + f" against {number(theirs['mean'])}%" * ("cmab" in aim)
            + "."
            for aim, met in aims.items()
        ],
    )


def dk1_scores(runs: Runs) -> Sheet:
    keys = [LEAD, "policy"]
    data = market.shares(runs).join(_effort(runs.comparison, keys), on=keys)
    data = data[data["policy"] != "none"].drop(columns="feedback")
    shown = data.assign(share=data.apply(percent, axis=1), policy=data["policy"].map(code))
    table = shown.pivot_table("share", [*keys, "solves"], "period", "first", sort=False)
    table = table.rename(columns=str.capitalize).reset_index()
    table["Solves a run"] = table.pop("solves").map("{:,.0f}".format)
    ours = data[data["policy"] == "forecast"].set_index([LEAD, "period"])["mean"]
    half = runs.scenario.learning.slots // 2
    return Sheet(
        figure=None,
        data=data,
        caption="Each policy's share of the clairvoyant's saving over `none`. The first half is "
        f"slots 1 to {half:,} of the same run, and `best-fixed` is chosen for the whole period. "
        "`forecast` was designed on slots 1 to 4,051, and frozen before it met the rest. The 95% "
        "intervals take weeks as independent samples, so they may be too narrow. "
        f"{conditions(runs, bands=False)} {market.CREDIT}",
        table=markdown(table.rename(columns={LEAD: "`lead_slots`", "policy": "Policy"})),
        findings=[
            f"The aim for `forecast` with `lead_slots = {lead}` is {aim}%. Here that is "
            + ", ".join(
                f"{'met' if share >= aim else 'missed'} in the {period} ({share:.1f}%)"
                for period, share in ours[lead].items()
            )
            + "."
            for lead, aim in LEAST_SHARE.items()
        ],
    )


def _effort(comparison: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """The solves and outages of a mean run, and the feedback."""
    runs = comparison.groupby([*keys, "seed"])[["solves", "outages"]].sum()
    return runs.groupby(keys).mean().join(comparison.groupby(keys)["feedback"].first())


def _prose(text: str) -> str:
    """A user's words, as they are: Markdown and HTML mean nothing in them."""
    return "".join(f"\\{c}" if c in r"\`*_[]<>|&$~" else c for c in " ".join(text.split()))
