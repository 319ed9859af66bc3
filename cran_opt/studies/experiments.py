"""The runs behind the figures. Figures that need the same run share it."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from cran_opt.catalogue import BUILT_IN
from cran_opt.plots.inputs import CAPACITY_WH
from cran_opt.plots.sweep_curves import CAPACITY, DESIGN, ERROR, LINKS, ROBUSTNESS, SINR, SLEEP
from cran_opt.policy_lookup import NamedPolicy, find_policies
from cran_opt.runs.job import Job
from cran_opt.scenarios import loading
from cran_opt.scenarios.scenario import Scenario, world_of
from cran_opt.studies import tuning
from cran_opt.studies.common.experiment import Experiment, NotApplicableError, Size, Variant
from cran_opt.studies.energy_mix import LEAD
from formulations.errors import InputError
from formulations.options import SolveOptions
from formulations.registry import available_solvers

LEADS = (1, 24)
LEAST_POWER = "Least power first"
JOINT = "Joint design"
SLEEP_MODES: dict[str, tuple[str, dict[str, None]]] = {
    "The optimum": ("exact", {}),
    "Group sparsity": ("reweighted", {}),
    "All RRHs on": ("exact", {"network.sleep_w": None}),
}
_MOST_CAPACITIES = 5
LAST_NEED, STORING = "last need", " with batteries"
DENMARK = {
    "market": {"settlement": "single-price", "gate_closure": "12:00", "real_time_known": False},
    "clock.timezone": "Europe/Copenhagen",
    "learning": {"packages": 30, "lead_slots": None},
}
BATTERY = {"capacity_wh": 400, "charge_w": 100}
_EFFICIENCIES = {"charge_efficiency": 0.95, "discharge_efficiency": 0.95}
_TARGET_STEPS_DB = (-8, -5, -2, 1, 4)
_ON_DK1 = {"cmab", "forecast", "recent"}
_SOLVERS = ("native", "ecos", "cvxopt", "clarabel", "scs", "zf", "rzf", "mrt")
_SLOW_SOLVERS = ("cvxopt", "clarabel", "scs")
_CAPACITIES_WH = (0.0, 2.0, 4.0, 8.0, 16.0)
_BUYERS = {"self-use": "forecast", "threshold": "forecast"}
_BUYERS |= {"planner": "planner", "clairvoyant": "clairvoyant"}
_IGNORE_LEAD = ("none", "best-fixed", "clairvoyant")


@dataclass(frozen=True, kw_only=True, eq=False)
class Design:
    """What the user asked for. Each method that is named in `FULL` gives that experiment."""

    scenario: Scenario
    sizes: Mapping[str, Size]
    added: Sequence[str] = ()
    """Users' policies, as `file.py:Class`. Their options are in this scenario's `[policy]`."""
    dk1_scenario: Scenario | None = None

    @cached_property
    def _policies(self) -> dict[str, NamedPolicy]:
        found = _roster(self.scenario, self.added)
        if any(policy.own and policy.name == "recent" for policy in found):
            found = [each for each in found if each.own or each.name != "recent"]
        names = [policy.name for policy in found]
        if twice := [name for name in names if names.count(name) > 1]:
            raise InputError(
                f"Two policies are called {twice[0]!r}. The built-in ones are always there, and "
                "each of yours needs a `name` or a class name of its own."
            )
        return dict(zip(names, found, strict=True))

    def _on(self, scenario: Scenario) -> dict[str, NamedPolicy]:
        """The policies for another scenario, from which the built-in ones take their options."""
        users = {name: policy for name, policy in self._policies.items() if policy.own}
        return {policy.name: policy for policy in _roster(scenario)} | users

    def policies(self) -> Experiment:
        _require_no_batteries(self.scenario)
        return _side_by_side(self.scenario, self._policies, self.sizes["policies"], "exact")

    def tuning(self) -> Experiment:
        """Each candidate runs under its policy's name and its place."""
        size = self.sizes["tuning"]
        base, jobs = size.cut(self.scenario), []
        for name, settings in tuning.settings(base, self._policies).items():
            for k, setting in enumerate(settings):
                scenario, policy = tuning.applied(
                    base, self._policies[name], setting, f"{name} {k}"
                )
                jobs += _jobs(scenario, [policy], size, "all", tuning.FIRST_SEED)
        return Experiment(base, "all", [Variant({}, jobs)])

    def field(self, tried: Any = None) -> Experiment:
        """`policies`, and each once more with its cheapest setting, given the costs `tried`."""
        plain, chosen = self.policies(), {}
        if tried is None:
            return plain
        jobs, base = plain.jobs, plain.scenario
        for name, settings in tuning.settings(base, self._policies).items():
            best = settings[np.argmin([tried[f"{name} {k}"] for k in range(len(settings))])]
            scenario, policy = tuning.applied(base, self._policies[name], best, name + tuning.TUNED)
            jobs += _jobs(scenario, [policy], self.sizes["policies"], "exact")
            chosen[name] = tuning.in_words(best)
        return Experiment(base, "exact", [Variant({}, jobs)], chosen)

    def solvers(self) -> Experiment:
        """It has no runs. A preview of one frame leaves out the solvers that take seconds."""
        frames = self.sizes["solvers"].frames
        names = [name for name in _SOLVERS if frames > 1 or name not in _SLOW_SOLVERS]
        asked = {"solvers": [name for name in names if name in available_solvers()]}
        frames = min(frames, self.scenario.learning.slots * self.scenario.learning.frames)
        return Experiment(self.scenario, "all", [Variant(asked | {"frames": frames}, [])])

    def daily(self) -> Experiment:
        scenario = loading.scenario("daily")
        return _side_by_side(scenario, self._on(scenario), self.sizes["daily"], "all")

    def batteries(self) -> Experiment:
        """Each controller is named in place of the policy that buys for it."""
        size = self.sizes["batteries"]
        changes = {"market.gate_closure": "12:00", "learning.packages": 60}  # enough to charge too
        base = size.cut(loading.scenario("daily", changes))
        none, *buyers = find_policies(["none", *_BUYERS.values()], {})
        variants = []
        for capacity in _CAPACITIES_WH:
            battery = {"capacity_wh": capacity, "charge_w": capacity / 4, **_EFFICIENCIES}
            jobs = _jobs(base, [none], size, "all")
            for name, buyer in zip(_BUYERS, buyers, strict=True):
                controller = {"controller": name} if name != buyer.name else {}
                varied = _varied(base, {"battery": battery | controller})
                jobs += _jobs(varied, [replace(buyer, name=name)], size, "all")
            variants.append(Variant({CAPACITY_WH: capacity}, jobs))
        return Experiment(base, "all", variants)

    def errors(self) -> Experiment:
        """Every RRH is awake, so that the power shows the error alone."""
        size, none = self.sizes["errors"], find_policies(["none"], {})
        base = size.cut(loading.scenario("dense", {"network.sleep_w": None}))
        settings = [{ROBUSTNESS: r, ERROR: e} for r in (0, 1, 2, 4) for e in (-30, -25, -20, -15)]
        variants = [Variant(s, _jobs(_varied(base, s), none, size, "all")) for s in settings]
        return Experiment(base, "all", variants)

    def sleep(self) -> Experiment:
        size, none = self.sizes["sleep"], find_policies(["none"], {})
        base, variants = size.cut(loading.scenario("dense")), []
        for target in _targets_db(base):
            for name, (links, changes) in SLEEP_MODES.items():
                jobs = _jobs(_varied(base, {SINR: target, **changes}), none, size, links)
                variants.append(Variant({SINR: target, SLEEP: name}, jobs))
        return Experiment(base, "exact and reweighted", variants)

    def sinr(self) -> Experiment:
        """In `paper` the targets hardly change the cost, so `dense` stands in for it."""
        size, is_paper = self.sizes["sinr"], self.scenario == loading.scenario("paper")
        base = size.cut(loading.scenario("dense") if is_paper else self.scenario)
        designs = {JOINT: None, LEAST_POWER: {"spot": 1, "sell": 1}}
        variants = []
        for target in _targets_db(base):
            for design, dispatch in designs.items():
                varied = _varied(base, {SINR: target, DESIGN: dispatch})
                jobs = _jobs(varied, [self._policies["cmab"]], size, "all")
                variants.append(Variant({SINR: target, DESIGN: design}, jobs))
        return Experiment(base, "all", variants)

    def fronthaul(self) -> Experiment:
        """Each capacity has room for an integer number of terminals, from the fewest that can do.

        A run is one frame, so a frame that reweighting cannot serve costs no other.
        """
        size = self.sizes["fronthaul"]
        base = size.cut(self.scenario)
        rates = np.sort(np.log2(1 + _first_targets(base)))[::-1]
        fewest = math.ceil(len(rates) / base.network.rrhs)
        rooms = np.unique(np.linspace(fewest, len(rates), _MOST_CAPACITIES).round().astype(int))
        variants = []
        for capacity in (math.ceil(10 * rates[:room].sum()) / 10 for room in rooms):
            varied = _varied(base, {CAPACITY: capacity})
            for links in ("exact", "reweighted"):
                jobs = _jobs(varied, [self._policies["none"]], size, links)
                variants.append(Variant({CAPACITY: capacity, LINKS: links}, jobs))
        return Experiment(base, "exact and reweighted", variants)

    def settings(self) -> Experiment:
        """One setting changes at a time. The top package keeps its watts as ΔE changes."""
        size = self.sizes["settings"]
        base = size.cut(self.scenario)
        own = base.learning
        changes: list[dict[str, Any]] = [
            *({"trials": trials} for trials in sorted({2, 3, 5, 10, own.trials})),
            *({"frames": frames} for frames in sorted({1, 2, own.frames, 2 * own.frames})),
            *(
                {"package_w": own.package_w * k, "packages": math.ceil(own.packages / k)}
                for k in (0.25, 0.5, 1, 2, 4)
            ),
            *({"reward_unit": own.reward_unit * k} for k in (0.01, 0.1, 1, 10, 100, 1000)),
        ]
        pinned = loading.scenario(base, {"learning.reward_unit": own.reward_unit})
        cmab, none = [self._policies["cmab"]], [self._policies["none"]]
        variants = []
        for change in changes:
            overrides = {f"learning.{key}": value for key, value in change.items()}
            varied = _varied(pinned, overrides)
            values = dict([next(iter(overrides.items()))])
            # Of these settings, only the number of frames changes what buying nothing costs.
            baseline = _jobs(varied if "frames" in change else pinned, none, size, "all")
            variants.append(Variant(values, _jobs(varied, cmab, size, "all") + baseline))
        return Experiment(base, "all", variants)

    def _on_dk1(self) -> tuple[Scenario, dict[str, NamedPolicy], list[NamedPolicy]]:
        """The scenario, all the policies, and those of them that learn there."""
        if self.dk1_scenario is None:
            raise NotApplicableError(
                "it needs Energinet's files, which examples/dk1.toml says how to download. "
                "Then give that scenario with --dk1"
            )
        _require_no_batteries(self.dk1_scenario)
        size = self.sizes["dk1"]
        base = size.cut(loading.scenario(self.dk1_scenario, {"learning.slots": size.slots}))
        policies = self._on(base)
        return base, policies, [policies[n] for n in policies if n not in set(BUILT_IN) - _ON_DK1]

    def denmark(self) -> Experiment:
        """The rules and batteries of `examples/dk1-battery.toml`."""
        (study, policies, learners), size = self._on_dk1(), self.sizes["dk1"]
        base = _varied(study, DENMARK)
        storing = [replace(policies[n], name=n + STORING) for n in ("none", "cmab", "forecast")]
        storing += find_policies(["planner"], {})
        jobs = _jobs(base, [policies["none"], *learners], size, "all")
        jobs += _jobs(_varied(base, {"battery": BATTERY | _EFFICIENCIES}), storing, size, "all")
        return Experiment(base, "all", [Variant({}, jobs)])

    def dk1(self) -> Experiment:
        (base, policies, learners), size = self._on_dk1(), self.sizes["dk1"]
        learners.append(replace(find_policies(["recent"], {"window": 1})[0], name=LAST_NEED))
        leads = {lead: loading.scenario(base, {LEAD: lead}) for lead in LEADS}
        shared = _jobs(leads[1], [policies[name] for name in _IGNORE_LEAD], size, "all")
        variants = [
            Variant({LEAD: lead}, _jobs(scenario, learners, size, "all") + shared)
            for lead, scenario in leads.items()
        ]
        return Experiment(base, "all", variants)


def _require_no_batteries(scenario: Scenario) -> None:
    if scenario.battery:
        raise NotApplicableError("it needs best-fixed, which cannot run the scenario's batteries")


def _side_by_side(
    scenario: Scenario, policies: Mapping[str, NamedPolicy], size: Size, links: str
) -> Experiment:
    base = size.cut(scenario)
    return Experiment(base, links, [Variant({}, _jobs(base, policies.values(), size, links))])


def _jobs(
    scenario: Scenario, policies: Collection[NamedPolicy], size: Size, links: str, first: int = 0
) -> list[Job]:
    method = SolveOptions.of(links=links)
    return [
        Job(scenario=scenario, policy=policy, seed=seed, options=method)
        for seed in range(first, first + size.seeds)
        for policy in policies
    ]


def _varied(scenario: Scenario, overrides: Mapping[str, Any]) -> Scenario:
    """Recorded channels, say, may be too few for more frames. That stops only this figure."""
    try:
        return loading.scenario(scenario, overrides)
    except InputError as error:
        raise NotApplicableError(str(error).rstrip(".")) from None


def _roster(scenario: Scenario, added: Sequence[str] = ()) -> list[NamedPolicy]:
    """The built-in policies, then `added`. Unless `[policy]` says, `fixed` buys package J/2."""
    table = scenario.policy
    if not table.keys() & {"packages", "ahead_w"}:
        learning, network = scenario.learning, scenario.network
        # Were it to break the grid cap, no frame would be left to compare the policies on.
        at_the_cap = network.grid_cap_w / (network.rrhs * learning.package_w)
        table["packages"] = int(min(learning.packages, at_the_cap) / 2)
    # planner is for batteries, and has figures of its own.
    return find_policies([*(name for name in BUILT_IN if name != "planner"), *added], table)


def _targets_db(scenario: Scenario) -> list[int]:
    """Around the scenario's own."""
    centre = round(10 * float(np.log10(_first_targets(scenario)).mean()))
    return [centre + step for step in _TARGET_STEPS_DB]


def _first_targets(scenario: Scenario) -> np.ndarray:
    """The SINR targets of the first frame, with every terminal active."""
    if not scenario.terminals.information:
        raise NotApplicableError("the scenario has no information terminal")
    everyone = loading.scenario(scenario, {"terminals.active_information": None})
    return world_of(everyone, 0).slot(1).frames[0].case.sinr
