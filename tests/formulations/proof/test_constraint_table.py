"""`Solution.constraints`: what binds, what it costs, and who is to blame."""

import numpy as np
import pytest

import cran_opt as co
from tests.formulations.rigs import UNIT_PRICES, fading, random_case
from tests.helpers import reference_case

ALONE = co.Case(
    antennas=[2], channel=[[3, 4j]], noise_w=5, sinr=10, max_transmit_w=8, **UNIT_PRICES
)


def rows(solution):
    return solution.constraints.set_index(["kind", "number"])


def test_one_terminal_has_a_closed_form():
    """It needs `γ · noise / ‖h‖²`, which is 2 W."""
    table = rows(co.solve(ALONE))
    assert list(table) == ["value", "limit", "binding", "price", "price_per_db", "blame"]
    expected = [[10, 10, 1, 0.2, 2 * np.log(10) / 10, np.nan], [2, 8, 0, 0, 0, np.nan]]
    np.testing.assert_allclose(table.to_numpy(float), expected, atol=1e-6)
    assert list(table.index) == [("sinr", 1), ("transmit", 1)]


def test_the_price_of_a_decibel_is_what_one_costs():
    rng = np.random.default_rng(1)
    beacon = fading(rng, 6)
    case = random_case(rng, energy_channel=fading(rng, 1, 6), min_harvest_w=4)
    at_least = co.Constraint(-np.outer(beacon, beacon.conj()), -30, "beacon")
    case = case.replace(constraints=[at_least], min_harvest_w=20)
    most_w = co.solve(case).transmit_w
    case = case.replace(max_transmit_w=np.where(most_w == most_w.max(), 0.8 * most_w, 30))
    table = rows(co.solve(case))

    def cost(kind, index, db):
        factor = 10 ** (db / 10)
        if kind == "beacon":
            changes = {"constraints": [co.Constraint(at_least.matrix, -30 * factor)]}
        else:
            name = {"sinr": "sinr", "harvest": "min_harvest_w", "transmit": "max_transmit_w"}[kind]
            changes = {name: getattr(case, name).copy()}
            changes[name][index] *= factor
        return co.solve(case.replace(**changes)).cost

    for (kind, number), row in table.iterrows():
        slope = (cost(kind, number - 1, 0.01) - cost(kind, number - 1, -0.01)) / 0.02
        assert row["price_per_db"] == pytest.approx(slope, abs=1e-4)
        assert row["binding"] == (abs(slope) > 1e-4)
    assert {kind for kind, _ in table.index[table["binding"]]} >= {"sinr", "transmit", "beacon"}


def test_a_fronthaul_binds_when_no_other_link_fits():
    case = reference_case("small-fronthaul")
    table = rows(co.solve(case)).loc["fronthaul"]
    np.testing.assert_allclose(table["value"], 2 * np.log2(11))
    assert table["binding"].all() and table["price"].isna().all()
    assert not rows(co.solve(case.replace(fronthaul_bps_hz=11))).loc["fronthaul", "binding"].any()
    assert (
        rows(co.solve(ALONE.replace(sinr=1, fronthaul_bps_hz=1))).loc["fronthaul", "binding"].all()
    )
    assert "fronthaul" not in set(co.solve(case, links="all").constraints["kind"])


def twins(**changes):
    """Terminals 2 and 4 have one channel, so no power lets both reach an SINR above 1."""
    case = random_case(np.random.default_rng(0), terminals=4, sinr=2, **changes)
    return case.replace(channel=case.channel[[0, 1, 2, 1]])


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"max_transmit_w": 0.01},
        {"grid_cap_w": 6},
        {"sleep_w": 0.1, "fronthaul_bps_hz": 4},
        {"error_variance": 1e-4, "flows": [co.Flow(1, 2, max_w=1)]},
    ],
)
def test_interference_is_blamed_on_its_terminals_and_not_on_power(changes):
    solution = co.solve(twins(**changes))
    blame = rows(solution)["blame"]
    assert blame.sum() == pytest.approx(1)
    assert blame["sinr"][[2, 4]].sum() > 0.95
    assert "even with a million times the power" in solution.message
    assert any(f"of terminals {pair} cannot" in solution.message for pair in ("2 and 4", "4 and 2"))


def test_a_limit_is_blamed_where_lifting_it_helps():
    case = random_case(np.random.default_rng(0))
    weak = case.replace(channel=case.channel * [[1], [1], [0.01]])
    solution = co.solve(weak)
    assert solution.message == (
        "the SINR target of terminal 3 cannot be met along with the others "
        "within the transmit power limits"
    )
    assert rows(solution)["blame"].idxmax() == ("sinr", 3)
    assert rows(solution)["blame"]["transmit"].sum() > 0.01

    capped = co.solve(weak.replace(max_transmit_w=1e6, grid_cap_w=10))
    assert capped.message.endswith("3 cannot be met along with the others within the grid cap")
    assert rows(capped)["blame"]["transmit"].sum() < 1e-3 < rows(capped)["blame"]["grid_cap", 1]
    assert co.solve(weak.replace(max_transmit_w=1e6)).status == "optimal"

    limited = co.solve(case.replace(constraints=[co.Constraint(np.eye(6), 0.01, "all power")]))
    assert limited.message.endswith("within all power")


@pytest.mark.parametrize("seed", range(20))
def test_what_the_message_says_of_power_is_true(seed):
    rng = np.random.default_rng(seed)
    case = random_case(rng, terminals=4, antennas=(2, 1), max_transmit_w=0.3)
    solution = co.solve(case)
    assert solution.status == "infeasible"
    if "even with" in solution.message:
        assert co.solve(case.replace(max_transmit_w=3e5)).status == "infeasible"
    else:
        assert co.solve(case.replace(max_transmit_w=3e6)).status == "optimal"


def test_a_terminal_that_could_be_served_alone_is_not_blamed_alone():
    case = ALONE.replace(channel=[[1, 1], [10, 10]], sinr=2)
    assert "terminal 1 cannot be met along with the others, even" in co.solve(case).message


def test_a_loose_solve_has_no_prices():
    loose = co.solve(co.cases("small", 2)[1], tolerance=1e-3, gap=1e-2)
    assert loose.status == "optimal"
    with pytest.warns(UserWarning, match="tolerance"):
        assert loose.constraints["price"].isna().all()


def test_it_says_when_there_are_no_prices_or_no_blame():
    with pytest.warns(UserWarning, match="no prices"):
        table = co.solve(ALONE, "mrt").constraints
    assert table["price"].isna().all() and table["binding"][0]
    with pytest.warns(UserWarning, match="no blame.*admit"):
        assert co.solve(ALONE.replace(fronthaul_bps_hz=1)).constraints["blame"].isna().all()
