"""The functions that pass options on to `solve` refuse one that it does not have."""

import pytest

import cran_opt as co


@pytest.mark.parametrize(
    ("function", "arguments"),
    [
        (co.run, ["small"]),
        (co.sweep, ["small", "none", 1]),
        (co.Simulation, ["small"]),
        (co.dataset, ["small"]),
        (co.solve_many, [[]]),
    ],
)
def test_a_mistyped_keyword_is_refused_with_the_nearest_name(function, arguments):
    with pytest.raises(co.InputError, match=r"has no option 'max_node'.*max_nodes"):
        function(*arguments, max_node=5)
