"""The `cran-opt` command: it lists the subcommands, and turns errors into exit codes."""

import atexit
import gc
import io
import os
import sys
import warnings
from importlib import import_module
from typing import Any

import click

from cran_opt.usercode.importing import HiddenPackageError, explaining_hidden_bandit
from cran_opt.version import __version__
from cran_opt.workers import ONE_BLAS_THREAD
from formulations.errors import InputError, suggest

SOLVER_FAILED, BAD_INPUT, INFEASIBLE, INTERRUPTED = 1, 2, 3, 130

# The summaries stand here so that `--help` imports no subcommand.
_COMMANDS = {
    "run": "Run a policy on a scenario, and save its tables and a plot.",
    "solve": "Solve one case, and prove how good the answer is.",
    "compare": "Compare solvers on the same cases.",
    "sweep": "Run every combination of policies, seeds and scenario values.",
    "dataset": "Save a scenario's channels with their optimal beams.",
    "figures": "Rebuild the figures and their tables.",
    "series": "Show how a file of prices or supply is understood.",
    "init": "Write a commented scenario to start from.",
    "compile": "Compile the solver now, for an image or a cluster.",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            if ctx.resilient_parsing:  # the shell is completing a word
                return None
            ctx.fail(f"There is no command {cmd_name!r}. {suggest(cmd_name, _COMMANDS)}")
        return import_module(f"cran_opt.cli.{cmd_name}").command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(_COMMANDS.items()))

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with warnings.catch_warnings(), explaining_hidden_bandit():
                warnings.showwarning = _show_warning
                return super().invoke(ctx)
        except (InputError, HiddenPackageError) as error:
            click.echo(f"Error: {error}", err=True)
            ctx.exit(BAD_INPUT)
        except KeyboardInterrupt as interrupt:
            click.echo(f"\nInterrupted. {interrupt}".rstrip(), err=True)
            ctx.exit(INTERRUPTED)


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    click.echo(f"Warning: {message}", err=True)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="cran-opt")
def main() -> None:
    """Energy trading in cloud radio access networks. Start with `cran-opt run`.

    Results go to standard output, and progress to standard error. Exit codes: 0 done, 1 a solver
    failed, 2 bad input, 3 `solve` proved the case infeasible, 130 interrupted.
    """
    if isinstance(sys.stdout, io.TextIOWrapper):  # users' names may not fit its encoding
        sys.stdout.reconfigure(errors="backslashreplace")
    # Small matrices run slower on several BLAS threads. This works only before NumPy is imported.
    for variable in ONE_BLAS_THREAD:
        os.environ.setdefault(variable, "1")
    # Importing makes many objects and no garbage. The collector would spend 0.5 s on them.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
