"""Find a solver by its name: ours, a user's own, or any suitable one that cvxpy has."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

from formulations.arrays import is_integer
from formulations.errors import InputError
from formulations.problem.interface import Solver

_BUILT_IN = ("native", "clarabel", "ecos", "scs")
HEURISTICS = ("zf", "rzf", "mrt")  # a user's solver that is registered under one of these wins
_registered: dict[str, Solver] = {}


def register_solver(name: str, solver: Solver) -> None:
    """Let `solver="name"` stand for an object with `solve_fixed(case, links)`, in this process.

    Letter case does not count. Registering a name again replaces the earlier object.
    """
    if not isinstance(name, str) or not name.strip():
        raise InputError(f"A solver's name must be a word, not {name!r}.")
    key = name.strip().lower()
    if key in _BUILT_IN:
        raise InputError(f"{key!r} is a built-in solver. Register yours under another name.")
    _registered[key] = _checked(solver)


def available_solvers() -> list[str]:
    """The names that `solver=` accepts on this machine."""
    from formulations.conic.backend import suitable_solvers

    return list(dict.fromkeys(["native", *suitable_solvers(), *HEURISTICS, *_registered]))


def is_users(solver: str | Solver) -> bool:
    """Whether it is an object or a registered name, and so comes with its own settings."""
    return not isinstance(solver, str) or solver.strip().lower() in _registered


def get_solver(
    solver: str | Solver,
    tolerance: float | None = None,
    max_iterations: int | None = None,
    options: Mapping[str, Any] | None = None,
) -> Solver:
    """The solver with this name and these settings. An object stands for itself."""
    _check_settings(tolerance, max_iterations, options)
    name = solver.strip().lower() if isinstance(solver, str) else ""
    if is_users(solver):
        if tolerance is not None or max_iterations is not None or options:
            raise InputError(
                "tolerance, max_iterations and solver_options apply to built-in and cvxpy "
                "solvers. Give your own solver its settings when you make it."
            )
        return _checked(_registered.get(name, solver))
    if name == "native":
        if options:
            raise InputError(
                f"The native solver has no options of its own, but got {', '.join(options)}. "
                "Use tolerance and max_iterations."
            )
        from formulations.native.solver import NativeSolver

        return NativeSolver(tolerance=tolerance, max_iterations=max_iterations)
    if name in HEURISTICS:
        return _heuristic(name, dict(options or {}))

    from formulations.conic.backend import Backend, why_unavailable
    from formulations.conic.solver import ConicSolver

    if reason := why_unavailable(name):
        raise InputError(f"{reason} Available solvers: {', '.join(available_solvers())}.")
    return ConicSolver(Backend.of(name, tolerance, max_iterations, options or {}))


def _heuristic(name: str, options: dict[str, Any]) -> Solver:
    """It does not iterate, so `tolerance` and `max_iterations` mean nothing to it."""
    from formulations.heuristics import Heuristic

    alpha = options.pop("regularization", None) if name == "rzf" else None
    if options:
        raise InputError(
            f"{name} has no option {', '.join(options)}. Only rzf has one: regularization."
        )
    if alpha is not None and not (isinstance(alpha, Real) and 0 < float(alpha) < float("inf")):
        raise InputError(f"regularization is {alpha!r:.40}, but must be a number above 0.")
    return Heuristic(name, None if alpha is None else float(alpha))


def _checked(solver: Any) -> Solver:
    if isinstance(solver, type):
        raise InputError(f"The solver is a class. Pass an object of it: {solver.__name__}().")
    if not callable(getattr(solver, "solve_fixed", None)):
        raise InputError(
            f"A solver is a name, or an object with solve_fixed(case, links), not {solver!r:.60}."
        )
    return solver


def _check_settings(tolerance: Any, max_iterations: Any, options: Any) -> None:
    if tolerance is not None and not (isinstance(tolerance, Real) and 0 < float(tolerance) < 1):
        raise InputError(f"tolerance is {tolerance!r}, but must be a number between 0 and 1.")
    if max_iterations is not None and not is_integer(max_iterations, 1, 2**31 - 1):
        raise InputError(
            f"max_iterations is {max_iterations!r}, but must be an integer from 1 to 2³¹ − 1."
        )
    if options is not None and not (
        isinstance(options, Mapping) and all(isinstance(key, str) for key in options)
    ):
        raise InputError(f"solver_options must map option names to values, not {options!r:.60}.")
