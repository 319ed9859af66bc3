"""`solve_many`: many cases on all the cores, each with the answer that `solve` gives it alone."""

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
from formulations.proof.solution import Solution
from formulations.solve import solve_with

_LARGEST_BATCH = 16
_BATCHES_AHEAD_PER_WORKER = 4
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
    cases = list(cases)
    for place, case in enumerate(cases, 1):
        if not isinstance(case, Case):
            raise InputError(
                f"Entry {place:,} is {case!r:.60}, not a Case. Use read_case for a file."
            )
    if not cases:
        return []
    require_memory(
        sum(map(_solution_bytes, cases)),
        f"The solutions of {len(cases):,} cases",
        "Solve them in parts.",
    )
    if workers is None:
        workers = default_workers(options.traits, cases[0])
    return list(solve_in_order(iter(cases), len(cases), options, workers, progress))


def solve_in_order(
    cases: Iterator[Case], count: int, options: SolveOptions, workers: int, progress: bool
) -> Generator[Solution, None, None]:
    """Yield the solution of each of the `count` cases, in their order.

    The cases go to the workers in batches. Only a few batches are taken ahead of the solutions, so
    memory does not grow with the count.
    """
    workers = min(int(workers), count)
    # Small batches keep all the workers busy to the end, and large ones cost less to hand over.
    batch_size = min(_LARGEST_BATCH, count // (8 * workers) + 1)
    pending: deque[Callable[[], list[Solution]]] = deque()
    options.traits.load()
    with (
        open_pool(workers, options.traits.threads) as pool,
        counting("case", count, 0, progress) as advance,
    ):

        def collect_oldest_batch() -> Iterator[Solution]:
            wait_for_solutions = pending.popleft()
            for solution in wait_for_solutions():
                advance()
                yield solution

        while batch := list(islice(cases, batch_size)):
            pending.append(pool.submit(_solve_batch, batch, options))
            if len(pending) > _BATCHES_AHEAD_PER_WORKER * workers:
                yield from collect_oldest_batch()
        while pending:
            yield from collect_oldest_batch()


def _solve_batch(cases: list[Case], options: SolveOptions) -> list[Solution]:
    return [solve_with(case, options) for case in cases]


def _solution_bytes(case: Case) -> int:
    """An estimate of the memory that a case's solution takes."""
    channels = case.channel.nbytes + case.energy_channel.nbytes
    beams = channels
    # A solve leaves these two with the case.
    scaled_channels = channels
    constraint_rows = sum(constraint._factors[0].nbytes for constraint in case.constraints)
    links_and_flows = 9 * case.allowed_links.size + 24 * len(case.flows)
    return _BYTES_AROUND_A_SOLUTION + beams + scaled_channels + constraint_rows + links_and_flows
