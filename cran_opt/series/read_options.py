"""The options of `read_series`, which `cran-opt series` and a scenario's `[series]` share."""

from collections.abc import Mapping
from numbers import Integral, Real
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, PlainValidator, ValidationError, WrapValidator

from cran_opt.files.value_types import Flag, Integer, Keys, T, reason
from formulations.errors import InputError

DateOrder = Literal["dmy", "mdy", "ymd"]
StampPoint = Literal["start", "middle", "end"]
DecimalMark = Literal[".", ","]
Gaps = Literal["error", "interpolate", "previous", "zero"]
Duplicates = Literal["error", "first", "last", "mean"]
FIRST_YEAR, LAST_YEAR = 1900, 2200


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def _text(value: Any) -> str:
    values = _listed(value)
    if len(values) != 1 or not isinstance(values[0], str | Real):
        raise ValueError(f"must be one name or number, not {value!r:.60}.")
    return str(values[0]).strip()


def _column(value: Any) -> str | int:
    text = _text(value)
    is_position = isinstance(_listed(value)[0], Integral) and text.isdigit()
    return int(text) if is_position else text


def _where(value: Any, check: Any) -> Any:
    if isinstance(value, Mapping):
        return check(value)
    filters: dict[str, tuple[str, ...]] = {}
    for item in _listed(value):
        if not isinstance(item, str) or "=" not in item:
            raise ValueError(
                f"is {item!r:.60}, but must pair a column with a value: "
                'where = { PriceArea = "DK1" }, or --where PriceArea=DK1.'
            )
        column, wanted = (part.strip().strip("\"'") for part in item.split("=", 1))
        filters[column] = (*filters.get(column, ()), wanted)
    return filters


def _timezone(value: Any) -> str:
    # str() of a ZoneInfo or a datetime.timezone is its name.
    return str(value) if hasattr(value, "utcoffset") else _text(value)


def _encoding(value: Any) -> str:
    name = _text(value)
    try:
        "a".encode(name)
    except (LookupError, ValueError):
        raise ValueError(
            f"{name!r:.60} is unknown. Use a name such as cp1250 or shift_jis."
        ) from None
    return name


Name = Annotated[str, PlainValidator(_text)]
NameOrPosition = Annotated[str | int, PlainValidator(_column)]
Word = Annotated[T, BeforeValidator(lambda word: _text(word).lower())]
Several = Annotated[tuple[T, ...], BeforeValidator(_listed)]


class SeriesOptions(Keys):
    """How to read one series. `None` leaves the matter to the file. Build one with `of`."""

    column: NameOrPosition | None = None
    time: Annotated[Several[NameOrPosition], Field(min_length=1)] | None = None
    where: Annotated[Mapping[Name, Several[Name]], WrapValidator(_where)] | None = None
    timezone: Annotated[str, PlainValidator(_timezone)] | None = None
    date_order: Word[DateOrder] | None = None
    year: Annotated[Integer, Field(ge=FIRST_YEAR, le=LAST_YEAR)] | None = None
    stamps: Word[StampPoint] | None = None
    decimal: Word[DecimalMark] | None = None
    missing: Several[Name] | None = None
    gaps: Word[Gaps] = "error"
    duplicates: Word[Duplicates] = "error"
    unit: Name | None = None
    sheet: Several[Name] | None = None
    encoding: Annotated[str, PlainValidator(_encoding)] | None = None
    cumulative: Flag | None = None

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> "SeriesOptions":
        """Check options as people type them. `None` is the same as leaving one out."""
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            subject = "" if error.errors()[0]["loc"] else "A series "
            raise InputError(subject + reason(error)) from None

    def given(self) -> dict[str, Any]:
        """The options that are not at their defaults, as TOML values that `of` takes back."""
        fields = SeriesOptions.model_fields
        return {name: _plain(value) for name, value in self if value != fields[name].default}


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, tuple):
        return value[0] if len(value) == 1 else list(value)
    return value
