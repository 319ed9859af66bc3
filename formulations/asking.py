"""Ask any solver, and keep of its answer only what is well formed and checked."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from formulations import certificate
from formulations.arrays import Bools
from formulations.case import Case
from formulations.errors import InputError
from formulations.protocol import Answer, DualPoint


def ask(solve: Callable[..., Answer], case: Case, *arguments: Any) -> Answer:
    """Call a solver's method. Whatever goes wrong inside becomes the answer's reason."""
    try:
        return _well_formed(case, solve(case, *arguments))
    except (KeyboardInterrupt, SystemExit, InputError):
        raise
    except BaseException as error:  # a panic in Rust is not an Exception
        return Answer(reason=f"{type(error).__name__}: {error}")


def proven(case: Case, links: Bools, answer: Answer, exact: bool = False) -> tuple[Answer, float]:
    """The answer with a checked dual point or none, and the bound that the point proves.

    Most solvers' points are feasible only to a tolerance, and are mended first. An `exact` one is
    at worst within rounding of the boundary, which shrinking `λ` and `μ` a little clears.
    """
    dual = answer.dual
    if dual is None:
        return answer, -np.inf
    if exact and (bound := certificate.lower_bound(case, links, dual)) > -np.inf:
        return answer, bound
    for kept in (1 - 1e-9, 1 - 1e-8, 1 - 1e-7, 1 - 4e-7) if exact else ():
        shrunk = replace(dual, sinr=kept * dual.sinr, harvest=kept * dual.harvest)
        if (bound := certificate.lower_bound(case, links, shrunk)) > -np.inf:
            return replace(answer, dual=shrunk), bound

    from formulations.mending import mend

    mended = mend(case, links, dual)
    bound = -np.inf if mended is None else certificate.lower_bound(case, links, mended)
    return replace(answer, dual=mended if bound > -np.inf else None), bound


def _well_formed(case: Case, answer: Answer) -> Answer:
    if not isinstance(answer, Answer):
        raise TypeError(f"the solver returned {type(answer).__name__}, not an Answer")
    if not isinstance(answer.dual, DualPoint | None):
        raise TypeError(f"the answer's dual is {type(answer.dual).__name__}, not a DualPoint")
    if answer.beams is None:
        return answer
    antennas = case.channel.shape[1]
    beams = np.array(answer.beams, complex)
    energy = np.array([] if answer.energy_beams is None else answer.energy_beams, complex)
    energy = energy if energy.size else np.zeros((0, antennas), complex)
    if beams.shape != case.channel.shape or energy.shape[1:] != (antennas,):
        raise ValueError(
            f"the beams have shapes {beams.shape} and {energy.shape}, "
            f"not {case.channel.shape} and (r, {antennas})"
        )
    if not (np.isfinite(beams).all() and np.isfinite(energy).all()):
        return replace(answer, beams=None, reason=f"the beams are not finite. {answer.reason}")
    return replace(answer, beams=beams, energy_beams=energy)
