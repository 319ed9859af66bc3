"""West Denmark with a noon gate, one imbalance price, tariffs and wear: the figure `denmark`.

The sites and their bill are those of `examples/dk1-battery.toml`. docs/denmark.md has the sources.
"""

from dataclasses import replace
from zoneinfo import ZoneInfo

import numpy as np

from cran_opt.plots.inputs import paired_slots
from cran_opt.plots.policy_costs import ranking
from cran_opt.policy_lookup import NamedPolicy, find_policies
from cran_opt.scenarios.scenario import Scenario
from cran_opt.stats import percent_of
from cran_opt.studies.common import dk1
from cran_opt.studies.common.captions import PageSection, clear_sign, compared_on, percent
from cran_opt.studies.common.experiment import Experiment, Size, Variant, jobs_for, varied
from cran_opt.studies.common.request import Request
from cran_opt.studies.common.runs import Runs

_ZONE = "Europe/Copenhagen"
_TARIFF = [31.5] * 6 + [50.0] * 11 + [112.0] * 4 + [50.0] * 3
"""In EUR/MWh, for each hour from local midnight."""
_SITES_AND_RULES = {
    "network": {"circuit_w": 672, "amplifier_efficiency": 0.357, "max_transmit_w": 160},
    "supply.renewable_w": [{"sun": 2400}, {"wind": 1600}, {"sun": 800, "wind": 480}],
    "clock.timezone": _ZONE,
    "market": {
        "settlement": "single-price",
        "gate_closure": "12:00",
        "real_time_known": False,
        "real_time_delay_minutes": 60,
        "import_tariff": "tariff",
    },
    "learning": {"frames": 1, "packages": 50, "package_w": 100, "lead_slots": None},
}
USUAL_WH = 4000.0
"""The capacity of each site's battery, wherever only one size is shown."""
SETTING = (
    "The seed draws only the channels, and radiating takes under 1% of a site's mean power. "
    "The sites and rules are those of `examples/dk1-battery.toml`, on this scenario's data. "
    "`docs/denmark.md` has their sources, and marks our assumptions."
)
_LABELS = {
    "threshold": "Price threshold, batteries",
    "balanced": "Balanced plan, batteries",
    "planner": "Planner, batteries",
}


def sites_and_size(request: Request) -> tuple[Scenario, Size]:
    """The scenario with no batteries, and the size of the studies on it."""
    scenario, size = dk1.scenario_and_size(request)
    start = scenario.clock.start
    first_hour = start.astimezone(ZoneInfo(_ZONE)).hour if start else 0
    # A series that is written out starts with the run.
    tariff = {"values": np.roll(_TARIFF, -first_hour), "repeat": True, "step_minutes": 60}
    return varied(scenario, {**_SITES_AND_RULES, "series.tariff": tariff}), replace(size, seeds=1)


def with_batteries(scenario: Scenario, capacity_wh: float) -> Scenario:
    """Each fills in two hours. With a capacity of 0 there are none."""
    if not capacity_wh:
        return scenario
    battery = {"capacity_wh": capacity_wh, "charge_w": capacity_wh / 2, "wear_price": 25}
    efficiencies = {"charge_efficiency": 0.95, "discharge_efficiency": 0.95}
    return varied(scenario, {"battery": battery | efficiencies})


def battery_policies() -> list[NamedPolicy]:
    """`threshold` is a controller, so it is named in place of `none`, which buys for it."""
    none, *planning = find_policies(["none", "balanced", "planner"], {})
    return [replace(none, name="threshold"), *planning]


def experiment(request: Request) -> Experiment:
    base, size = sites_and_size(request)
    policies = request.policies_on(base)
    jobs = jobs_for(base, [policies["none"], *dk1.learners(policies)], size, "all")
    jobs += jobs_for(with_batteries(base, USUAL_WH), battery_policies(), size, "all")
    return Experiment(base, "all", [Variant({}, jobs)])


def section(runs: Runs) -> PageSection:
    rows, left_out = paired_slots(runs.comparison)
    rows = rows.assign(extra=-rows["saving"])
    data = dk1.by_period(runs, rows, ["policy"], percent_of, "extra", "none")
    data = data.assign(reference="none", left_out=left_out)
    shown = data[data["period"] != dk1.FIRST]
    entire = data[data["period"] == dk1.ENTIRE]
    saved = {row["policy"]: percent(row, -1) for _, row in entire.iterrows()}
    bets = entire[entire["policy"].isin(["cmab", "forecast", "recent"])]
    if any(clear_sign(row) < 0 for _, row in bets.iterrows()):
        conclusion = "Even with no battery, some policy clearly saves by buying ahead."
    else:
        conclusion = "With no battery, no policy has a saving that is clear of zero."
    return PageSection(
        figure=ranking(shown, labels=_LABELS, style=runs.style),
        data=data,
        conclusion=conclusion,
        caption="The sites and their bill are those of the battery study, and each cost is against "
        "buying nothing ahead with no battery, so a saving is drawn below zero. Under one "
        "imbalance price, to buy ahead is a bet on the difference between two prices. Without "
        f"batteries, Online CMAB saves {saved['cmab']}, Forecast {saved['forecast']} and Recent "
        f"needs {saved['recent']}. With {USUAL_WH / 1000:g} kWh at each site, Planner saves "
        f"{saved['planner']}, before the batteries' own cost. A percentage depends on how large "
        "the batteries are beside the sites.",
        setting=f"{compared_on(runs, data)} {SETTING} {dk1.SAMPLES}",
    )
