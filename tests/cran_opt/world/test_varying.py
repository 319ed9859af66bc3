"""Supply, prices, targets and traffic that vary."""

from datetime import UTC, datetime

import numpy as np
import pytest
from scipy import stats

from cran_opt import InputError, scenario
from cran_opt.scenarios.scenario import world_of
from cran_opt.world.streams import Moment


def frames(overrides, slot=1, seed=0, base="small"):
    return world_of(scenario(base, overrides), seed).slot(slot).frames


def supply(written, slot=1, **more):
    given = frames({"supply.renewable_w": written, **more}, slot)
    return np.array([frame.case.renewable_w for frame in given])


def sample(**table):
    loaded = scenario("small", {"supply.renewable_w": {**table, "each": "frame"}})
    return loaded._model.renewable_w.values(Moment(0, 1, 4000, None))[:, 0]


UNIFORM = {"distribution": "uniform", "low": 1, "high": 3}


@pytest.mark.parametrize(
    ("table", "reference"),
    [
        (UNIFORM, stats.uniform(1, 2)),
        (
            {"distribution": "normal", "mean": 1, "sd": 2, "low": 0, "high": 4},
            stats.truncnorm(-0.5, 1.5, 1, 2),
        ),
        ({"distribution": "beta", "a": 2, "b": 5, "peak": 3}, stats.beta(2, 5, scale=3)),
    ],
)
def test_distributions_agree_with_scipy(table, reference):
    assert stats.kstest(sample(**table), reference.cdf).statistic < 0.03


def test_wind_goes_through_the_turbine_curve():
    power = sample(distribution="weibull", shape=2, scale=10, cut_out=15, peak=2)
    below = stats.weibull_min(2, scale=10).cdf
    half_power_speed = ((3**3 + 12**3) / 2) ** (1 / 3)
    assert (power == 0).mean() == pytest.approx(below(3) + 1 - below(15), abs=0.02)
    assert (power == 2).mean() == pytest.approx(below(15) - below(12), abs=0.02)
    assert (power > 1).mean() == pytest.approx(below(15) - below(half_power_speed), abs=0.02)


def test_a_draw_is_made_each_slot_or_each_frame_for_each_rrh():
    by_slot, by_frame = supply(UNIFORM), supply({**UNIFORM, "each": "frame"})
    assert (len(np.unique(by_slot)), len(np.unique(by_frame))) == (3, 6)
    assert not np.isin(supply(UNIFORM, slot=2), by_slot).any()
    longer = supply({**UNIFORM, "each": "frame"}, learning={"frames": 5, "slots": 99})
    np.testing.assert_array_equal(longer[:2], by_frame)


def test_a_named_draw_is_shared_and_scaled_by_its_largest_value():
    direct, plant, _ = supply(["sun", {"sun": 30}, 0], **{"series.sun": UNIFORM})[0]
    assert plant == pytest.approx(10 * direct)


def test_prices_drawn_for_the_market_are_the_same_at_every_rrh():
    (spot,) = set(frames({"market.spot": UNIFORM})[0].prices.spot)
    assert 1 <= spot <= 3


def test_prices_from_one_named_draw_keep_their_order():
    prices = frames({"series.p": UNIFORM, "market": {"spot": "p", "sell": {"p": 0.9}}})[0].prices
    np.testing.assert_allclose(prices.sell, 0.9 * prices.spot)


def test_a_profile_scales_a_draw():
    cycle = {"series.day": {"values": [0, 2, 4], "repeat": True}}
    for slot, share in [(1, 0), (2, 0.5), (6, 1)]:
        shaped = supply({**UNIFORM, "profile": "Day"}, slot, **cycle)
        np.testing.assert_allclose(shaped, share * supply(UNIFORM, slot))


@pytest.mark.parametrize(
    ("slot_minutes", "means"),
    [(30, [1, 1, 2, 2]), (120, [1.5, 3.5, 4, 1.5]), (90, [4 / 3, 14 / 3, 4 / 3, 14 / 3])],
)
def test_a_typed_series_is_averaged_over_each_slot(slot_minutes, means):
    series = {"values": [1, 2, 6], "step_minutes": 60, "repeat": True, "unit": "kW"}
    more = {"series.x": series, "clock.slot_minutes": slot_minutes}
    found = [supply("x", slot, **more)[0, 0] for slot in (1, 2, 3, 4)]
    assert found == pytest.approx(1000 * np.array(means))


def test_a_function_gets_the_arguments_that_it_names():
    clock = {"clock": {"start": "2024-06-01 02:00", "timezone": "europe/berlin"}}
    found = supply(lambda slot, frame, time: [slot, frame, time.hour], slot=4, **clock)
    np.testing.assert_array_equal(found, [[4, 1, 3], [4, 2, 3]])
    drawn = supply([lambda rng: rng.random(), 0, lambda rng: rng.random()])
    assert drawn[0, 0] == drawn[1, 0] != drawn[0, 2]


@pytest.mark.parametrize(
    ("key", "message"),
    [("supply.renewable_w", "is -1 in slot 30"), ("market.spot", "sell > spot in slot 30")],
)
def test_a_function_that_goes_wrong_later_names_the_slot(key, message):
    world = world_of(scenario("paper", {key: lambda slot: 1 if slot < 30 else -1}), 0)
    with pytest.raises(InputError, match=message):
        world.slot(30)


def test_active_terminals_keep_their_own_channels_and_targets():
    common = {"terminals.sinr_db": [0, 10, 20], "terminals.noise_w": [1, 2, 3]}
    counts = {"active_information": 2, "active_energy": 1}
    seen = set()
    for slot in range(1, 9):
        full, some = frames(common, slot)[1], frames({**common, "terminals": counts}, slot)[1]
        rows, energy_rows = some.information_ids - 1, some.energy_ids - 1
        np.testing.assert_array_equal(some.case.channel, full.case.channel[rows])
        np.testing.assert_array_equal(
            some.case.energy_channel, full.case.energy_channel[energy_rows]
        )
        np.testing.assert_array_equal(some.case.min_harvest_w, full.case.min_harvest_w[energy_rows])
        np.testing.assert_allclose(some.case.sinr, 10.0**rows)
        np.testing.assert_array_equal(some.case.noise_w, some.information_ids)
        seen.add(tuple(rows))
    assert seen == {(0, 1), (0, 2), (1, 2)}


def test_uniform_counts_are_equally_likely_and_may_be_none():
    draw = {"distribution": "uniform", "low": 0, "high": 3, "each": "frame"}
    given = frames({"terminals.active_information": draw, "learning.frames": 800})
    shares = np.bincount([len(frame.case.channel) for frame in given]) / 800
    np.testing.assert_allclose(shares, [0.25] * 4, atol=0.05)


def test_daily_has_a_cycle_in_sun_prices_and_traffic():
    world = world_of(scenario("daily"), 0)
    night, noon, evening = (world.slot(24 + hour + 1) for hour in (3, 12, 19))
    assert noon.time == datetime(2025, 6, 3, 12, tzinfo=UTC)
    assert night.frames[0].case.renewable_w[0] == 0 < noon.frames[0].case.renewable_w[0]
    assert evening.frames[0].prices.ahead[0] > 2 * night.frames[0].prices.ahead[0]
    assert len(night.frames[0].case.channel) <= 1 < 3 <= len(evening.frames[0].case.channel)
