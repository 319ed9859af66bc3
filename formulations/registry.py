"""Find a solver by its name: a built-in one, a user's own, or any suitable one that cvxpy has."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

from formulations.arrays import is_integer
from formulations.errors import InputError
from formulations.problem.interface import Solver

_HEURISTICS = ("zf", "rzf", "mrt")
_BUILT_IN = ("native", "clarabel", "ecos", "scs", *_HEURISTICS)
_registered: dict[str, Solver] = {}


def register_solver(name: str, solver: Solver) -> None:
    """Let `solver="name"` stand for an object with `solve_fixed(case, links)`, in this process.

    Letter case does not count. Registering a name again replaces the earlier object, and the name
    of a built-in solver is refused.
    """
    if not isinstance(name, str) or not name.strip():
        raise InputError(f"A solver's name must be a word, not {name!r}.")
    key = name.strip().lower()
    if key in _BUILT_IN:
        raise InputError(f"{key!r} is a built-in solver. Register yours under another name.")
    _check_solver(solver)
    _registered[key] = solver


def available_solvers() -> list[str]:
    """The names that `solver=` accepts on this machine."""
    from formulations.conic.backend import suitable_solvers

    return list(dict.fromkeys(["native", *suitable_solvers(), *_HEURISTICS, *_registered]))


def is_users(solver: str | Solver) -> bool:
    """Whether this is a user's own solver: an object, or a name that was registered."""
    return not isinstance(solver, str) or solver.strip().lower() in _registered


def get_solver(
    solver: str | Solver,
    tolerance: float | None = None,
    max_iterations: int | None = None,
    options: Mapping[str, Any] | None = None,
) -> Solver:
    """Make the solver with this name and these settings. An object is returned as it is.

    Each kind is imported only when it is asked for, because numba and cvxpy are slow to load.
    """
    _check_settings(tolerance, max_iterations, options)
    options = {} if options is None else dict(options)
    if not isinstance(solver, str):
        return _users_solver(solver, tolerance, max_iterations, options)
    name = solver.strip().lower()
    if name in _registered:
        return _users_solver(_registered[name], tolerance, max_iterations, options)
    if name == "native":
        return _native_solver(tolerance, max_iterations, options)
    if name in _HEURISTICS:
        return _heuristic_solver(name, options)
    return _cvxpy_solver(name, tolerance, max_iterations, options)


def _users_solver(
    solver: Solver, tolerance: float | None, max_iterations: int | None, options: dict[str, Any]
) -> Solver:
    if tolerance is not None or max_iterations is not None or options:
        raise InputError(
            "tolerance, max_iterations and solver_options apply to built-in and cvxpy "
            "solvers. Give your own solver its settings when you make it."
        )
    _check_solver(solver)
    return solver


def _native_solver(
    tolerance: float | None, max_iterations: int | None, options: dict[str, Any]
) -> Solver:
    if options:
        raise InputError(
            f"The native solver has no options of its own, but got {', '.join(options)}. "
            "Use tolerance and max_iterations."
        )
    from formulations.native.solver import NativeSolver

    return NativeSolver(tolerance=tolerance, max_iterations=max_iterations)


def _heuristic_solver(name: str, options: dict[str, Any]) -> Solver:
    """A heuristic does not iterate, so it ignores `tolerance` and `max_iterations`."""
    from formulations.heuristics import HeuristicSolver

    alpha = options.pop("regularization", None) if name == "rzf" else None
    if options:
        raise InputError(
            f"{name} has no option {', '.join(options)}. Only rzf has one: regularization."
        )
    if alpha is not None and not (isinstance(alpha, Real) and 0 < float(alpha) < float("inf")):
        raise InputError(f"regularization is {alpha!r:.40}, but must be a number above 0.")
    return HeuristicSolver(name, None if alpha is None else float(alpha))


def _cvxpy_solver(
    name: str, tolerance: float | None, max_iterations: int | None, options: dict[str, Any]
) -> Solver:
    from formulations.conic.backend import Backend, why_unavailable
    from formulations.conic.solver import ConicSolver

    if reason := why_unavailable(name):
        raise InputError(f"{reason} Available solvers: {', '.join(available_solvers())}.")
    return ConicSolver(Backend.of(name, tolerance, max_iterations, options))


def _check_solver(solver: Any) -> None:
    if isinstance(solver, type):
        raise InputError(f"The solver is a class. Pass an object of it: {solver.__name__}().")
    if not callable(getattr(solver, "solve_fixed", None)):
        raise InputError(
            f"A solver is a name, or an object with solve_fixed(case, links), not {solver!r:.60}."
        )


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
