"""The sections on the paper's learner: its two algorithms, and its settings."""

from cran_opt.studies import one_frame as algorithms
from cran_opt.studies import sensitivity as settings
from cran_opt.studies.common.captions import PageSection, compared_on, conditions, money, number
from cran_opt.studies.common.runs import Runs


def frame(runs: Runs) -> PageSection:
    run = runs.first("cmab")
    data = algorithms.frame_trials(run.trials)
    costs = data.groupby("trial")["total_cost"].first()
    return PageSection(
        figure=algorithms.one_frame(data, currency=runs.scenario.currency, style=runs.style),
        data=data,
        caption=f"The trials of slot {data['slot'][0]}, frame {data['frame'][0]}. An RRH tries a "
        "larger package for as long as its reward does not fall. Only trial 1 is paid for: it "
        f"costs {money(costs[1], runs)}, and the cheapest trial {money(costs.min(), runs)}.",
        setting=conditions(runs, run.seed),
    )


def index(runs: Runs) -> PageSection:
    run = runs.first("cmab")
    data = algorithms.indexes(run.arms)
    last = data[data["chosen"] & (data["slot"] == data["slot"].max())]["package"].tolist()
    best = runs.first("best-fixed").info["hindsight"]["note"]["packages"]
    return PageSection(
        figure=algorithms.running_index(data, style=runs.style),
        data=data,
        caption="Each package's running index after each slot, and the purchase `S*` that follows. "
        f"A package that was never tried has the index 0. `S*` ends at {last}, and the best fixed "
        f"purchase in hindsight is {best}.",
        setting=conditions(runs, run.seed),
    )


def sensitivity(runs: Runs) -> PageSection:
    tables = {key: runs.comparison.dropna(subset=key) for key in settings.NAMES}
    data, own = settings.savings(tables), runs.scenario.learning
    return PageSection(
        figure=settings.sensitivity(data, currency=runs.scenario.currency, style=runs.style),
        data=data,
        caption="What Online CMAB saves of the cost of buying nothing ahead, as one setting moves "
        f"from K = {own.trials}, F = {own.frames}, ΔE = {number(own.package_w)} W and a reward "
        f"unit of {number(own.reward_unit)}. J moves with ΔE, so that the top package keeps its "
        "watts. All points share their seeds.",
        setting=compared_on(runs, data),
    )
