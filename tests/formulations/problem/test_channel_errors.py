"""Channel errors, in a case and in a run."""

import numpy as np
import pandas as pd
import pytest

import cran_opt as co
from tests.cran_opt.runs.rigs import assert_same_tables, small
from tests.helpers import installed, reference_case

PRICES = {"price_ahead": 1, "price_spot": 1, "price_sell": 1, "max_transmit_w": 1e3}


@pytest.mark.parametrize("solver", installed("native", "clarabel", "ecos", "cvxopt", "zf", "mrt"))
def test_one_antenna_has_a_closed_form(solver):
    """`|h|² P = γ (ε P + noise)`, which no power meets once `γ ε ≥ |h|²`."""
    case = co.Case(antennas=[1], channel=[[2j]], noise_w=3, sinr=5, error_variance=0.2, **PRICES)
    found = co.solve(case, solver)
    assert found.transmit_w[0] == pytest.approx(5 * 3 / (4 - 5 * 0.2), rel=1e-5)
    assert found.sinr[0] == pytest.approx(5, rel=1e-5)
    hopeless = co.solve(case.replace(error_variance=0.9), solver)
    assert hopeless.status == ("failed" if solver in ("zf", "mrt") else "infeasible")


def test_beams_that_trust_the_estimate_fail_the_audit():
    case = reference_case("errors-small")
    trusting = co.solve(case.replace(error_variance=None))
    assert co.evaluate(case, trusting.beams, trusting.energy_beams).worst == "SINR"
    assert co.solve(case.replace(error_variance=0)).cost == pytest.approx(trusting.cost)


def test_the_design_counts_the_mean_power_that_leaks_on_true_channels():
    case, rng = reference_case("errors-small"), np.random.default_rng(0)
    found = co.solve(case)
    radiated = np.vstack([found.beams, found.energy_beams])
    spread = np.sqrt(case.error_variance.repeat(case.antennas, axis=1) / 2)
    true = case.channel + spread * (rng.normal(size=(200_000, *spread.shape, 2)) @ [1, 1j])
    received = (np.abs(true.conj() @ radiated.T) ** 2).sum(axis=2).mean(axis=0)
    signal = np.abs((case.channel.conj() * found.beams).sum(axis=1)) ** 2
    assert signal / (received - signal + case.noise_w) == pytest.approx(found.sinr, rel=0.02)
    leaked = np.abs((true - case.channel).conj() @ radiated.T) ** 2
    assert leaked.sum(axis=2).mean(axis=0) == pytest.approx(
        case.error_variance @ found.transmit_w, rel=0.01, abs=0
    )


def test_a_scenario_draws_errors_of_the_variance_that_it_states():
    scenario = small(channel__error_db=-25, channel__robustness=2, terminals__energy=0)
    data = co.dataset(scenario, 1500, links="all")
    gains = (np.abs(data["channel"]) ** 2).reshape(-1, 3, 3, 3).mean(axis=3)
    assert data["error_variance"] == pytest.approx(2 * 10**-2.5 * gains, rel=1e-12, abs=0)
    unit = (data["true_channel"] - data["channel"]) / np.sqrt(10**-2.5 * gains.repeat(3, axis=2))
    assert np.abs(unit.mean(axis=0)).max() < 0.1
    assert (np.abs(unit) ** 2).mean() == pytest.approx(1, abs=0.02)
    assert abs((unit**2).mean()) < 0.02


def test_turning_it_on_changes_no_other_draw():
    exact = co.run(small(), terminals=True)
    trusting = co.run(small(channel__error_db=-20, channel__robustness=0), terminals=True)
    assert_same_tables(exact, trusting, ["trials", "arms"])
    assert exact.info["channel_checksums"] == trusting.info["channel_checksums"]
    assert set(trusting.slots) - set(exact.slots) == {"missed", "served_terminals"}
    assert set(trusting.terminals) - set(exact.terminals) == {"true_sinr"}


def test_a_run_is_scored_on_the_true_channels_and_robustness_lowers_the_misses():
    changes = {"terminals__energy": 0, "channel__error_db": -25, "learning__frames": 30}
    shares = []
    for robustness in (0, 1, 4):
        scenario = small(**changes, channel__robustness=robustness)
        result = co.run(scenario, "none", links="all", terminals=True)
        rows = result.terminals.dropna(subset="sinr")
        missed = (rows["true_sinr"] < rows["min_sinr"]).groupby(rows["slot"]).mean()
        assert result.slots["missed"].tolist() == pytest.approx(missed.tolist())
        shares.append(missed.mean())
    assert shares == sorted(shares, reverse=True) and shares[0] > 2 * shares[2]
    assert "Missed targets" in result.summary()
    data = co.dataset(scenario, 1, links="all")
    received = np.abs(data["true_channel"][0].conj() @ data["beams"][0].T) ** 2
    noise = received.sum(axis=1) - received.diagonal() + data["noise_w"][0]
    assert result.terminals["true_sinr"][:3].tolist() == pytest.approx(received.diagonal() / noise)


def test_it_works_on_recorded_channels_and_is_saved(tmp_path):
    recording = 1e-4 * np.random.default_rng(0).normal(size=(8, 5, 9, 2)) @ [1, 1j]
    axes = ["frame", "terminal", "antenna"]
    scenario = small(channel__file=recording, channel__axes=axes, channel__error_db=-25)
    result = co.run(scenario, terminals=True, out=tmp_path / "run")
    case = co.load(tmp_path / "run").case(slot=1)
    assert (case.channel == recording[0, :3]).all()
    assert case.error_variance[1, 2] == pytest.approx(
        10**-2.5 * (np.abs(recording[0, 1, 6:]) ** 2).mean(), rel=1e-12, abs=0
    )
    pd.testing.assert_frame_equal(co.load(tmp_path / "run").terminals, result.terminals)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"error_variance": -1}, "error_variance.* must be 0 or more"),
        ({"error_variance": [1, 2, 3]}, r"a column for each RRH: \(3, 3\)"),
        ({"sleep_w": 1.5}, "sleep_w.* at most that RRH's circuit_w"),
        ({"sleep_w": -1}, "sleep_w.* must be 0 or more"),
    ],
)
def test_a_bad_case_is_refused(changes, message):
    with pytest.raises(co.InputError, match=message):
        reference_case("small").replace(**changes)
