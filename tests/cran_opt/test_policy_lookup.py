"""Policies as objects: made by name, and given back trained."""

import pickle

import pytest

import cran_opt as co
from tests.cran_opt.runs.rigs import assert_same_tables, small


class Counting(co.Policy):
    def __init__(self):
        self.seen = 0

    def decide(self, known):
        return co.Plan(packages=0)

    def observe(self, outcome):
        self.seen += 1
        self.unpicklable = lambda: None


def test_the_learner_is_the_runs_copy_as_it_ended(tmp_path):
    result = co.run(small(), given := Counting(), out=tmp_path)
    assert (given.seen, result.learner.seen) == (0, 4)
    assert co.run(small(), result.learner).learner.seen == 8
    assert co.load(tmp_path).learner is pickle.loads(pickle.dumps(result)).learner is None


def test_a_built_in_learner_buys_what_it_would_have_bought_next():
    learner = co.run(small()).learner
    known = co.Known(slot=5, time=None, price_ahead=None)
    bought = co.run(small(learning__slots=5)).trials.query("paid and slot == 5 and frame == 1")
    assert learner.decide(known).packages.tolist() == bought["package"].tolist() != [0, 0, 0]


def test_an_object_runs_and_is_stored_as_its_name_and_options_are(tmp_path):
    scenario = small(learning__slots=30, learning__packages=2)
    result = co.run(scenario, co.policy("CUCB", exploration=0), out=tmp_path)
    named = co.run(co.scenario(scenario, {"policy.exploration": 0}), "cucb")
    assert_same_tables(result, named)
    assert not result.trials.equals(co.run(scenario, "cucb").trials)
    assert (result.policy, result.info["policy_options"]) == ("cucb", {"exploration": 0})
    with pytest.raises(co.InputError, match="different run"):
        co.run(scenario, co.policy("cucb", exploration=1), out=tmp_path)


def test_objects_keep_their_roles_in_a_sweep():
    policies = {"a": co.policy("fixed", packages=2), "b": co.policy("none")}
    assert set(co.sweep(small(), policies, workers=1).summary()["reference"]) == {"b"}


def test_an_object_does_not_take_the_scenarios_options_in_silence():
    with pytest.warns(UserWarning, match="does nothing"):
        co.run(small(policy__exploration=2), co.policy("cucb", exploration=1))


@pytest.mark.parametrize(
    ("name", "options", "words"),
    [
        ("cucb", {"exploraton": 1}, "Did you mean 'exploration'"),
        ("cucb", {"exploration": -1}, "exploration"),
        ("none", {"packages": 1}, "takes none"),
        ("cmba", {}, "Did you mean 'cmab'"),
        (Counting, {}, "takes a name"),
    ],
)
def test_bad_names_and_options(name, options, words):
    with pytest.raises(co.InputError, match=words):
        co.policy(name, **options)
