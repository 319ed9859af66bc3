"""The sections on the SINR target, the fronthaul, channel errors and sleep."""

import pandas as pd

from cran_opt.figures import network
from cran_opt.figures.network import CAPACITY, DESIGN, ERROR, LINKS, ROBUSTNESS, SINR, SLEEP
from cran_opt.report.captions import PageSection, conditions, counted, money, number, percent
from cran_opt.report.experiments import JOINT, LEAST_POWER, SLEEP_MODES, NotApplicableError
from cran_opt.report.runs import Runs
from formulations.links.reweighted import MAX_ROUNDS
from formulations.problem.solution import Solution
from formulations.solve import solve


def sinr(runs: Runs) -> PageSection:
    data = network.paired(runs.trials(["cmab"]), SINR, DESIGN)
    costs = _measure(data, "cost", DESIGN, JOINT, SINR)["mean"]
    outages = _measure(data, "unserved", DESIGN, JOINT, SINR)["mean"]
    extra = _measure(data, "extra", DESIGN, LEAST_POWER, SINR)
    least, most = extra["mean"].idxmin(), extra["mean"].idxmax()
    return PageSection(
        figure=network.sinr_target(data, currency=runs.scenario.currency),
        data=data,
        caption="`cmab` with beams that minimise the bill (the joint design), and with beams that "
        "minimise the power, trading afterwards. Costs are on the frames that both served at that "
        f"target, so with outages they leave out the hardest frames. {conditions(runs)}",
        findings=[
            f"The joint design costs {money(costs.iloc[0], runs)} a slot at {costs.index[0]} dB "
            f"and {money(costs.iloc[-1], runs)} at {costs.index[-1]} dB. "
            + (
                f"Its outages begin at {(outages > 0).idxmax()} dB, and are "
                f"{number(outages.iloc[-1])}% of the frames at {outages.index[-1]} dB."
                if outages.any()
                else "It has no outage."
            ),
            f"Least power first adds from {percent(extra.loc[least])} at {least} dB to "
            f"{percent(extra.loc[most])} at {most} dB.",
        ],
    )


def fronthaul(runs: Runs) -> PageSection:
    data = network.paired(runs.trials(["none"]), CAPACITY, LINKS)
    costs = _measure(data, "cost", LINKS, "exact", CAPACITY)["mean"]
    extra = _measure(data, "extra", LINKS, "reweighted", CAPACITY)
    most = extra["mean"].idxmax()
    seed, capacity, example = _example(runs)
    gave_up = len(runs.failed) - len(runs.faults)
    rounds = example.rounds
    kept = pd.concat([data, rounds.assign(measure="link power")], ignore_index=True)
    return PageSection(
        figure=network.fronthaul(data, rounds, currency=runs.scenario.currency),
        data=kept.astype(dict.fromkeys(["round", "rrh", "terminal"], "Int64")),
        caption="The cost with nothing bought ahead, on the frames that both link modes served at "
        "that capacity. Each capacity has room for a whole number of terminals at each RRH. The "
        f"rounds are those of seed {seed} at {number(capacity)} bit/s/Hz, with a line for "
        f"each link. {conditions(runs)}",
        findings=[
            f"With exact links a slot costs {money(costs.iloc[0], runs)} at "
            f"{number(costs.index[0])} bit/s/Hz and {money(costs.iloc[-1], runs)} at "
            f"{number(costs.index[-1])}. Reweighting adds the most at {number(most)} bit/s/Hz: "
            f"{percent(extra.loc[most])}.",
            f"Reweighting gives up on {counted(gave_up, 'frame')}. In the frame shown it ends "
            f"after {counted(rounds['round'].max(), 'round')} (the limit is {MAX_ROUNDS}), and "
            f"keeps {example.links.sum()} of the {example.links.size} links.",
        ],
    )


def errors(runs: Runs) -> PageSection:
    data = network.under_errors(runs.trials(["none"], "transmit_w"), runs.slots())
    at = data[data[ERROR] == -20].set_index(["measure", ROBUSTNESS])["mean"]
    missed = ", ".join(f"{share:.0f}% at {each}" for each, share in at["missed"].items())
    return PageSection(
        figure=network.channel_error(data),
        data=data,
        caption="Beams are designed on an estimate and scored on the true channel, with every RRH "
        "awake. A robustness of 0 trusts the estimate, and 1 meets the target on average. Power is "
        f"on the frames that every setting served. {conditions(runs)}",
        findings=[
            f"With an error of −20 dB, the share of targets missed by robustness is {missed}.",
            f"A robustness of 4 takes {at['power'][4] / at['power'][0] - 1:.0%} more power there.",
        ],
    )


def sleep(runs: Runs) -> PageSection:
    trials = runs.trials(["none"])
    frames = [trials[key] for key in ("seed", "slot", "frame")]
    served = trials["total_cost"].notna().groupby(frames).transform("all")
    data = network.paired(trials[served], SINR, SLEEP)
    findings = []
    for name in list(SLEEP_MODES)[1:]:
        extra = _measure(data, "extra", SLEEP, name, SINR)
        ends = (f"{percent(extra.iloc[k])} at {number(extra.index[k])} dB" for k in (0, -1))
        findings.append(f"With {name}, the bill is above the optimum by {' and '.join(ends)}.")
    return PageSection(
        figure=network.sleep_savings(data, currency=runs.scenario.currency),
        data=data,
        caption=f"The bill with nothing bought ahead, on the {served.mean():.0%} of frames "
        f"served at every target. An RRH asleep still draws 8.6 of its 13.6 W. "
        f"{conditions(runs)}",
        findings=findings,
    )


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
