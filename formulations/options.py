"""The options that say how a case is solved: the solver, the link mode and their limits."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from inspect import signature
from numbers import Real
from typing import Any, TypedDict

from formulations.arrays import is_integer
from formulations.errors import InputError, suggest
from formulations.problem.interface import Solver, Traits, traits_of
from formulations.registry import get_solver

LINK_MODES = ("exact", "reweighted", "nearest", "all")
ON_FAILURE = ("stop", "skip")
FIXED_GAP = 1e-6
"""The default gap where the links are fixed and no RRH may sleep."""
SEARCHED_GAP = 1e-4
"""The default gap where the links, or the RRHs that sleep, are chosen."""
DEFAULT_NODES = 10_000
MAX_NODES = 200_000


class SolverKeywords(TypedDict, total=False):
    """The keyword arguments of `solve`, which explains them. Other functions pass them on."""

    tolerance: float | None
    max_iterations: int | None
    solver_options: Mapping[str, Any] | None
    max_nodes: int | None
    link_penalty: float


def check_keywords(function: Callable[..., Any], keywords: Mapping[str, Any]) -> None:
    """Refuse a keyword that neither `function` nor `solve` takes, as it is probably mistyped."""
    for name in keywords:
        if name not in SolverKeywords.__annotations__:
            parameters = signature(function).parameters.values()
            own_names = [each.name for each in parameters if each.kind is not each.VAR_KEYWORD]
            advice = suggest(name, [*own_names, *SolverKeywords.__annotations__])
            raise InputError(f"{function.__name__} has no option {name!r}. {advice}")


@dataclass(frozen=True, kw_only=True)
class SolveOptions:
    """The arguments of `solve` after checking, so that a run checks them only once.

    Make one with `SolveOptions.of`.
    """

    solver: Solver
    solver_name: str
    traits: Traits
    links: str
    """One of `LINK_MODES`."""
    gap: float | None
    """None stands for `FIXED_GAP` or `SEARCHED_GAP`, whichever suits the case."""
    max_nodes: int
    link_penalty: float
    solver_settings: Mapping[str, Any]
    """The `tolerance`, `max_iterations` and `solver_options` that the solver was made with."""
    skips: bool
    """Whether a run goes on after a failed solve."""

    @classmethod
    def of(
        cls,
        solver: str | Solver = "native",
        links: str = "exact",
        gap: float | None = None,
        *,
        tolerance: float | None = None,
        max_iterations: int | None = None,
        solver_options: Mapping[str, Any] | None = None,
        max_nodes: int | None = None,
        link_penalty: float = 0.0,
        on_failure: str = "stop",
    ) -> "SolveOptions":
        """Check the arguments of `solve`, and a run's `on_failure`."""
        link_mode = str(links).strip().lower()
        if link_mode not in LINK_MODES:
            raise InputError(f"Unknown link mode {links!r:.60}. {suggest(link_mode, LINK_MODES)}")
        failure_mode = str(on_failure).strip().lower()
        if failure_mode not in ON_FAILURE:
            advice = suggest(failure_mode, ON_FAILURE)
            raise InputError(f"on_failure is {on_failure!r:.60}. {advice}")
        _check_limits(gap, max_nodes, link_penalty)
        if link_penalty and link_mode != "reweighted":
            raise InputError("link_penalty applies only with links='reweighted'.")

        solver_object = get_solver(solver, tolerance, max_iterations, solver_options)
        traits = traits_of(solver_object)
        if isinstance(solver, str):
            name = solver.strip().lower()
        else:
            name = str(getattr(solver, "name", type(solver).__name__))
        if link_mode == "reweighted" and not traits.weighted:
            raise InputError(
                f"links='reweighted' needs solve_weighted(case, links, weights), which the solver "
                f"{name!r} lacks. Add it, or use another link mode."
            )
        return cls(
            solver=solver_object,
            solver_name=name,
            traits=traits,
            links=link_mode,
            gap=None if gap is None else float(gap),
            max_nodes=DEFAULT_NODES if max_nodes is None else int(max_nodes),
            link_penalty=float(link_penalty),
            solver_settings={
                "tolerance": None if tolerance is None else float(tolerance),
                "max_iterations": None if max_iterations is None else int(max_iterations),
                "solver_options": {} if solver_options is None else dict(solver_options),
            },
            skips=failure_mode == "skip",
        )

    @property
    def solver_version(self) -> Any:
        return getattr(self.solver, "version", None)

    def settings(self) -> dict[str, Any]:
        """Return the arguments that make these options again, as plain values."""
        settings = {
            "solver": self.solver_name,
            "links": self.links,
            "gap": self.gap,
            "max_nodes": self.max_nodes,
            "link_penalty": self.link_penalty,
            **self.solver_settings,
        }
        if self.skips:
            settings["on_failure"] = "skip"
        return settings


def _check_limits(gap: Any, max_nodes: Any, link_penalty: Any) -> None:
    if gap is not None and not (isinstance(gap, Real) and 0 <= float(gap) < 1):
        raise InputError(f"gap is {gap!r}, but must be a fraction from 0 to below 1, like 1e-4.")
    if max_nodes is not None and not is_integer(max_nodes, 1, MAX_NODES):
        raise InputError(
            f"max_nodes is {max_nodes!r}, but must be an integer from 1 to {MAX_NODES:,}."
        )
    if not (isinstance(link_penalty, Real) and 0 <= float(link_penalty) < float("inf")):
        raise InputError(f"link_penalty is {link_penalty!r}, but must be a number, 0 or more.")
