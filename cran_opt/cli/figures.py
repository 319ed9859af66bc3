"""`cran-opt figures`: rebuild the figures, their tables and their page."""

from pathlib import Path, PurePath
from typing import TYPE_CHECKING, Any

import click

from cran_opt.cli.main import SOLVER_FAILED
from cran_opt.cli.shared_options import notify, quiet_option, set_option, workers_option

if TYPE_CHECKING:
    from cran_opt.scenarios.scenario import Scenario

_EXAMPLE = Path("examples/dk1.toml")
_REASONS_SHOWN = 5
_MOST_SEEDS = 1000


class _FiguresCommand(click.Command):
    """Its help lists the figures. Only that help imports them, so the other commands start fast."""

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        from cran_opt.studies.contents import ENTRIES

        with formatter.section("Figures and tables"):
            formatter.write_dl(
                [(f"{entry.number or '':>2} {entry.name}", entry.title) for entry in ENTRIES]
            )


@click.command("figures", cls=_FiguresCommand)
@click.argument("names", nargs=-1, metavar="[NAME]...")
@click.option(
    "--scenario",
    "source",
    default="paper",
    show_default=True,
    metavar="SCENARIO",
    help="A built-in name or a TOML file, for the figures that have none of their own.",
)
@set_option
@click.option(
    "--policy",
    "added",
    multiple=True,
    metavar="FILE.py:CLASS",
    help="Add a policy of your own to the comparisons. Repeatable.",
)
@click.option(
    "--dk1",
    metavar="FILE",
    help=f"The scenario of the DK1 study.  [default: {_EXAMPLE.as_posix()}, if it has its data]",
)
@click.option(
    "--seeds",
    type=click.IntRange(1, _MOST_SEEDS),
    metavar="N",
    help="Use the seeds 0 to N - 1 in every figure but those on DK1.",
)
@click.option("--quick", is_flag=True, help="Few slots and seeds: a preview, in a minute or two.")
@click.option(
    "--style",
    type=click.Choice(["wide", "ieee"], case_sensitive=False),
    default="wide",
    show_default=True,
    help="Two columns of a page, or one of 3.5 inches with 8-point type.",
)
@click.option(
    "--out",
    metavar="DIR",
    help="The folder. Without it they go to results, where a figure that was drawn with other "
    "options is not replaced.",
)
@workers_option
@click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask scheduler's workers.")
@quiet_option
def command(
    names: tuple[str, ...],
    source: str,
    overrides: dict[str, Any],
    added: tuple[str, ...],
    dk1: str | None,
    seeds: int | None,
    quick: bool,
    style: str,
    out: str | None,
    quiet: bool,
    **running: Any,
) -> None:
    """Draw each figure as a PNG and a PDF, with its data as a CSV, and a README that shows them.

    The NAME `paper` draws the first four below, which answer the paper's own questions, in a few
    minutes. With no NAME or number, it makes them all, which takes far longer.

    The runs are kept in DIR/runs and shared, so the same command resumes, or only redraws. A file
    that this command did not write is never replaced.

    \b
    Examples:
      cran-opt figures paper
      cran-opt figures --quick --out preview
      cran-opt figures cost regret --scenario mine.toml --policy mine.py:Mine --out mine
    """
    from cran_opt.files.folder import as_folder
    from cran_opt.scenarios import loading
    from cran_opt.studies import contents, rebuild
    from cran_opt.studies.common.request import Request
    from cran_opt.studies.page import PAGE

    entries, folder = contents.chosen(names), as_folder("results" if out is None else out)
    request = Request(
        scenario=loading.scenario(source, overrides),
        quick=quick,
        seeds=seeds,
        added=added,
        dk1_scenario=_dk1(dk1) if any(entry.needs_dk1 for entry in entries) else None,
    )
    options = {}
    if _described(request.scenario) != _described(loading.scenario("paper")):
        options["--scenario"] = _described(request.scenario)
    if dk1 and request.dk1_scenario:
        options["--dk1"] = _described(request.dk1_scenario)
    if added:
        options["--policy"] = ", ".join(sorted(PurePath(each).name for each in added))
    if seeds:
        options["--seeds"] = str(seeds)
    if quick:
        options["--quick"] = ""
    if style != "wide":
        options["--style"] = style
    report = rebuild.build(
        entries,
        request,
        folder,
        options=options,
        replaces_others=out is not None,
        style=style,
        progress=not quiet,
        **running,
    )
    for entry in report.written:
        click.echo(folder / entry.files[0])
    click.echo(f"See {folder / PAGE}")
    for name, reason in report.skipped.items():
        notify(f"Skipped {name}: {reason}.")
    if report.failures:
        notify("Error: runs failed, and their seeds are left out. The same command tries again.")
        for run, reason in list(report.failures.items())[:_REASONS_SHOWN]:
            notify(f"  {run}: {reason}")
        raise click.exceptions.Exit(SOLVER_FAILED)


def _described(scenario: "Scenario") -> str:
    """By its values too, which `--set` or an edit to its file may change under the same name."""
    return f"{scenario.name} (values {scenario.fingerprint()[:8]})"


def _dk1(given: str | None) -> "Scenario | None":
    """The scenario given, or else the example's, if the user has fetched its data."""
    from cran_opt.scenarios import loading

    if given is None and not (_EXAMPLE.is_file() and any(_EXAMPLE.parent.glob("data/energinet*"))):
        return None
    return loading.scenario(_EXAMPLE if given is None else given)
