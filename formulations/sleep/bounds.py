"""Bound the cost of every set of RRHs under a node, with no solve.

Take any `λ ≥ 0`, `X` (I × I) and `Y` (I × N) with `γ_j X_jj² = λ_j² + Σ_i≠j |X_ji|² + Σ_n Y_jn²`.
Terminal j's SINR constraint is a cone, and its row of these lies in the dual cone. Adding them up,
and using Cauchy–Schwarz at each RRH, shows that all beams that meet the targets keep the *cut*

    Σ_n slope_n √P_n ≥ Σλ,    slope_n = ‖(Σ_j X_ji h_j)_i on RRH n‖ − Σ_j Y_jn √ε_jn

with the channels and ε divided by the noise. With a price on the cut, each RRH chooses alone
between sleep and its best power. That proves a bound, whatever the prices, links or other demands.
"""

from typing import NamedTuple

import numpy as np

from formulations.arrays import Complexes, Floats
from formulations.problem import families, fronthaul
from formulations.problem.case import Case, least_draw_w
from formulations.problem.flows import flows_of
from formulations.sleep.states import AWAKE, OPEN, States

_CUT_PRICES = np.array([1, 1.5, 1.8, 2, 2.2, 2.7, 4, 1e6])[:, None, None]
"""2 is best for a cut that was made for its node. The last proves that none of its sets serves."""


def cut(case: Case, sinr: Floats, mixing: Complexes, leaking: Floats) -> tuple[Floats, Floats]:
    """The slopes for each node's `λ`, `X` and `Y`, and each beam's part in their squared norms.

    The diagonal of `X` is set here, in place.
    """
    rows, own = families.stack_of(case).rows, np.einsum("bjj->bj", mixing)
    own[:] = 0
    own[:] = np.sqrt((sinr**2 + _squares(mixing) + _squares(leaking)) / case.sinr)
    sums = rows.columns[: len(case.sinr)].T @ mixing
    parts = np.eye(case.rrhs).repeat(case.antennas, axis=1) @ (sums.real**2 + sums.imag**2)
    leaked = (leaking * np.sqrt(rows.per_watt[: len(case.sinr)])).sum(axis=1)
    return np.maximum(np.sqrt(parts.sum(axis=2)) - leaked, 0), parts


def _squares(values: np.ndarray) -> Floats:
    parts = values.view(float)
    return np.einsum("bjk,bjk->bj", parts, parts)


def fewest_awake(case: Case) -> int:
    """The targets need more than `Σ γ / (1 + γ)` antennas, and each terminal needs a link."""
    needed = (case.sinr / (1 + case.sinr)).sum() * (1 - 1e-12)
    return _enough(case.antennas, needed)


def fewest_linked(case: Case) -> int:
    """The fewest RRHs whose fronthaul has room for a link to each terminal."""
    room, rates = fronthaul.capacity(case), case.rates
    links = np.floor(room / rates.min(initial=np.inf)) if len(rates) else room
    return max(_enough(room, rates.sum()), _enough(links, len(rates)))


def _enough(sizes: np.ndarray, needed: float) -> int:
    return int(np.append(0, np.sort(sizes)[::-1].cumsum()).searchsorted(needed))


class Costs(NamedTuple):
    """Any answer costs at least `asleep + Σ (waking_n + watt_n P_n)`, over the RRHs awake."""

    asleep: float
    waking: Floats
    watt: Floats
    max_transmit_w: Floats
    fewest: int

    @classmethod
    def of(cls, case: Case, marginal: Floats, fewest: int) -> "Costs":
        """An RRH's cost is above its tangent at each ν from `π_sell` to `π_spot`.

        Each end of a line trades alone, as if the other's price stayed at its `marginal` one.
        """
        marginal = marginal.clip(case.price_sell, case.price_spot)
        energy = np.vstack([np.linspace(case.price_sell, case.price_spot, 5), marginal])
        tangents = case.price_ahead * case.ahead_w + case.price_renewable * case.renewable_w
        tangents = tangents - energy * (case.renewable_w + case.ahead_w)
        if case.flows:
            flows = flows_of(case)
            ends = flows.draw != 0
            share = ends * (flows.price + marginal @ flows.draw) / ends.sum(axis=0)
            gain = (marginal - energy)[..., None] * flows.draw - share
            tangents -= np.maximum(gain * flows.min_w, gain * flows.max_w).sum(axis=2)
        asleep = (tangents + energy * least_draw_w(case)).max(axis=0)
        awake = tangents + energy * case.circuit_w
        watt = energy[awake.argmax(axis=0), range(case.rrhs)] / case.amplifier_efficiency
        return cls(asleep.sum(), awake.max(axis=0) - asleep, watt, case.max_transmit_w, fewest)

    def bound(self, state: States, slope: Floats, level: Floats) -> Floats:
        """For each node, from its cut `Σ slope_n √P_n ≥ level`. At least `fewest` are awake."""
        paid = _CUT_PRICES * slope
        amplitude = np.fmin(paid / (2 * self.watt), np.sqrt(self.max_transmit_w))
        awake = self.waking + amplitude * (self.watt * amplitude - paid)
        ranked = np.sort(np.where(state == OPEN, awake, np.inf))
        is_awake = state == AWAKE
        needed = np.arange(state.shape[1]) < self.fewest - is_awake.sum(axis=1, keepdims=True)
        total = (np.where(needed | (ranked < 0), ranked, 0) + is_awake * awake).sum(axis=2)
        return self.asleep + (total + _CUT_PRICES[..., 0] * level).max(axis=0)
