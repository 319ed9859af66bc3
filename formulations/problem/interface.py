"""What a solver is asked, and what it gives back. Nothing that it says is taken on trust."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

import numpy as np

from formulations.arrays import Bools, Complexes, Floats
from formulations.errors import InputError
from formulations.problem.case import Case
from formulations.problem.flow_limits import useful_flows


@dataclass(frozen=True, kw_only=True, eq=False)
class DualPoint:
    """Multipliers of problem (16), in the case's money.

    They belong to the constraints with `h_i` divided by `√noise_i` and `g_k` by
    `√(min_harvest_k / efficiency_k)`, so that each right-hand side is 1.
    """

    sinr: Floats
    """λ ≥ 0, for each information terminal."""
    harvest: Floats
    """μ ≥ 0, for each energy terminal."""
    power: Floats
    """ρ ≥ 0, for each RRH's transmit limit."""
    energy: Floats
    """ν, the marginal price of a watt at each RRH: `π_sell ≤ ν ≤ π_spot + τ`."""
    cap: float = 0.0
    """τ ≥ 0, for the grid cap."""
    constraints: Floats = field(default_factory=lambda: np.zeros(0))
    """One, ≥ 0, for each of the case's own `tr(M R) ≤ b`, unscaled."""
    others: Mapping[str, Floats] = field(default_factory=dict)
    """Those of any further built-in family, by its name. One that is left out counts as 0."""

    def slope(self, case: Case) -> Floats:
        """The slope of the bound in each purchase `B_n`: `π_ahead − ν_n + τ`.

        Larger purchases may need wider flows. What those could earn is taken off, so that the
        tangent is a bound at any purchases. It is next to nothing at an optimum.
        """
        slope = case.price_ahead - self.energy + self.cap
        if case.flows:
            flows = useful_flows(case)
            slope -= flows.widening @ flows.earning(self.energy).clip(0)
        return slope


@dataclass(frozen=True, kw_only=True, eq=False)
class Answer:
    """A solver's answer for fixed links. The audit gives it a status.

    Beams with a dual point can be `optimal`, and beams alone `feasible`. A dual point whose bound
    is above the cost at full power proves `infeasible`. Anything else is `failed`, with `reason`.
    """

    beams: Complexes | None = None
    """I × L, exactly zero where there is no link."""
    energy_beams: Complexes | None = None
    """r × L, with `V = Σ v vᴴ` over the rows."""
    flows: Floats | None = None
    """The watts of the case's flows. Without them, the beams get the cheapest."""
    dual: DualPoint | None = None
    reason: str = ""
    counts: Mapping[str, int] = field(default_factory=dict)
    """Any work that the solver counts, such as `iterations`."""


@dataclass(frozen=True, kw_only=True, eq=False)
class LinkWeights:
    """One round of `links="reweighted"`, where `P_ni` is the power of beam i at RRH n."""

    load: Floats
    """N × I. Adds `Σ_i load_ni · P_ni ≤ fronthaul_n` at each RRH whose fronthaul is finite."""
    penalty: Floats
    """N × I. Adds `Σ penalty_ni · P_ni` to the cost."""


class Solver(Protocol):
    """Solves problem (16) with the links fixed and the fronthaul constraint left out.

    For `links="reweighted"` a solver also needs
    `solve_weighted(case, links, weights: LinkWeights) -> Answer`, where only the beams are read.
    """

    def solve_fixed(self, case: Case, links: Bools) -> Answer:
        """The cheapest beams that use no link outside `links` (N × I)."""
        ...


def _zero(*_: Case) -> float:  # not a lambda, so that a simulation can be pickled
    return 0.0


@dataclass(frozen=True, kw_only=True)
class Traits:
    """What a solver can do beyond `solve_fixed`. Ours state theirs, and users' need not."""

    threads: bool = False
    """It releases the GIL, so threads can share its work."""
    exact_dual: bool = False
    """Its answers are well formed, with dual points that are feasible as they stand, and suit the
    compiled checks. Its `solve_fixed` takes the gap to prove."""
    compiled_search: bool = False
    """Its `search(case, frontier, gap)` runs the branch and bound."""
    weighted: bool = False
    """It has `solve_weighted`."""
    load: Callable[[], object] = _zero
    """Loads its compiled code, so that no solve has to."""
    estimate_bytes: Callable[[Case], float] = _zero
    estimate_seconds: Callable[[Case], float] = _zero
    """Roughly, for one solve with the links fixed; 0 if unknown."""
    seconds_compiling: Callable[[], float] = _zero
    """This process's time in building models so far."""


def traits_of(solver: Solver) -> Traits:
    """A solver's stated traits, or else those that its methods show."""
    if isinstance(stated := getattr(solver, "traits", None), Traits):
        return stated
    optional = ("estimate_bytes", "estimate_seconds")
    methods = {name: getattr(solver, name) for name in optional if hasattr(solver, name)}
    return Traits(weighted=hasattr(solver, "solve_weighted"), **methods)


def ask(solve: Callable[..., Answer], case: Case, *arguments: Any, ours: bool = False) -> Answer:
    """Call a solver's method. Whatever goes wrong inside becomes the answer's reason."""
    try:
        answer = solve(case, *arguments)
        return answer if ours else _well_formed(case, answer)
    except (KeyboardInterrupt, SystemExit, InputError):
        raise
    except BaseException as error:  # a panic in Rust is not an Exception
        return Answer(reason=f"{type(error).__name__}: {error}")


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
    flows = None if answer.flows is None else np.array(answer.flows, float)
    if flows is not None and not (flows.shape == (len(case.flows),) and np.isfinite(flows).all()):
        raise ValueError(f"the answer needs a finite number for each of {len(case.flows)} flows")
    return replace(answer, beams=beams, energy_beams=energy, flows=flows)
