"""How the native solver and the link search are compiled and cached."""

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

from formulations.errors import InputError

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered and fused, but NaN and infinity keep their meaning: the checks need them.
_OPTIONS: dict[str, Any] = {"fastmath": {"contract", "reassoc", "nsz"}, "error_model": "numpy"}
if hasattr(CPUTargetOptions, "_nrt"):  # a private option, which only saves time
    _OPTIONS["_nrt"] = False  # nothing can allocate, so slices need no reference counting
_CONFIG: Any = numba.config  # its settings are made at run time
_ENTRY: dict[str, Any] = {**_OPTIONS, "cache": True, "no_cfunc_wrapper": True}
_INTERNAL: dict[str, Any] = {**_OPTIONS, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    """Compile a function that only compiled code may call."""
    return cast(Function, numba.njit(**_INTERNAL)(function))


def inlined(function: Function) -> Function:
    """A kernel for inner loops. A real call would copy every array in its arguments' tuples."""
    return cast(Function, numba.njit(forceinline=True, **_INTERNAL)(function))


def spliced(function: Function) -> Function:
    """A kernel that mostly calls others, and is pasted into its caller before compiling.

    numba optimises each function again with all that it calls, so deep calls compile slowly.
    """
    return cast(Function, numba.njit(inline="always")(function))


@cache
def _source_digest() -> str:
    """Of this file, and of every file in the package that imports it."""
    sources = (file.read_bytes() for file in sorted(Path(__file__).parent.rglob("*.py")))
    compiled = [source for source in sources if b"from formulations.jit import" in source]
    return hashlib.sha256(b"".join(compiled)).hexdigest()


def entry_point(
    written: int = 0, brief: bool = False
) -> Callable[[Callable[..., Any]], "EntryPoint"]:
    """If only the first few arguments are `written`, the others may be read-only arrays.

    A `brief` one keeps the GIL, since getting it back would take longer than its work.
    """
    return partial(EntryPoint, written=written, brief=brief)


class EntryPoint:
    """A compiled function that Python calls. It is cached on disk.

    numba notices edits only in the function's own file, and fails on an index that names a class
    which is gone. So its files are named for a digest of all compiled sources.

    Code that was just compiled rounds differently from the same code loaded from the cache, so a
    seed's first run would differ from its later ones. Hence a child process compiles, and every
    other process loads.
    """

    def __init__(self, function: Callable[..., Any], written: int, brief: bool) -> None:
        self._name = f"{function.__module__}:{function.__name__}"
        self._written, self._loading, self._ready = written, threading.Lock(), False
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
            for place in range(self._written or len(types), len(types)):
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
            complaint = self._compile_in_a_child(signature)
            if not self._loaded(signature):
                raise InputError(
                    f"Cannot compile the solver into {self._compiled.stats.cache_path} "
                    f"({complaint}). Set NUMBA_CACHE_DIR to a writable folder with free space."
                )

    def _loaded(self, signature: tuple[Any, ...]) -> bool:
        with (
            suppress(_NotCachedError),
            event.install_listener("numba:compile", _Veto(self._compiled)),
        ):
            self._compiled.compile(signature)
        return bool(self._compiled.overloads)

    def _compile_in_a_child(self, signature: tuple[Any, ...]) -> str:
        """Returns the child's last words."""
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
        "Compiling the solver, which takes up to a minute. Later runs load it from the cache "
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


class _Veto(event.Listener):
    """Stops numba where it has found nothing in its cache, and would compile this function."""

    def __init__(self, compiled: Any) -> None:
        self._compiled = compiled

    def on_start(self, started: Any) -> None:
        if started.data["dispatcher"] is self._compiled:
            raise _NotCachedError

    def on_end(self, _: Any) -> None:
        pass
