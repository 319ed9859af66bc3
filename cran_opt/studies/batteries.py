"""The sections on batteries."""

from cran_opt.plots.inputs import CAPACITY_WH
from cran_opt.studies import battery_size as batteries
from cran_opt.studies.battery_size import WEEK
from cran_opt.studies.common.captions import PageSection, compared_on, conditions, percent
from cran_opt.studies.common.runs import Runs

_SETTING = (
    "A gate at noon, 60 packages, and batteries that start empty, fill in four hours and are 95% "
    "efficient each way. The prices of `daily` are made up."
)


def size(runs: Runs) -> PageSection:
    data = batteries.relative_bills(runs.comparison)
    largest = data[data[CAPACITY_WH] == data[CAPACITY_WH].max()].set_index("policy")
    return PageSection(
        figure=batteries.battery_size(data, style=runs.style),
        data=data,
        caption="Forecast buys for the self-use and threshold controllers, and the other two buy "
        "for themselves. A net cost is the bill, less the worth of the energy that the batteries "
        "gained. With the largest batteries, that of Planner is "
        f"{percent(largest.loc['planner'])} of the bill with no battery and nothing ahead, and "
        f"that of the price threshold {percent(largest.loc['threshold'])}.",
        setting=f"{compared_on(runs, data)} {_SETTING}",
    )


def week(runs: Runs) -> PageSection:
    middle = runs.variants[len(runs.variants) // 2]
    result = runs.result(next(job for job in middle.jobs if job.policy.name == "planner"))
    assert result.batteries is not None
    paid = result.trials.query("paid and rrh == 1").groupby("slot")[WEEK[:-1]].mean()
    data = paid.join(result.batteries.query("rrh == 1").set_index("slot")["stored_wh"])
    data, currency = data.reset_index(), runs.scenario.currency
    return PageSection(
        figure=batteries.battery_week(data, currency=currency, style=runs.style),
        data=data,
        caption=f"RRH 1 under Planner, with {middle.values[CAPACITY_WH]:g} Wh. It buys "
        f"{data['ahead_w'].mean():.2f} W ahead on average, "
        f"for a need of {data['need_w'].mean():.2f} W.",
        setting=f"{conditions(runs, result.seed)} {_SETTING}",
    )
