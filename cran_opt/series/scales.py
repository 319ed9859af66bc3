"""Notice that a file's values are scaled, as under "kWh x 1000". A scale is never applied."""

import re

from cran_opt.series.unit_formats import SCALE_KEY, find_units

_TIMES = r"(?<![^\W\d_])[x×*]\s?(1[0,. ]*0|0[.,]0*1)\b"
_PARTS = "thousands|millions|hundreds|tenths|hundredths"
_BESIDE_A_UNIT = re.compile(
    rf"{_TIMES}|10\^|\b1e-?\d|['’]000|\b000s|{_PARTS}|thousand|million|tausend", re.IGNORECASE
)
_ALONE = re.compile(
    rf"(?-i:(?<!\d)(?<!\d ){_TIMES}(?=\s*($|[)\],;.$€£]|[kMG]?W|[A-Z]{{3}}\b)))|"
    rf"(?<!\d)['’]000|\b000s|(\bin |\()({_PARTS}|tausend|1,?000s)|"
    r"\b(multipl|divide|scale)\w* (\w+ )?by (a factor of )?\d",
    re.IGNORECASE,
)
_FACTOR = r"-?\d[\d.,]*(?:[eE][-+]?\d+)?|[kmMG]|(?i:kilo|mega|milli|thousands?|millions?)"
_PLACE_NAME = re.compile(r"(?i)^[#\s]*(thousand|million)[ _](?!of|us)(?=[a-z])")


def scales_a_unit(text: str) -> bool:
    """Whether text with a unit also has a scale. "Thousand Oaks PV (kW)" has none."""
    place = _PLACE_NAME.match(text)
    if place and all(unit.start != place.end() for unit in find_units(text)):
        text = text[place.end() :]
    return bool(_BESIDE_A_UNIT.search(text))


def scales_values(note: str) -> bool:
    """Whether a note gives a scale, as "In thousands" and "multiplier: 1000" do."""
    field = re.fullmatch(rf"(.*?[^\W\d_])[\s:=]+({_FACTOR})", note.strip())
    if field and SCALE_KEY.search(field[1]):
        is_exponent = re.search("(?i)power.?of.?ten|exponent", field[1])
        neutral = r"0([.,]0+)?" if is_exponent else r"1([.,](?!000$)0+)?"  # 1,000 is not 1
        return not re.fullmatch(neutral, field[2])
    return bool(_ALONE.search(note))
