"""`compare`: a row for each case, solver and link mode, the way in which links are chosen."""

import math
import os
from collections.abc import Iterable, Mapping
from contextlib import closing
from importlib.util import find_spec
from numbers import Real
from pathlib import Path
from typing import Any

import pandas as pd

from cran_opt.comparisons import output
from cran_opt.comparisons.timing import Row, timed
from cran_opt.datasets import sampling
from cran_opt.files.case_files import read_case
from cran_opt.files.text import PathLike
from cran_opt.progress import counting, notify
from cran_opt.scenarios.loading import scenario
from cran_opt.scenarios.scenario import Scenario
from cran_opt.workers.process import Worker
from formulations.arrays import is_integer
from formulations.errors import InputError, suggest
from formulations.memory import bytes_free
from formulations.options import SolveOptions
from formulations.problem.case import Case
from formulations.problem.interface import Solver
from formulations.registry import is_users

DEFAULT_FRAMES = 3
DEFAULT_SOLVERS = ("native", "ecos", "clarabel")
_MEASURES = ["cost", "lower_bound", "gap", "distance", "scale", "violation", "setup_s", "solve_s"]
_COLUMNS = ["case", "solver", "links", "status", *_MEASURES, "solves", "version", "reason"]

Solvers = str | Solver | Iterable[str | Solver] | Mapping[str, str | Solver]


def compare(
    cases: Any = "small",
    solvers: Solvers = DEFAULT_SOLVERS,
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
    if solvers is DEFAULT_SOLVERS and not find_spec("ecos"):
        notify("ECOS is not installed, so the comparison is of native and clarabel.")
        solvers = ("native", "clarabel")
    settings = {"tolerance": tolerance, "max_iterations": max_iterations}
    options_by_name = _options_by_name(
        solvers, links, solver_options or {}, settings, gap=gap, max_nodes=max_nodes
    )
    folder = None if out is None else output.claimed(out)

    rows: list[Row] = []
    try:
        with counting("solve", len(named) * len(options_by_name), 0, progress) as advance:
            for (label, mode), options in options_by_name.items():
                version = str(options.solver_version or "")
                fixed = {"solver": label, "links": mode, "version": version}
                with closing(Worker(memory_limit)) as worker:
                    for name, case in named.items():
                        row = timed(worker, options, case, time_limit_s)
                        rows.append({"case": name, **fixed, **row})
                        advance()
    finally:  # Ctrl-C keeps the finished rows
        table = _table(rows, list(named))
        if folder is not None and rows:
            limits = {"time_limit_s": time_limit_s, "memory_limit_gb": memory_limit / 1e9}
            output.save(folder, table, options_by_name, {"seed": int(seed), **limits})
    return table


def _options_by_name(
    solvers: Solvers,
    links: str | Iterable[str],
    solver_options: Mapping[str, Mapping[str, Any]],
    settings: Mapping[str, Any],
    **shared: Any,
) -> dict[tuple[str, str], SolveOptions]:
    """Each solver with each link mode. A user's own solver keeps the settings it was made with."""
    labelled, modes = _labelled(solvers), _listed(links)
    if not labelled or not modes:
        raise InputError("Give at least one solver and one link mode.")
    for label in solver_options:
        if label not in labelled:
            raise InputError(
                f"solver_options goes by solver, as in {{'scs': {{'alpha': 1.8}}}}, "
                f"but {label!r} is not among those compared. {suggest(str(label), labelled)}"
            )
    options_by_name = {}
    for label, solver in labelled.items():
        own: dict[str, Any] = {"solver_options": solver_options.get(label)}
        if not is_users(solver):
            own |= settings
        for mode in modes:
            options = SolveOptions.of(solver, mode, **shared, **own)
            options_by_name[label, options.links] = options
    return options_by_name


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


def named_cases(
    source: Any, frames: int | None, seed: int, overrides: Mapping[str, Any] | None = None
) -> dict[str, Case]:
    """All of them, read and checked before anything is solved."""
    if isinstance(source, Mapping):
        entries = [(str(name), each) for name, each in source.items()]
    else:
        several = isinstance(source, Iterable) and not isinstance(source, str)
        entries = [("", each) for each in (source if several else [source])]
    if not entries:
        raise InputError("There is nothing to compare on. Give cases, case files or a scenario.")
    if len(entries) == 1 and _is_scenario(entries[0][1]):
        return _frames(scenario(entries[0][1], overrides), frames, seed)
    if frames is not None or overrides:
        raise InputError("frames and overrides apply to a scenario, not to cases. Leave them out.")

    cases: dict[str, Case] = {}
    for number, (name, each) in enumerate(entries, 1):
        if isinstance(each, Case):
            name, case = name or f"case {number}", each
        elif isinstance(each, str | os.PathLike) and not _is_scenario(each):
            name, case = name or Path(each).stem, read_case(each)
        else:
            raise InputError(
                f"Give cases and case files (.json), or one scenario alone, not {each!r:.60}."
            )
        cases[f"{name} ({number})" if name in cases else name] = case
    return cases


def _is_scenario(source: Any) -> bool:
    if isinstance(source, str | os.PathLike):
        return Path(source).suffix.lower() in ("", ".toml")
    return isinstance(source, Scenario)


def _frames(source: Scenario, count: int | None, seed: int) -> dict[str, Case]:
    """The first frames of a run with this seed, with nothing bought ahead."""
    total = source.learning.slots * source.learning.frames
    count = min(DEFAULT_FRAMES, total) if count is None else count
    if not is_integer(count, 1, total):
        raise InputError(
            f"frames is {count!r}, but must be an integer from 1 to the scenario's {total}."
        )
    each = source.learning.frames
    drawn = enumerate(sampling.frames(source, count, seed))
    return {f"slot {k // each + 1} frame {k % each + 1}": frame.case for k, frame in drawn}
