"""Send users' code to a worker by value, since the worker may not be able to import it."""

import sys
import types
from contextlib import ExitStack

import cloudpickle

from cran_opt.usercode.origin import is_users_file
from formulations.errors import InputError


def users_modules() -> list[types.ModuleType]:
    """The imported `.py` files that are not installed, so that a worker elsewhere lacks them.

    A package and its modules are left out: those must be installed on the workers.
    """
    modules = []
    for name, module in list(sys.modules.items()):
        # `sys.modules` also holds other objects, and modules under a second name.
        if "." in name or type(module) is not types.ModuleType or module.__name__ != name:
            continue
        # `vars` is used since a lazy module may answer `getattr` by importing something.
        is_package = "__path__" in vars(module)
        file = str(vars(module).get("__file__"))
        if not is_package and file.endswith(".py") and is_users_file(file):
            modules.append(module)
    return modules


def pickle_by_value(value: object, modules: list[types.ModuleType]) -> bytes:
    """Pickle a value with the code that it needs from these modules, and not just their names."""
    with ExitStack() as undo:
        for module in modules:
            if module.__name__ not in cloudpickle.list_registry_pickle_by_value():
                cloudpickle.register_pickle_by_value(module)
                undo.callback(cloudpickle.unregister_pickle_by_value, module)
        try:
            return cloudpickle.dumps(value)
        except Exception as error:
            raise InputError(
                f"A policy, solver or function of yours cannot be sent to a worker: {error}. "
                "Keep locks and open files out of it and of the globals that it reads, "
                "or use one worker."
            ) from error
