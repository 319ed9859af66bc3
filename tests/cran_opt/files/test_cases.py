import json
import subprocess
import sys

import numpy as np
import pytest

from cran_opt import Constraint, InputError, read_case, write_case
from cran_opt.files.case_files import MAX_BYTES
from tests.helpers import DATA, case_path, reference_case

TOY = case_path("two-rrh-toy").read_text()


def read(tmp_path, content):
    path = tmp_path / "case.json"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_case(path)


def test_a_row_of_the_file_is_h_itself():
    stored = json.loads(case_path("small").read_text())["information"]["channel"]
    expected = np.array(stored["re"]) + 1j * np.array(stored["im"])
    assert np.array_equal(reference_case("small").channel, expected)


def test_every_case_is_written_and_read_back_exactly(tmp_path):
    small = reference_case("small")
    row = small.channel[0]
    cases = [
        *map(read_case, (DATA / "cases").glob("*.json")),
        small.replace(
            fronthaul_bps_hz=[np.inf, 7, 1 / 3],
            allowed_links=np.eye(3),
            constraints=[Constraint(np.outer(row, row.conj()), 1e-9, 'a "café"')],
        ),
        small.replace(channel=[], noise_w=1, sinr=1, allowed_links=None),
    ]
    assert len(cases) > 20
    for case in cases:
        write_case(case, tmp_path / "case.json")
        assert read_case(tmp_path / "case.json") == case
        assert "Infinity" not in (tmp_path / "case.json").read_text()


@pytest.mark.parametrize(
    "content",
    [
        TOY.replace(", ", ",\r\n").encode("utf-8-sig"),
        TOY.encode("utf-16"),
        TOY.encode("utf-16-be"),
        TOY.upper(),
        TOY.replace('"spot": 1', '"Spot": " 1e0"').replace('"sinr": 1', '"sinr": [1]'),
        TOY.replace("[[1, 0.5]]", "[1, 0.5]").replace("[[0, 0]]", "0"),
        TOY.replace('"rrh": {', '"energy": null, "grid_cap_w": "inf", "rrh": {'),
    ],
)
def test_a_case_as_people_type_it(tmp_path, content):
    assert read(tmp_path, content) == reference_case("two-rrh-toy")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"spot"', '"spott"', "Unknown key 'spott' in prices. Did you mean 'spot'"),
        ('"sinr"', '"sinr_db"', "Did you mean 'sinr'.*Convert the value too"),
        ('"antennas"', '"sinr": 1, "antennas"', "belongs at information.sinr"),
        ('"spot": 1', '"spot": 1, "spot": 2', "'spot' is given twice"),
        ('"spot": 1', '"spot": 1, "SPOT": 2', "prices.spot is given twice"),
        ('"spot": 1, ', "", "prices.spot is missing"),
        ('"spot": 1', '"spot": NaN', "prices.spot is nan"),
        ('"spot": 1', '"spot": true', "prices.spot holds true"),
        ('"spot": 1', '"spot": "1,5"', 'prices.spot holds "1,5"'),
        ('"sell": 0.1', '"sell": [0.1, 2]', r"prices.sell \(entry 2\) is 2.0.*sell > spot"),
        ("[0.2, 1]", "[0.2, 1, 3]", "rrh.renewable_w has 3 values"),
        ("[1, 1]", "[1, 2]", r"information.channel has shape \(1, 2\)"),
        ("[[0, 0]]", "[[0]]", "information.channel.im has"),
        ("[1, 1]", "[1, 1000000000000]", "The limit is 4096"),
        ("[0.2, 1]", "[[[0.2, 1]]]", "nested too deeply"),
        ("case/1", "case/2", "newer.*Upgrade"),
        ("case/1", "scenario/1", "a case file has"),
        ("}}", "},}", "Line 1, column .* not valid JSON"),
    ],
)
def test_an_error_names_the_file_and_its_own_key(tmp_path, old, new, message):
    with pytest.raises(InputError, match=rf"case\.json: .*{message}"):
        read(tmp_path, TOY.replace(old, new))


def test_a_case_that_is_not_unicode_is_refused_with_its_line(tmp_path):
    with pytest.raises(InputError, match=r"Line 2 is not Unicode text\. Save the file as UTF-8"):
        read(tmp_path, '{\n"name": "café"}'.encode("cp1252"))


def test_paths_that_are_not_case_files(tmp_path):
    with (tmp_path / "large").open("wb") as file:
        file.truncate(MAX_BYTES + 1)
    for name, message in (("absent", "does not exist"), ("", "is a folder"), ("large", "64 MiB")):
        with pytest.raises(InputError, match=message):
            read_case(tmp_path / name)


@pytest.mark.parametrize("content", ["my notes", '{"a": 1}', TOY.replace("case/1", "case/2")])
def test_writing_never_replaces_another_kind_of_file(tmp_path, content):
    path = tmp_path / "case.json"
    path.write_text(content)
    with pytest.raises(InputError, match="not a case file"):
        write_case(reference_case("small"), path)
    assert path.read_text() == content


def test_reading_a_case_imports_no_slow_library():
    code = (
        "import sys, cran_opt; cran_opt.read_case(sys.argv[1]); "
        "assert not {'pandas', 'pydantic', 'bs4'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code, case_path("small")], check=True)
