"""From a program's scaled solutions to one `Answer`, in the case's own units."""

import numpy as np

from formulations.arrays import Complexes
from formulations.conic.scaling import Scaled
from formulations.problem import supply
from formulations.problem.case import Case
from formulations.problem.families import stack_of
from formulations.problem.interface import Answer, DualPoint
from formulations.proof import audit, certificate
from formulations.proof.repair import repair

GAP_PER_TOLERANCE = 90
"""Work stops at a proven gap of this many times the tolerance: just under 1e-6 by default."""


class Incumbent:
    """The best beams and the highest checked bound that a solve has met so far."""

    def __init__(self, scaled: Scaled, tolerance: float) -> None:
        self.scaled, self.gap = scaled, GAP_PER_TOLERANCE * tolerance
        self.beams: Complexes | None = None
        self.energy_beams: Complexes | None = None
        self.found: audit.Audit | None = None
        self.dual: DualPoint | None = None
        self.bound = -np.inf

    def offer_beams(self, beams: Complexes, energy_beams: Complexes) -> audit.Audit:
        """Audit scaled beams, and keep them if they are the best. Returns their audit.

        With link weights the objective is not the cost, and the last good beams are the best.
        """
        beams, energy_beams, found = real_beams(self.scaled, beams, energy_beams)
        latest_wins = found.passed and self.scaled.weights is not None
        if self.found is None or latest_wins or _rank(found) < _rank(self.found):
            self.beams, self.energy_beams, self.found = beams, energy_beams, found
        return found

    def offer_dual(self, dual: DualPoint) -> None:
        """Repair a dual point, and keep it if it proves the most."""
        case = self.scaled.case
        if self.scaled.weights is not None:  # the objective is not the cost, so it proves nothing
            return
        point = repair(case, self.scaled.links, dual)
        if point is None:
            return
        bound = certificate.dual_value(case, point)
        if bound > self.bound:
            self.dual, self.bound = point, bound

    def within(self, violation: float) -> bool:
        """Whether some beams have come this near to meeting every constraint."""
        return self.found is not None and self.found.violation <= violation

    @property
    def infeasible(self) -> bool:
        return self.bound > certificate.infeasibility_threshold(self.scaled.case)

    @property
    def proven(self) -> bool:
        """Whether the case is proven infeasible, or the beams are proven to be within the gap."""
        if self.found is not None and self.found.passed:
            return self.found.cost - self.bound <= self.gap * self.found.scale
        return self.infeasible

    def answer(self, reason: str) -> Answer:
        """Beams that fail the audit go out too, so that it can say by how much."""
        if self.infeasible:
            return Answer(dual=self.dual)
        if self.scaled.weights is not None and not self.within(1e-2):
            return Answer(reason=reason or "no beams fit the weighted fronthaul")
        return Answer(
            beams=self.beams, energy_beams=self.energy_beams, dual=self.dual, reason=reason
        )


def real_beams(
    scaled: Scaled, beams: Complexes, energy_beams: Complexes
) -> tuple[Complexes, Complexes, audit.Audit]:
    """The beams on the real antennas, with their audit.

    A solver leaves targets short by about its tolerance. Turning all beams up by one factor makes
    that good, and is kept unless it breaks a limit by more.
    """
    case = scaled.case
    beams = scaled.beams(np.where(scaled.linked, beams, 0))
    energy_beams = scaled.beams(energy_beams)
    found = audit.audit(case, beams, energy_beams, fronthaul=False)
    gain = _gain_needed(case, np.concatenate([beams, energy_beams]), found)
    if 1 < gain < 1.1:
        scaled_up = beams * np.sqrt(gain), energy_beams * np.sqrt(gain)
        checked = audit.audit(case, *scaled_up, fronthaul=False)
        if checked.violation < found.violation:
            return *scaled_up, checked
    return beams, energy_beams, found


def proving_penalty(case: Case) -> float:
    """A price on slack at which missing a target by 1e-7 costs more than full power does."""
    return 1e7 * (certificate.infeasibility_threshold(case) - supply.cost_floor(case))


def _gain_needed(case: Case, radiated: Complexes, found: audit.Audit) -> float:
    """The least factor on all powers that meets every demand; else infinity."""
    rows, terminals = stack_of(case).rows, len(case.sinr)
    received = (np.abs(rows.columns.conj() @ radiated.T) ** 2).sum(axis=1)
    values = np.bincount(rows.row, rows.weight * received, len(rows.bound))
    signal = audit.signal_to_noise(case, radiated[:terminals])
    with np.errstate(divide="ignore", invalid="ignore"):
        met = (values + rows.per_watt @ found.transmit_w) / rows.bound
        met[:terminals] = 1 + signal * (1 / case.sinr - 1 / found.sinr)
    least = met[rows.bound < 0].min(initial=1.0)
    return float(1 / least) if least > 0 else np.inf


def _rank(found: audit.Audit) -> tuple[float, float]:
    return (0.0 if found.passed else found.violation, found.cost)
