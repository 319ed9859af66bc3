"""How a scenario writes a value that varies, and an entry of `[series]`."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, PlainValidator, TypeAdapter

from cran_opt.files.value_types import (
    Choice,
    Each,
    Flag,
    Integer,
    Text,
    as_float,
    formatted,
    reason,
    single,
    with_formatted_keys,
)
from cran_opt.scenarios.distributions import DISTRIBUTIONS, Distribution
from cran_opt.scenarios.fields import Number, Positive, ScenarioTable
from cran_opt.scenarios.limits import MAX_SLOT_MINUTES
from cran_opt.series.read_options import SeriesOptions
from formulations.errors import suggest

Minutes = Annotated[Integer, Field(ge=1, le=MAX_SLOT_MINUTES)]
SERIES_KINDS = ("file", "values", "distribution", "function")
_read_number = TypeAdapter(Number).validate_python
_Name = Choice[Literal[*DISTRIBUTIONS]]  # type: ignore[valid-type]
_read_name = TypeAdapter[str](_Name).validate_python


class FunctionNote(ScenarioTable):
    """What a saved scenario keeps of a function: its name, and a digest of its code."""

    function: Text
    digest: Text


class TypedSeries(ScenarioTable):
    """A series written out, from the first slot on."""

    values: Each[Number]
    step_minutes: Minutes | None = None
    repeat: Flag = False
    timezone: Text | None = None
    unit: Text | None = None
    rated: Positive | None = None


class FileSeries(BaseModel):
    """A series from a file or from pandas. Its other keys are the options of `read_series`."""

    model_config = ConfigDict(frozen=True, extra="allow")

    file: Text
    rated: Positive | None = None


_TABLES: list[Any] = [TypedSeries, FileSeries, SeriesOptions, FunctionNote, *DISTRIBUTIONS.values()]
SERIES_KEYS = {key for table in _TABLES for key in table.model_fields}


def varying(value: Any) -> Any:
    """Reads a number, a series' name, a table of series and weights, a draw or a function."""
    value = single(value)
    if callable(value):
        return value
    if isinstance(value, str) and as_float(value) is None and "," not in value:
        return formatted(value)
    if not isinstance(value, Mapping):
        return _read_number(value)
    table = with_formatted_keys(value)
    kinds = {key for key in SERIES_KINDS if key in table and as_float(table[key]) is None}
    if "distribution" in kinds:
        return _distribution(table)
    if "function" in kinds:
        return _function_note(table)
    if kinds:  # a number there is the weight of a series with that name
        raise ValueError("holds a series. Put it under [series], and give its name here.")
    weights = {}
    for name, weight in table.items():
        try:
            weights[name] = _read_number(weight)
        except ValueError as error:
            hint = " " + suggest(name, ["distribution"]) if isinstance(weight, str) else ""
            message = f"weighs the series {name!r} by a value that {reason(error)}{hint}"
            raise ValueError(message) from None
    return weights


def series_table(value: dict[str, Any]) -> dict[str, Any]:
    """Reads `[series]`."""
    entries = {}
    for name, entry in with_formatted_keys(value).items():
        if as_float(name) is not None or "," in name:
            raise ValueError(f"cannot have an entry named {name!r}. Choose another name.")
        try:
            entries[name] = _series(entry)
        except ValueError as error:
            raise ValueError(f"entry {name!r}: {reason(error)}") from None
    return entries


def _series(value: Any) -> Any:
    if callable(value):
        return value
    if isinstance(value, str | list):
        value = {"file" if isinstance(value, str) else "values": value}
    table = with_formatted_keys(value) if isinstance(value, Mapping) else {}
    if "distribution" in table:
        return _distribution(table)
    if "function" in table:
        return _function_note(table)
    if "values" in table:
        if table["values"] == []:
            raise ValueError("has no values.")
        return TypedSeries.model_validate(table)
    keys = [*FileSeries.model_fields, *SeriesOptions.model_fields]
    for key in table:
        if key not in keys:
            raise ValueError(f"has no key {key!r:.60}. {suggest(key, [*keys, *SERIES_KINDS[1:3]])}")
    if "file" not in table:
        raise ValueError("needs `file`, `values` or `distribution`.")
    own = {key: table.pop(key) for key in FileSeries.model_fields if key in table}
    return FileSeries.model_validate({**own, **SeriesOptions.of(table).given()})


def _distribution(table: dict[str, Any]) -> Distribution:
    try:
        name = _read_name(table["distribution"])
    except ValueError as error:
        raise ValueError(f"has a distribution that {reason(error)}") from None
    return DISTRIBUTIONS[name].model_validate({**table, "distribution": name})


def _function_note(table: dict[str, Any]) -> FunctionNote:
    if "digest" not in table:
        raise ValueError("names a function. A file never runs code: pass it from Python instead.")
    return FunctionNote.model_validate(table)


Varying = Annotated[Any, PlainValidator(varying)]
