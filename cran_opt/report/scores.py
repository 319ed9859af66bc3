"""The tables that score the policies."""

import pandas as pd

from cran_opt.figures.energy import LEAD
from cran_opt.files.markup import markdown_table
from cran_opt.report import market
from cran_opt.report.captions import PageSection, code, conditions, number, percent
from cran_opt.report.runs import Runs
from cran_opt.stats import estimated, percent_of


def scores(runs: Runs) -> PageSection:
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
    above = data.set_index("policy")["mean"]
    return PageSection(
        figure=None,
        data=data,
        caption="The first percentage compares the mean costs over all seeds, and the second is "
        "worked out for each seed. The yardsticks' "
        f"solves include their searches. {conditions(runs, bands=False)}",
        table=markdown_table([table, *zip(*table.values(), strict=True)]),
        findings=[
            f"`{name}` costs {above[name]:.2f}% more than `best-fixed`."
            for name in ("forecast", "cmab")
        ],
    )


def dk1_scores(runs: Runs) -> PageSection:
    keys = [LEAD, "policy"]
    data = market.shares(runs).join(_effort(runs.comparison, keys), on=keys)
    data = data[data["policy"] != "none"].drop(columns="feedback")
    shown = data.assign(share=data.apply(percent, axis=1), policy=data["policy"].map(code))
    table = shown.pivot_table("share", [*keys, "solves"], "period", "first", sort=False)
    table = table.rename(columns=str.capitalize).reset_index()
    table["Solves a run"] = table.pop("solves").map("{:,.0f}".format)
    half = runs.scenario.learning.slots // 2
    return PageSection(
        figure=None,
        data=data,
        caption="Each policy's share of the clairvoyant's saving over `none`. The first half is "
        f"slots 1 to {half:,} of the same run, and `best-fixed` is chosen for the whole period. "
        "`forecast` was designed on slots 1 to 4,051 of DK1, and frozen before it met the rest. "
        "The 95% intervals take weeks as independent samples, so they may be too narrow. "
        f"{conditions(runs, bands=False)} {market.CREDIT}",
        table=markdown_table([["`lead_slots`", "Policy", *table.columns[2:]], *table.to_numpy()]),
        findings=market.caveats(runs),
    )


def _effort(comparison: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """The solves and outages of a mean run, and the feedback."""
    runs = comparison.groupby([*keys, "seed"])[["solves", "outages"]].sum()
    return runs.groupby(keys).mean().join(comparison.groupby(keys)["feedback"].first())


def _prose(text: str) -> str:
    """A user's words, as they are: Markdown and HTML mean nothing in them."""
    return "".join(f"\\{c}" if c in r"\`*_[]<>|&$~" else c for c in " ".join(text.split()))
