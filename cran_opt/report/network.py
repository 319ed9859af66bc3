"""The sections on the SINR target, the fronthaul, channel errors and sleep."""

import pandas as pd

from cran_opt.figures import network
from cran_opt.figures.network import CAPACITY, DESIGN, ERROR, LINKS, ROBUSTNESS, SINR, SLEEP
from cran_opt.report.captions import PageSection, conditions, number, percent
from cran_opt.report.experiments import LEAST_POWER, SLEEP_MODES
from cran_opt.report.runs import Runs
from cran_opt.report.sizes import NotApplicableError
from formulations.problem.solution import Solution
from formulations.solve import solve


def sinr(runs: Runs) -> PageSection:
    every = runs.trials(["cmab"])
    trials, share = _always_served(every)
    data = network.paired(trials, SINR, DESIGN)
    outages = network.paired(every, SINR, DESIGN).query("measure == 'unserved'")
    data = pd.concat([data.query("measure != 'unserved'"), outages], ignore_index=True)
    extra = _measure(data, "extra", DESIGN, LEAST_POWER, SINR)
    return PageSection(
        figure=network.sinr_target(data, currency=runs.scenario.currency, style=runs.style),
        data=data,
        caption="Online CMAB with beams that minimise the bill, and with beams that minimise the "
        f"power and trade afterwards. The second costs {percent(extra.iloc[0])} more at the lowest "
        f"target, and {percent(extra.iloc[-1])} at the highest. Costs are on the {share:.0%} of "
        "frames that are served at every target.",
        setting=conditions(runs),
    )


def fronthaul(runs: Runs) -> PageSection:
    data = network.paired(runs.trials(["none"]), CAPACITY, LINKS)
    extra = _measure(data, "extra", LINKS, "reweighted", CAPACITY)
    seed, capacity, example = _example(runs)
    kept = pd.concat([data, example.rounds.assign(measure="link power")], ignore_index=True)
    return PageSection(
        figure=network.fronthaul(kept, currency=runs.scenario.currency, style=runs.style),
        data=kept.astype(dict.fromkeys(["round", "rrh", "terminal"], "Int64")),
        caption="The cost with nothing bought ahead, on the frames that both methods served. Each "
        "capacity has room for a whole number of terminals. At the smallest, reweighting costs "
        f"{percent(extra.iloc[0])} more than the optimum. The last panel follows one terminal's "
        f"links through its rounds, for seed {seed} at {number(capacity)} bit/s/Hz.",
        setting=conditions(runs),
    )


def errors(runs: Runs) -> PageSection:
    data = network.under_errors(runs.trials(["none"], "transmit_w"), runs.slots())
    at = data[data[ERROR] == -20].set_index(["measure", ROBUSTNESS])["mean"]
    missed, power = at["missed"], at["power"]
    return PageSection(
        figure=network.channel_error(data, style=runs.style),
        data=data,
        caption="Beams are designed on an estimate and scored on the true channel, with every RRH "
        f"awake. At −20 dB, trusting the estimate misses {missed[0]:.0f}% of the targets. Meeting "
        f"them on average, a robustness of 1, misses {missed[1]:.0f}%. A robustness of 4 misses "
        f"{missed[4]:.0f}%, for {power[4] / power[0] - 1:.0%} more power.",
        setting=conditions(runs),
    )


def sleep(runs: Runs) -> PageSection:
    trials, share = _always_served(runs.trials(["none"]))
    data = network.paired(trials, SINR, SLEEP)
    usual, awake = (_measure(data, "extra", SLEEP, name, SINR) for name in list(SLEEP_MODES)[1:])
    return PageSection(
        figure=network.sleep_savings(data, currency=runs.scenario.currency, style=runs.style),
        data=data,
        caption=f"With all RRHs on, the bill is {percent(awake.iloc[0])} above the optimum at the "
        f"lowest target, and {percent(awake.iloc[-1])} at the highest. Group sparsity, the usual "
        f"heuristic, is {percent(usual.iloc[0])} and {percent(usual.iloc[-1])} above it. "
        f"Nothing is bought ahead, and costs are on the {share:.0%} of frames that are served at "
        "every target.",
        setting=conditions(runs),
    )


def _always_served(trials: pd.DataFrame) -> tuple[pd.DataFrame, float]:
    """Or else the cost would fall as the hardest frames drop out."""
    paid = trials[trials["trial"] == 1]
    frames = [paid[key] for key in ("seed", "slot", "frame")]
    served = paid["total_cost"].notna().groupby(frames).transform("all")
    if not served.any():
        raise NotApplicableError("no frame was served at every target")
    return paid[served], served.mean()


def _measure(data: pd.DataFrame, measure: str, series: str, name: str, x: str) -> pd.DataFrame:
    rows = data[(data["measure"] == measure) & (data[series] == name)].dropna(subset="mean")
    if rows.empty:
        raise NotApplicableError("no frame was served")
    return rows.set_index(x).sort_index()


def _example(runs: Runs) -> tuple[int, float, Solution]:
    """The first frame that has rounds, at the middle capacity if there is one there."""
    variants = [variant for variant in runs.variants if variant.values[LINKS] == "reweighted"]
    middle = len(variants) // 2
    for variant in [*variants[middle:], *variants[:middle]]:
        for job in variant.jobs:
            solution = solve(runs.result(job).case(slot=1), links="reweighted")
            if solution.rounds["round"].nunique() > 1:
                return job.seed, variant.values[CAPACITY], solution
    raise NotApplicableError("the fronthaul limits no frame that can be served")
