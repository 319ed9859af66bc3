"""Call one of cvxpy's solvers: never warm-started, and never replaced by another."""

import copy
import ctypes
import difflib
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cache
from importlib import metadata
from typing import Any

import cvxpy as cp
from cvxpy.reductions.solvers.defines import INSTALLED_SOLVERS, SOLVER_MAP_CONIC

from formulations.conic.parametrised import COMPILING
from formulations.errors import InputError, suggest

DEFAULT_TOLERANCE = 1e-8


@dataclass(frozen=True)
class Dialect:
    """A solver's option names, and our defaults for them."""

    tolerances: tuple[str, ...]
    limit: str
    max_iterations: int = 100
    group: str | None = None
    """The option that holds the others, where cvxpy nests them."""
    shorthand: str = ""
    """An option of cvxpy's for all the tolerances, which gives way to any that is set by name."""
    others: tuple[str, ...] | None = None
    """All its other options, where the solver would ignore a wrong name."""


DIALECTS = {
    "clarabel": Dialect(("tol_gap_abs", "tol_gap_rel", "tol_feas"), "max_iter"),
    "ecos": Dialect(("abstol", "reltol", "feastol"), "max_iters"),
    "scs": Dialect(("eps_abs", "eps_rel"), "max_iters", max_iterations=5000),
    "cvxopt": Dialect(
        ("abstol", "reltol", "feastol"), "max_iters", others=("refinement", "kktsolver")
    ),
    "mosek": Dialect(
        tuple(f"MSK_DPAR_INTPNT_CO_TOL_{name}" for name in ("REL_GAP", "PFEAS", "DFEAS")),
        "MSK_IPAR_INTPNT_MAX_ITERATIONS",
        group="mosek_params",
        shorthand="eps",
    ),
    "sdpa": Dialect(("epsilonStar", "epsilonDash"), "maxIteration"),
    "qoco": Dialect(("abstol", "reltol"), "max_iters"),
}


def translate(
    solver: str, tolerance: float | None, max_iterations: int | None, own: Mapping[str, Any]
) -> dict[str, Any]:
    """The options for cvxpy to pass on. The user's own come last, and win."""
    dialect = DIALECTS.get(solver)
    if dialect is None:
        if tolerance is not None or max_iterations is not None:
            raise InputError(
                f"tolerance and max_iterations are not translated for {solver}. "
                "Give them under its own names in solver_options."
            )
        return dict(own)
    ours: dict[str, Any] = dict.fromkeys(dialect.tolerances, float(tolerance or DEFAULT_TOLERANCE))
    if dialect.shorthand in own:
        ours = dict.fromkeys(ours, own[dialect.shorthand])
    ours[dialect.limit] = int(max_iterations or dialect.max_iterations)
    if dialect.others is not None:
        known = [*ours, *dialect.others]
        for name in sorted(own):
            if name not in known:
                raise InputError(f"{solver} has no option {name!r}. {suggest(name, known)}")
    if dialect.group is None:
        return {**ours, **own}
    nested = own.get(dialect.group, {})
    if not isinstance(nested, Mapping):
        raise InputError(f"The option {dialect.group} must map parameter names to values.")
    return {**own, dialect.group: {**ours, **nested}}


def rescaled(solver: str, options: Mapping[str, Any], factor: float) -> dict[str, Any]:
    """Translated options, with every tolerance multiplied by `factor`."""
    dialect = DIALECTS.get(solver)
    if dialect is None:
        return dict(options)
    holder = options if dialect.group is None else options[dialect.group]
    changed = {**holder, **{name: factor * float(holder[name]) for name in dialect.tolerances}}
    return changed if dialect.group is None else {**options, dialect.group: changed}


_PACKAGES = {"sdpa": "sdpa-python", "gurobi": "gurobipy", "copt": "coptpy"}
_SCS_INTERRUPTED = -5
_ECOS_INTERRUPTED = -4


@dataclass(frozen=True)
class Backend:
    """A cvxpy solver with its options."""

    name: str
    options: dict[str, Any]
    tolerance: float

    @classmethod
    def of(
        cls, name: str, tolerance: float | None, max_iterations: int | None, own: Mapping[str, Any]
    ) -> "Backend":
        """Translate the settings, and try the user's own on a tiny problem."""
        options = translate(name, tolerance, max_iterations, own)
        backend = cls(name, options, tolerance or DEFAULT_TOLERANCE)
        if own:
            x = cp.Variable(2)
            tiny = cp.Problem(cp.Minimize(cp.sum(x)), [cp.norm(x) <= 1])
            try:
                backend._run(tiny, True, options | {"verbose": False})
            except Exception as error:  # each solver has its own classes
                raise InputError(
                    f"{name} refuses solver_options {dict(own)}: {str(error).rstrip('.')}. "
                    "Its manual lists its options."
                ) from None
        return backend

    @property
    def semidefinite(self) -> bool:
        """Whether it has the semidefinite cone."""
        return bool(_cones(self.name) & {"PSD", "SvecPSD"})

    @property
    def version(self) -> str:
        try:
            return metadata.version(_PACKAGES.get(self.name, self.name))
        except metadata.PackageNotFoundError:
            return "unknown"

    def stricter(self) -> "Backend":
        """For a second try, when good beams lack only the last digits of their proof."""
        return replace(self, options=rescaled(self.name, self.options, 0.01))

    def run(self, problem: cp.Problem, compile_once: bool = True) -> tuple[bool, str]:
        """Solve. Returns whether the variables now hold numbers, and the solver's message.

        `Problem.solve` would hide the solver's own status, and with it a Ctrl-C.
        """
        solved, solver_message = self._run(problem, compile_once, self.options)
        if self.name == "cvxopt" and cp.SOLVER_ERROR in solver_message:
            # It gives no numbers at all if it stalls just short of its tolerance.
            return self._run(problem, compile_once, rescaled(self.name, self.options, 100))
        return solved, solver_message

    def _run(
        self, problem: cp.Problem, compile_once: bool, given: dict[str, Any]
    ) -> tuple[bool, str]:
        options = copy.deepcopy(given)  # cvxpy edits them
        verbose = bool(options.pop("verbose", False))
        with COMPILING.running(problem.compilation_time is None):
            data, chain, inverse = problem.get_problem_data(
                self.name.upper(), ignore_dpp=not compile_once, solver_opts=options
            )
        raw = chain.solve_via_data(problem, data, False, verbose, options)
        if _interrupted(self.name, raw):
            raise KeyboardInterrupt
        solution = chain.invert(raw, inverse)
        solved = solution.status in cp.settings.SOLUTION_PRESENT
        if solved:
            problem.unpack(solution)
        if solution.status == cp.OPTIMAL:
            return solved, ""
        return solved, f"{self.name} reported {_own_words(raw) or solution.status!r}"


def suitable_solvers() -> list[str]:
    """The installed solvers that have the cones we need, and give their multipliers."""
    names = (name.lower() for name in INSTALLED_SOLVERS if name not in ("ECOS_BB", "SCIP"))
    return [name for name in names if _cones(name) & {"SOC", "PSD", "SvecPSD"}]


def why_unavailable(name: str) -> str:
    """Why `name` cannot be used; empty if it can."""
    if name in suitable_solvers():
        return ""
    if name.upper() in INSTALLED_SOLVERS:
        return f"The solver {name} does not suit: it must solve cone programs and give multipliers."
    if name == "ecos":
        return (
            "The solver ecos is not installed. Add it with pip install ecos (our extra [ecos]), "
            "which needs a C compiler where ECOS has no wheel."
        )
    if name.upper() in SOLVER_MAP_CONIC:
        return f"The solver {name} is not installed. cvxpy's manual says how to add it."
    nearest = difflib.get_close_matches(name, ["native", *suitable_solvers()], n=1)
    return f"There is no solver {name!r}." + "".join(f" Did you mean {n!r}?" for n in nearest)


def _cones(name: str) -> set[str]:
    interface = SOLVER_MAP_CONIC.get(name.upper())
    return {cone.__name__ for cone in interface.SUPPORTED_CONSTRAINTS} if interface else set()


def _own_words(raw: Any) -> str:
    """The status text of Clarabel, ECOS or SCS."""
    info = raw.get("info") if isinstance(raw, dict) else None
    if isinstance(info, dict):
        return str(info.get("infostring") or info.get("status") or "")
    return str(getattr(raw, "status", ""))


def _interrupted(name: str, raw: Any) -> bool:
    """ECOS and SCS catch Ctrl-C themselves, and return as if they had failed."""
    if name == "ecos":
        return raw["info"]["exitFlag"] == _ECOS_INTERRUPTED or bool(_ecos_saw_ctrl_c()())
    return name == "scs" and raw["info"]["status_val"] == _SCS_INTERRUPTED


@cache
def _ecos_saw_ctrl_c() -> Callable[[], int]:
    """ECOS's own flag, where it is exported. Interrupted near the end, it reports success."""
    return getattr(ctypes.CDLL(sys.modules["_ecos"].__file__), "check_ctrlc", lambda: 0)
