"""`Case.replace` with other numbers of terminals and RRHs."""

import numpy as np
import pytest

import cran_opt as co

GIVEN = {"noise_w": 1, "sinr": 2, "max_transmit_w": 9, "error_variance": 0.01, "sleep_w": 0}
GIVEN |= {"price_ahead": 0.5, "price_spot": 1, "price_sell": 0.2}
SHAPES = [
    {"antennas": [2] * rrhs, "channel": np.ones((information, 2 * rrhs))}
    | {"energy_channel": np.ones((energy, 2 * rrhs))}
    for rrhs, information, energy in [(2, 3, 2), (2, 2, 2), (2, 4, 3), (3, 3, 0), (1, 1, 1)]
]


@pytest.mark.parametrize("before", SHAPES)
@pytest.mark.parametrize("after", SHAPES)
def test_defaults_and_single_numbers_follow_the_new_shape(before, after):
    case = co.Case(**before, **GIVEN, min_harvest_w=0.1)
    assert case.replace(**after, min_harvest_w=0.1) == co.Case(**after, **GIVEN, min_harvest_w=0.1)


def test_a_drawn_case_takes_fewer_terminals_and_an_empty_one_takes_some():
    (case,) = co.cases("small", 1)
    assert co.solve(case.replace(channel=case.channel[:2])).links.shape == (3, 2)
    empty = case.replace(channel=[])
    assert empty.replace(channel=case.channel, noise_w=case.noise_w, sinr=case.sinr) == case


def test_values_that_differ_are_not_guessed():
    case = co.Case(**SHAPES[0], **GIVEN, min_harvest_w=0.1, allowed_links=[[1, 0, 1], [1, 1, 1]])
    with pytest.raises(co.InputError, match=r"allowed_links has shape \(2, 3\)"):
        case.replace(**SHAPES[1])
    with pytest.raises(co.InputError, match="needs min_harvest_w"):
        co.Case(**SHAPES[3], **GIVEN).replace(**SHAPES[0])
