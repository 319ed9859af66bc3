"""`cran-opt sweep`: every combination of policies, seeds and scenario values."""

import warnings
from typing import TYPE_CHECKING, Any

import click

from cran_opt.cli.main import SOLVER_FAILED
from cran_opt.cli.shared_options import (
    notify,
    on_failure_option,
    quiet_option,
    set_option,
    solve_options,
    workers_option,
)
from formulations.errors import InputError

if TYPE_CHECKING:
    from cran_opt.sweeps.sweep_result import Sweep

_REASONS_SHOWN = 5


@click.command("sweep")
@click.argument("source", metavar="SCENARIO")
@click.option(
    "--policies",
    multiple=True,
    default=["cmab"],
    metavar="P,Q",
    help="Built-in names, or your own as FILE.py:CLASS.  [default: cmab]",
)
@click.option(
    "--seeds",
    type=click.IntRange(min=1),
    default=1,
    show_default=True,
    metavar="N",
    help="Use the seeds 0 to N - 1.",
)
@click.option(
    "--vary",
    multiple=True,
    metavar="'KEY=[A, B]'",
    help="A scenario key, or solver or links, and its values, written as in TOML. Repeatable.",
)
@set_option
@solve_options
@on_failure_option
@click.option("--reward", metavar="FILE.py:FUNCTION", help="As for `run`.")
@click.option("--terminals", is_flag=True, help="Also store each terminal's links, SINR, harvest.")
@workers_option
@click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask scheduler's workers.")
@click.option("--out", required=True, metavar="DIR", help="The folder that keeps the runs.")
@quiet_option
def command(
    source: str,
    policies: tuple[str, ...],
    vary: tuple[str, ...],
    overrides: dict[str, Any],
    reward: str | None,
    quiet: bool,
    **options: Any,
) -> None:
    """Run every combination of policies, seeds and scenario values, and print a summary.

    Each run is stored as it ends. The same command again does only what is missing, and more
    seeds, policies or values extend the sweep. If a run fails, the others go on, and the exit code
    is 1.

    \b
    Examples:
      cran-opt sweep paper --policies cmab,forecast,none --seeds 20 --out study
      cran-opt sweep small --vary 'terminals.sinr_db=[5, 10, 15]' --seeds 5 --out sinr
      cran-opt sweep paper --seeds 1000 --scheduler tcp://127.0.0.1:8786 --out large
    """
    from cran_opt.scenarios import loading
    from cran_opt.sweeps.sweep import FailedRunsWarning, sweep
    from cran_opt.usercode.importing import from_file

    warnings.simplefilter("ignore", FailedRunsWarning)
    done = sweep(
        loading.scenario(source, overrides),
        ",".join(policies),
        vary=_varied(vary, overrides),
        reward=None if reward is None else from_file(reward),
        progress=not quiet,
        **options,
    )
    click.echo(f"{done}\n\nThe tables are in {options['out']}")
    if len(done.failed):
        _report_failures(done)
        raise click.exceptions.Exit(SOLVER_FAILED)


def _varied(assignments: tuple[str, ...], overrides: dict[str, Any]) -> dict[str, list[Any]]:
    from cran_opt.scenarios.documents import parse_assignment
    from cran_opt.scenarios.layers import normalised_key
    from cran_opt.sweeps.combinations import set_same_value

    varied: dict[str, list[Any]] = {}
    for key, values in map(parse_assignment, assignments):
        if not isinstance(values, list):
            raise InputError(f"--vary needs a list in brackets, as in '{key}=[A, B]'.")
        other_keys = map(normalised_key, [*varied, *overrides])
        if any(set_same_value(normalised_key(key), other) for other in other_keys):
            raise InputError(f"{key} is given twice, by --vary or --set. Give it once.")
        varied[key] = values
    return varied


def _report_failures(done: "Sweep") -> None:
    from cran_opt.sweeps.labels import describe_labels

    failed = done.failed
    notify(f"Error: {len(failed):,} of {len(done.runs):,} runs failed.")
    for row in failed.drop_duplicates("reason").head(_REASONS_SHOWN).to_dict("records"):
        labels = {key: row[key] for key in (*done.varied, "policy", "seed")}
        notify(f"  {describe_labels(labels)}: {row['reason']}")
    notify("The table `runs` has every reason. The same command tries those runs again.")
