"""`cran-opt series`: show how a file is understood, and the TOML that reads it so."""

import os
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

import click
import tomli_w

from cran_opt.series.read_options import (
    DateOrder,
    DecimalMark,
    Duplicates,
    Gaps,
    SeriesOptions,
    StampPoint,
)
from cran_opt.series.units import is_amount

if TYPE_CHECKING:
    from cran_opt.series.reading import Reading

_UTC = "%Y-%m-%dT%H:%M:%SZ"


def _choice(flag: str, words: Any, text: str) -> Any:
    return click.option(flag, metavar=f"[{'|'.join(get_args(words))}]", help=text)


@click.command("series")
@click.argument("file")
@click.option("--column", metavar="C", help="The values, by name or by position from 1.")
@click.option(
    "--time", metavar="T", multiple=True, help="The column of times. Repeat it for several."
)
@click.option("--where", metavar="COLUMN=VALUE", multiple=True, help="The rows to keep.")
@click.option(
    "--timezone", metavar="Z", help="The clock of times with no offset: Europe/Berlin, UTC-6."
)
@_choice("--date-order", DateOrder, "The order in dates such as 01/02/24.")
@click.option("--year", metavar="YEAR", help="The year in which to place a typical year.")
@_choice("--stamps", StampPoint, "The point of its interval that a time marks.")
@_choice("--decimal", DecimalMark, "The decimal mark, for numbers such as 1,234.")
@click.option("--missing", metavar="CELL", multiple=True, help="A cell that means no value: -999.")
@_choice("--gaps", Gaps, "How to fill steps that have no value.")
@_choice("--duplicates", Duplicates, "Which value to keep where a time repeats.")
@click.option("--unit", metavar="UNIT", help="The values' unit, in place of the file's.")
@click.option(
    "--sheet", metavar="NAME", multiple=True, help="A sheet or its position, or a path in JSON."
)
@click.option("--encoding", metavar="NAME", help="If the text is not Unicode or Windows-1252.")
@click.option(
    "--cumulative/--no-cumulative", default=None, help="Whether the values are a running total."
)
def command(file: str, **given: Any) -> None:
    """Show how FILE is understood, and the TOML to paste into a scenario.

    FILE is CSV, TSV, xlsx, Parquet or JSON, as it was downloaded. Start with no options: where
    the file leaves a choice, the message names the option that settles it.
    """
    from cran_opt.series.even_steps import GapError
    from cran_opt.series.reading import load_series

    options = SeriesOptions.of({name: value for name, value in given.items() if value != ()})
    try:
        reading = load_series(file, options)
    except GapError:
        # Gaps are an error, but the rest of what was understood helps to explain them.
        filled = load_series(file, options.model_copy(update={"gaps": "zero"}))
        click.echo(_summary(filled, options))
        raise
    click.echo(f"{_summary(reading, options)}\n\n{_toml(file, reading, options)}")


def _summary(reading: "Reading", options: SeriesOptions) -> str:
    from cran_opt.series.even_steps import step_text

    series = reading.series
    is_filled = options.gaps != "error"
    values = series if is_filled else series.drop(reading.gaps)
    gaps = _some([f"{time:{_UTC}}" for time in reading.gaps[:3]], len(reading.gaps))
    clock = reading.timezone or "with offsets from UTC"
    lines = {
        "column": series.name,
        "unit": reading.unit or "not stated (set it with --unit)",
        "time": f"{', '.join(map(str, reading.time))} ({clock}; the interval's {reading.stamps})",
        "step": step_text(int(reading.step.total_seconds())),
        "range": f"{series.index[0]:{_UTC}} to {series.index[-1]:{_UTC}} (interval starts)",
        "rows": len(values),
        "gaps": gaps + (f", filled by {options.gaps!r}" if is_filled and len(reading.gaps) else ""),
        "mean": f"{values.mean():.9g} (from {values.min():.9g} to {values.max():.9g})",
    }
    if reading.longest_step > reading.step:
        longest = step_text(int(reading.longest_step.total_seconds()))
        how = (
            "spread" if options.cumulative or is_amount(reading.unit, str(series.name)) else "held"
        )
        lines["step"] = f"{lines['step']} (values for steps of up to {longest} are {how})"
    if options.cumulative:
        lines["column"] = f"{series.name}, a running total, in each step"
    if len(reading.merged):
        times = [f"{time:{_UTC}}" for time in reading.merged[:3]]
        lines["merged"] = f"{_some(times, len(reading.merged))}, by {options.duplicates!r}"
    if reading.trimmed:
        lines["trimmed"] = f"{reading.trimmed}, with no value, at the start or the end"
    if reading.skipped:
        lines["skipped"] = f"{_some(reading.skipped[:3], len(reading.skipped))}, with no time"
    return "\n".join(f"{name:<8} {text}" for name, text in lines.items())


def _some(firsts: list[str], count: int) -> str:
    if not count:
        return "none"
    return f"{count} ({', '.join(firsts)}{', ...' if count > len(firsts) else ''})"


def _toml(file: str, reading: "Reading", options: SeriesOptions) -> str:
    settled = options.model_copy(update={"column": reading.column, "time": reading.time})
    entries = {"file": Path(os.path.expanduser(file)).resolve().as_posix(), **settled.given()}
    words = re.findall("[a-z0-9]+", re.split(r"[(\[]", str(reading.series.name))[0].lower())
    name = "_".join(words) if words and words[0][0].isalpha() else "values"
    return tomli_w.dumps({"series": {name: entries}}).rstrip()
