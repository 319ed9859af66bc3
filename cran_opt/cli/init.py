"""`cran-opt init`: write a commented scenario to start from."""

import os
import shlex
from importlib.resources import files
from pathlib import Path

import click

from cran_opt.files.atomic import write_text
from cran_opt.files.ownership import require_replaceable


@click.command("init")
@click.argument("file", default="scenario.toml", type=click.Path(allow_dash=True))
def command(file: str) -> None:
    """Write a commented scenario to FILE (scenario.toml), or to standard output for `-`.

    It starts out equal to the built-in `paper`. A file that exists is never replaced.
    """
    template = files("cran_opt.scenarios").joinpath("template.toml").read_text(encoding="utf-8")
    if file == "-":
        click.echo(template, nl=False)
        return
    path = Path(file)
    if os.path.isdir(path):
        path /= "scenario.toml"
    elif not path.suffix:
        path = path.with_suffix(".toml")  # a bare name could be taken for a built-in scenario
    require_replaceable(path, fault="exists already", remedy="choose another name")
    write_text(path, template)
    click.echo(f"Wrote {path}. Edit it, then: cran-opt run {shlex.quote(str(path))}")
