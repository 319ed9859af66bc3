import tomllib

from click.testing import CliRunner

from cran_opt import read_series
from cran_opt.cli.main import main

TEXT = """Date;Hour;Area;Sun "A" (kW)
15.01.2024;0;Ø;1,5
15.01.2024;1;Ø;-999
15.01.2024;2;Ø;4,5
15.01.2024;3;Ø;
Total;;Ø;6
"""
OPTIONS = ["--where", "area=Ø", "--timezone", "UTC+1", "--missing", "-999"]


def series(tmp_path, *options):
    (tmp_path / "sun.csv").write_text(TEXT, encoding="utf-8")
    return CliRunner().invoke(main, ["series", str(tmp_path / "sun.csv"), *options])


def test_it_prints_what_it_understood_and_toml_that_reads_the_same(tmp_path):
    result = series(tmp_path, *OPTIONS, "--gaps", "interpolate")
    assert result.exit_code == 0, result.output
    summary, toml = result.stdout.split("\n\n", 1)
    lines = dict(line.split(maxsplit=1) for line in summary.splitlines())
    assert (lines["column"], lines["unit"], lines["step"]) == ('Sun "A" (kW)', "kW", "1 hour")
    assert lines["range"].startswith("2024-01-14T23:00:00Z to 2024-01-15T01:00:00Z")
    assert lines["gaps"].startswith("1 (2024-01-15T00:00:00Z)")
    assert lines["mean"].startswith("3 ")
    assert lines["trimmed"].startswith("1,") and "line 6" in lines["skipped"]
    entry = tomllib.loads(toml)["series"]["sun_a"]
    assert read_series(entry.pop("file"), **entry).tolist() == [1.5, 3, 4.5]


def test_gaps_are_shown_and_are_an_error(tmp_path):
    result = series(tmp_path, *OPTIONS)
    assert result.exit_code == 2
    assert "gaps     1 (2024-01-15T00:00:00Z)\nmean     3 " in result.stdout
    assert "[series" not in result.stdout
    assert "set gaps" in result.stderr
