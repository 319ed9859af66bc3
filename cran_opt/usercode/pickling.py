"""Send users' code to a worker by value, since the worker may not be able to import it."""

import sys
import types
from contextlib import ExitStack

import cloudpickle

from cran_opt.usercode.origin import is_users_file
from formulations.errors import InputError


def users_modules() -> list[types.ModuleType]:
    """Imported `.py` files that are not installed, which a worker elsewhere could not import."""
    return [
        module
        for name, module in list(sys.modules.items())
        if "." not in name
        and type(module) is types.ModuleType
        and module.__name__ == name
        and "__path__" not in vars(module)
        and str(vars(module).get("__file__")).endswith(".py")
        and is_users_file(vars(module)["__file__"])
    ]


def pickle_by_value(value: object, modules: list[types.ModuleType]) -> bytes:
    """A pickle that carries the code of these modules in it."""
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
