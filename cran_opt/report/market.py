"""The section on the DK1 study."""

import numpy as np
import pandas as pd

from cran_opt.figures import energy
from cran_opt.figures.energy import LEAD
from cran_opt.report.captions import PageSection, conditions, money, percent, tenths
from cran_opt.report.runs import Runs
from cran_opt.stats import estimated, percent_of

WEEK = 168
WHOLE = "whole period"
CREDIT = (
    "Prices, sun and wind: Energinet, Energi Data Service (www.energidataservice.dk), CC BY 4.0."
)


def dk1(runs: Runs) -> PageSection:
    data = energy.bills(runs.comparison)
    bill = data.set_index([LEAD, "policy"])["mean"]
    share = shares(runs).set_index([LEAD, "period", "policy"])
    times = runs.first("none").slots.set_index("slot")["time"]
    start = len(times) // 2 + 1
    columns = ["paid", "ahead_w", "need_w", "price_ahead", "price_spot", "price_sell"]
    trials = runs.trials(["cmab", "forecast"], *columns)
    week = trials[trials["slot"].between(start, start + WEEK - 1)].join(times, on="slot")
    return PageSection(
        figure=energy.market_study(data, week, currency=runs.scenario.currency),
        data=data,
        caption=f"Real prices and supply from {times.iloc[0]:%Y-%m-%d} to "
        f"{times.iloc[-1]:%Y-%m-%d}, with synthetic channels. The week shown starts at slot "
        f"{start:,}, the middle of the run, and its times are UTC. "
        f"{' '.join(caveats(runs))} {conditions(runs)} {CREDIT}",
        findings=[
            f"With `lead_slots = {lead}` the bill is {money(bill[lead, 'none'], runs)} under "
            f"`none`, {money(bill[lead, 'cmab'], runs)} under `cmab` and "
            f"{money(bill[lead, 'forecast'], runs)} under `forecast`, which has "
            f"{percent(share.loc[lead, WHOLE, 'forecast'])} of the clairvoyant's saving."
            for lead in data[LEAD].unique()
        ],
    )


def caveats(runs: Runs) -> list[str]:
    """How the study's market differs from Denmark's, and what the savings owe to two prices."""
    known = "Each purchase knows its slot's cleared day-ahead price, which no real bidder does."
    if runs.scenario.market.settlement != "two-price":
        return [known]
    columns = ["paid", "cost", "spot_w", "sold_w", "price_ahead", "price_spot", "price_sell"]
    rows = runs.trials(["none", "cmab", "forecast"], *columns).query("paid")
    # One of spot and sell is the ahead price, and the other is the imbalance price.
    ahead, spot, sell = (rows[f"price_{name}"] for name in ("ahead", "spot", "sell"))
    single = rows["cost"] + (sell - ahead) * rows["spot_w"] - (spot - ahead) * rows["sold_w"]
    rows = rows.assign(single=single)
    served = rows.pivot_table(["single", "cost"], [LEAD, "slot", "frame"], "policy").dropna()
    bills = served.groupby([LEAD, "slot"]).mean().groupby(LEAD).sum()
    none = bills.xs("none", axis=1, level="policy")
    saved = 100 * bills.rsub(none, level=0).div(none.abs(), level=0)
    savings = "; ".join(
        f"`{policy}` with `lead_slots = {lead}`, {tenths(row['single', policy])}% in place of "
        f"{tenths(row['cost', policy])}%"
        for policy in ("forecast", "cmab")
        for lead, row in saved.iterrows()
    )
    return [
        "The bills have two imbalance prices, which Denmark dropped in November 2021. Billed at "
        f"its single price, the same purchases and beams save over `none`: {savings}.",
        known,
    ]


def shares(runs: Runs) -> pd.DataFrame:
    """Each policy's percentage of the clairvoyant's saving, for each lead and period.

    The intervals take the weeks as samples, since all seeds would meet the same prices and weather.
    """
    keys = [LEAD, "seed", "slot"]
    rows = runs.comparison
    ideal = rows[rows["policy"] == "clairvoyant"].set_index(keys)["saving"].rename("ideal")
    rows = rows.join(ideal, on=keys)
    half = runs.scenario.learning.slots // 2
    halves = np.where(rows["slot"] <= half, "first half", "second half")
    rows = pd.concat([rows.assign(period=WHOLE), rows.assign(period=halves)])
    groups = [LEAD, "period", "policy"]
    first = rows.groupby(groups)["slot"].transform("min")
    weeks = rows.assign(week=(rows["slot"] - first) // WEEK).groupby([*groups, "week"], sort=False)
    sums = weeks[["saving", "ideal"]].sum().reset_index()
    return estimated(sums, groups, percent_of, "saving", "ideal")
