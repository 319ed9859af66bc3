"""Short tables are where a guess at the encoding goes wrong."""

import pytest

from cran_opt import InputError
from cran_opt.files.text import decode

WESTERN = ["# £\na = 1\n", "t;Prix (€/MWh);Écart\n" + "1;2;3 €\n" * 50, "time,øre/kWh\n1,2 é\n"]
OTHERS = ["time;−5\n2024-01-01 00:00;75.23\n", "時間,価格\n1,2\n", "Время;Цена\n1;2\n"]
UNICODE = ["utf-8", "utf-8-sig", "utf-16", "utf-32"]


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


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("text", WESTERN + OTHERS)
def test_utf_16_needs_a_byte_order_mark_or_its_name(text, encoding):
    assert decode(f"\ufeff{text}".encode(encoding), "a.csv", "series file") == text
    assert decode(text.encode(encoding), "a.csv", "series file", encoding) == text
    with pytest.raises(InputError, match="UTF-16 with no byte-order mark"):
        decode(text.encode(encoding), "a.csv", "series file")


@pytest.mark.parametrize("data", [b"", b"\xef\xbb\xbf", b"\xff\xfe"])
def test_an_empty_file_is_empty_text(data):
    assert decode(data, "a.csv", "series file") == ""
