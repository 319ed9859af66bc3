"""Short tables are where a guess at the encoding goes wrong."""

import pytest

from cran_opt.files.text import decode

WESTERN = ["# £\na = 1\n", "t;Prix (€/MWh);Écart\n" + "1;2;3 €\n" * 50, "time,øre/kWh\n1,2 é\n"]
OTHERS = ["time;−5\n2024-01-01 00:00;75.23\n", "時間,価格\n1,2\n", "Время;Цена\n1;2\n"]
UNICODE = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]


@pytest.mark.parametrize("encoding", UNICODE)
@pytest.mark.parametrize("text", WESTERN + OTHERS)
def test_unicode_is_read_as_it_was_written(text, encoding):
    assert decode(text.encode(encoding), "a.csv", "series file") == text


@pytest.mark.parametrize("text", WESTERN)
def test_windows_1252_is_read_as_it_was_written(text):
    assert decode(text.encode("cp1252"), "a.csv", "series file") == text


def test_the_numbers_survive_names_in_another_encoding():
    data = "日時,甲の値段\n2023/6/14 0:00,9.5\n".encode("shift_jis")
    assert decode(data, "a.csv", "series file").endswith("\n2023/6/14 0:00,9.5\n")
