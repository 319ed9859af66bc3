"""`Solution.gradient` against central differences."""

from dataclasses import replace

import numpy as np
import pytest

import cran_opt as co
from tests.formulations.rigs import fading, random_case

FEATURES = ["plain", "errors", "flows", "limits", "cap", "own", "links", "sleep", "everything"]
PARTS = {"constraints", "flows"}


def case_with(feature, seed):
    rng = np.random.default_rng([seed, FEATURES.index(feature)])
    energy = {"min_harvest_w": 3, "harvest_efficiency": 0.8, "energy_channel": fading(rng, 1, 6)}
    case = random_case(rng, **energy)
    if feature in ("errors", "everything"):
        case = case.replace(error_variance=rng.uniform(0.005, 0.02, (3, 3)))
    if feature in ("flows", "everything"):
        flows = [
            co.Flow(1, 2, min_w=0.05, max_w=0.4, efficiency=0.9, price=0.01),
            co.Flow(2, 3, min_w=0.05, max_w=5, efficiency=0.8, price=0.02),
            co.Flow(sink=1, min_w=0.05, max_w=0.2, efficiency=0.9, price=0.3),
            co.Flow(source=3, min_w=0.05, max_w=0.3, efficiency=0.9, price=-0.6),
        ]
        case = case.replace(flows=flows)
    if feature == "links":
        case = case.replace(fronthaul_bps_hz=4.05)
    if feature == "sleep":
        case = case.replace(circuit_w=[20, 1, 1], sleep_w=0.2)
    free = co.solve(case)
    if feature in ("limits", "everything"):
        most_w = free.transmit_w.max()
        case = case.replace(max_transmit_w=np.where(free.transmit_w == most_w, 0.8 * most_w, 30))
    if feature == "cap":
        frugal = co.solve(case.replace(price_spot=1, price_sell=0))
        drawn_w = [np.maximum(each.need_w, case.ahead_w).sum() for each in (free, frugal)]
        case = case.replace(grid_cap_w=np.mean(drawn_w) + 1e-3)
    if feature == "own":
        victim = fading(rng, 6)
        received_w = (abs(np.vstack([free.beams, free.energy_beams]) @ victim.conj()) ** 2).sum()
        limit = co.Constraint(np.outer(victim, victim.conj()), received_w / 2)
        case = case.replace(constraints=[limit])
    return case


def moved(case, name, step):
    part, _, field = name.partition(".")
    if part == "flows":
        changes = [{field: getattr(f, field) + s} for f, s in zip(case.flows, step, strict=True)]
        return case.replace(
            flows=[replace(f, **c) for f, c in zip(case.flows, changes, strict=True)]
        )
    if part == "constraints":
        [own] = case.constraints
        if field == "bound":
            return case.replace(constraints=[co.Constraint(own.matrix, own.bound + step[0])])
        hermitian = (step[0] + step[0].conj().T) / 2
        return case.replace(constraints=[co.Constraint(own.matrix + hermitian, own.bound)])
    return case.replace(**{name: getattr(case, name) + step})


def differences(case, solution, h):
    """For each entry: its name, the gradient's value, and the slopes to its left and right."""
    for name, gradient in solution.gradient.items():
        for index in np.ndindex(gradient.shape):
            for direction in (1, 1j) if gradient.dtype == complex else (1,):
                step = np.zeros_like(gradient)
                step[index] = h * direction
                left, right = (
                    co.solve(moved(case, name, sign * step), gap=1e-9, tolerance=1e-11).cost
                    for sign in (-1, 1)
                )
                expected = np.vdot(gradient, step).real / h
                yield name, expected, (solution.cost - left) / h, (right - solution.cost) / h


def check(feature, seed):
    case = case_with(feature, seed)
    solution = co.solve(case)
    assert solution.status == "optimal"
    # The cap is only just feasible, so the cost curves sharply and differences need a short step.
    rows = list(differences(case, solution, 4e-6 if feature == "cap" else 1e-4))
    smooth = [row for row in rows if abs(row[2] - row[3]) < 1e-2 * solution.scale]
    assert len(smooth) > 0.9 * len(rows)
    for name, expected, left, right in smooth:
        assert expected == pytest.approx((left + right) / 2, abs=1e-5 * solution.scale), name
    return solution


@pytest.mark.parametrize("feature", FEATURES)
def test_every_entry_matches_central_differences(feature):
    solution = check(feature, seed=0)
    if feature in ("limits", "everything"):
        assert solution.gradient["max_transmit_w"].min() < -1e-3
    if feature == "sleep":
        assert not solution.awake.all()


@pytest.mark.slow
@pytest.mark.parametrize("feature", FEATURES)
@pytest.mark.parametrize("seed", range(1, 11))
def test_more_seeds(feature, seed):
    check(feature, seed)


def test_it_has_each_continuous_argument_in_its_shape():
    case = case_with("everything", 0).replace(sleep_w=0.1)
    gradient = co.solve(case).gradient
    discrete = {"antennas", "allowed_links"} | PARTS
    assert {name for name in gradient if "." not in name} == vars(case).keys() - discrete
    for name in vars(case).keys() - discrete:
        assert gradient[name].shape == np.shape(getattr(case, name))


def test_another_solver_gives_the_same():
    case = case_with("limits", 0)
    ours, theirs = co.solve(case), co.solve(case, "clarabel")
    for name, expected in ours.gradient.items():
        np.testing.assert_allclose(theirs.gradient[name], expected, atol=1e-3 * ours.scale)


def test_without_an_optimum_and_its_multipliers_it_says_why_there_is_none():
    class BeamsOnly:
        def solve_fixed(self, case, links):
            found = co.solve(case)
            return co.Answer(beams=found.beams, energy_beams=found.energy_beams)

    case = case_with("plain", 0)
    model = co.Model(case)
    model.add(model.transmit_w[0] >= 10)
    for solution, reason in [
        (co.solve(case, BeamsOnly()), "gave no multipliers"),
        (co.solve(case.replace(max_transmit_w=1e-3)), "it is infeasible"),
        (model.solve(), "do not prove"),
    ]:
        with pytest.raises(co.InputError, match=reason):
            _ = solution.gradient
