"""Other publishers' files, as they were downloaded."""

import json

import numpy as np
import pandas as pd
import pytest

from cran_opt import read_series
from cran_opt.files.channel_files import read_channels
from tests.helpers import shared_data


def expected():
    return json.loads((shared_data() / "expected.json").read_text(encoding="utf-8"))


@pytest.mark.parametrize("find_time", [False, True])
def test_every_file_gives_its_rows_range_mean_and_unit(find_time):
    tables = [entry for entry in expected() if entry["file"].endswith(".csv")]
    assert len(tables) >= 11
    for entry in tables:
        has_two_clocks = entry["file"].startswith("ninja")
        means = {entry["value_column"]: entry["mean"], **entry.get("other_means", {})}
        for column, mean in means.items():
            series = read_series(
                shared_data() / entry["file"],
                column,
                None if find_time and not has_two_clocks else entry["time_column"],
                entry["filter"],
                entry["timezone"],
                year=None if entry["first_utc"] else 2023,
            )
            assert len(series) == entry["rows"], entry["file"]
            assert series.index[0] == pd.Timestamp(entry["first_utc"] or "2023-01-01T06:00Z")
            assert series.index[-1] == pd.Timestamp(entry["last_utc"] or "2024-01-01T05:00Z")
            assert series.mean() == pytest.approx(mean, abs=1e-6)
            assert series.attrs["step_minutes"] == entry["step_minutes"]
            # "SpotPriceEUR" gives only the currency.
            assert series.attrs["unit"] == ("EUR" if column.endswith("EUR") else entry["unit"])


def test_two_publishers_agree_on_danish_prices_hour_for_hour():
    smard = read_series(shared_data() / "smard_prices_2024.csv", "Dänemark 1", timezone="CET")
    elspot = shared_data() / "energinet_elspot_dk1.csv"
    in_utc = read_series(elspot, "SpotPriceEUR")
    np.testing.assert_allclose(smard, in_utc[smard.index], atol=1e-4)
    # The local column runs newest first through two repeated hours.
    assert read_series(elspot, "SpotPriceEUR", "HourDK", None, "Europe/Copenhagen").equals(in_utc)


def test_measured_channels():
    entry = next(entry for entry in expected() if entry["file"].endswith(".mat"))
    channels = read_channels(shared_data() / entry["file"], ["terminal", "antenna", "frame"])
    assert channels.shape == (1773, 4, 4)
    assert np.mean(np.abs(channels) ** 2) == pytest.approx(entry["mean"], abs=1e-6)
    for place, (real, imaginary) in entry["samples"].items():
        terminal, antenna, frame = json.loads(place)
        assert channels[frame, terminal, antenna] == complex(real, imaginary)
