"""Mistakes that published beamforming code makes, tried on every solver."""

import os
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import pytest

import cran_opt as co
from formulations.registry import get_solver
from tests.helpers import AWKWARD, EXPECTED, ROOT, installed, reference_case

SOLVERS = installed("native", "clarabel", "ecos", "scs", "cvxopt")
every_solver = pytest.mark.parametrize("solver", SOLVERS)
SMALL = reference_case("small")


def assert_solves_like_small(case, solver):
    solution = co.solve(case, solver)
    assert solution.status == "optimal"
    assert solution.cost == pytest.approx(EXPECTED["small"]["cost"], abs=1e-6 * solution.scale)


@every_solver
def test_units_do_not_matter(solver):
    tiny = SMALL.replace(
        channel=SMALL.channel * 1e-6,
        noise_w=SMALL.noise_w * 1e-12,
        energy_channel=SMALL.energy_channel * 1e-6,
        min_harvest_w=SMALL.min_harvest_w * 1e-12,
    )
    assert_solves_like_small(tiny, solver)


@every_solver
def test_a_phase_on_each_antenna_does_not_matter(solver):
    turn = np.exp(2j * np.pi * np.random.default_rng(0).random(9))
    turned = SMALL.replace(channel=SMALL.channel * turn, energy_channel=SMALL.energy_channel * turn)
    assert_solves_like_small(turned, solver)


@every_solver
def test_real_channels(solver):
    real = SMALL.replace(channel=SMALL.channel.real, energy_channel=SMALL.energy_channel.real)
    solution = co.solve(real, solver)
    assert solution.status == "optimal"
    assert solution.cost == pytest.approx(co.solve(real).cost, abs=2e-6 * solution.scale)


@every_solver
def test_an_answer_does_not_depend_on_earlier_solves(solver):
    # No other test has this shape, so the first solve compiles and the third does not.
    a = SMALL.replace(
        energy_channel=SMALL.energy_channel[1:], min_harvest_w=1e-9, harvest_efficiency=0.5
    )
    b = a.replace(channel=a.channel[::-1], ahead_w=0.3, sinr=3.0)
    first, other, again = (co.solve(case, solver) for case in (a, b, a))
    assert first.status == other.status == "optimal"
    assert first.cost != other.cost
    assert (first.cost, first.lower_bound) == (again.cost, again.lower_bound)
    assert first.beams.tobytes() == again.beams.tobytes()
    assert first.energy_beams.tobytes() == again.energy_beams.tobytes()


@every_solver
def test_an_iteration_limit_is_obeyed_and_does_not_stick(solver):
    stopped = co.solve(SMALL, solver, max_iterations=2)
    assert stopped.status in ("failed", "feasible")
    assert stopped.lower_bound <= EXPECTED["small"]["cost"]
    assert_solves_like_small(SMALL, solver)


class Panic(BaseException):
    """As from Rust: not an Exception."""


@every_solver
def test_a_panic_is_a_failure(solver, monkeypatch):
    def panic(*_, **__):
        raise Panic("index out of bounds")

    inside = {
        "native": "formulations.native.solver.NativeSolver.solve_fixed",
        "clarabel": "clarabel.DefaultSolver",
        "ecos": "ecos.solve",
        "scs": "scs.solve",
        "cvxopt": "cvxopt.solvers.conelp",
    }
    with monkeypatch.context() as patch:
        patch.setattr(inside[solver], panic)
        solution = co.solve(SMALL, solver)
    assert solution.status == "failed"
    assert "index out of bounds" in solution.message
    assert_solves_like_small(SMALL, solver)


SOLVE_UNTIL_INTERRUPTED = """
import signal, sys
import cran_opt as co
from tests.helpers import reference_case

signal.signal(signal.SIGINT, signal.default_int_handler)
case = reference_case("more-terminals-than-antennas")
for solver in sys.argv[1:]:
    co.solve(case, solver, max_iterations=2)
    for _ in range(2):
        try:
            print("solving", file=sys.stderr, flush=True)
            while True:
                co.solve(case, solver)
        except KeyboardInterrupt:
            pass
"""


@pytest.mark.skipif(os.name != "posix", reason="sends SIGINT")
def test_ctrl_c_stops_every_solver():
    """ECOS and SCS catch the signal themselves. One that they swallowed would hang the child."""
    get_solver("native").solve_fixed(SMALL, SMALL.allowed_links)  # compiled before the clock starts
    command = [sys.executable, "-c", SOLVE_UNTIL_INTERRUPTED, *SOLVERS]
    with subprocess.Popen(command, cwd=ROOT, stderr=subprocess.PIPE, text=True) as child:
        watchdog = threading.Timer(120, child.kill)
        watchdog.start()
        interrupts = 0
        for line in child.stderr:
            if line == "solving\n":
                time.sleep(0.1)
                child.send_signal(signal.SIGINT)
                interrupts += 1
        watchdog.cancel()
    assert (child.returncode, interrupts) == (0, 2 * len(SOLVERS))


@pytest.mark.parametrize("links", ["exact", "all"])
@pytest.mark.parametrize("name", ["identical-0db", "identical-0db-1kw"])
def test_targets_at_the_very_limit_of_interference_are_proven_infeasible(name, links):
    solution = co.solve(co.read_case(AWKWARD / f"{name}.json"), links=links)
    assert (solution.status, "SINR" in solution.message) == ("infeasible", True)


def test_a_link_search_names_the_constraint_that_a_solvers_beams_broke():
    class NoEnergyBeams:
        def solve_fixed(self, case, links):
            plain = case.replace(energy_channel=None, min_harvest_w=None, harvest_efficiency=1)
            return co.Answer(beams=get_solver("native").solve_fixed(plain, links).beams)

    solution = co.solve(reference_case("fronthaul"), NoEnergyBeams(), max_nodes=50)
    assert (solution.status, "harvest" in solution.message) == ("failed", True)
