"""Bound the cost of every choice under a node, with no solve.

Take any `λ ≥ 0`, `X` (I × I) and `Y` (I × N) with `γ_j X_jj² = λ_j² + Σ_i≠j |X_ji|² + Σ_n Y_jn²`.
Terminal j's SINR constraint is a cone, and its row of these lies in the dual cone. Adding them up,
and using Cauchy–Schwarz at each RRH, shows that all beams that meet the targets keep the *cut*

    Σ_n slope_n √P_n ≥ Σλ,    slope_n = ‖(Σ_j X_ji h_j)_i on RRH n‖ − Σ_j Y_jn √ε_jn

with the channels and ε divided by the noise, and the norm over the beams i that RRH n sends. With
a price on the cut, each RRH chooses alone its links, and sleep or its best power. That proves a
bound, whatever the prices or the other demands.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from formulations.arrays import Complexes, Floats
from formulations.problem import families
from formulations.problem.case import Case, least_draw_w
from formulations.problem.flow_limits import useful_flows

States = NDArray[np.int8]
OFF, OPEN, ON = range(3)
"""The state of an RRH or a link in a node."""

_CUT_PRICES = np.array([1, 1.5, 1.8, 2, 2.2, 2.7, 4, 1e6])[:, None, None]
"""2 is best for a cut that was made for its node. The last proves that none of its sets serves."""


def cut(case: Case, sinr: Floats, mixing: Complexes, leaking: Floats) -> tuple[Floats, Floats]:
    """For each node's `λ`, `X` and `Y`: each beam's square in each slope, and the term in `Y`.

    The diagonal of `X` is set here, in place.
    """
    rows, own = families.stack_of(case).rows, np.einsum("bjj->bj", mixing)
    own[:] = 0
    own[:] = np.sqrt((sinr**2 + _squares(mixing) + _squares(leaking)) / case.sinr)
    sums = rows.columns[: len(case.sinr)].T @ mixing
    parts = np.eye(case.rrhs).repeat(case.antennas, axis=1) @ (sums.real**2 + sums.imag**2)
    return parts, (leaking * np.sqrt(rows.per_watt[: len(case.sinr)])).sum(axis=1)


def _squares(values: np.ndarray) -> Floats:
    parts = values.view(float)
    return np.einsum("bjk,bjk->bj", parts, parts)


def cuts_see_the_demands(case: Case) -> bool:
    """Whether the SINR targets are all that power is radiated for."""
    return not (case.min_harvest_w.any() or case.constraints)


class Costs(NamedTuple):
    """Any answer costs at least `asleep`, and for each RRH that is awake

        waking + watt · P + (watt_past_kink − watt) · max(P − kink_w, 0)

    `P` is its transmit power. At the *kink* its own supply runs out, and a watt costs more.
    """

    asleep: float
    waking: Floats
    watt: Floats
    watt_past_kink: Floats
    kink_w: Floats
    max_transmit_w: Floats
    fewest: int

    @classmethod
    def of(cls, case: Case, marginal: Floats, fewest: int = 0) -> "Costs":
        """An RRH's cost is above its tangent at each ν from `π_sell` to `π_spot`.

        Each end of a line trades alone, as if the other's price stayed at its `marginal` one.
        """
        marginal = (
            marginal.clip(case.price_sell, case.price_spot) if case.flows else case.price_spot
        )
        energy = np.array([case.price_spot, marginal, case.price_sell])
        tangents = case.price_ahead * case.ahead_w + case.price_renewable * case.renewable_w
        tangents = tangents - energy * (case.renewable_w + case.ahead_w)
        if case.flows:
            flows = useful_flows(case)
            ends = flows.draw != 0
            share = np.where(ends, flows.price + marginal @ flows.draw, 0) / ends.sum(axis=0)
            gain = (marginal - energy)[..., None] * flows.draw - share
            tangents -= np.maximum(gain * flows.min_w, gain * flows.max_w).sum(axis=2)
        asleep = (tangents + energy * least_draw_w(case)).max(axis=0)
        awake = tangents + energy * case.circuit_w
        # Two tangents: the one at silence, and the next that takes over as the power rises.
        watts, rrhs = energy / case.amplifier_efficiency, range(case.rrhs)
        silent, watt = awake.max(axis=0), watts[awake.argmax(axis=0), rrhs]
        kinks = np.where(watts > watt, (silent - awake) / (watts - watt), np.inf)
        kink_w = kinks.min(axis=0)
        past_kink = np.maximum(watts[kinks.argmin(axis=0), rrhs], watt)
        past_kink = np.where(kink_w < np.inf, past_kink, watt)
        most_w = case.max_transmit_w
        return cls(
            asleep.sum(), silent - asleep, watt, past_kink, np.fmin(kink_w, most_w), most_w, fewest
        )

    def bound(self, state: States, squares: Floats, leak: Floats, level: Floats) -> Floats:
        """For each node, from its cut. At least `fewest` are awake."""
        paid = _CUT_PRICES * np.maximum(np.sqrt(squares) - leak, 0)
        amplitude = np.fmin(paid / (2 * self.watt), np.sqrt(self.kink_w))
        amplitude = np.fmin(
            np.fmax(amplitude, paid / (2 * self.watt_past_kink)), self.max_transmit_w**0.5
        )
        awake = self.waking + amplitude * (self.watt * amplitude - paid)
        awake += (self.watt_past_kink - self.watt) * np.maximum(amplitude**2 - self.kink_w, 0)
        ranked = np.sort(np.where(state == OPEN, awake, np.inf))
        is_awake = state == ON
        needed = np.arange(state.shape[1]) < self.fewest - is_awake.sum(axis=1, keepdims=True)
        woken = np.where(needed | (ranked < 0), ranked, 0)
        total = (woken + np.where(is_awake, awake, 0)).sum(axis=2)
        return self.asleep + (total + _CUT_PRICES[..., 0] * level).max(axis=0)
