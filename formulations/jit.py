"""How the native solver and the link search are compiled and cached."""

import hashlib
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered and fused, but NaN and infinity keep their meaning: the checks need them.
# Without numba's runtime nothing can allocate, and slices need no reference counting.
_OPTIONS: dict[str, Any] = {
    "fastmath": {"contract", "reassoc", "nsz"},
    "error_model": "numpy",
    "_nrt": False,
}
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


def _source_digest() -> str:
    package = Path(__file__).parent
    files = [Path(__file__), *package.glob("native/*.py"), *package.glob("links/*.py")]
    return hashlib.sha256(b"".join(file.read_bytes() for file in sorted(files))).hexdigest()


class _SelfContained(JITCodeLibrary):
    """Machine code that calls only its own copies of the kernels.

    numba optimises a kernel once alone and again inside its caller, and the two may round
    differently. Left to itself, the process that compiles calls the first copy, and those that
    load the cache call the second, so a seed's first run would differ from its later ones.
    """

    def _finalize_final_module(self) -> None:
        for function in self._final_module.functions:
            if function.linkage.name == "linkonce_odr":
                function.linkage = "internal"
        super()._finalize_final_module()


class _SelfContainedCompiler(Compiler):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.state.library = _SelfContained(self.state.targetctx.codegen(), "entry point")
        self.state.library.enable_object_caching()


class EntryPoint:
    """A compiled function that Python calls. It releases the GIL, and is cached on disk.

    numba notices edits only in the function's own file, but its cache key includes the function's
    closure. So `define` takes a digest of all compiled sources, and returns a function that
    mentions it.
    """

    def __init__(self, define: Callable[[str], Callable[..., Any]]) -> None:
        function = define(_source_digest())
        options = {**_OPTIONS, "nogil": True, "no_cfunc_wrapper": True}
        options["pipeline_class"] = _SelfContainedCompiler
        try:
            self._compiled = numba.njit(cache=True, **options)(function)
        except RuntimeError:  # no folder that numba knows is writable
            self._compiled = numba.njit(**options)(function)
        self._loading = threading.Lock()

    def __call__(self, *arguments: Any) -> Any:
        if self._compiled.overloads:
            return self._compiled(*arguments)
        with self._loading, self._one_process_at_a_time():
            return self._compiled(*arguments)

    @contextmanager
    def _one_process_at_a_time(self) -> Iterator[None]:
        """Let one process compile while the others wait for its cache."""
        import filelock

        folder = self._compiled.stats.cache_path
        with ExitStack() as stack:
            if folder is not None:
                # The lock only saves work: numba writes its cache atomically.
                with suppress(OSError, NotImplementedError):
                    stack.enter_context(filelock.FileLock(Path(folder) / "compile.lock", 300))
            yield


class _Announcer(event.Listener):
    def __init__(self, announce: Callable[[], None]) -> None:
        self._pending = [announce]

    def on_start(self, _: Any) -> None:
        if self._pending:
            self._pending.pop()()

    def on_end(self, _: Any) -> None:
        pass


@contextmanager
def announcing(notify: Callable[[str], None]) -> Iterator[None]:
    """Call `notify` once if anything inside has to be compiled."""
    message = (
        "Compiling the solver, which takes up to a minute. Later runs load it from the cache "
        "(set NUMBA_CACHE_DIR to a writable folder if they do not)."
    )
    with event.install_listener("numba:compile", _Announcer(lambda: notify(message))):
        yield
