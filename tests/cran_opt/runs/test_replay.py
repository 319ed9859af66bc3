"""Stored runs are played again, and are never returned for code that would now give others."""

import dataclasses
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial import KDTree, cKDTree

import cran_opt as co
from cran_opt.catalogue import BUILT_IN
from cran_opt.policy_lookup import find_policies
from cran_opt.runs import job as jobs
from cran_opt.runs.replay import sampled_slots
from cran_opt.studies.common.cache import RunCache
from cran_opt.usercode.importing import from_file
from formulations.options import SolveOptions
from formulations.registry import get_solver
from formulations.solve import Subproblem
from tests.cran_opt.runs.rigs import Wrapped, assert_same_tables, small, with_needs
from tests.cran_opt.sweeps.rigs import SINR, snapshot

OUT = Path("out")
SLOTS = 6
SHORT = {"learning__slots": SLOTS, "learning__frames": 1, "learning__trials": 2}

# Each part acts on the number in a file, from slot 5 or on its prices: late, but not last.
PARTS = '''
import dataclasses
from pathlib import Path
import cran_opt as co
from formulations.registry import get_solver

def late(part, is_late):
    return int(is_late and Path("edited").exists() and Path("edited").read_text() == part)

class Mine(co.Policy):
    """DOCSTRING"""
    def decide(self, known):
        def explore(first, evaluate):
            evaluate(3 + late("explorer", known.slot == 5))
        return co.Plan(packages=1 + late("purchase", known.slot == 5), explore=explore)

    def operate(self, known):
        return co.Charge(power_w=0.1 + late("charge", known.slot == 5) / 10)

def reward(trial, first):
    """DOCSTRING"""
    return first.cost - trial.cost + late("reward", (first.need_w < -40).any())

def sun(slot):
    """DOCSTRING"""
    return [50 * (slot == 5) + late("supply", slot == 5) / 1000, 0, 0]

def carbon(slot):
    return 200 + late("carbon", slot == 5)

class Solver:
    """DOCSTRING"""
    def solve_fixed(self, case, links):
        if case.renewable_w[0] > 40:
            case = case.replace(sinr=case.sinr * MARGIN)
        return get_solver("native").solve_fixed(case, links)
'''


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def solves(monkeypatch):
    made, solve = [], Subproblem.solve
    monkeypatch.setattr(Subproblem, "solve", lambda *each: made.append(1) or solve(*each))
    return made


def start(how, scenario, policy, **more):
    return how(scenario, policy, **{"links": "all", "workers": 1, "out": OUT, **more})


def with_parts(how, docstring="", margin=1, **more):
    Path("parts.py").write_text(
        PARTS.replace("DOCSTRING", docstring).replace("MARGIN", str(margin))
    )
    battery = {"capacity_wh": 1, "charge_w": 1}
    scenario = small(**SHORT, supply__renewable_w=from_file("parts.py:sun"), battery=battery)
    scenario = co.scenario(scenario, {"market.carbon_g_kwh": from_file("parts.py:carbon")})
    parts = {"reward": from_file("parts.py:reward"), "solver": from_file("parts.py:Solver")()}
    return start(how, scenario, "parts.py:Mine", **parts | more)


class Trained(co.Policy):
    def start(self, setting):
        self.weights = np.load("weights.npy")

    def decide(self, known):
        return co.Plan(ahead_w=self.weights)


class Nearest(co.Policy):
    def __init__(self, points):
        self.tree = cKDTree(points)

    def decide(self, known):
        return co.Plan(ahead_w=self.tree.query([0.0])[0])


@pytest.mark.parametrize(
    ("how", "again"),
    [
        (co.run, {}),
        (co.sweep, {}),
        (co.sweep, {"seeds": 2}),
        (co.sweep, {"seeds": [1]}),
        (co.sweep, {"vary": {SINR: [7]}}),
    ],
)
def test_retrained_weights_are_noticed(how, again):
    first = {"vary": {SINR: {"low": 5}}} if how is co.sweep else {}
    np.save("weights.npy", [0.1, 0.2, 0.3])
    start(how, small(**SHORT), Trained, **first)
    before = snapshot(OUT)
    np.save("weights.npy", [0.1, 0.2, 0.3001])
    with pytest.raises(co.InputError, match="in slot 1, the policy 'Trained' now makes another"):
        start(how, small(**SHORT), Trained, **first | again)
    assert snapshot(OUT) == before
    np.save("weights.npy", np.float32([0.1, 0.2, 0.3]))  # the same, but for rounding
    start(how, small(**SHORT), Trained, **first | again)


@pytest.mark.parametrize("how", [co.run, co.sweep])
def test_state_inside_an_extension_type_is_noticed(how):
    first = start(how, small(**SHORT), Nearest([[0.5], [2.0]]))
    assert_same_tables(start(how, small(**SHORT), Nearest([[0.5], [3.0]])), first)
    with pytest.raises(co.InputError, match="now makes another purchase"):
        start(how, small(**SHORT), Nearest([[0.25], [2.0]]))


@pytest.mark.parametrize("how", [co.run, co.sweep])
def test_a_change_in_one_late_slot_is_noticed_and_a_docstring_is_not(how, solves):
    first = with_parts(how)
    solves.clear()
    assert_same_tables(with_parts(how, "Now described."), first)
    assert len(solves) == SLOTS  # the paid trials, of 12
    before = snapshot(OUT)
    for part, words in {
        "purchase": "slot 5, the policy 'Mine' now makes another purchase",
        "explorer": "slot 5, the policy 'Mine' now makes other trials",
        "charge": "slot 5, the policy 'Mine' now runs the batteries otherwise",
        "reward": "slot 5 now has other rewards",
        "supply": "slot 5 now has another supply",
        "carbon": "slot 5 now has other emissions",
    }.items():
        Path("edited").write_text(part)
        with pytest.raises(co.InputError, match=words):
            with_parts(how)
    Path("edited").unlink()
    for _ in range(2):  # a refusal is not forgotten
        with pytest.raises(co.InputError, match=r"slot 5 now has .* the solver 'Solver'"):
            with_parts(how, margin=1.05)
    assert snapshot(OUT) == before


def test_a_harmless_edit_to_a_solver_is_tested_once(solves):
    first = with_parts(co.sweep)
    for expected in (12, SLOTS):
        solves.clear()
        assert_same_tables(with_parts(co.sweep, margin=1.0), first)
        assert len(solves) == expected


class Loaded:
    """A solver whose code and attributes never change."""

    def solve_fixed(self, case, links):
        case = case.replace(sinr=case.sinr * float(Path("margin").read_text()))
        return get_solver("native").solve_fixed(case, links)


@pytest.mark.parametrize("again", [{"policy": "cmab"}, {"policy": "none"}])
def test_a_solver_that_reads_another_file_is_noticed(again):
    Path("margin").write_text("1.1")
    start(co.sweep, small(**SHORT), "cmab", solver=Loaded())
    Path("margin").write_text("1.11")
    with pytest.raises(co.InputError, match="the solver 'Loaded' may have changed"):
        start(co.sweep, small(**SHORT), solver=Loaded(), **again)


class Looked:
    """It looks up a margin for the only slot with sunshine."""

    def __init__(self, tree):
        self.tree = tree

    def solve_fixed(self, case, links):
        if case.renewable_w[0] > 0:
            case = case.replace(sinr=case.sinr * self.tree.data[0, 0])
        return get_solver("native").solve_fixed(case, links)


@pytest.mark.parametrize(("how", "tree"), [(co.run, cKDTree), (co.sweep, KDTree)])
def test_a_solvers_extension_type_is_noticed_outside_the_sample(how, tree):
    sunny = min(set(range(1, 13)) - sampled_slots(12, 1, 12, seed=0))
    scenario = small(
        **SHORT | {"learning__slots": 12}, supply__renewable_w=lambda slot: float(slot == sunny)
    )
    start(how, scenario, "none", solver=Looked(tree([[1.1]])))
    with pytest.raises(co.InputError, match=f"slot {sunny} now has .* the solver 'Looked'"):
        start(how, scenario, "none", solver=Looked(tree([[1.5]])))


def test_new_weights_that_spare_the_ends_of_a_run_are_noticed():
    class Midday(Loaded):
        def solve_fixed(self, case, links):
            solver = super() if case.renewable_w[0] > 0 else get_solver("native")
            return solver.solve_fixed(case, links)

    scenario = small(
        **SHORT | {"learning__slots": 40}, supply__renewable_w=lambda slot: float(13 < slot < 24)
    )
    Path("margin").write_text("1.1")
    start(co.sweep, scenario, "none", solver=Midday())
    Path("margin").write_text("1.5")
    with pytest.raises(co.InputError, match="the solver 'Midday' may have changed"):
        start(co.sweep, scenario, "none", solver=Midday())


@pytest.mark.parametrize("slots", [0, 1, 6, 7, 40, 1000])
def test_the_samples_are_spread_and_cover_every_slot_between_them(slots):
    samples = [sampled_slots(slots, 2, 2 * slots, seed) for seed in range(300)]
    assert set().union(*samples) == set(range(1, slots + 1))
    for sample in samples:
        assert min(slots, 6) <= len(sample) <= max(6, slots / 10)
        assert np.diff([0, *sorted(sample), slots + 1]).max() <= slots / 3 + 1


def test_a_retrained_model_joins_under_a_new_name_and_never_under_the_old():
    def sweep(weights, names, seeds):
        np.save("weights.npy", weights)
        return start(co.sweep, small(**SHORT), dict.fromkeys(names, Trained), seeds=seeds)

    sweep(0.1, ["old"], 1)
    sweep(0.9, ["new"], 2)
    for weights, names in ((0.9, ["old"]), (0.9, ["new", "old"]), (0.1, ["new"])):
        with pytest.raises(co.InputError, match="Give the new policy another name"):
            sweep(weights, names, [2])
    sweep(0.1, ["old"], 2)
    bought = co.load(OUT).trials.groupby("policy")["ahead_w"].agg(set)
    assert bought.to_dict() == {"old": {0.1}, "new": {0.9}}


def test_a_solver_that_counts_its_calls_is_the_same_solver(solves):
    calls = []
    solver = Wrapped(lambda case: calls.append(1))
    for how, out in ((co.run, "run"), (co.sweep, "sweep")):
        for expected in (12, SLOTS, SLOTS):
            solves.clear()
            start(how, small(**SHORT), "cmab", solver=solver, out=out)
            assert len(solves) == expected


def test_an_edit_stops_a_resumed_run_and_leaves_it_as_it_was():
    stops = {SLOTS}

    class Stopping(Trained):
        def decide(self, known):
            if known.slot in stops:
                raise KeyboardInterrupt
            return co.Plan(ahead_w=self.weights[known.slot - 1])

    np.save("weights.npy", np.zeros(SLOTS))
    with pytest.raises(KeyboardInterrupt):
        start(co.run, small(**SHORT), Stopping)
    stops.clear()
    before = snapshot(OUT)
    np.save("weights.npy", np.eye(SLOTS)[4])
    with pytest.raises(co.InputError, match="in slot 5"):
        start(co.run, small(**SHORT), Stopping)
    assert snapshot(OUT) == before
    np.save("weights.npy", np.eye(SLOTS)[5])  # only a slot that is still to come
    resumed = start(co.run, small(**SHORT), Stopping)
    assert_same_tables(resumed, start(co.run, small(**SHORT), Stopping, out=None))


class SeedsItselfOnce(co.Policy):
    def __init__(self):
        self.rng = np.random.default_rng()

    def decide(self, known):
        return co.Plan(ahead_w=self.rng.random())


class ExploresAtRandom(co.Policy):
    def decide(self, known):
        def explore(first, evaluate):
            evaluate(np.random.default_rng().integers(12, size=3))

        return co.Plan(packages=0, explore=explore)


@pytest.mark.parametrize("policy", [SeedsItselfOnce, ExploresAtRandom])
def test_a_policy_with_an_unseeded_generator_is_told_so(policy):
    start(co.sweep, small(**SHORT), policy)
    with pytest.raises(co.InputError, match=r"does not repeat itself.*setting\.rng"):
        start(co.sweep, small(**SHORT), policy, seeds=2)


def test_reopening_solves_nothing_with_a_built_in_solver(solves):
    np.save("weights.npy", 0.5)
    first = start(co.sweep, small(**SHORT), ["cmab", "clairvoyant", Trained])
    solves.clear()
    assert_same_tables(start(co.sweep, small(**SHORT), ["cmab", "clairvoyant", Trained]), first)
    assert not solves


def test_a_varied_function_must_be_given_for_its_runs_to_be_checked():
    suns = {"low": lambda slot: 0.1, "high": lambda slot: 0.9}
    np.save("weights.npy", 0.5)

    def sweep(*names):
        vary = {"supply.renewable_w": {name: suns[name] for name in names}}
        return start(co.sweep, small(**SHORT), Trained, vary=vary)

    sweep("low")
    with pytest.raises(co.InputError, match=r"low.*Give it too"):
        sweep("high")
    assert len(sweep("low", "high").runs) == 2 and len(sweep("high").runs) == 1


def test_other_values_are_checked_with_the_scenarios_functions():
    need_w = np.full((2, 1, 1), 0.25)
    start(co.sweep, with_needs(need_w), "none", vary={"market.spot": [0.2]})
    start(co.sweep, with_needs(need_w), "none", vary={"market.spot": [0.3]})
    need_w[1] = 0.5
    with pytest.raises(co.InputError, match="slot 2 now has another supply"):
        start(co.sweep, with_needs(need_w), "none", vary={"market.spot": [0.4]})


FEATURES = {
    "outages": {"network__grid_cap_w": 2.5, "learning__lead_slots": 2, "market__carbon_g_kwh": 9},
    "flows": {
        "battery": {"capacity_wh": 1, "charge_w": 0.4, "initial_wh": 0.5, "controller": "self-use"},
        "sharing": {"max_w": 0.5, "efficiency": 0.9},
        "market__carbon_g_kwh": 200,
        "channel__error_db": -25,
        "clock": {"start": "2025-01-01T10:00:00Z", "timezone": "UTC"},
        "market__gate_closure": "12:00",
    },
}


@pytest.mark.parametrize("features", FEATURES)
def test_answers_within_the_gap_raise_no_alarm_for_any_built_in_policy(
    features, monkeypatch, solves
):
    """As on another machine: other libraries, and a solver that stops at another iteration."""
    scenario = small(learning__slots=3, policy__packages=2, **FEATURES[features])
    policies = [name for name in BUILT_IN if name != "best-fixed" or features != "flows"]
    first = start(co.sweep, scenario, policies, links="exact")
    of = SolveOptions.of

    def tighter(**arguments):
        return dataclasses.replace(of(**arguments), solver=get_solver("native", tolerance=1e-10))

    monkeypatch.setattr(SolveOptions, "of", tighter)
    monkeypatch.setattr(jobs, "source_digest", lambda: "another")
    solves.clear()
    assert_same_tables(start(co.sweep, scenario, policies, links="exact"), first)
    assert len(solves) >= first.slots["solves"].sum()


def test_an_edit_to_a_built_in_policy_is_noticed(monkeypatch):
    start(co.sweep, small(**SHORT), "none")
    monkeypatch.setattr(jobs, "source_digest", lambda: "edited")
    monkeypatch.setattr(
        type(co.policy("none")), "decide", lambda self, known: co.Plan(packages=known.slot // 6)
    )
    with pytest.raises(co.InputError, match="in slot 6, 'none' now makes another purchase"):
        start(co.sweep, small(**SHORT), "cmab")


def test_the_figures_cache_does_again_what_would_differ(solves):
    def bought(weights):
        np.save("weights.npy", weights)
        policy, options = find_policies([Trained], {})[0], SolveOptions.of(links="all")
        job = jobs.Job(scenario=small(**SHORT), policy=policy, seed=0, options=options)
        solves.clear()
        cache = RunCache(OUT)
        assert cache.complete([job], workers=1) == {}
        return set(cache.result(job).trials["ahead_w"]), len(solves)

    assert [bought(each) for each in (1, 1, 2)] == [({1}, SLOTS), ({1}, 0), ({2}, SLOTS)]
