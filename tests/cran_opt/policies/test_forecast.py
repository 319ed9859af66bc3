"""The forecast policy against closed forms and invariances."""

import numpy as np
import pytest

import cran_opt as co
from cran_opt.policies.forecast import uncensored
from tests.cran_opt.runs.rigs import small, with_needs


def bought(scenario, **options):
    trials = co.run(scenario, "forecast", workers=1, **options).trials.query("frame == 1")
    return trials["ahead_w"].to_numpy().reshape(scenario.learning.slots, -1)


def uniform(slots, frames, rrhs=1):
    return np.random.default_rng(0).uniform(0, 0.5, (slots, frames, rrhs))


@pytest.mark.parametrize(("ahead", "share"), [(0.07, 0.8), (0.13, 0.2), (0.2, 0), (0.01, 1)])
def test_constant_prices_give_the_newsvendor_quantile(ahead, share):
    ahead_w = bought(with_needs(uniform(30, 10), market__ahead=ahead))
    assert ahead_w[0] == 0
    assert ahead_w[-10:].mean() == pytest.approx(0.5 * share, abs=0.05 if share else 0)


def test_the_quantile_follows_the_ahead_price():
    prices = {"values": [0.07, 0.13], "repeat": True}
    ahead_w = bought(with_needs(uniform(60, 5), series__tariff=prices, market__ahead="tariff"))
    assert ahead_w[-20::2].mean() == pytest.approx(0.4, abs=0.05)
    assert ahead_w[-19::2].mean() == pytest.approx(0.1, abs=0.05)


@pytest.mark.parametrize("lead", [1, 24])
@pytest.mark.parametrize(
    "cycle", [{"clock__start": "2025-06-02T00:00:00Z"}, {"policy__period_slots": 24}]
)
def test_a_daily_cycle_is_learned(cycle, lead):
    need_w = 0.3 + 0.25 * np.sin(np.arange(120) * np.pi / 12).reshape(-1, 1, 1)
    ahead_w = bought(with_needs(need_w, learning__lead_slots=lead, **cycle))
    assert np.abs(ahead_w - need_w[:, 0])[-24:].mean() < 0.02


def test_pinned_needs_are_weighted_to_give_the_slope_of_the_cost():
    """A newsvendor's slope is `ahead − sell − (spot − sell) · P(short)`. Ours is measured."""
    outcomes, ahead_w = [], np.array([0, 0.85, 1.0])

    class Listening(co.Policy):
        def decide(self, known):
            return co.Plan(ahead_w=ahead_w)

        def observe(self, outcome):
            outcomes.append(outcome)

    result = co.run(small(learning__slots=1, learning__frames=12), Listening, links="all")
    cases = [result.case(1, frame) for frame in range(1, 13)]

    def cost(change_w):
        moved = [case.replace(ahead_w=ahead_w + change_w * np.eye(3)[1]) for case in cases]
        return np.mean([co.solve(case, links="all", gap=1e-9).cost for case in moved])

    needs_w, weights = uncensored(outcomes[0], step_w=0.01)
    assert ((weights[:, 1] > 0.05) & (weights[:, 1] < 0.95)).any()
    short = np.average(needs_w > ahead_w, axis=0, weights=weights)[1]
    assert 0.02 - 0.1 * short == pytest.approx((cost(1e-4) - cost(-1e-4)) / 2e-4, abs=5e-4)


def test_it_buys_no_more_than_the_top_package_unless_told():
    need_w = np.full((3, 1, 1), 0.9)
    assert bought(with_needs(need_w))[-1] == pytest.approx(0.6)
    assert bought(with_needs(need_w, policy__max_w=np.inf))[-1] == pytest.approx(0.9, abs=0.011)


def test_it_keeps_within_the_grid_cap():
    """The needs always add up to 0.5, but the two 80% quantiles to 0.8."""
    first = uniform(30, 10)
    scenario = with_needs(np.concatenate([first, 0.5 - first], axis=2), network__grid_cap_w=0.7)
    result = co.run(scenario, "forecast", workers=1)
    assert result.slots["outages"][10:].sum() <= 4
    assert result.trials.query("slot > 10")["ahead_w"].mean() > 0.1


def test_the_unit_of_money_changes_no_purchase():
    def in_units(unit):
        tariff = {"values": (unit * np.random.default_rng(1).uniform(0.06, 0.1, 30)).tolist()}
        prices = {"market__spot": 0.15 * unit, "market__sell": 0.05 * unit}
        return with_needs(uniform(30, 2), series__tariff=tariff, market__ahead="tariff", **prices)

    np.testing.assert_allclose(bought(in_units(1)), bought(in_units(1e-6)), atol=1e-9)


def test_it_beats_cmab_with_one_solve_a_frame():
    scenario = small(learning__slots=15, learning__frames=4)
    forecast, cmab = (co.run(scenario, name, links="all").slots for name in ("forecast", "cmab"))
    assert forecast["cost"].sum() < cmab["cost"].sum()
    assert forecast["solves"].eq(4).all()
