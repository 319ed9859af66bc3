"""One solve with the links fixed: call a solver, and check the bound that it claims."""

from collections.abc import Callable
from functools import cache
from types import ModuleType
from typing import Any

import numpy as np

from formulations.arrays import Bools
from formulations.problem.case import Case
from formulations.problem.interface import Answer, Traits, ask, traits_of
from formulations.proof.audit import Audit, audit
from formulations.proof.repair import proven


def proven_answer(solver: Any, case: Case, links: Bools, gap: float) -> tuple[Answer, float]:
    """Return a solver's answer for these links, and the lower bound that it proves (or −∞)."""
    if not traits_of(solver).exact_dual:
        # The mask is copied, since a user's solver might write to it.
        answer = ask(solver.solve_fixed, case, links.copy())
        return proven(case, links, answer)

    answer = ask(solver.solve_fixed, case, links, gap, ours=True)
    if answer.dual is not None:
        bound = _compiled_checks().lower_bound(case, links, answer.dual)
        if bound > -np.inf:
            return answer, bound
    return proven(case, links, answer, exact=True)


def audit_for(traits: Traits) -> Callable[..., Audit]:
    """Return the compiled audit for the native solver. The others must work without numba."""
    return _compiled_checks().audit if traits.exact_dual else audit


@cache
def _compiled_checks() -> ModuleType:
    """Import the compiled checks on first use, because numba is slow to load."""
    from formulations.proof import compiled

    return compiled
