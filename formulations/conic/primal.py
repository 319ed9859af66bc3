"""Problem (16) with the links fixed, as a semidefinite program. This is its definition.

`W_i ⪰ 0` stands for `w_i w_iᴴ` on terminal i's linked antennas, `V ⪰ 0` is the covariance of the
energy beams, and `R = Σ W_i + V`. That loses nothing, since `blocks.Blocks.beams` finds beams with
the same `R` and the same signals. RRH n radiates `P_n`, has the renewable supply `E_n`, has bought
`B_n` ahead, and buys `spot_n` in real time.
"""

import cvxpy as cp
import numpy as np

from formulations.arrays import Floats
from formulations.conic.blocks import Covariances
from formulations.conic.parametrised import ParametrisedProgram, Shapes
from formulations.conic.supply import Supply


def cost(x: Supply) -> cp.Expression:
    """Equation (2) and the flows' prices, less the constant terms.

    π_spot·spot − π_sell·sold = π_sell·(net need) + (π_spot − π_sell)·spot
    """
    return x.data["price_of_power"] @ x.transmit + x.data["price_of_spot"] @ x.spot + x.flow_cost


def sinr(x: Covariances) -> cp.Constraint:
    """`h_iᴴ W_i h_i / γ_i − h_iᴴ (R − W_i) h_i − Σ_n ε_in P_n ≥ noise_i`."""
    return x.signal_over_target - x.interference >= x.noise


def other_rows(x: Covariances) -> cp.Constraint:
    """Every other row of `problem/families.py`, such as these two.

    efficiency · g_kᴴ R g_k ≥ min_harvest_k,    tr(M R) ≤ b
    """
    return x.row_values <= x.row_bounds


def transmit_power(x: Covariances) -> cp.Constraint:
    """`P_n` is at least the trace of RRH n's block of `R`. A higher one never lowers the cost."""
    return x.radiated <= x.transmit


def transmit_limit(x: Supply) -> cp.Constraint:
    """`P_n / max_transmit_n ≤ 1`."""
    return x.share_of_limit <= 1


def energy_balance(x: Supply) -> cp.Constraint:
    """`P_n / amplifier_efficiency_n + drawn_n − delivered_n − (E_n + B_n − circuit_n) ≤ spot_n`."""
    return x.amplifier_draw + x.flow_draw - x.spare <= x.bought


def flow_limits(x: Supply) -> cp.Constraint:
    """`x_f ≤ max_w_f`. The variable counts from `min_w_f`."""
    return cp.multiply(x.data["flow_row"], x.flow) <= x.data["flow_room"]


def grid_cap(x: Supply) -> cp.Constraint:
    """`Σ spot_n ≤ cap − Σ B_n`."""
    return x.all_bought <= x.room_under_cap


def weighted_fronthaul(x: Covariances) -> cp.Constraint:
    """`Σ_i ξ_ni · rate_i · P_ni / fronthaul_n ≤ 1`, in a round of reweighting."""
    return x.share_of_fronthaul <= 1


def supply_constraints(x: Supply) -> dict[str, cp.Constraint]:
    """The families that do not depend on how beams are written."""
    families = {"limit": transmit_limit(x), "balance": energy_balance(x), "cap": grid_cap(x)}
    return families | ({"flows": flow_limits(x)} if "flow_room" in x.data else {})


class PrimalProgram(ParametrisedProgram):
    """Minimise the cost over the blocks, subject to each family that the case has."""

    def __init__(self, shapes: Shapes, sizes: tuple[int, ...]) -> None:
        super().__init__(shapes, sizes)
        self.variables = x = Covariances(self.data, sizes)
        self.families = {"radiated": transmit_power(x), **supply_constraints(x)}
        if "signal" in self.data:
            self.families["sinr"] = sinr(x)
        if "rows" in self.data:
            self.families["rows"] = other_rows(x)
        if "load" in self.data:
            self.families["load"] = weighted_fronthaul(x)
        # `link_cost` is 0 except in a round of reweighting. `slack_cost` is a high price on
        # breaking a constraint, so that an infeasible case has a dual point too, which proves it.
        self.problem = cp.Problem(
            cp.Minimize(cost(x) + x.link_cost + x.slack_cost),
            [*self.families.values(), *(block >> 0 for block in x.real_blocks)],
        )

    def solved_blocks(self) -> list[Floats]:
        """Each block's real matrix at the last solve."""
        return [np.asarray(block.value) for block in self.variables.real_blocks]
