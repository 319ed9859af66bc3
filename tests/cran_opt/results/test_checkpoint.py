"""A checkpoint states the types of its rows, so it outlives a change to them."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.lib.recfunctions import repack_fields

import cran_opt as co
from cran_opt.results import checkpoint
from tests.cran_opt.runs.rigs import Wrapped, raising, small


@pytest.fixture(scope="module")
def record(tmp_path_factory):
    """The first slot of a run that was stopped in its second."""
    folder = tmp_path_factory.mktemp("stopped")
    scenario = small()
    solver = Wrapped(raising(KeyboardInterrupt, on=co.run(scenario, "none").case(2)))
    with pytest.raises(KeyboardInterrupt):
        co.run(scenario, "none", solver=solver, workers=1, out=folder)
    [file] = folder.glob("*checkpoint*")
    [first] = checkpoint.read(file)
    return first


def test_fields_are_matched_by_name_and_a_missing_one_is_zero(record, tmp_path):
    kept = [name for name in reversed(record.trials.dtype.names) if name != "cost"]
    older = replace(record, trials=repack_fields(record.trials[kept]))
    checkpoint.append(tmp_path / "slots", older)

    [read] = checkpoint.read(tmp_path / "slots")
    assert read.trials.dtype == record.trials.dtype
    for name in kept:
        np.testing.assert_array_equal(read.trials[name], record.trials[name])
    assert record.trials["cost"].all()
    assert not read.trials["cost"].any()


def test_a_line_that_a_crash_cut_short_is_left_out(record, tmp_path):
    file = tmp_path / "slots"
    for slot in (1, 2):
        checkpoint.append(file, replace(record, slot=slot))
    assert [each.slot for each in checkpoint.read(file)] == [1, 2]
    file.write_bytes(file.read_bytes()[:-20] + b"\n")
    assert [each.slot for each in checkpoint.read(file)] == [1]
