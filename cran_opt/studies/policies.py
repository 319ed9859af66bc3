"""The sections that compare the policies."""

import numpy as np
import pandas as pd

from cran_opt.catalogue import BUILT_IN
from cran_opt.files.markup import markdown_table
from cran_opt.plots import policy_costs as policies
from cran_opt.plots.policy_costs import LAST, WHOLE
from cran_opt.stats import ESTIMATE
from cran_opt.studies import energy_mix as energy
from cran_opt.studies.common.captions import (
    PageSection,
    code,
    compared_on,
    money,
    number,
    percent,
    prose,
)
from cran_opt.studies.common.runs import Runs
from cran_opt.studies.tuning import SETTINGS, TUNED

_THE_PAPERS = ["none", "best-fixed", "cmab", "ascending", "descending"]


def cost(runs: Runs) -> PageSection:
    data = policies.relative_costs(runs.comparison, "slot")
    saved = _savings(data[data["slot"].isna()])
    return PageSection(
        figure=policies.cost_over_slots(
            data, policies=_THE_PAPERS + _users(runs), whole_run=False, style=runs.style
        ),
        data=data,
        caption="Online CMAB is the paper's algorithm, and the two searches stand for its authors' "
        f"earlier ones. Over the run, it saves {saved['cmab']} of the cost of buying nothing "
        f"ahead. The ascending search saves {saved['ascending']}, the descending one "
        f"{saved['descending']}, and the best fixed purchase in hindsight {saved['best-fixed']}.",
        setting=compared_on(runs, data),
    )


def field(runs: Runs) -> PageSection:
    data = _ranks(runs)
    return PageSection(
        figure=policies.ranking(data, style=runs.style),
        data=data,
        caption="Every policy with its default options and, hollow, with tuned ones. The whole run "
        "includes a learner's start, so the last quarter stands beside it. The next table has the "
        "intervals and the options.",
        setting=compared_on(runs, data),
    )


def scores(runs: Runs) -> PageSection:
    rows, ranks = runs.comparison, _ranks(runs).set_index("policy")

    def part(tuned: bool, period: str) -> pd.DataFrame:
        return ranks[(ranks["tuned"] == tuned) & (ranks["period"] == period)][ESTIMATE]

    seeds = rows.groupby(["policy", "seed"])[["regret", "cost", "solves", "outages"]].sum()
    own = (100 * seeds["regret"] / (seeds["cost"] - seeds["regret"]).abs()).groupby("policy")
    data = part(False, WHOLE).sort_values("mean", ascending=False)
    data = data.join(own.agg(seed_mean="mean", seed_min="min", seed_max="max"))
    data = data.join(seeds[["solves", "outages"]].groupby("policy").mean())
    data = data.join(rows.groupby("policy")["feedback"].first())
    columns = {"Whole run": data.apply(percent, axis=1)}
    for title, prefix, key in (
        ("Last quarter", "last_", (False, LAST)),
        ("Tuned: whole run", "tuned_", (True, WHOLE)),
        ("Tuned: last quarter", "tuned_last_", (True, LAST)),
    ):
        data = data.join(part(*key).add_prefix(prefix))
        columns[title] = part(*key).reindex(data.index).apply(percent, axis=1)
    chosen = runs.experiment.tuned
    data["tuned_options"] = [chosen.get(name, "") for name in data.index]
    table = {
        "Policy": data.index.map(code),
        **columns,
        "Tuned to": [text and code(text) for text in data["tuned_options"]],
        "Solves": data["solves"].map("{:,.0f}".format),
        "Learns from": data["feedback"].map(prose),
    }
    best = [job for job in runs.variants[0].jobs if job.policy.name == "best-fixed"]
    packages = np.array([runs.result(job).info["hindsight"]["note"]["packages"] for job in best])
    at_top = packages == runs.scenario.learning.packages
    more = " More packages could lower its cost there." if at_top.any() else ""
    data["left_out"] = ranks["left_out"].max()
    return PageSection(
        figure=None,
        data=data.reset_index(),
        table=markdown_table([table, *zip(*table.values(), strict=True)]),
        caption="Each policy's cost above that of `best-fixed`, and its solves in a run. Each with "
        f"options was tuned alike: {SETTINGS} settings, on other seeds, with every link. "
        "`forecast` also had about 50 variants tried in its design. `best-fixed` sits at "
        f"the top package for {at_top.sum()} of {at_top.size} RRHs, in {at_top.any(axis=1).sum()} "
        f"of the seeds.{more}",
        setting=compared_on(runs, data),
    )


def regret(runs: Runs) -> PageSection:
    data = policies.regrets(runs.comparison)
    final = data[data["slot"] == data["slot"].max()].set_index("policy")["mean"]
    shown = [*_THE_PAPERS[2:], "forecast", "recent", "none", "fixed", "cucb", "thompson"]
    return PageSection(
        figure=policies.cumulative_regret(
            data, currency=runs.scenario.currency, policies=shown + _users(runs), style=runs.style
        ),
        data=data,
        caption="Each policy's cost less that of the best fixed purchase, summed over the slots so "
        f"far. Each panel has its own scale. Online CMAB ends at {money(final['cmab'], runs)}, "
        f"Forecast at {money(final['forecast'], runs)}, and Recent needs at "
        f"{money(final['recent'], runs)}.",
        setting=compared_on(runs, data),
    )


def daily(runs: Runs) -> PageSection:
    data = policies.relative_costs(runs.comparison, "hour")
    saved = _savings(data[data["hour"].isna()])
    shown = ["best-fixed", "cmab", "forecast", "recent", "clairvoyant", *_users(runs)]
    return PageSection(
        figure=policies.daily_cycle(data, policies=shown, style=runs.style),
        data=data,
        caption="Sun, prices and traffic follow a made-up daily cycle. With the days of learning "
        f"included, Online CMAB saves {saved['cmab']}, Forecast {saved['forecast']}, and Recent "
        f"needs {saved['recent']}. The CSV has every policy.",
        setting=compared_on(runs, data),
    )


def mix(runs: Runs) -> PageSection:
    columns = ["paid", "renewable_w", "ahead_w", "spot_w", "sold_w"]
    data = energy.mixes(runs.trials(["none", "cmab", "forecast", *_users(runs)], *columns))
    spot_w = data[data["source"] == "spot"].groupby("policy")["mean"].sum().map(number)
    return PageSection(
        figure=energy.energy_mix(data, style=runs.style),
        data=data,
        caption=f"Each RRH's mean powers over the run. Together they buy {spot_w['none']} W in "
        f"real time with nothing ahead, {spot_w['cmab']} W under Online CMAB, and "
        f"{spot_w['forecast']} W under Forecast.",
        setting=compared_on(runs, data),
    )


def _users(runs: Runs) -> list[str]:
    return [name for name in runs.comparison["policy"].unique() if name not in BUILT_IN]


def _savings(whole: pd.DataFrame) -> dict[str, str]:
    return {row["policy"]: percent(row, -1) for _, row in whole.iterrows()}


def _ranks(runs: Runs) -> pd.DataFrame:
    rows = policies.ranks(runs.comparison, "best-fixed")
    own = {f"{name}{TUNED}": name for name in runs.experiment.tuned}
    return rows.assign(tuned=rows["policy"].isin(own), policy=rows["policy"].replace(own))
