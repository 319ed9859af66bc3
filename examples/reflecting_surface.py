"""Tune the phases of a reflecting surface with `Solution.gradient` and SciPy's L-BFGS.

Each terminal's channel is its direct one, plus a reflection from each element of the surface:

    h_i(θ) = direct_i + Σ_m exp(jθ_m) · cascade_im

Every evaluation is one proven solve, and its gradient needs no other.
"""

import numpy as np
from scipy.optimize import minimize

import cran_opt as co

TERMINALS, ANTENNAS, ELEMENTS = 4, 8, 64
rng = np.random.default_rng(0)


def fading(*shape):
    return (rng.normal(size=shape) + 1j * rng.normal(size=shape)) / np.sqrt(2)


direct = 0.1 * fading(TERMINALS, ANTENNAS)
cascade = 0.05 * fading(TERMINALS, ELEMENTS, 1) * fading(ELEMENTS, ANTENNAS)
prices = {"price_ahead": 1, "price_spot": 1, "price_sell": 1}  # so the cost is the watts radiated
case = co.Case(antennas=[4, 4], channel=direct, noise_w=1, sinr=10, max_transmit_w=1e4, **prices)


def cost_and_gradient(phases):
    reflections = np.exp(1j * phases)[:, None] * cascade
    solution = co.solve(case.replace(channel=direct + reflections.sum(axis=1)))
    # By the chain rule, with ∂h_i/∂θ_m = j · reflection_im.
    by_channel = solution.gradient["channel"]
    by_phase = np.einsum("il,iml->m", by_channel.conj(), 1j * reflections).real
    return solution.cost, by_phase


start = rng.uniform(0, 2 * np.pi, ELEMENTS)
tuned = minimize(cost_and_gradient, start, jac=True, method="L-BFGS-B", tol=1e-6)
print(f"Random phases need {cost_and_gradient(start)[0]:.1f} W.")
print(f"Tuned phases need {tuned.fun:.1f} W, after {tuned.nfev} solves.")
