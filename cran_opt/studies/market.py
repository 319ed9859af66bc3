"""The sections on West Denmark (DK1): under its real rules, and in the paper's kind of market."""

import pandas as pd

from cran_opt.files.markup import markdown_table
from cran_opt.plots import policy_costs as policies
from cran_opt.plots.inputs import paired_slots
from cran_opt.stats import estimated, percent_of
from cran_opt.studies import energy_mix as energy
from cran_opt.studies.common.captions import PageSection, code, compared_on, money, percent
from cran_opt.studies.common.runs import Runs
from cran_opt.studies.energy_mix import LEAD
from cran_opt.studies.experiments import LAST_NEED, STORING

WEEK = 168
WHOLE, FIRST, SECOND = "whole period", "first half", "second half"
_LABELS = {
    f"none{STORING}": "Nothing ahead, batteries",
    f"cmab{STORING}": "Online CMAB, batteries",
    f"forecast{STORING}": "Forecast, batteries",
    "planner": "Planner, batteries",
    LAST_NEED: "The last need",
}
_CREDIT = (
    "The channels are synthetic. Prices, sun and wind: Energinet, Energi Data Service "
    "(www.energidataservice.dk), CC BY 4.0."
)
_SAMPLES = (
    "Intervals take the weeks as samples, since all seeds meet the same prices and weather. "
    f"`forecast` and `planner` were designed on the first 4,051 hours. {_CREDIT}"
)


def denmark(runs: Runs) -> PageSection:
    rows, left_out = paired_slots(runs.comparison)
    data = _by_period(runs, rows.assign(extra=-rows["saving"]), ["policy"], "extra", "none")
    data = data.assign(reference="none", left_out=left_out)
    shown = data[data["period"] != FIRST]
    saved = {(row["policy"], row["period"]): percent(row, -1) for _, row in data.iterrows()}
    return PageSection(
        figure=policies.ranking(shown, labels=_LABELS, style=runs.style),
        data=data,
        caption="Bids close at noon for all of the next day, prices come out an hour later, and "
        "the one imbalance price is known only afterwards. Without batteries, Online CMAB saves "
        f"{saved['cmab', WHOLE]} and Forecast {saved['forecast', WHOLE]}. With 400 Wh at each "
        f"site, Planner saves {saved['planner', WHOLE]}, and {saved['planner', SECOND]} in the "
        "second half. The others' batteries follow a price threshold. Neither wear nor the "
        "batteries' own cost is counted. Savings are net of the change in stored energy.",
        setting=f"{compared_on(runs, data)} {_SAMPLES}",
    )


def dk1(runs: Runs) -> PageSection:
    data = energy.bills(runs.comparison)
    bill = data.set_index([LEAD, "policy"])["mean"]
    times = runs.first("none").slots.set_index("slot")["time"]
    start = len(times) // 2 + 1
    columns = ["paid", "ahead_w", "need_w", "price_ahead", "price_spot", "price_sell"]
    trials = runs.trials(["cmab", "forecast"], *columns)
    shown = trials["slot"].between(start, start + WEEK - 1) & (trials["seed"] == runs.seeds[0])
    week, currency = trials[shown].join(times, on="slot"), runs.scenario.currency
    return PageSection(
        figure=energy.market_study(data, week, currency=currency, labels=_LABELS, style=runs.style),
        data=data,
        caption=f"The prices are real, from {times.iloc[0]:%Y-%m-%d} to {times.iloc[-1]:%Y-%m-%d}, "
        f"but the rules are not Denmark's: the settlement is `{runs.scenario.market.settlement}`, "
        "and each purchase knows the cleared day-ahead price, which no real bidder does. Bought an "
        f"hour ahead, the bill is {money(bill[1, 'none'], runs)} with nothing ahead, "
        f"{money(bill[1, 'cmab'], runs)} under Online CMAB, and {money(bill[1, 'forecast'], runs)} "
        "under Forecast. The week is that in the middle of the run.",
        setting=f"{compared_on(runs, data)} {_CREDIT}",
    )


def dk1_scores(runs: Runs) -> PageSection:
    (rows, left_out), keys = paired_slots(runs.comparison, LEAD), [LEAD, "policy"]
    ideal = rows[rows["policy"] == "clairvoyant"].set_index([LEAD, "seed", "slot"])["saving"]
    rows = rows.join(ideal.rename("ideal"), on=ideal.index.names)
    effort = rows.groupby([*keys, "seed"])[["solves", "outages"]].sum().groupby(keys).mean()
    data = _by_period(runs, rows[rows["policy"] != "none"], keys, "saving", "ideal")
    data = data.join(effort, on=keys).assign(left_out=left_out)
    shown = data.assign(share=data.apply(percent, axis=1), policy=data["policy"].map(code))
    table = shown.pivot_table("share", keys, "period", "first", sort=False).reset_index()
    header = ["Hours ahead", "Policy", *map(str.capitalize, table.columns[2:])]
    return PageSection(
        figure=None,
        data=data,
        table=markdown_table([header, *table.to_numpy()]),
        caption="Each policy's share of the clairvoyant's saving, in that market. "
        f"`{LAST_NEED}` is `recent` with a window of one frame.",
        setting=f"{compared_on(runs, data)} {_SAMPLES}",
    )


def _by_period(runs: Runs, rows: pd.DataFrame, keys: list[str], *ratio: str) -> pd.DataFrame:
    """One column as a percentage of another, in the whole period and in each half."""
    late = rows["slot"] > runs.scenario.learning.slots // 2
    parts = {WHOLE: rows, FIRST: rows[~late], SECOND: rows[late]}
    rows = pd.concat(
        part.assign(period=name, week=(part["slot"] - part["slot"].min()) // WEEK)
        for name, part in parts.items()
    )
    groups = [*keys[:-1], "period", keys[-1]]
    return estimated(rows, groups, percent_of, *ratio, summed=True, sample="week")
