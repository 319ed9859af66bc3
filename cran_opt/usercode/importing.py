"""Import users' code from a file. Also explain the error when another `bandit` hides ours."""

import sys
import traceback
import types
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from cran_opt.files.text import read_text
from formulations.errors import InputError, suggest

MAX_SOURCE_BYTES = 16 * 2**20


class HiddenPackageError(ImportError):
    """Another package of the same name hides ours."""


@contextmanager
def explaining_hidden_bandit() -> Iterator[None]:
    """Say why our `bandit` modules cannot be imported, where another package is the cause."""
    try:
        yield
    except ModuleNotFoundError as error:
        # Our `bandit` has no `__init__.py`, and so no `__file__`.
        other = getattr(sys.modules.get("bandit"), "__file__", None)
        if other is None or not (error.name or "").startswith("bandit."):
            raise
        raise HiddenPackageError(
            f"Another package named 'bandit' ({other}), most likely the security linter, hides "
            "cran-opt's own. That happens with an editable install. Either install cran-opt "
            "without -e (pip install .), or remove the linter (pip uninstall bandit) and run it "
            "from an environment of its own."
        ) from None


def from_file(reference: str) -> Any:
    """The object that `file.py:name` names. The file is run, so the user must trust it.

    Its module is removed from `sys.modules` once it has run, so that cloudpickle sends workers the
    code itself.
    """
    file, _, name = reference.rpartition(":")
    if not file or not name.isidentifier():
        raise InputError(f"Write {reference!r} as FILE.py:NAME, with the name to take from it.")
    path = Path(file).expanduser()
    source = read_text(path, MAX_SOURCE_BYTES, "Python file")
    module = types.ModuleType(f"cran_opt_user_{path.stem.replace('.', '_')}")
    module.__file__ = str(path.resolve())
    sys.modules[module.__name__] = module  # dataclasses look their module up while it runs
    try:
        exec(compile(source, module.__file__, "exec", dont_inherit=True), vars(module))
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == module.__file__]
        place = f"{path}, line {lines[-1]}" if lines else str(path)
        raise InputError(f"{place} does not run: {type(error).__name__}: {error}") from error
    finally:
        del sys.modules[module.__name__]
    if not hasattr(module, name):
        names = [key for key, value in vars(module).items() if callable(value)]
        advice = suggest(name, names) if names else ""
        raise InputError(f"{path} defines no {name!r}. {advice}")
    return getattr(module, name)
