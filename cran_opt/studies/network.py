"""The sections on the SINR target, the fronthaul, channel errors and sleep."""

import pandas as pd

from cran_opt.plots import sweep_curves as network
from cran_opt.plots.sweep_curves import CAPACITY, DESIGN, ERROR, LINKS, ROBUSTNESS, SINR, SLEEP
from cran_opt.studies.common.captions import PageSection, compared_on, number, percent
from cran_opt.studies.common.experiment import NotApplicableError
from cran_opt.studies.common.runs import Runs
from cran_opt.studies.experiments import LEAST_POWER, SLEEP_MODES
from formulations.problem.solution import Solution
from formulations.solve import solve


def sinr(runs: Runs) -> PageSection:
    data = network.paired(runs.trials(["cmab"]), SINR, DESIGN)
    low, high = _ends(data, DESIGN, LEAST_POWER, SINR, "dB")
    return PageSection(
        figure=network.sinr_target(data, currency=runs.scenario.currency, style=runs.style),
        data=data,
        caption="Online CMAB with beams that minimise the bill, and with beams that minimise the "
        f"power and trade afterwards. The extra cost of the second is {low}, and {high}. All costs "
        "are on the same frames.",
        setting=compared_on(runs, data),
    )


def fronthaul(runs: Runs) -> PageSection:
    data = network.paired(runs.trials(["none"]), CAPACITY, LINKS)
    low, _ = _ends(data, LINKS, "reweighted", CAPACITY, "bit/s/Hz")
    seed, capacity, example = _example(runs)
    kept = pd.concat([data, example.rounds.assign(measure="link power")], ignore_index=True)
    return PageSection(
        figure=network.fronthaul(kept, currency=runs.scenario.currency, style=runs.style),
        data=kept.astype(dict.fromkeys(["round", "rrh", "terminal"], "Int64")),
        caption="The cost with nothing bought ahead, on the same frames for both methods and all "
        "capacities. Each capacity has room for an integer number of terminals. The extra cost of "
        f"reweighting over the optimum is {low}. The last panel follows one terminal's links "
        f"through its rounds, for seed {seed} at {number(capacity)} bit/s/Hz.",
        setting=compared_on(runs, data),
    )


def errors(runs: Runs) -> PageSection:
    data = network.under_errors(runs.trials(["none"], "transmit_w"), runs.slots())
    at = data[data[ERROR] == -20].set_index(["measure", ROBUSTNESS])["mean"]
    if at.isna().any():
        raise NotApplicableError("no frame was served at every error and robustness")
    missed, power = at["missed"], at["power"]
    return PageSection(
        figure=network.channel_error(data, style=runs.style),
        data=data,
        caption="Beams are designed on an estimate and scored on the true channel, with every RRH "
        f"awake. At −20 dB, trusting the estimate misses {missed[0]:.0f}% of the targets. Meeting "
        f"them on average, a robustness of 1, misses {missed[1]:.0f}%. A robustness of 4 misses "
        f"{missed[4]:.0f}%, with {power[4] / power[0]:.2f} times the power. All powers are on the "
        "same frames. Misses are a share of the terminals that each design served.",
        setting=compared_on(runs, data),
    )


def sleep(runs: Runs) -> PageSection:
    data = network.paired(runs.trials(["none"]), SINR, SLEEP)
    usual, awake = (_ends(data, SLEEP, name, SINR, "dB") for name in list(SLEEP_MODES)[1:])
    return PageSection(
        figure=network.sleep_savings(data, currency=runs.scenario.currency, style=runs.style),
        data=data,
        caption=f"With all RRHs on, the extra cost over the optimum is {awake[0]}, and {awake[1]}. "
        f"With group sparsity, the usual heuristic, it is {usual[0]}, and {usual[1]}. Nothing is "
        "bought ahead, and all costs are on the same frames.",
        setting=compared_on(runs, data),
    )


def _ends(data: pd.DataFrame, series: str, name: str, x: str, unit: str) -> list[str]:
    """A series' extra cost in words, at the least and the greatest `x` at which it has one."""
    rows = data[(data["measure"] == "extra") & (data[series] == name)].dropna(subset="mean")
    if rows.empty:
        raise NotApplicableError("no frame was served by all the runs")
    ends = rows.sort_values(x).iloc[[0, -1]]
    return [f"{percent(row)} at {number(row[x])} {unit}" for _, row in ends.iterrows()]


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
