"""`cran-opt run`: one policy on one scenario."""

import os
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from cran_opt.catalogue import BUILT_IN
from cran_opt.cli.main import SOLVER_FAILED
from cran_opt.cli.shared_options import (
    notify,
    on_failure_option,
    quiet_option,
    set_option,
    solve_options,
    workers_option,
)

if TYPE_CHECKING:
    from cran_opt.results.result import Result
    from cran_opt.runs.job import Job


@click.command("run")
@click.argument("source", metavar="[SCENARIO]", default="paper")
@click.option(
    "--policy",
    default="cmab",
    show_default=True,
    metavar="P",
    help=f"{', '.join(BUILT_IN)}, or your own as FILE.py:CLASS.",
)
@click.option(
    "--seed", type=int, default=0, show_default=True, metavar="S", help="Fixes every random draw."
)
@set_option
@solve_options
@on_failure_option
@click.option(
    "--reward", metavar="FILE.py:FUNCTION", help="Your own reward, in place of equation (17)."
)
@click.option(
    "--baseline/--no-baseline",
    default=True,
    show_default=True,
    help="Compare with buying nothing ahead. It takes up to one more solve a frame.",
)
@click.option("--terminals", is_flag=True, help="Also write each terminal's links, SINR, harvest.")
@workers_option
@click.option(
    "--out",
    metavar="DIR",
    help="The folder for the tables and the plot.  [default: runs/SCENARIO-POLICY-seedS]",
)
@quiet_option
def command(
    source: str,
    policy: str,
    seed: int,
    overrides: dict[str, Any],
    reward: str | None,
    baseline: bool,
    terminals: bool,
    workers: int | None,
    out: str | None,
    quiet: bool,
    **solver_keywords: Any,
) -> None:
    """Run a policy on a scenario, print a summary, and save the tables and a plot.

    SCENARIO is a TOML file, or one of paper (the default), small, daily and dense. If the run is
    interrupted or killed, the same command resumes it.

    \b
    Examples:
      cran-opt run
      cran-opt run paper --set learning.slots=10 --seed 3 --out short
      cran-opt run small --solver zf --on-failure skip
      cran-opt run --policy fixed --set 'policy.packages=[0, 8, 10]'
    """
    from concurrent.futures import BrokenExecutor

    from cran_opt.files.atomic import replacing
    from cran_opt.files.folder import as_folder
    from cran_opt.files.ownership import is_replaceable
    from cran_opt.policy_lookup import find_policies
    from cran_opt.results.run_folder import PLOT, PLOT_MARK, is_our_plot
    from cran_opt.runs.job import Job
    from cran_opt.runs.run import execute
    from cran_opt.runs.solve_error import SolveError
    from cran_opt.scenarios import loading
    from cran_opt.usercode.importing import from_file
    from formulations.options import SolveOptions

    scenario = loading.scenario(source, overrides)
    job = Job(
        scenario=scenario,
        policy=find_policies([policy], scenario.policy)[0],
        seed=seed,
        options=SolveOptions.of(**solver_keywords),
        reward=None if reward is None else from_file(reward),
        baseline=baseline,
        terminals=terminals,
    )
    try:
        if out is None:
            folder, result = _in_a_default_folder(job, workers, progress=not quiet)
        else:
            folder = as_folder(out)
            result = execute(job, workers, folder, progress=not quiet)
    except SolveError as error:
        notify(f"Error: {error}")
        raise click.exceptions.Exit(SOLVER_FAILED) from None
    except BrokenExecutor:
        notify(
            "Error: A worker process died, perhaps for lack of memory. "
            "The same command resumes the run; try it with fewer --workers."
        )
        raise click.exceptions.Exit(SOLVER_FAILED) from None
    click.echo(result.summary())
    if not is_replaceable(folder / PLOT, lambda _: is_our_plot(folder)):
        click.echo(f"\nThe tables are in {folder}. The {PLOT} that was there is left as it is.")
        return
    with replacing(folder / PLOT) as temporary:
        result.plot().savefig(temporary, dpi=120, metadata={"Software": PLOT_MARK})
    click.echo(f"\nThe tables and {PLOT} are in {folder}")


def _in_a_default_folder(job: "Job", workers: int | None, progress: bool) -> tuple[Path, "Result"]:
    """The first of `name`, `name-2`, ... that is free, or holds this very run unfinished."""
    from cran_opt.runs.resuming import ChangedRunError
    from cran_opt.runs.run import execute

    name = re.sub(r"[^\w-]+", "_", f"{job.scenario.name[:80]}-{job.policy.name[:80]}")
    identity, count = job.identity(), 0
    while True:
        count += 1
        folder = Path("runs", f"{name}-seed{job.seed}{f'-{count}' if count > 1 else ''}")
        if _may_go_on_in(folder, identity):
            try:
                return folder, execute(job, workers, folder, progress)
            except ChangedRunError:
                notify(f"The unfinished run in {folder} would now go on otherwise. It is kept.")


def _may_go_on_in(folder: Path, identity: dict[str, Any]) -> bool:
    from cran_opt.results import run_folder as folders
    from cran_opt.runs.resuming import obstacles
    from formulations.errors import InputError

    try:
        held = folders.stored_identity(folder) if os.path.lexists(folder) else None
    except InputError:  # it is not ours
        return False
    return not held or not (folders.is_finished(held) or obstacles(held, identity))
