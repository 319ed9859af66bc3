"""The tables that score the policies, with the aims that were set for `forecast` beforehand."""

import pandas as pd

from cran_opt.figures.energy import LEAD
from cran_opt.report import market
from cran_opt.report.captions import Sheet, code, conditions, markdown, number, percent
from cran_opt.report.experiments import DK1_HOURS, FULL
from cran_opt.report.runs import Runs
from cran_opt.scenarios.loading import scenario
from cran_opt.stats import estimated, percent_of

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
    return Sheet(
        figure=None,
        data=data,
        caption="The first percentage compares the mean costs over all seeds, and the second is "
        "worked out for each seed. The yardsticks' "
        f"solves include their searches. {conditions(runs, bands=False)}",
        table=markdown(pd.DataFrame(table)),
        findings=_against_the_aims(data.set_index("policy"), runs),
    )


def dk1_scores(runs: Runs) -> Sheet:
    keys = [LEAD, "policy"]
    data = market.shares(runs).join(_effort(runs.comparison, keys), on=keys)
    data = data[data["policy"] != "none"].drop(columns="feedback")
    shown = data.assign(share=data.apply(percent, axis=1), policy=data["policy"].map(code))
    table = shown.pivot_table("share", [*keys, "solves"], "period", "first", sort=False)
    table = table.rename(columns=str.capitalize).reset_index()
    table["Solves a run"] = table.pop("solves").map("{:,.0f}".format)
    ours = data[data["policy"] == "forecast"]
    half, is_whole = runs.scenario.learning.slots // 2, runs.scenario.learning.slots == DK1_HOURS
    return Sheet(
        figure=None,
        data=data,
        caption="Each policy's share of the clairvoyant's saving over `none`. The first half is "
        f"slots 1 to {half:,} of the same run, and `best-fixed` is chosen for the whole period. "
        "`forecast` was designed on slots 1 to 4,051 of DK1, and frozen before it met the rest. "
        "The 95% intervals take weeks as independent samples, so they may be too narrow. "
        f"{conditions(runs, bands=False)} {market.CREDIT}",
        table=markdown(table.rename(columns={LEAD: "`lead_slots`", "policy": "Policy"})),
        findings=[
            f"With `lead_slots = {lead}`, `forecast` has "
            + ", ".join(
                f"{share:.1f}% in the {period}" + _verdict(share >= aim, f"{aim}%") * is_whole
                for period, share in ours[ours[LEAD] == lead][["period", "mean"]].to_numpy()
            )
            + "."
            for lead, aim in LEAST_SHARE.items()
        ],
    )


def _against_the_aims(data: pd.DataFrame, runs: Runs) -> list[str]:
    """The aims hold for the whole of `paper`, and count as met only if both means meet them."""
    ours, theirs = (data.loc[name][["mean", "seed_mean"]] for name in ("forecast", "cmab"))
    applies = runs.scenario == scenario("paper") and len(runs.seeds) == FULL["policies"].seeds
    near = (ours <= MOST_ABOVE_BEST_FIXED).all()
    return [
        f"`forecast` costs {ours['mean']:.2f}% more than `best-fixed`"
        f"{_verdict(near, f'at most {MOST_ABOVE_BEST_FIXED}%') * applies}.",
        f"`cmab` costs {theirs['mean']:.2f}% more"
        f"{_verdict((ours < theirs / 3).all(), 'under a third of that for `forecast`') * applies}.",
    ]


def _verdict(met: bool, aim: str) -> str:
    return f" (the aim of {aim} is {'met' if met else '**missed**'})"


def _effort(comparison: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """The solves and outages of a mean run, and the feedback."""
    runs = comparison.groupby([*keys, "seed"])[["solves", "outages"]].sum()
    return runs.groupby(keys).mean().join(comparison.groupby(keys)["feedback"].first())


def _prose(text: str) -> str:
    """A user's words, as they are: Markdown and HTML mean nothing in them."""
    return "".join(f"\\{c}" if c in r"\`*_[]<>|&$~" else c for c in " ".join(text.split()))
