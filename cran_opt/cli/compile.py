"""`cran-opt compile`: fill numba's cache beforehand."""

import click


@click.command("compile")
def command() -> None:
    """Compile the solver and the link search now, so that no run has to.

    Do it when you build an image, or once before a cluster's workers start. The code goes beside
    the package, or to NUMBA_CACHE_DIR if that is set, and suits this kind of processor.
    """
    from formulations.native.solver import NativeSolver, load, smallest_case
    from formulations.search.links_frontier import Frontier, search_with

    load()
    frontier = Frontier(case := smallest_case())
    frontier.begin(case, gap=0.0)
    frontier.allow(1)
    search_with(NativeSolver(), case, frontier)  # as other solvers search
    click.echo("The solver is compiled.")
