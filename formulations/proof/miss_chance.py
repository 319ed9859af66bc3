"""The chance that given beams miss a terminal's SINR target on its true channel.

The true channel is the estimate plus a complex normal error. Terminal i misses if its *margin*

    Q = |hᴴ w_i|² / γ_i − Σ_j≠i |hᴴ w_j|² − noise_i

is below 0. That is a quadratic form in a normal vector. In the right coordinates `u ~ CN(0, I)`,

    Q = c + Σ_k (a_k |u_k|² + 2 Re(b_k* u_k))
    M(s) = E exp(sQ) = exp(sc + Σ_k s² |b_k|² / (1 − s a_k)) / Π_k (1 − s a_k)

and inverting this transform gives the chance with no sampling:

    P(Q < 0) = (1 / 2πj) ∫ M(s) / (−s) ds,    on a path from −j∞ to +j∞ that passes left of 0.
"""

from typing import NamedTuple

import numpy as np

from formulations.arrays import Complexes, Floats
from formulations.problem.case import Case

CLOSE_ENOUGH = 0.9
"""A design aims for a chance between this share of the one that is allowed, and all of it."""

_SLACK = 1 - 1e-6  # as in the audit, a target that is met to six digits is met
# The trapezoid rule converges geometrically here, and this step gives about ten digits.
_STEP = 0.08
_NODES = _STEP * np.arange(320)
_BEND = 0.4  # the slope of the path's arms against the vertical, which must stay below 1
_CERTAIN = 1e6  # standard deviations, beyond which the chance is 0 or 1 to twelve digits


class Margin(NamedTuple):
    """One terminal's `Q`, in units of its noise."""

    a: Floats
    b_squared: Floats
    c: float

    @property
    def mean(self) -> float:
        return float(self.c + self.a.sum())

    @property
    def deviation(self) -> float:
        return float(np.sqrt((self.a**2 + 2 * self.b_squared).sum()))


def miss_probabilities(case: Case, radiated: Complexes) -> Floats:
    """Each terminal's chance. `radiated` has the information beams, then the energy beams."""
    return np.array([chance_below_zero(margin) for margin in margins(case, radiated)])


def margins(case: Case, radiated: Complexes) -> list[Margin]:
    """Each terminal's margin. With no `error_variance` it is not random."""
    found = []
    for i, channel in enumerate(case.channel):
        variance = np.zeros(case.rrhs) if case.error_variance is None else case.error_variance[i]
        beams = radiated.conj() / np.sqrt(case.noise_w[i])
        # The amplitudes `w_jᴴ h` are `mean + spread · u`. A QR factorisation keeps `u` short.
        mean = beams @ channel
        by_antenna = beams * np.sqrt(variance).repeat(case.antennas)
        spread = np.asarray(np.linalg.qr(by_antenna.T, mode="r")).T
        weight = np.full(len(radiated), -1.0)
        weight[i] = 1 / (_SLACK * case.sinr[i])
        form = spread.conj().T @ (weight[:, None] * spread)
        if not np.isfinite(form).all():  # the beams are so large that they overflow
            found.append(Margin(np.zeros(1), np.zeros(1), np.nan))
            continue
        a, directions = np.linalg.eigh(form)
        b = directions.conj().T @ (spread.conj().T @ (weight * mean))
        found.append(Margin(a, np.abs(b) ** 2, float(weight @ np.abs(mean) ** 2 - 1)))
    return found


def chance_below_zero(margin: Margin) -> float:
    """`P(Q < 0)`, by the integral above.

    The path crosses the real axis at the saddle point, where the integrand does not oscillate. Its
    arms bend to the side on which the integrand dies away, which is the side with less of it.
    """
    deviation = margin.deviation
    if np.isnan(margin.mean):
        return np.nan
    if abs(margin.mean) >= _CERTAIN * deviation:
        return 0.0 if margin.mean >= 0 else 1.0
    if margin.mean < 0:  # the integral is accurate for the smaller tail
        return 1 - chance_below_zero(Margin(-margin.a, margin.b_squared, -margin.c))
    a, b_squared, c = margin.a / deviation, margin.b_squared / deviation**2, margin.c / deviation
    saddle, width = _saddle_point(a, b_squared, c)

    arms = []
    for bend in (_BEND, -_BEND):
        s = saddle + width * (1j * np.sinh(_NODES) + bend * (np.cosh(_NODES) - 1))
        ds = width * (1j * np.cosh(_NODES) + bend * np.sinh(_NODES))
        poles = 1 - np.outer(s, a)
        log_m = s * c + s**2 * (b_squared / poles).sum(axis=1) - np.log(poles).sum(axis=1)
        with np.errstate(over="ignore", invalid="ignore"):
            integrand = _until_negligible(np.exp(log_m) / -s * ds)
            arms.append((np.nan_to_num(np.abs(integrand).sum(), nan=np.inf), integrand))
    _, integrand = min(arms, key=lambda arm: arm[0])
    # The path's lower half is the mirror image of the upper one.
    chance = _STEP / np.pi * (integrand.imag.sum() - integrand[0].imag / 2)
    return float(np.clip(chance, 0, 1))


def _until_negligible(integrand: Complexes) -> Complexes:
    """Far out on the path, rounding in the exponent can make the integrand grow again."""
    is_negligible = np.abs(integrand) <= 1e-14 * np.abs(integrand[0])
    if is_negligible.any():
        return integrand[: is_negligible.argmax() + 1]
    return integrand


def _saddle_point(a: Floats, b_squared: Floats, c: float) -> tuple[float, float]:
    """The `s < 0` at which `φ = ln(M(s) / −s)` is least, and the width `1 / √φ''` of that dip.

    `φ` is convex, and rises without limit at 0 and at the first pole. So its slope changes sign
    once, and three ever finer grids in `ln(−s)` find where.
    """
    farthest = 1 / max(-a.min(), 1e-3 / _CERTAIN)
    ends = np.log([0.1 / _CERTAIN, farthest * (1 - 1e-12)])
    for _ in range(3):
        grid = np.linspace(ends[0], ends[1], 65)
        s = -np.exp(grid)
        poles = 1 - np.outer(s, a)
        slope = (
            c - 1 / s + (a / poles + s[:, None] * b_squared * (1 + poles) / poles**2).sum(axis=1)
        )
        last_rising = np.clip(np.count_nonzero(slope > 0) - 1, 0, len(grid) - 2)
        ends = grid[last_rising : last_rising + 2]
    saddle = float(-np.exp(ends[0]))
    poles = 1 - saddle * a
    curvature = 1 / saddle**2 + ((a / poles) ** 2 + 2 * b_squared / poles**3).sum()
    return saddle, float(curvature**-0.5)
