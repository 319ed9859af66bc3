"""Tell a user's own code from Python's, an installed library's and ours."""

import os
import site
import sys
import sysconfig
from functools import cache

OURS = ("cran_opt", "formulations", "bandit")


def is_users_module(name: str | None) -> bool:
    """Whether the module of this name, such as a function's `__module__`, is the user's own."""
    if name is None:
        return False
    package = str(name).partition(".")[0]
    if package in OURS or package in sys.builtin_module_names:
        return False
    module = sys.modules.get(str(name))
    if module is None or name == "__main__":
        # `from_file` leaves its modules out of `sys.modules`, and a notebook has no file.
        return package not in sys.stdlib_module_names
    file = getattr(module, "__file__", None)
    if file:
        return is_users_file(file)
    folders = list(getattr(module, "__path__", []))  # a package with no `__init__.py` has these
    return bool(folders) and is_users_file(folders[0])


@cache
def is_users_file(path: str) -> bool:
    """Whether a file or folder lies outside Python's own library and the installed packages."""
    if not os.path.dirname(path):  # a bare word, such as "frozen", is no path
        return False
    # A Python may reach its own library through a link, so the real path is tried too.
    spellings = (os.path.abspath(path), os.path.realpath(path))
    return not any(spelling.startswith(_library_folders()) for spelling in spellings)


@cache
def _library_folders() -> tuple[str, ...]:
    """The folders of Python's library and of installed packages, each ending with a separator."""
    paths = sysconfig.get_paths()
    folders = [paths["stdlib"], paths["purelib"], os.path.dirname(os.__file__)]
    folders += [*site.getsitepackages(), site.getusersitepackages()]
    folders += [os.path.realpath(folder) for folder in folders]
    return tuple(os.path.join(folder, "") for folder in folders)
