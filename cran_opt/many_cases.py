"""Many cases, each solved as if it were alone."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from itertools import islice
from typing import Unpack

from cran_opt.progress import counting
from cran_opt.workers.pool import check_count, default_workers, open_pool
from formulations.errors import InputError
from formulations.memory import require_memory
from formulations.options import SolveOptions, SolverKeywords, check_keywords
from formulations.problem.case import Case
from formulations.problem.interface import Solver
from formulations.problem.solution import Solution
from formulations.solve import Subproblem

_MOST_IN_A_TASK = 16
_BYTES_AROUND_A_SOLUTION = 5000  # Python's objects, as measured on `paper`


def solve_many(
    cases: Iterable[Case],
    solver: str | Solver = "native",
    links: str = "exact",
    gap: float | None = None,
    *,
    workers: int | None = None,
    progress: bool = False,
    **solver_keywords: Unpack[SolverKeywords],
) -> list[Solution]:
    """`solve` for each case, in order, and bit for bit the same for any number of `workers`."""
    check_keywords(solve_many, solver_keywords)
    options = SolveOptions.of(solver, links, gap, **solver_keywords)
    check_count(workers)
    if isinstance(cases, str) or not isinstance(cases, Iterable):
        raise InputError(
            f"solve_many needs a list of cases, such as cases() gives, not {cases!r:.60}."
        )
    listed = list(cases)
    for place, case in enumerate(listed, 1):
        if not isinstance(case, Case):
            raise InputError(
                f"Entry {place:,} is {case!r:.60}, not a Case. Use read_case for a file."
            )
    if not listed:
        return []
    require_memory(
        sum(map(_solution_bytes, listed)),
        f"The solutions of {len(listed):,} cases",
        "Solve them in parts.",
    )
    workers = workers or default_workers(options.traits, listed[0])
    return list(solutions(iter(listed), len(listed), options, workers, progress))


def _solution_bytes(case: Case) -> int:
    """Its beams and links, and the scaled channels and rows that a solve leaves with the case."""
    channels = case.channel.nbytes + case.energy_channel.nbytes
    own_rows = sum(each._factors[0].nbytes for each in case.constraints)
    arrays = 2 * channels + own_rows + 9 * case.allowed_links.size + 24 * len(case.flows)
    return _BYTES_AROUND_A_SOLUTION + arrays


def solutions(
    cases: Iterator[Case], count: int, options: SolveOptions, workers: int, progress: bool
) -> Generator[Solution, None, None]:
    """In order. Only a few cases are taken ahead, so memory does not grow with their `count`."""
    workers = min(int(workers), count)
    size = min(_MOST_IN_A_TASK, count // (8 * workers) + 1)
    waiting: deque[Callable[[], list[Solution]]] = deque()
    options.traits.load()
    with (
        open_pool(workers, options.traits.threads) as pool,
        counting("case", count, 0, progress) as advance,
    ):
        while (batch := list(islice(cases, size))) or waiting:
            if batch:
                waiting.append(pool.submit(_solve_each, batch, options))
            if not batch or len(waiting) > 4 * workers:
                for solution in waiting.popleft()():
                    advance()
                    yield solution


def _solve_each(cases: list[Case], options: SolveOptions) -> list[Solution]:
    return [Subproblem(case, options).solve_case(case) for case in cases]
