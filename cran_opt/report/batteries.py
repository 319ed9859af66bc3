"""The sections on batteries."""

from cran_opt.figures import batteries
from cran_opt.figures.batteries import CAPACITY_WH, WEEK
from cran_opt.report.captions import PageSection, code, conditions, percent
from cran_opt.report.runs import Runs

_SETTING = (
    "A gate at noon, 60 packages, and batteries that start empty, fill in four hours and are 95% "
    "efficient each way. The prices of `daily` are made up."
)


def size(runs: Runs) -> PageSection:
    data = batteries.relative_bills(runs.comparison)
    findings = []
    for capacity in (data[CAPACITY_WH].min(), data[CAPACITY_WH].max()):
        rows = data[data[CAPACITY_WH] == capacity].set_index("policy")
        bills = ", ".join(f"{code(name)} {percent(row)}" for name, row in rows.iterrows())
        findings.append(f"With {capacity:g} Wh at each RRH: {bills}.")
    return PageSection(
        figure=batteries.battery_size(data),
        data=data,
        caption="Bills over that of buying nothing ahead with no battery. `forecast` buys for "
        "`self-use` and `threshold`, and the other two buy for themselves. "
        f"{_SETTING} {conditions(runs)}",
        findings=findings,
    )


def week(runs: Runs) -> PageSection:
    middle = runs.variants[len(runs.variants) // 2]
    result = runs.result(next(job for job in middle.jobs if job.policy.name == "planner"))
    assert result.batteries is not None
    paid = result.trials.query("paid and rrh == 1").groupby("slot")[WEEK[:-1]].mean()
    data = paid.join(result.batteries.query("rrh == 1").set_index("slot")["stored_wh"])
    capacity_wh, left_wh = middle.values[CAPACITY_WH], data["stored_wh"].iloc[-1]
    return PageSection(
        figure=batteries.battery_week(data.reset_index(), currency=runs.scenario.currency),
        data=data.reset_index(),
        caption=f"RRH 1, which has the most sun, under `planner`. {_SETTING} "
        f"{conditions(runs, result.seed, bands=False)}",
        findings=[
            f"It buys {data['ahead_w'].mean():.2f} W ahead on average, "
            f"and needs {data['need_w'].mean():.2f} W.",
            f"Its battery of {capacity_wh:g} Wh ends with {left_wh:.1f} Wh.",
        ],
    )
