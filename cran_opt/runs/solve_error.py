"""The error that users get when a solve fails in a run."""

from cran_opt.engine.frame import FailedSolveError
from cran_opt.results.result import Result
from formulations.problem.case import Case


class SolveError(RuntimeError):
    """A solve failed, which stops a run: a failure says nothing about what was bought."""

    result: Result
    """The slots that were finished."""
    case: Case
    slot: int
    frame: int
    trial: int


def solve_error(failure: FailedSolveError, message: str, result: Result) -> SolveError:
    """The engine's failure as users get it, with the slots that were finished before it."""
    error = SolveError(message)
    error.result = result
    error.case = failure.case
    error.slot = failure.slot
    error.frame = failure.frame
    error.trial = failure.trial
    return error
