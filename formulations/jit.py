"""How the native solver, the link search and the fast checks are compiled and cached.

A *kernel* is a function that numba compiles, and that only other compiled code calls. An *entry
point* is a compiled function that Python calls. Only entry points are cached on disk, each with
the machine code of all its kernels.
"""

import atexit
import gc
import hashlib
import os
import pickle
import pkgutil
import shutil
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.core.cpu import CPUTargetOptions
from numba.extending import intrinsic

from formulations.errors import InputError

Function = TypeVar("Function", bound=Callable[..., Any])

_PACKAGE = Path(__file__).parent
COMPILED_SOURCES = (
    "jit.py",
    "native/*.py",
    "proof/compiled.py",
    "search/links_bounds.py",
    "search/links_frontier.py",
    "search/links_tree.py",
)
"""The files that hold compiled code or its constants. An edit to any of them compiles all again."""

# Sums may be reordered and fused, but NaN and infinity keep their meaning: the checks need them.
_OPTIONS: dict[str, Any] = {"fastmath": {"contract", "reassoc", "nsz"}, "error_model": "numpy"}
if hasattr(CPUTargetOptions, "_nrt"):  # a private option, which only saves time
    _OPTIONS["_nrt"] = False  # nothing can allocate, so slices need no reference counting
_CONFIG: Any = numba.config  # its settings are made at run time
_ENTRY: dict[str, Any] = {**_OPTIONS, "cache": True, "no_cfunc_wrapper": True}
_INTERNAL: dict[str, Any] = {**_OPTIONS, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    """Compile a function that only compiled code may call."""
    _require_listed(function)
    return cast(Function, numba.njit(**_INTERNAL)(function))


def inlined(function: Function) -> Function:
    """A kernel for inner loops. A real call would copy every array in its arguments' tuples."""
    _require_listed(function)
    return cast(Function, numba.njit(forceinline=True, **_INTERNAL)(function))


def inlined_early(function: Function) -> Function:
    """A kernel that mostly calls others, and is pasted into its caller before compiling.

    numba optimises each function again with all that it calls, so deep calls compile slowly.
    """
    _require_listed(function)
    return cast(Function, numba.njit(inline="always")(function))


@cache
def _compiled_files() -> list[Path]:
    return sorted(file for pattern in COMPILED_SOURCES for file in _PACKAGE.glob(pattern))


def _require_listed(function: Callable[..., Any]) -> None:
    """Refuse compiled code in an unlisted file, since edits there would never take effect."""
    file = Path(function.__globals__["__file__"])
    if file not in _compiled_files():
        raise RuntimeError(f"{file} has compiled code. Add it to COMPILED_SOURCES in {__file__}.")


@cache
def _source_digest() -> str:
    return hashlib.sha256(b"".join(file.read_bytes() for file in _compiled_files())).hexdigest()


def entry_point(
    written: int = 0, brief: bool = False
) -> Callable[[Callable[..., Any]], "EntryPoint"]:
    """Make a function an entry point.

    If it writes only to its first few arguments, give their number as `written`, and the others
    may then be read-only arrays. A `brief` one keeps Python's global interpreter lock, since
    getting that back would take longer than its work, unless it calls `release_lock`.
    """
    return partial(EntryPoint, written=written, brief=brief)


def _release(typing_context: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        thread = context.get_python_api(builder).save_thread()
        return builder.ptrtoint(thread, context.get_value_type(numba.types.intp))

    return numba.types.intp(), emit


def _take(typing_context: Any, released: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        python = context.get_python_api(builder)
        python.restore_thread(builder.inttoptr(values[0], python.voidptr))
        return context.get_dummy_value()

    return numba.types.void(numba.types.intp), emit


release_lock: Any = intrinsic(_release)
"""`release_lock()` lets other threads run, where a `brief` entry point has long work after all."""

take_lock: Any = intrinsic(_take)
"""`take_lock(released)` must follow, with what `release_lock` returned, which is never 0."""


class EntryPoint:
    """A compiled function that Python calls. It is cached on disk.

    numba notices edits only in the function's own file, and fails on an index that names a class
    which is gone. So its files are named for a digest of all compiled sources.

    Code that was just compiled rounds differently from the same code loaded from the cache, so a
    seed's first run would differ from its later ones. Hence a child process compiles, and every
    other process loads.
    """

    def __init__(self, function: Callable[..., Any], written: int, brief: bool) -> None:
        _require_listed(function)
        self._name = f"{function.__module__}:{function.__name__}"
        self._written = written
        self._loading = threading.Lock()
        self._ready = False
        function.__qualname__ += f"_{_source_digest()[:16]}"
        cached = numba.njit(**_ENTRY, nogil=not brief)
        self._cache_root = _CONFIG.CACHE_DIR
        try:
            self._compiled = cached(function)
        except RuntimeError:  # no folder that numba knows is writable
            usual, _CONFIG.CACHE_DIR = self._cache_root, tempfile.mkdtemp(prefix="cran-opt-")
            self._cache_root = _CONFIG.CACHE_DIR
            atexit.register(shutil.rmtree, self._cache_root, ignore_errors=True)
            self._compiled = cached(function)
            _CONFIG.CACHE_DIR = usual

    def __call__(self, *arguments: Any) -> Any:
        if _CONFIG.DISABLE_JIT:
            raise InputError(
                "The native solver and the link search work only when compiled. Unset "
                "NUMBA_DISABLE_JIT, or use another solver with links='all'."
            )
        if not self._ready:
            types = list(map(numba.typeof, arguments))
            if self._written > 0:
                for place in range(self._written, len(types)):
                    if isinstance(types[place], numba.types.Array):
                        types[place] = types[place].copy(readonly=True)
            self._load(tuple(types))
            self._compiled.disable_compile()
            self._ready = True
        return self._compiled(*arguments)

    def _load(self, signature: tuple[Any, ...]) -> None:
        with self._loading, self._one_process_at_a_time():
            if self._compiled.overloads or self._loaded(signature):
                return
            last_error = self._compile_in_a_child(signature)
            if not self._loaded(signature):
                raise InputError(
                    f"Cannot compile the solver into {self._compiled.stats.cache_path} "
                    f"({last_error}). Set NUMBA_CACHE_DIR to a writable folder with free space."
                )

    def _loaded(self, signature: tuple[Any, ...]) -> bool:
        """Load the machine code from the cache, if it is there. This never compiles."""
        with (
            suppress(_NotCachedError),
            event.install_listener("numba:compile", _StopCompiling(self._compiled)),
        ):
            self._compiled.compile(signature)
        return bool(self._compiled.overloads)

    def _compile_in_a_child(self, signature: tuple[Any, ...]) -> str:
        """Fill the cache from a child process. Return the last line of its errors, if any."""
        _announce()
        paths = {"PYTHONPATH": os.pathsep.join(sys.path), "NUMBA_CACHE_DIR": self._cache_root}
        child = subprocess.run(
            [sys.executable, "-P", "-c", "from formulations.jit import _compile; _compile()"],
            input=pickle.dumps((self._name, signature)),
            env=os.environ | paths,
            capture_output=True,
        )
        return child.stderr.decode(errors="replace").strip().rpartition("\n")[2]

    @contextmanager
    def _one_process_at_a_time(self) -> Iterator[None]:
        """Let one process compile while the others wait for its cache."""
        import filelock

        lock = filelock.FileLock(Path(self._compiled.stats.cache_path) / "compile.lock", 300)
        with ExitStack() as stack:
            # The lock only saves work: numba writes its cache atomically.
            with suppress(OSError, NotImplementedError):
                stack.enter_context(lock)
            yield


@cache
def _announce() -> None:
    print(
        "Compiling the solver, which takes about a minute. Later runs load it from the cache "
        "(set NUMBA_CACHE_DIR to a writable folder if they do not).",
        file=sys.stderr,
        flush=True,
    )


def _compile() -> None:
    """The child's work."""
    gc.disable()  # numba makes millions of objects, and searching them is a fifth of its time
    name, signature = pickle.load(sys.stdin.buffer)
    pkgutil.resolve_name(name)._compiled.compile(signature)


class _NotCachedError(Exception):
    pass


class _StopCompiling(event.Listener):
    """Stops numba where it has found nothing in its cache, and would compile this function."""

    def __init__(self, compiled: Any) -> None:
        self._compiled = compiled

    def on_start(self, started: Any) -> None:
        if started.data["dispatcher"] is self._compiled:
            raise _NotCachedError

    def on_end(self, _: Any) -> None:
        pass
