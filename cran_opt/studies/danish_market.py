"""West Denmark under its real rules: the figure `denmark`.

The rules and the batteries are those of `examples/dk1-battery.toml`.
"""

from dataclasses import replace

from cran_opt.plots.inputs import paired_slots
from cran_opt.plots.policy_costs import ranking
from cran_opt.policy_lookup import find_policies
from cran_opt.studies.common import dk1
from cran_opt.studies.common.captions import PageSection, compared_on, percent
from cran_opt.studies.common.experiment import Experiment, Variant, jobs_for, varied
from cran_opt.studies.common.request import Request
from cran_opt.studies.common.runs import Runs

RULES = {
    "market": {"settlement": "single-price", "gate_closure": "12:00", "real_time_known": False},
    "clock.timezone": "Europe/Copenhagen",
    "learning": {"packages": 30, "lead_slots": None},
}
BATTERY = {
    "capacity_wh": 400,
    "charge_w": 100,
    "charge_efficiency": 0.95,
    "discharge_efficiency": 0.95,
}
_LABELS = {
    "none with batteries": "Nothing ahead, batteries",
    "cmab with batteries": "Online CMAB, batteries",
    "forecast with batteries": "Forecast, batteries",
    "planner": "Planner, batteries",
}


def experiment(request: Request) -> Experiment:
    scenario, size = dk1.scenario_and_size(request)
    policies = request.policies_on(scenario)
    base = varied(scenario, RULES)
    jobs = jobs_for(base, [policies["none"], *dk1.learners(policies)], size, "all")
    storing = [
        replace(policies[name], name=f"{name} with batteries")
        for name in ("none", "cmab", "forecast")
    ]
    storing += find_policies(["planner"], {})
    jobs += jobs_for(varied(base, {"battery": BATTERY}), storing, size, "all")
    return Experiment(base, "all", [Variant({}, jobs)])


def section(runs: Runs) -> PageSection:
    rows, left_out = paired_slots(runs.comparison)
    data = dk1.by_period(runs, rows.assign(extra=-rows["saving"]), ["policy"], "extra", "none")
    data = data.assign(reference="none", left_out=left_out)
    shown = data[data["period"] != dk1.FIRST]
    saved = {(row["policy"], row["period"]): percent(row, -1) for _, row in data.iterrows()}
    return PageSection(
        figure=ranking(shown, labels=_LABELS, style=runs.style),
        data=data,
        caption="Bids close at noon for all of the next day, prices come out an hour later, and "
        "the one imbalance price is known only afterwards. Without batteries, Online CMAB saves "
        f"{saved['cmab', dk1.ENTIRE]} and Forecast {saved['forecast', dk1.ENTIRE]}. With 400 Wh "
        f"at each site, Planner saves {saved['planner', dk1.ENTIRE]}, and "
        f"{saved['planner', dk1.SECOND]} in the second half. The others' batteries follow a price "
        "threshold. Neither wear nor the batteries' own cost is counted. Savings are net of the "
        "change in stored energy.",
        setting=f"{compared_on(runs, data)} {dk1.SAMPLES}",
    )
