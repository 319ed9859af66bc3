"""`cran-opt compare`: the same cases through several solvers and link modes."""

from typing import Any

import click

from cran_opt.cli.shared_options import assignments, notify, quiet_option, set_option
from formulations.errors import InputError


@click.command("compare")
@click.argument("sources", metavar="[CASE... | SCENARIO]", nargs=-1)
@click.option(
    "--solvers",
    metavar="X,Y",
    help="native, zf, rzf, mrt, clarabel, ecos, scs, or any other that cvxpy has installed.  "
    "[default: native, clarabel, and ecos if it is installed]",
)
@click.option(
    "--links",
    default="exact",
    show_default=True,
    metavar="M,N",
    help="exact, reweighted, nearest or all.",
)
@click.option("--frames", type=int, metavar="N", help="How many frames to draw.  [default: 3]")
@click.option("--seed", default=0, show_default=True, metavar="S", help="The seed of the frames.")
@set_option
@click.option("--gap", type=float, metavar="G", help="The relative gap to prove.")
@click.option("--tolerance", type=float, metavar="T", help="Each solver's own tolerance.")
@click.option("--max-iterations", type=int, metavar="N", help="Each solver's iteration limit.")
@click.option("--max-nodes", type=int, metavar="N", help="The link search's limit on nodes.")
@click.option(
    "--solver-option",
    "options",
    multiple=True,
    metavar="SOLVER.KEY=VALUE",
    help="Pass on one solver's own option: scs.alpha=1.8. Repeatable.",
)
@click.option(
    "--time-limit",
    "time_limit_s",
    default=120.0,
    show_default=True,
    metavar="SECONDS",
    help="For each case, solver and link mode.",
)
@click.option(
    "--memory-limit",
    "memory_limit_gb",
    type=float,
    metavar="GB",
    help="For the solver's process.  [default: 90% of what is free]",
)
@click.option("--out", metavar="DIR", help="A folder for the whole table and its plot.")
@quiet_option
def command(sources: tuple[str, ...], options: tuple[str, ...], quiet: bool, **given: Any) -> None:
    """Compare solvers on case files (.json), or on frames of a scenario (default: small).

    Every answer is audited. Distance is its cost above the best bound that any solver proved,
    relative to the cost of all consumption at the spot price. A solver that fails or passes a
    limit costs one row, and the exit code is still 0.

    \b
    Examples:
      cran-opt compare --out comparison
      cran-opt compare a.json b.json --solvers native,ecos,scs --links all
      cran-opt compare paper --frames 100 --solvers native --links exact,reweighted
    """
    from cran_opt.comparisons.output import PLOT, TABLE, summary
    from cran_opt.comparisons.solvers import compare

    by_solver: dict[str, dict[str, Any]] = {}
    for key, value in assignments(options).items():
        solver, _, name = key.partition(".")
        if not name:
            raise InputError(f"--solver-option {key} needs its solver, as in scs.{key}=...")
        by_solver.setdefault(solver.lower(), {})[name] = value
    if given["solvers"] is None:
        del given["solvers"]
    table = compare(sources or "small", solver_options=by_solver, progress=not quiet, **given)
    click.echo(summary(table))
    if given["out"] is not None:
        notify(f"Wrote {TABLE} and {PLOT} to {given['out']}")
