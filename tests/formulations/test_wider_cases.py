"""The reference cases with flows, channel errors and sleep."""

import pytest

import cran_opt as co
from benchmarks.checking import broken, faults
from tests.helpers import WIDER, installed, reference_case

SMALL = [
    *("generator-under-a-cap", "infeasible-small-generator", "sharing-lossless", "errors-small"),
    *("sleep-six", "sleep-in-the-sun", "sleep-with-energy-terminals", "sleep-errors-and-flows"),
]


@pytest.mark.parametrize(
    ("name", "solver"),
    [(name, "native") for name in WIDER]
    + [(name, each) for name in SMALL for each in installed("clarabel", "ecos")]
    + [(name, "cvxopt") for name in SMALL[:4]]
    + [
        (name, each)
        for name in ("infeasible-errors", "sleep-and-fronthaul")
        for each in installed("ecos")
    ],
)
def test_they_are_proven(name, solver):
    found = co.solve(case := reference_case(name), solver)
    assert found.status == WIDER[name]["status"]
    if found.status == "optimal":
        assert -1e-6 <= (found.cost - WIDER[name]["cost"]) / found.scale <= found.gap + 1e-7
        assert list(broken(case, found)) == []
    if "fronthaul" not in name and "sleep" not in name:  # those have too many sets to enumerate
        assert faults(case, found) == []


@pytest.mark.parametrize("name", WIDER)
def test_they_are_written_and_read_back(name, tmp_path):
    co.write_case(case := reference_case(name), tmp_path / "case.json")
    assert co.read_case(tmp_path / "case.json") == case
    assert case != case.replace(flows=(), error_variance=None, sleep_w=None)
