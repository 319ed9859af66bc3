"""`cran-opt dataset`: channels and their optimal beams, as one `.npz` file."""

from collections import Counter
from typing import Any

import click

from cran_opt.cli.shared_options import quiet_option, set_option, solve_options, workers_option


@click.command("dataset")
@click.argument("source", metavar="[SCENARIO]", default="paper")
@click.option("--count", type=int, metavar="N", help="The samples.  [default: one for each frame]")
@click.option(
    "--seed", type=int, default=0, show_default=True, metavar="S", help="Fixes the draws."
)
@click.option("--new-layouts", is_flag=True, help="Place the terminals anew for each sample.")
@click.option(
    "--start-slot",
    type=int,
    metavar="T",
    help="The first slot to take, as for a test set from later in a recording.  [default: 1]",
)
@set_option
@solve_options
@workers_option
@click.option("--out", required=True, metavar="FILE.npz", help="The file to write.")
@quiet_option
def command(source: str, overrides: dict[str, Any], quiet: bool, **options: Any) -> None:
    """Draw a scenario's frames, solve each, and save the channels and beams for NumPy.

    \b
    Examples:
      cran-opt dataset paper --count 10000 --links all --out train.npz
      cran-opt dataset paper --count 1000 --seed 1 --new-layouts --out test.npz
      cran-opt dataset recorded.toml --count 1000 --start-slot 501 --out test.npz
    """
    from cran_opt.datasets.dataset import dataset
    from cran_opt.scenarios import loading

    data = dataset(loading.scenario(source, overrides), progress=not quiet, **options)
    counts = ", ".join(f"{n:,} {status}" for status, n in Counter(data["status"]).most_common())
    gaps = data["gap"][data["gap"] >= 0]
    worst = f"; worst gap {gaps.max():.1e}" if len(gaps) else ""
    click.echo(f"{len(data['status']):,} samples: {counts}{worst}\nThey are in {options['out']}")
