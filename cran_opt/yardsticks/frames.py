"""Solve a run's frames ahead of the run, in its workers."""

from collections.abc import Iterable, Iterator
from itertools import islice

from cran_opt.runs.frames import Failure
from cran_opt.runs.loop import FailedSlotError
from cran_opt.workers import Pool
from cran_opt.world import FrameInputs, World
from formulations.arrays import Floats
from formulations.solution import Solution, Status
from formulations.solving import Subproblem

BATCH = 256
"""Frames in the workers' hands at once, so that memory does not grow with the run."""

Task = tuple[int, Subproblem, Floats]
"""A frame's place in the run, counted from 0, its subproblem, and the purchase to solve for."""


def drawn(world: World, frames: int, places: Iterable[int]) -> Iterator[tuple[int, FrameInputs]]:
    """The frames at these places. A slot is drawn once for places that follow each other."""
    inputs = None
    for place in places:
        slot, frame = divmod(int(place), frames)
        if inputs is None or inputs.slot != slot + 1:
            inputs = world.slot(slot + 1)
        yield int(place), inputs.frames[frame]


def solved(
    pool: Pool, frames: int, tasks: Iterable[Task]
) -> Iterator[tuple[int, Subproblem, Solution]]:
    """Each task's place, subproblem with its new bounds, and solution. A failure stops the run."""
    waiting = iter(tasks)
    while batch := list(islice(waiting, BATCH)):
        for place, subproblem, solution in pool.map(_solve, batch):
            if solution.status == Status.FAILED:
                slot, frame = divmod(place, frames)
                reason = f"while looking ahead, {solution.message}"
                raise FailedSlotError(slot + 1, Failure(frame + 1, 1, solution.case, reason))
            yield place, subproblem, solution


def _solve(task: Task) -> tuple[int, Subproblem, Solution]:
    place, subproblem, ahead_w = task
    return place, subproblem, subproblem.solve(ahead_w)
