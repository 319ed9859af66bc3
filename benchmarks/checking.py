"""Check a solution against problem (16) as it is written, sharing no code with the product."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import product

import numpy as np

import cran_opt as co


def faults(case: co.Case, solution: co.Solution) -> list[str]:
    """What is untrue in a native solution with exact links."""
    searched = (case.allowed_links @ case.rates > case.fronthaul_bps_hz * (1 + 1e-9)).any()
    found = list(broken(case, solution)) if solution.status in ("optimal", "feasible") else []
    if searched or case.sleep_w is not None:
        return found + list(_against_enumeration(case, solution))
    if solution.status == "infeasible":
        if not proven_bound(case, case.allowed_links, solution.dual) > highest_cost(case):
            found.append("infeasibility is not proven")
    elif solution.status == "optimal":
        bound = max(proven_bound(case, case.allowed_links, solution.dual), cheapest(case))
        if not solution.cost - bound <= 1e-6 * solution.scale:
            found.append("the gap is not proven")
    return found


def flowing(case: co.Case, flow_w: Iterable[float]) -> np.ndarray:
    """What is drawn from each RRH, less what is delivered to it."""
    net_w = np.zeros(case.rrhs + 1)
    for flow, watts in zip(case.flows, flow_w, strict=True):
        net_w[flow.source or 0] += watts
        net_w[flow.sink or 0] -= flow.efficiency * watts
    return net_w[1:]


def consumed(case: co.Case, transmit_w: np.ndarray | float) -> np.ndarray:
    """An RRH that may sleep does so whenever it radiates nothing."""
    asleep_w = case.circuit_w if case.sleep_w is None else case.sleep_w
    return transmit_w / case.amplifier_efficiency + np.where(transmit_w, case.circuit_w, asleep_w)


def cost(case: co.Case, transmit_w: np.ndarray | float, flow_w: Sequence[float]) -> float:
    """Equation (2), and the flows' prices."""
    short = consumed(case, transmit_w) + flowing(case, flow_w)
    short = short - case.renewable_w - case.ahead_w
    bought = case.price_ahead * case.ahead_w + case.price_renewable * case.renewable_w
    traded = bought + case.price_spot * short.clip(0) - case.price_sell * (-short).clip(0)
    return traded.sum() + sum(flow.price * x for flow, x in zip(case.flows, flow_w, strict=True))


def earnings(case: co.Case, energy: np.ndarray) -> float:
    """The most that the flows can earn at these prices of a watt."""
    worth = [0, *energy]
    each = [f.efficiency * worth[f.sink or 0] - worth[f.source or 0] - f.price for f in case.flows]
    return sum(max(f.min_w * g, f.max_w * g) for f, g in zip(case.flows, each, strict=True))


def cheapest(case: co.Case) -> float:
    """No beams and flows cost less: the bound of the prices that silent RRHs face."""
    buying = case.circuit_w > case.renewable_w + case.ahead_w
    energy = np.where(buying, case.price_spot, case.price_sell)
    return cost(case, 0, np.zeros(len(case.flows))) - earnings(case, energy)


def highest_cost(case: co.Case) -> float:
    """None cost more: full power, and each flow at the limit where it costs each end most."""
    net_w = np.zeros(case.rrhs + 1)
    for flow in case.flows:
        net_w[flow.source or 0] += flow.max_w
        net_w[flow.sink or 0] -= flow.efficiency * flow.min_w
    full_w = case.max_transmit_w + net_w[1:] * case.amplifier_efficiency
    prices = sum(max(f.price * f.min_w, f.price * f.max_w) for f in case.flows)
    return cost(case, full_w, np.zeros(len(case.flows))) + prices


def broken(case: co.Case, solution: co.Solution) -> Iterator[str]:
    """The constraints that the beams break by more than 1e-6."""
    owner = np.repeat(np.arange(case.rrhs), case.antennas)
    radiated = [*solution.beams, *solution.energy_beams]
    covariance = sum(np.outer(w, w.conj()) for w in radiated)
    transmit_w = np.bincount(owner, covariance.diagonal().real)
    noise_w = case.noise_w + _variances(case) @ transmit_w
    for i, h in enumerate(case.channel):
        received = [abs(np.vdot(h, w)) ** 2 for w in radiated]
        signal = received.pop(i)
        if not signal >= case.sinr[i] * (sum(received) + noise_w[i]) * (1 - 1e-6):
            yield "SINR"
    for k, g in enumerate(case.energy_channel):
        harvest = case.harvest_efficiency[k] * sum(abs(np.vdot(g, w)) ** 2 for w in radiated)
        if not harvest >= case.min_harvest_w[k] * (1 - 1e-6):
            yield "harvest"
    if (transmit_w > case.max_transmit_w * (1 + 1e-6)).any():
        yield "transmit power"
    consumed_w = consumed(case, transmit_w)
    need_w = consumed_w - case.renewable_w + flowing(case, solution.flow_w)
    drawn_w = np.maximum(need_w, case.ahead_w).sum()
    if drawn_w > case.grid_cap_w + 1e-6 * (case.grid_cap_w or consumed_w.sum()):
        yield "grid cap"
    links = np.array([(solution.beams[:, owner == n] != 0).any(axis=1) for n in range(case.rrhs)])
    if (links & ~case.allowed_links).any() or not _fits(case, links):
        yield "links"
    for each in case.constraints:
        if np.trace(each.matrix @ covariance).real > each.bound + 1e-6 * abs(each.bound):
            yield each.name
    if not all(f.min_w <= x <= f.max_w for f, x in zip(case.flows, solution.flow_w, strict=True)):
        yield "flow limits"
    if abs(cost(case, transmit_w, solution.flow_w) - solution.cost) > 1e-9 * solution.scale + 1e-13:
        yield "cost"


def _variances(case: co.Case) -> np.ndarray:
    return 0.0 * case.allowed_links.T if case.error_variance is None else case.error_variance


def proven_bound(case: co.Case, links: np.ndarray, dual: co.DualPoint) -> float:
    """The bound of a dual point, from all I + 1 full matrices, or −∞ if one is not definite.

    The matrices are formed outright, in extended precision where they are ill-conditioned. `λ` and
    `μ` are shrunk just enough to clear that rounding, which can only lower the bound.
    """
    bounds = (_bound(case, links, dual, 1 - shrink) for shrink in (1e-9, 1e-8, 1e-7))
    return next((bound for bound in bounds if bound > -np.inf), -np.inf)


def _bound(case: co.Case, links: np.ndarray, dual: co.DualPoint, kept: float) -> float:
    lam, mu = kept * dual.sinr, kept * dual.harvest
    signs = [*lam, *mu, *dual.power, *dual.constraints, dual.cap, *(dual.energy - case.price_sell)]
    if min(signs) < 0 or (dual.energy > case.price_spot + dual.cap).any():
        return -np.inf
    leaked = (lam / case.noise_w) @ _variances(case)
    q = np.repeat(dual.energy / case.amplifier_efficiency + dual.power + leaked, case.antennas)
    h = case.channel / np.sqrt(case.noise_w)[:, None]
    g = case.energy_channel * np.sqrt(case.harvest_efficiency / case.min_harvest_w)[:, None]
    if (lam @ np.abs(h) ** 2 > 1e6 * q).any():
        h, g = h.astype(np.clongdouble), g.astype(np.clongdouble)
    matrix = np.diag(q) + (h.T * lam) @ h.conj() - (g.T * mu) @ g.conj()
    matrix += sum(
        k * each.matrix for k, each in zip(dual.constraints, case.constraints, strict=True)
    )
    blocks = [matrix]
    for i, used in enumerate(np.repeat(links, case.antennas, axis=0).T):
        own = lam[i] * (1 + 1 / case.sinr[i]) * np.outer(h[i], h[i].conj())
        blocks.append((matrix - own)[np.ix_(used, used)])
    if not all(map(_definite, blocks)):
        return -np.inf
    return (
        lam.sum()
        + mu.sum()
        + dual.energy @ (case.circuit_w - case.renewable_w - case.ahead_w)
        - dual.power @ case.max_transmit_w
        - (dual.cap and dual.cap * (case.grid_cap_w - case.ahead_w.sum()))
        - dual.constraints @ [each.bound for each in case.constraints]
        + case.price_ahead @ case.ahead_w
        + case.price_renewable @ case.renewable_w
        - earnings(case, dual.energy)
    )


def _definite(matrix: np.ndarray) -> bool:
    """Cholesky, written out because LAPACK has no extended precision."""
    factor = np.zeros_like(matrix)
    for k in range(len(matrix)):
        column = matrix[k:, k] - factor[k:, :k] @ factor[k, :k].conj()
        if not column[0].real > 0:
            return False
        factor[k:, k] = column / np.sqrt(column[0].real)
    return True


def _fits(case: co.Case, links: np.ndarray) -> bool:
    return bool((links @ np.log2(1 + case.sinr) <= case.fronthaul_bps_hz * (1 + 1e-9)).all())


def enumerated(case: co.Case) -> tuple[float, float]:
    """The least bound and the least cost over all sets of RRHs, or else over all link sets."""
    if case.sleep_w is None:
        each = [co.solve(case.replace(allowed_links=s), links="all") for s in _link_sets(case)]
    else:
        each = [co.solve(awake, gap=1e-6) for awake in subsets(case)]
    costs = [np.inf if np.isnan(solution.cost) else solution.cost for solution in each]
    return min(solution.lower_bound for solution in each), min(costs)


def subsets(case: co.Case) -> Iterator[co.Case]:
    """A case for each set of RRHs, in which the others reach no one and draw their `sleep_w`."""
    for awake in np.array(list(product([False, True], repeat=case.rrhs))):
        heard = awake.repeat(case.antennas)
        yield case.replace(
            channel=case.channel * heard,
            energy_channel=case.energy_channel * heard,
            allowed_links=case.allowed_links & awake[:, None],
            constraints=[
                co.Constraint(each.matrix * np.outer(heard, heard), each.bound)
                for each in case.constraints
            ],
            circuit_w=np.where(awake, case.circuit_w, case.sleep_w),
            sleep_w=None,
        )


def _link_sets(case: co.Case) -> Iterator[tuple[np.ndarray, ...]]:
    """Those that fit, and have no room for more."""
    choices = []
    for allowed, capacity in zip(case.allowed_links, case.fronthaul_bps_hz, strict=True):
        rows = np.array(list(product([False, True], repeat=len(allowed))))
        rows = rows[(rows <= allowed).all(axis=1) & (rows @ case.rates <= capacity * (1 + 1e-9))]
        choices.append([row for row in rows if (rows >= row).all(axis=1).sum() == 1])
    return product(*choices)


def _against_enumeration(case: co.Case, solution: co.Solution) -> Iterator[str]:
    bound, least = enumerated(case)
    if solution.status == "infeasible" and least < np.inf:
        yield "a set is feasible"
    if solution.status in ("optimal", "feasible"):
        if solution.lower_bound > least + 1e-7 * solution.scale:
            yield "the bound is above a feasible cost"
        if solution.cost < bound - 1e-6 * solution.scale:
            yield "the cost is below every set's bound"
