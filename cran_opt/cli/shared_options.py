"""Options that several commands share. Nothing here imports NumPy before a command runs."""

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import click

Command = TypeVar("Command", bound=Callable[..., Any])


def assignments(texts: Iterable[str]) -> dict[str, Any]:
    """`KEY=VALUE` texts as a dictionary. Values are written as in TOML."""
    if not texts:
        return {}
    from cran_opt.scenarios.documents import parse_assignment

    return dict(map(parse_assignment, texts))


set_option = click.option(
    "--set",
    "overrides",
    multiple=True,
    metavar="KEY=VALUE",
    callback=lambda _context, _option, texts: assignments(texts),
    help="Change a scenario value, written as in TOML: --set learning.slots=5. Repeatable.",
)

workers_option = click.option(
    "--workers",
    type=click.IntRange(min=1),
    metavar="W",
    help="How many cores to use. The results are the same for any number.  [default: all]",
)

on_failure_option = click.option(
    "--on-failure",
    default="stop",
    show_default=True,
    metavar="stop|skip",
    help="With skip, a frame whose solve fails is recorded as not served, and the run goes on.",
)

quiet_option = click.option("--quiet", "-q", is_flag=True, help="Show no progress.")

_METHOD_OPTIONS = (
    click.option(
        "--solver",
        default="native",
        show_default=True,
        metavar="X",
        help="native; the heuristics zf, rzf and mrt; or clarabel, ecos, scs or any other solver "
        "that cvxpy has installed.",
    ),
    click.option(
        "--links",
        default="exact",
        show_default=True,
        metavar="M",
        help="How links are fitted to the fronthaul: exact (branch and bound), reweighted or "
        "nearest (heuristics), or all (no fronthaul limit).",
    ),
    click.option(
        "--gap",
        type=float,
        metavar="G",
        help="The relative gap to prove.  [default: 1e-6, or 1e-4 where links are searched]",
    ),
    click.option("--tolerance", type=float, metavar="T", help="The solver's own tolerance."),
    click.option("--max-iterations", type=int, metavar="N", help="The solver's iteration limit."),
    click.option(
        "--solver-option",
        "solver_options",
        multiple=True,
        metavar="KEY=VALUE",
        callback=lambda _context, _option, texts: assignments(texts) or None,
        help="Pass on one of the solver's own options. Repeatable.",
    ),
    click.option("--max-nodes", type=int, metavar="N", help="The link search's limit on nodes."),
    click.option(
        "--link-penalty",
        type=float,
        default=0.0,
        metavar="P",
        help="With --links reweighted: a cost for each link, which steers towards fewer.",
    ),
)


def solve_options(command: Command) -> Command:
    """Add the options that reach the command as the keywords of `SolveOptions.of`."""
    for option in reversed(_METHOD_OPTIONS):
        command = option(command)
    return command


def notify(message: str) -> None:
    """Tell the user something that is not a result."""
    click.echo(message, err=True)
