"""Tell a user's own code from Python's, an installed library's and ours."""

import os
import site
import sys
import sysconfig
from functools import cache

OURS = ("cran_opt", "formulations", "bandit")


def is_users_module(name: str | None) -> bool:
    """One that is not in `sys.modules` was run from a file, and one with no file is a notebook."""
    package = str(name).partition(".")[0]
    if package in OURS or package in sys.builtin_module_names:
        return False
    module = sys.modules.get(str(name))
    if module is None or name == "__main__":
        return name is not None and package not in sys.stdlib_module_names
    return is_users_file(
        getattr(module, "__file__", None) or [*getattr(module, "__path__", ""), ""][0]
    )


@cache
def is_users_file(path: str) -> bool:
    """By its real path too: a Python may reach its own library through a link.

    A bare word, such as "frozen", is no path.
    """
    ways = (os.path.abspath(path), os.path.realpath(path))
    return bool(os.path.dirname(path)) and not any(way.startswith(_installed()) for way in ways)


@cache
def _installed() -> tuple[str, ...]:
    paths = sysconfig.get_paths()
    folders = [paths["stdlib"], paths["purelib"], os.path.dirname(os.__file__)]
    folders += [*site.getsitepackages(), site.getusersitepackages()]
    return tuple(os.path.join(way(f), "") for f in folders for way in (str, os.path.realpath))
