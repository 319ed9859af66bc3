"""The derivative of the optimal cost in each argument of a case.

By the envelope theorem it is the derivative of the Lagrangian, with the beams and the multipliers
held at their optimum. So it needs no further solve. With `s_i = |h_iᴴ w_i|²`, and the multipliers
of `DualPoint`, the Lagrangian is

    cost + Σ_i λ_i (1 + (h_iᴴ R h_i − (1 + 1/γ_i) s_i + Σ_n ε_in P_n) / noise_i)
         + Σ_k μ_k (1 − efficiency_k · g_kᴴ R g_k / min_harvest_k)
         + Σ_e κ_e (tr(M_e R) − b_e) + Σ_n ρ_n (P_n − max_transmit_n)
         + Σ_n ν_n (need_n + flows_n − B_n − spot_n + sold_n) + τ (Σ_n (B_n + spot_n) − cap)

For a complex argument the derivative is `∂/∂Re + j ∂/∂Im`.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from formulations.arrays import Complexes, Floats
from formulations.problem import supply
from formulations.problem.case import Case
from formulations.problem.flows import flows_of
from formulations.problem.interface import DualPoint
from formulations.proof.audit import harvested, rrh_powers, signal_to_noise

Gradient = dict[str, NDArray[Any]]


def gradient(case: Case, radiated: Complexes, flow_w: Floats, dual: DualPoint) -> Gradient:
    """`radiated` has a row for each beam: first the information beams, then the energy beams."""
    transmit_w = rrh_powers(case, radiated).sum(axis=1)
    found = _of_information_terminals(case, radiated, transmit_w, dual)
    found |= _of_energy_terminals(case, radiated, dual)
    found |= _of_rrhs(case, transmit_w, flow_w, dual)
    if case.constraints:
        covariance = radiated.T @ radiated.conj()
        found["constraints.matrix"] = np.multiply.outer(dual.constraints, covariance)
        found["constraints.bound"] = -dual.constraints
    if case.flows:
        found |= _of_flows(case, flow_w, dual)
    return found


def sinr_prices(case: Case, beams: Complexes, dual: DualPoint) -> Floats:
    """`∂cost/∂γ_i = λ_i s_i / (γ_i² noise_i)`."""
    return dual.sinr * signal_to_noise(case, beams) / case.sinr**2


def harvest_prices(case: Case, dual: DualPoint) -> Floats:
    """`∂cost/∂min_harvest_k = μ_k / min_harvest_k`. A target of 0 has no multiplier."""
    return dual.harvest / np.where(case.min_harvest_w > 0, case.min_harvest_w, np.inf)


def _of_information_terminals(
    case: Case, radiated: Complexes, transmit_w: Floats, dual: DualPoint
) -> Gradient:
    """`∂cost/∂h_i = 2 (λ_i / noise_i) (R − (1 + 1/γ_i) w_i w_iᴴ) h_i`."""
    price_of_noise = dual.sinr / case.noise_w
    weighted = case.channel @ radiated.conj().T  # `w_jᴴ h_i`, with a row for each terminal i
    np.fill_diagonal(weighted, -weighted.diagonal() / case.sinr)
    found = {
        "channel": 2 * price_of_noise[:, None] * (weighted @ radiated),
        "noise_w": price_of_noise,
        "sinr": sinr_prices(case, radiated[: len(case.sinr)], dual),
    }
    if case.error_variance is not None:
        found["error_variance"] = np.outer(price_of_noise, transmit_w)
    return found


def _of_energy_terminals(case: Case, radiated: Complexes, dual: DualPoint) -> Gradient:
    """`∂cost/∂g_k = −2 (μ_k efficiency_k / min_harvest_k) R g_k`."""
    price = harvest_prices(case, dual)
    covariance_times_g = (case.energy_channel @ radiated.conj().T) @ radiated
    return {
        "energy_channel": -2 * (price * case.harvest_efficiency)[:, None] * covariance_times_g,
        "min_harvest_w": price,
        "harvest_efficiency": -price * harvested(case, radiated) / case.harvest_efficiency,
    }


def _of_rrhs(case: Case, transmit_w: Floats, flow_w: Floats, dual: DualPoint) -> Gradient:
    shortfall_w = supply.net_need(case, transmit_w, flow_w) - case.ahead_w
    found = {
        "circuit_w": dual.energy.copy(),
        "max_transmit_w": -dual.power,
        "renewable_w": case.price_renewable - dual.energy,
        "ahead_w": dual.slope(case),
        "amplifier_efficiency": -dual.energy * transmit_w / case.amplifier_efficiency**2,
        "fronthaul_bps_hz": np.zeros(case.rrhs),  # it changes the cost only by changing the links
        "price_renewable": case.renewable_w.copy(),
        "price_ahead": case.ahead_w.copy(),
        "price_spot": np.maximum(shortfall_w, 0),
        "price_sell": np.minimum(shortfall_w, 0),
        "grid_cap_w": np.array(-dual.cap),
    }
    if case.sleep_w is not None:
        found["circuit_w"] = np.where(transmit_w > 0, dual.energy, 0)
        found["sleep_w"] = np.where(transmit_w > 0, 0, dual.energy)
    return found


def _of_flows(case: Case, flow_w: Floats, dual: DualPoint) -> Gradient:
    """A flow that earns is at its upper limit, and one that loses is at its lower limit."""
    flows = flows_of(case)
    earning = flows.earning(dual.energy)
    price_at_sink = np.append(dual.energy, 0.0)[flows.ends[:, 1]]
    return {
        "flows.max_w": -np.maximum(earning, 0),
        "flows.min_w": np.maximum(-earning, 0),
        "flows.efficiency": -price_at_sink * flow_w,
        "flows.price": flow_w.copy(),
    }
