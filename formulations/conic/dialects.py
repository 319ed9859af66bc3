"""One tolerance and one iteration limit, in each solver's own words."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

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
        for name in sorted(own.keys() - known):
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
