"""Every policy, with its default options and with tuned ones: the figure `field`, and `scores`.

Each policy that has options gets the same small budget of tuning, on seeds of its own. So the
experiment has two stages: the candidates run first, and then the cheapest joins the comparison.
"""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from cran_opt.files.markup import markdown_table
from cran_opt.plots.policy_costs import ENTIRE, LAST, ranking, ranks
from cran_opt.policy_lookup import NamedPolicy, find_policies
from cran_opt.scenarios import loading
from cran_opt.scenarios.scenario import Scenario
from cran_opt.stats import ESTIMATE
from cran_opt.studies.common.captions import (
    PageSection,
    code,
    compared_on,
    named,
    percent,
    prose,
    tenths,
)
from cran_opt.studies.common.experiment import (
    Experiment,
    NotApplicableError,
    Size,
    Sizes,
    Variant,
    jobs_for,
)
from cran_opt.studies.common.request import Request, all_policies
from cran_opt.studies.common.runs import Runs

TUNING_SIZES = Sizes(full=Size(seeds=3), quick=Size(seeds=1, slots=24, frames=2), takes_seeds=False)
CANDIDATES = 6
"""How many settings each policy is tuned on."""
_FIRST_TUNING_SEED = 1000
"""No figure uses a seed this high."""
_TUNED = " (tuned)"

Candidate = dict[str, Any]


def experiment(request: Request) -> Experiment:
    """The first stage. Each candidate runs under its policy's name and its own number."""
    untuned = all_policies(request)
    size = request.size(TUNING_SIZES)
    base = size.cut(request.scenario)
    jobs = []
    for name, settings in candidates(base, request.policies).items():
        for k, setting in enumerate(settings):
            scenario, policy = _applied(base, request.policies[name], setting, f"{name} {k}")
            jobs += jobs_for(scenario, [policy], size, "all", _FIRST_TUNING_SEED)
    next_stage = partial(_with_tuned, request, untuned)
    return Experiment(base, "all", [Variant({}, jobs)], next_stage=next_stage)


def _with_tuned(request: Request, untuned: Experiment, tuning: Runs) -> Experiment:
    """The second stage: every policy, and each once more with its cheapest candidate."""
    try:
        costs = tuning.comparison.groupby("policy")["cost"].mean()
    except NotApplicableError:  # nothing was served, as the figures will say
        return untuned
    jobs, base = untuned.jobs, untuned.scenario
    size = request.size_of_all_policies
    chosen = {}
    for name, settings in candidates(base, request.policies).items():
        best = settings[np.argmin([costs[f"{name} {k}"] for k in range(len(settings))])]
        scenario, policy = _applied(base, request.policies[name], best, name + _TUNED)
        jobs += jobs_for(scenario, [policy], size, "exact")
        chosen[name] = in_words(best)
    return Experiment(base, "exact", [Variant({}, jobs)], tuned=chosen)


def candidates(
    scenario: Scenario, policies: Mapping[str, NamedPolicy]
) -> dict[str, list[Candidate]]:
    """Each policy's candidates, its default first. `ascending` and `descending` have no option."""
    learning = scenario.learning
    explorations = [{"exploration": each} for each in (1, 0, 0.03, 0.1, 0.3, 3)]
    pairs = (0.8, 50), (0.8, 1), (0.8, 200), (0.65, 50), (0.9, 50), (0.9, 200)
    grid: dict[str, list[Candidate]] = {
        "cmab": [{"reward_unit": learning.reward_unit * k} for k in (1, 0.01, 0.1, 0.3, 3, 10)],
        "cucb": explorations,
        "thompson": explorations,
        "forecast": [{"memory_slots": each} for each in (1000, 2, 5, 10, 20, 40)],
        "recent": [{"quantile": quantile, "window": window} for quantile, window in pairs],
    }
    if isinstance(own := policies["fixed"].options.get("packages"), int):
        sizes = (min(round(own * k), learning.packages) for k in (1, 0.5, 0.75, 1.25, 1.5, 1.75))
        grid["fixed"] = [{"packages": each} for each in sizes]
    return grid


def _applied(
    scenario: Scenario, policy: NamedPolicy, setting: Candidate, name: str
) -> tuple[Scenario, NamedPolicy]:
    """The option of `cmab` is a key of the scenario."""
    if "reward_unit" in setting:
        return loading.scenario(scenario, {"learning": setting}), replace(policy, name=name)
    [changed] = find_policies([policy.name], {**policy.options, **setting})
    return scenario, replace(changed, name=name)


def in_words(setting: Candidate) -> str:
    return ", ".join(f"{key} = {value:g}" for key, value in setting.items())


def field_section(runs: Runs) -> PageSection:
    data = _ranks(runs)
    live = data[~data["policy"].isin(["best-fixed", "clairvoyant"]) & ~data["tuned"]]
    costs = live[live["period"] == ENTIRE].set_index("policy")["mean"].sort_values()
    first, second = map(named, costs.index[:2])
    return PageSection(
        figure=ranking(data, style=runs.style),
        data=data,
        conclusion=f"Of the policies that cannot see the future, {first} and {second} cost least "
        "over the whole run.",
        caption="A full dot is a policy with its default options, and a hollow one has tuned "
        "options. The whole run includes a learner's start, so the last quarter stands beside it. "
        "The next table has the intervals and the options.",
        setting=compared_on(runs, data),
    )


def scores_section(runs: Runs) -> PageSection:
    rows, ranked = runs.comparison, _ranks(runs).set_index("policy")

    def part(tuned: bool, period: str) -> pd.DataFrame:
        return ranked[(ranked["tuned"] == tuned) & (ranked["period"] == period)][ESTIMATE]

    seeds = rows.groupby(["policy", "seed"])[["regret", "cost", "solves", "outages"]].sum()
    own = (100 * seeds["regret"] / (seeds["cost"] - seeds["regret"]).abs()).groupby("policy")
    data = part(False, ENTIRE).sort_values("mean", ascending=False)
    data = data.join(own.agg(seed_mean="mean", seed_min="min", seed_max="max"))
    data = data.join(seeds[["solves", "outages"]].groupby("policy").mean())
    data = data.join(rows.groupby("policy")["feedback"].first())
    columns = {"Whole run": data.apply(percent, axis=1)}
    for title, prefix, key in (
        ("Last quarter", "last_", (False, LAST)),
        ("Tuned: whole run", "tuned_", (True, ENTIRE)),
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
    conclusion = "The policies could not be tuned on this scenario."
    if chosen:
        gain = (data["mean"] - data["tuned_mean"]).dropna()
        untuned, tuned = (tenths(data.loc["cmab", each]) for each in ("mean", "tuned_mean"))
        conclusion = (
            f"Tuning takes Online CMAB from {untuned}% to {tuned}% above the best fixed purchase, "
            f"and helps {code(gain.idxmax())} most."
        )
    data["left_out"] = ranked["left_out"].max()
    return PageSection(
        figure=None,
        data=data.reset_index(),
        table=markdown_table([table, *zip(*table.values(), strict=True)]),
        conclusion=conclusion,
        caption="The percentages are each policy's cost above that of `best-fixed`, so lower is "
        "better, and the solves are those of one run. Each policy with "
        f"options was tuned alike: {CANDIDATES} settings, on other seeds, with every link. "
        "`forecast` also had about 50 variants tried in its design. `best-fixed` sits at "
        f"the top package for {at_top.sum()} of {at_top.size} RRHs, in {at_top.any(axis=1).sum()} "
        f"of the seeds.{more}",
        setting=compared_on(runs, data),
    )


def _ranks(runs: Runs) -> pd.DataFrame:
    rows = ranks(runs.comparison, "best-fixed")
    own = {f"{name}{_TUNED}": name for name in runs.experiment.tuned}
    return rows.assign(tuned=rows["policy"].isin(own), policy=rows["policy"].replace(own))
