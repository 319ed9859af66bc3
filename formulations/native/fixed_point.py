"""The textbook case, by uplink-downlink duality: SINR targets alone, and no limit that binds.

It is only tried. Its `λ` is a dual point and its beams are measured like any iterate's, so where it
does not apply the gap stays open, and the interior-point method goes on.
"""

from formulations.jit import inlined_early, kernel
from formulations.native import supply
from formulations.native.dual_program import Program
from formulations.native.factors import Factors, factorise
from formulations.native.iterate import Point
from formulations.native.vectors import inner

_ROUNDS = 12
_SLOWEST = 0.2  # from round to round; beyond it, Newton's method is quicker
_INSIDE = 1 - 1e-10


@kernel
def applies(program: Program) -> bool:
    plain = not (program.weighted or len(program.flows) or len(program.per_watt))
    return plain and 0 < len(program.sinr) == program.first_price


@inlined_early
def uplink(program: Program, factors: Factors, point: Point, tolerance: float) -> bool:
    """Repeat `λ_i = γ_i / (h_iᴴ (A − λ_i h_i h_iᴴ)⁻¹ h_i)`, which rises. True if it settles."""
    y, sinr, last = point.y, program.sinr, 0.0
    supply.silent_prices(program, y)
    for n in range(program.rrh.shape[1]):
        # Where a watt is free, A is singular and proves nothing, even if no beam uses that RRH.
        if program.rrh[supply.SELL, n] + y[program.first_price + n] == 0:
            return False
    for done in range(_ROUNDS):
        inside, rise, total = factorise(program, factors, y), 0.0, 0.0
        for i in range(len(sinr)):
            inside &= factors.margin[i] > 0
            rise, total = rise + sinr[i] * factors.margin[i], total + y[i]
        if not inside or (done > 1 and not rise < _SLOWEST * last):
            return False
        if rise <= 0.1 * tolerance * total:
            return True
        for i in range(len(sinr)):
            y[i] = (y[i] + sinr[i] * factors.margin[i]) * _INSIDE
        last = rise
    return False


@kernel
def downlink(program: Program, point: Point) -> None:
    """Repeat `p_i = γ_i (1 + Σ_j≠i p_j |h_iᴴ u_j|²)`. It settles as fast as the uplink did."""
    power, sinr = point.primal, program.sinr
    for _ in range(_ROUNDS + 2):
        for i in range(len(sinr)):
            power[i], heard = 0, 1.0
            for j in range(len(sinr)):
                heard += power[j] * inner(point.shape[j, i], point.shape[j, i])
            power[i] = sinr[i] * heard
