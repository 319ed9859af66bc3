"""One solve with the links fixed: ask a solver, and check the bound that it claims."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from formulations.arrays import Bools
from formulations.problem.case import Case
from formulations.problem.interface import Answer, Traits, ask, traits_of
from formulations.proof.audit import Audit, audit
from formulations.proof.repair import proven


def proven_answer(solver: Any, case: Case, links: Bools, gap: float) -> tuple[Answer, float]:
    """A solver's answer for fixed links, and the bound that it proves."""
    if traits_of(solver).exact_dual:
        answer = ask(solver.solve_fixed, case, links, gap, ours=True)
        if answer.dual and (bound := _compiled().lower_bound(case, links, answer.dual)) > -np.inf:
            return answer, bound
        return proven(case, links, answer, exact=True)
    return proven(case, links, ask(solver.solve_fixed, case, links.copy()))


def audit_for(traits: Traits) -> Callable[..., Audit]:
    """Other solvers must work without numba."""
    return _compiled().audit if traits.exact_dual else audit


@cache
def _compiled() -> Any:
    from formulations.proof import compiled

    return compiled
