"""What power costs: equation (2)."""

import numpy as np

from formulations.arrays import Floats
from formulations.problem.case import Case


def bill(
    *,
    need_w: Floats,
    ahead_w: Floats,
    renewable_w: Floats,
    price_ahead: Floats,
    price_spot: Floats,
    price_sell: Floats,
    price_renewable: Floats,
) -> Floats:
    """Equation (2), for each RRH. `need_w` is consumption less renewable supply.

    cost = π_ahead·B + π_spot·max(need − B, 0) − π_sell·max(B − need, 0) + π_renewable·E
    """
    short_w = need_w - ahead_w
    real_time = np.where(short_w > 0, price_spot, price_sell) * short_w
    return price_ahead * ahead_w + real_time + price_renewable * renewable_w


def consumption(case: Case, transmit_w: Floats) -> Floats:
    """What each RRH consumes: `P / amplifier_efficiency + circuit`."""
    return transmit_w / case.amplifier_efficiency + case.circuit_w


def need(case: Case, transmit_w: Floats) -> Floats:
    """What each RRH needs from the grid: its consumption less its renewable supply."""
    return consumption(case, transmit_w) - case.renewable_w


def rrh_costs(case: Case, transmit_w: Floats) -> Floats:
    """Each RRH's cost at the case's own prices."""
    return bill(
        need_w=need(case, transmit_w),
        ahead_w=case.ahead_w,
        renewable_w=case.renewable_w,
        price_ahead=case.price_ahead,
        price_spot=case.price_spot,
        price_sell=case.price_sell,
        price_renewable=case.price_renewable,
    )


def scale(case: Case, transmit_w: Floats) -> float:
    """What gaps are relative to: all consumption at the spot price. A cost can be 0 or less."""
    return float(case.price_spot @ consumption(case, transmit_w))


def cost_floor(case: Case) -> float:
    """The cost of radiating nothing: a lower bound that needs no proof."""
    return float(rrh_costs(case, np.zeros(case.rrhs)).sum())


def cost_ceiling(case: Case) -> float:
    """The cost at full power. A lower bound above it proves the case infeasible."""
    return float(rrh_costs(case, case.max_transmit_w).sum())
