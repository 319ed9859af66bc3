"""Beams that meet every SINR target for all channel errors within a ball, through `Model`.

Terminal i meets its target on the channel `h` if `hᴴ M h ≥ noise`, with `M = W_i (1 + 1/γ_i) − R`.
By the S-lemma, that holds for every `h + e` with `‖e‖ ≤ r` exactly if, for some `t ≥ 0`,

    ⎡ M + tI    M h                    ⎤
    ⎣ hᴴ M      hᴴ M h − noise − t r²  ⎦  ⪰  0
"""

import cvxpy as cp
import numpy as np

import cran_opt as co


def holds_in_ball(m, direction, radius):
    """`hᴴ m h ≥ 1` for every `h` within `radius` of the unit vector `direction`."""
    t = cp.Variable(nonneg=True)
    # The matrix above is `Bᴴ m B` plus a diagonal, with `B = [I, h]`.
    size = len(direction)
    b = np.column_stack([np.eye(size), direction])
    per_t = np.diag([*np.ones(size), -(radius**2)])
    noise = np.diag([*np.zeros(size), 1])
    return b.conj().T @ m @ b + t * per_t - noise >> 0


def worst_case_beams(case, radius):
    """Solve `case` for all errors of up to `radius` times each channel's norm."""
    model = co.Model(case)
    for i, channel in enumerate(case.channel):
        norm = np.linalg.norm(channel)
        m = model.beam_covariances[i] * (1 + 1 / case.sinr[i]) - model.covariance
        scaled = m * (norm**2 / case.noise_w[i])  # so that the numbers are near 1
        model.add(holds_in_ball(scaled, channel / norm, radius), f"worst case of terminal {i + 1}")
    return model.solve()


if __name__ == "__main__":
    [case] = co.cases(co.scenario("small", {"terminals.energy": 0}), 1)
    plain, robust = co.solve(case, links="all"), worst_case_beams(case, radius=0.05)
    print(robust)
    print(f"They radiate {robust.transmit_w.sum() / plain.transmit_w.sum():.2f} times the power.")
