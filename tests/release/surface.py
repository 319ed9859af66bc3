"""Print the public surface, a line for each name: `python tests/release/surface.py`."""

import inspect
import typing

import click

import cran_opt as co
from cran_opt.cli.main import main

# Users are given these and never make them, so their constructors are private.
GIVEN = {"Result", "Scenario", "Solution", "SolveError", "Sweep"}
NO_CONSTRUCTOR = {"InputError", "Policy", "Solver"}
# The package's own loops use these. The manual does not show them, so they may change.
NOT_IN_THE_MANUAL = {
    co.Simulation: {
        *("for_job", "workers", "buy", "play_slot"),
        *("battery_instruction", "finish_slot", "tables"),
    }
}


def signature(function):
    """Names, kinds and defaults. Annotations are left out: they vary with library versions."""
    parameters = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    if parameters and typing.get_origin(parameters[-1].annotation) is typing.Unpack:
        [keywords] = typing.get_args(parameters.pop().annotation)
        of_solve = inspect.signature(co.solve).parameters
        parameters += [of_solve[name] for name in keywords.__annotations__]
    bare = [p.replace(annotation=p.empty) for p in parameters]
    return str(inspect.Signature(bare))


def members(kind):
    names = {*vars(kind), *inspect.get_annotations(kind)} - NOT_IN_THE_MANUAL.get(kind, set())
    return sorted(name for name in names if not name.startswith("_"))


def python_lines(module, prefix=""):
    for name in module.__all__:
        value = getattr(module, name)
        if inspect.ismodule(value):
            yield from python_lines(value, f"{name}.")
            continue
        yield prefix + name + ("" if name in GIVEN | NO_CONSTRUCTOR else signature(value))
        if not inspect.isclass(value):
            continue
        for member in members(value):
            found = vars(value).get(member)
            yield f"{name}.{member}" + (signature(found) if inspect.isfunction(found) else "")


def command_lines():
    context = click.Context(main)
    for name in main.list_commands(context):
        for parameter in main.get_command(context, name).params:
            if isinstance(parameter, click.Argument):
                yield f"cran-opt {name} {parameter.human_readable_name}"
            else:
                flags = [*parameter.opts, *parameter.secondary_opts]
                yield from (f"cran-opt {name} {flag}" for flag in flags)


def lines():
    return [*python_lines(co), *command_lines()]


if __name__ == "__main__":
    print("\n".join(lines()))
