"""`compare`: a row for each case, solver and link mode."""

import math
from collections.abc import Iterable, Mapping
from contextlib import closing
from numbers import Real
from typing import Any

import pandas as pd
from tqdm.auto import tqdm

from cran_opt.comparison import saving
from cran_opt.comparison.isolation import Isolated, Row
from cran_opt.comparison.sources import named_cases
from cran_opt.files.text import PathLike
from formulations.case import Case
from formulations.conic.estimates import bytes_free, too_large
from formulations.errors import InputError, suggest
from formulations.method import Method
from formulations.protocol import Solver
from formulations.registry import is_users

_MEASURES = ["cost", "lower_bound", "gap", "distance", "scale", "violation", "setup_s", "solve_s"]
_COLUMNS = ["case", "solver", "links", "status", *_MEASURES, "solves", "version", "reason"]

Solvers = str | Solver | Iterable[str | Solver] | Mapping[str, str | Solver]


def compare(
    cases: Any = "small",
    solvers: Solvers = ("native", "ecos", "clarabel"),
    links: str | Iterable[str] = "exact",
    *,
    frames: int | None = None,
    seed: int = 0,
    overrides: Mapping[str, Any] | None = None,
    gap: float | None = None,
    tolerance: float | None = None,
    max_iterations: int | None = None,
    max_nodes: int | None = None,
    solver_options: Mapping[str, Mapping[str, Any]] | None = None,
    time_limit_s: float = 120.0,
    memory_limit_gb: float | None = None,
    out: PathLike | None = None,
    progress: bool = False,
) -> pd.DataFrame:
    """Solve the same cases with several solvers and link modes, and tabulate accuracy and time.

    `cases` is a case or a case file, a list or a dictionary of them, or a scenario, whose first
    `frames` frames (3 by default) are drawn with `seed`. `solvers` are names or objects, or a
    dictionary of them by label. `solver_options` holds each solver's own, under its label.

    Solves run one at a time, on one thread, in another process. One that fails, or passes a
    limit, is a `failed` row with its reason. `out` is a folder for the table and its plot.
    """
    _require_positive("time_limit_s", time_limit_s)
    if memory_limit_gb is not None:
        _require_positive("memory_limit_gb", memory_limit_gb)
    memory_limit = 0.9 * bytes_free() if memory_limit_gb is None else 1e9 * memory_limit_gb
    named = named_cases(cases, frames, seed, overrides)
    settings = {"tolerance": tolerance, "max_iterations": max_iterations}
    methods = _methods(solvers, links, solver_options or {}, settings, gap=gap, max_nodes=max_nodes)
    folder = None if out is None else saving.claimed(out)

    rows: list[Row] = []
    try:
        with tqdm(total=len(named) * len(methods), unit="solve", disable=not progress) as bar:
            for (label, mode), method in methods.items():
                bar.set_description(f"{label}, links {mode}")
                version = str(getattr(method.solver, "version", ""))
                fixed = {"solver": label, "links": mode, "version": version}
                with closing(Isolated(method, time_limit_s, memory_limit)) as worker:
                    for name, case in named.items():
                        row = _refusal(method, case, memory_limit) or worker.solve(case)
                        rows.append({"case": name, **fixed, **row})
                        bar.update()
    finally:  # Ctrl-C keeps the finished rows
        table = _table(rows, list(named))
        if folder is not None and rows:
            limits = {"time_limit_s": time_limit_s, "memory_limit_gb": memory_limit / 1e9}
            saving.save(folder, table, methods, {"seed": int(seed), **limits})
    return table


def _methods(
    solvers: Solvers,
    links: str | Iterable[str],
    options: Mapping[str, Mapping[str, Any]],
    settings: Mapping[str, Any],
    **shared: Any,
) -> dict[tuple[str, str], Method]:
    """Each solver with each link mode. A user's own solver keeps the settings it was made with."""
    labelled, modes = _labelled(solvers), _listed(links)
    if not labelled or not modes:
        raise InputError("Give at least one solver and one link mode.")
    for label in options:
        if label not in labelled:
            raise InputError(
                f"solver_options goes by solver, as in {{'scs': {{'alpha': 1.8}}}}, "
                f"but {label!r} is not among those compared. {suggest(str(label), labelled)}"
            )
    methods = {}
    for label, solver in labelled.items():
        own = {"solver_options": options.get(label), **({} if is_users(solver) else settings)}
        for mode in modes:
            method = Method.of(solver, mode, **shared, **own)
            methods[label, method.links] = method
    return methods


def _labelled(solvers: Solvers) -> dict[str, Any]:
    if isinstance(solvers, Mapping):
        return {str(label): solver for label, solver in solvers.items()}
    labelled: dict[str, Any] = {}
    for number, solver in enumerate(_listed(solvers), 1):
        name = getattr(solver, "name", type(solver).__name__)
        label = solver.lower() if isinstance(solver, str) else str(name)
        labelled[f"{label} ({number})" if label in labelled else label] = solver
    return labelled


def _listed(given: Any) -> list[Any]:
    """One thing, several, or names with commas between them."""
    if isinstance(given, str):
        return [name.strip() for name in given.split(",") if name.strip()]
    return list(given) if isinstance(given, Iterable) else [given]


def _require_positive(name: str, value: Any) -> None:
    if not isinstance(value, Real) or not float(value) > 0:
        raise InputError(f"{name} is {value!r}, but must be a number above 0.")


def _refusal(method: Method, case: Case, memory_limit: float) -> Row | None:
    needed = getattr(method.solver, "estimate_bytes", lambda case: 0.0)(case)
    if needed <= memory_limit:
        return None
    return {"status": "failed", "reason": too_large(method.solver_name, needed, memory_limit)}


def _table(rows: list[Row], names: list[str]) -> pd.DataFrame:
    """The rows case by case, each with its distance from the best bound that any of them proved.

    `links="all"` is a relaxation: its bounds hold for the other modes, but theirs not for it.
    """
    order = {name: place for place, name in enumerate(names)}
    table = pd.DataFrame(sorted(rows, key=lambda row: order[row["case"]]), columns=_COLUMNS)
    table = table.astype({**dict.fromkeys(_MEASURES, float), "solves": "Int64"})
    bounds = table["lower_bound"].where(table["lower_bound"].abs() < math.inf)
    relaxed = table["links"] == "all"
    of_any = bounds.groupby(table["case"]).transform("max")
    of_relaxed = bounds.where(relaxed).groupby(table["case"]).transform("max")
    excess = table["cost"] - of_relaxed.where(relaxed, of_any)
    table["distance"] = (excess / table["scale"]).mask(excess == 0, 0.0)
    return table
