"""Where packages tie, the rounding of one currency must not pick another than that of the next."""

import numpy as np
import pytest

import cran_opt as co

PRICES = {"renewable": 0.02, "ahead": 0.07, "spot": 0.15, "sell": 0.07}


def in_pounds_and_pence(base, policy, seed, prices, overrides):
    for factor in (1, 100):
        market = {f"market.{key}": factor * price for key, price in prices.items()}
        scenario = co.scenario(base, {"learning.frames": 2} | market | overrides)
        result = co.run(scenario, policy, seed=seed, links="all", workers=1)
        yield result.trials.query("paid")["ahead_w"]


@pytest.mark.parametrize("seed", range(3))
def test_an_rrh_that_sells_at_the_price_it_paid_buys_the_same(seed):
    overrides = {"supply.renewable_w": [4, 0.2, 0.05], "learning.slots": 10}
    np.testing.assert_array_equal(*in_pounds_and_pence("paper", "cmab", seed, PRICES, overrides))


@pytest.mark.parametrize(
    "policy", ["cmab", "ascending", "descending", "cucb", "thompson", "best-fixed"]
)
@pytest.mark.parametrize("steady", [False, True])
def test_under_one_price_every_package_ties_and_the_purchases_are_the_same(policy, steady):
    overrides = {"learning.slots": 10, "learning.packages": 6}
    if steady:  # then every frame has the same cost, too
        overrides |= {"terminals": {"information": 0, "energy": 0, "min_harvest_w": 0}}
    bought = in_pounds_and_pence("small", policy, 1, PRICES | {"spot": 0.07}, overrides)
    np.testing.assert_array_equal(*bought)
