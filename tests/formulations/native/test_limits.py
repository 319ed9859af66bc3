"""Work stays within `max_nodes` and the free memory, and stops when it is told to."""

import subprocess
import sys
import threading
from itertools import permutations

import pytest

import cran_opt as co
from cran_opt.workers.pool import open_pool
from formulations.native import entry
from formulations.native.solver import NativeSolver
from formulations.search.links_frontier import Frontier
from tests.helpers import AWKWARD, DATA, ROOT, reference_case

FAULTS = DATA / "faults"


def test_an_rrh_with_free_power_and_no_link_leaves_no_gap():
    found = co.solve(co.read_case(FAULTS / "shortcut-leaves-a-gap.json"))
    assert found.status == "optimal" and found.gap < 1e-8


def test_an_empty_tree_is_small_however_many_links_there_are():
    (case,) = co.cases(FAULTS / "many-links.toml")
    assert sum(array.nbytes for array in Frontier(case).tree) < 50e6


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: co.solve(co.cases(FAULTS / "many-links.toml")[0]), "Solving this case.* 5.0 GB"),
        (lambda: co.dataset("paper", 10**6), r"1,000,000 samples.* GB of memory.*start_slot"),
        (lambda: co.cases("paper", 10**6), r"1,000,000 cases.* GB of memory.*start_slot"),
        (lambda: co.solve_many(co.cases("paper", 1) * 300_000), r"solutions of 300,000.* 4.3 GB"),
    ],
)
def test_what_cannot_fit_is_refused_with_its_size(call, words, monkeypatch):
    monkeypatch.setattr("formulations.memory.bytes_free", lambda: 4e9)
    with pytest.raises(co.InputError, match=words):
        call()


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces this limit")
def test_free_memory_is_within_the_limit_on_the_address_space():
    code = (
        "import resource; resource.setrlimit(resource.RLIMIT_AS, (10**8, 10**8));"
        "from formulations.memory import bytes_free; assert 0 < bytes_free() < 10**8"
    )
    subprocess.run([sys.executable, "-c", code], check=True, cwd=ROOT)


def test_a_large_search_returns_to_python_after_each_solve(monkeypatch):
    (case,), drive = (
        co.cases(co.scenario(FAULTS / "long-search.toml", {"network.rrhs": 64})),
        entry.drive,
    )

    def interrupted(*arguments):
        drive(*arguments)
        raise KeyboardInterrupt

    monkeypatch.setattr(entry, "drive", interrupted)
    frontier = Frontier(case)
    frontier.begin(case, 1e-4)
    frontier.allow(10)
    with pytest.raises(KeyboardInterrupt):
        NativeSolver().search(case, frontier, 1e-4)
    assert frontier.solves == 1


def test_leaving_a_pool_ends_the_search_in_its_thread():
    started, left = threading.Event(), threading.Event()

    def search():
        started.set()
        left.wait()
        return co.solve(reference_case("fronthaul"))

    with open_pool(2, threads=True) as pool:
        result = pool.submit(search)
        started.wait()
    left.set()
    with pytest.raises(KeyboardInterrupt):
        result()


def work(solution):
    return solution.counts["solves"] + solution.counts.get("nodes", 0)


@pytest.mark.parametrize("links", ["all", "exact", "nearest"])
def test_max_nodes_bounds_a_sleep_search_with_sharing(links):
    sizes = {"network.rrhs": 16, "terminals.information": 4, "network.sleep_w": 0.2}
    (case,) = co.cases(co.scenario(FAULTS / "long-search.toml", sizes))
    lines = [co.Flow(*pair, max_w=1) for pair in permutations(range(1, 17), 2)]
    found = co.solve(case.replace(flows=lines), links=links, max_nodes=10)
    assert "max_nodes" in found.message and work(found) <= 12  # the last set's bound and links


@pytest.mark.parametrize("max_nodes", [3, 8, 40])
def test_max_nodes_bounds_the_help_that_a_link_search_is_given(max_nodes, monkeypatch):
    monkeypatch.setattr("formulations.search.links_exact.PAUSES", (2,))
    found = co.solve(co.read_case(AWKWARD / "cellfree-64-slow.json"), max_nodes=max_nodes)
    assert "max_nodes" in found.message and work(found) == max_nodes
