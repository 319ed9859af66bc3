"""The sections that compare the policies."""

import pandas as pd

from cran_opt.figures import energy, policies
from cran_opt.figures.policies import NOT_LEARNERS
from cran_opt.policies.catalogue import BUILT_IN
from cran_opt.report.captions import PageSection, code, conditions, counted, money, number, percent
from cran_opt.report.runs import Runs

_RELATIVE = "Each policy's mean cost above that of `none`, on the frames that all served."


def cost(runs: Runs) -> PageSection:
    data = policies.relative_costs(runs.comparison, "slot")
    whole = data[data["slot"].isna()].set_index("policy")
    slots = runs.scenario.learning.slots
    last = max(slots // 4, 1)
    late = data[data["slot"].fillna(0) > slots - last].groupby("policy")["mean"].mean()
    late = _learners(late).sort_values()
    return PageSection(
        figure=policies.cost_over_slots(data),
        data=data,
        caption=f"{_RELATIVE} {_fixed(runs)} {conditions(runs)}",
        findings=[
            _savings(whole),
            f"In the last {counted(last, 'slot')} the learners save, in a mean slot: "
            f"{', '.join(f'{code(name)} {number(-value)}%' for name, value in late.items())}.",
        ],
    )


def regret(runs: Runs) -> PageSection:
    data = policies.regrets(runs.comparison)
    by_slot = data.pivot(index="slot", columns="policy", values="mean").fillna(0)
    final, half = by_slot.iloc[-1], len(by_slot) // 2
    growth = _learners(final - (by_slot.iloc[half - 1] if half else 0)).sort_values()
    ranked = _learners(final).sort_values()
    return PageSection(
        figure=policies.cumulative_regret(data, currency=runs.scenario.currency),
        data=data,
        caption="Each policy's cost less that of `best-fixed`, the best single super arm in "
        f"hindsight, summed over the slots so far. {conditions(runs)}",
        findings=[
            f"The learners end with a regret from {money(ranked.iloc[0], runs)} "
            f"({code(ranked.index[0])}) to {money(ranked.iloc[-1], runs)} "
            f"({code(ranked.index[-1])}). `cmab` has {money(final['cmab'], runs)}, and `none` "
            f"{money(final['none'], runs)}.",
            f"After slot {half}, `cmab` adds {money(growth['cmab'], runs)} and `forecast` "
            f"{money(growth['forecast'], runs)}. No learner adds less than "
            f"{code(growth.index[0])}.",
        ],
    )


def daily(runs: Runs) -> PageSection:
    data = policies.relative_costs(runs.comparison, "hour")
    whole = data[data["hour"].isna()].set_index("policy")
    by_hour = data.dropna(subset="hour").pivot(index="hour", columns="policy", values="mean")
    lead = by_hour["cmab"] - by_hour["forecast"]
    return PageSection(
        figure=policies.daily_cycle(data),
        data=data,
        caption=f"Sun, prices and traffic follow a day's cycle. {_RELATIVE} The days of learning "
        f"are included. {_fixed(runs)} {conditions(runs)}",
        findings=[
            _savings(whole),
            f"`forecast` costs less than `cmab` in {(lead > 0).sum()} of the {len(lead)} hours, "
            f"and less than `best-fixed` in {(by_hour['forecast'] < by_hour['best-fixed']).sum()}.",
        ],
    )


def mix(runs: Runs) -> PageSection:
    users = [name for name in runs.comparison["policy"].unique() if name not in BUILT_IN]
    columns = ["paid", "renewable_w", "ahead_w", "spot_w", "sold_w"]
    data = energy.mixes(runs.trials(["none", "cmab", "forecast", *users], *columns))
    watts = data.groupby(["policy", "source"])["mean"].sum().map(number)
    own = data[data["policy"] == "cmab"].pivot(index="rrh", columns="source", values="mean")
    buyer, seller = own["ahead"].idxmax(), own["sold"].idxmax()
    return PageSection(
        figure=energy.energy_mix(data),
        data=data,
        caption=f"Each RRH's mean powers over the run, as really bought. {conditions(runs)}",
        findings=[
            f"Together the RRHs buy {watts['none', 'spot']} W in real time under `none`, "
            f"{watts['cmab', 'spot']} W under `cmab` and {watts['forecast', 'spot']} W under "
            "`forecast`.",
            f"Under `cmab`, RRH {buyer} buys the most ahead ({number(own['ahead'][buyer])} W), "
            f"and RRH {seller} sells the most ({number(own['sold'][seller])} W).",
        ],
    )


def _learners(by_policy: pd.Series) -> pd.Series:
    return by_policy.drop(list(NOT_LEARNERS))


def _savings(whole: pd.DataFrame) -> str:
    names = dict.fromkeys(["cmab", "forecast", "best-fixed", "clairvoyant"])
    saved = ", ".join(f"{code(name)} {percent(whole.loc[name], -1)}" for name in names)
    best = code(_learners(whole["mean"]).idxmin())
    return f"Savings over the whole run: {saved}. No learner is cheaper than {best}."


def _fixed(runs: Runs) -> str:
    options = runs.first("fixed").info["policy_options"].items()
    return f"`fixed` has {', '.join(code(f'{key} = {value}') for key, value in options)}."
