"""Hand-written peers, on the cases that they can solve: `python benchmarks/peers.py`.

They prove nothing and are not audited; ours is timed through `cran_opt.solve`, proof included.
CVXPYgen is measured if it is installed. It needs CMake and a C compiler.
"""

import argparse
import contextlib
import copy
import importlib
import io
import os
import secrets
import sys
import tempfile
from collections.abc import Callable, Iterator
from importlib.util import find_spec

import common
import numpy as np
from solver import frames, tally

import cran_opt as co

Peer = Callable[[co.Case], np.ndarray]


def fixed_point(case: co.Case) -> np.ndarray:
    """The beams of least total power, by uplink-downlink duality on the I × I Gram matrix."""
    h, target = case.channel / np.sqrt(case.noise_w)[:, None], case.sinr
    gram = h.conj() @ h.T
    uplink = target / gram.diagonal().real
    for _ in range(1000):
        inverse = np.linalg.inv(gram + np.diag(1 / uplink))
        last, mse = uplink, inverse.diagonal().real / uplink
        uplink = last * target * mse / (1 - mse)
        if np.abs(uplink / last - 1).max() < 1e-4:  # the power's error is of the second order
            break
    coupling = -(np.abs(gram @ inverse) ** 2)
    np.fill_diagonal(coupling, -coupling.diagonal() / target)
    return (inverse * np.sqrt(np.linalg.solve(coupling, np.ones(len(h))))).T @ h


def generated(like: co.Case, solver: str) -> Peer:
    """One cone program in real variables, compiled to C. Powers are in units near the optimum's."""
    import cvxpy as cp
    from cvxpygen import cpg

    (terminals, antennas), rrhs = like.channel.shape, like.rrhs
    w, power = cp.Variable((2 * antennas, terminals), "w"), cp.Variable(rrhs, "power")
    spot, owner = cp.Variable(rrhs, "spot"), np.tile(np.arange(rrhs).repeat(like.antennas), 2)
    real, imaginary = (cp.Parameter((terminals, 2 * antennas), name) for name in ("re", "im"))
    spare, most = cp.Parameter(rrhs, "spare"), cp.Parameter(rrhs, "most")
    cones = [spot >= 0, spot >= power - spare, power <= most]
    for i, others in enumerate(~np.eye(terminals, dtype=bool)):
        heard = cp.hstack([real[i] @ w[:, others], imaginary[i] @ w[:, others], np.ones(1)])
        cones.append(cp.SOC(real[i] @ w[:, i] / np.sqrt(like.sinr[i]), heard))
    for n in range(rrhs):
        own = cp.hstack([2 * cp.vec(w[owner == n], order="F"), power[n : n + 1] - 1])
        cones.append(cp.SOC(power[n] + 1, own))
    cost = like.price_sell @ power + (like.price_spot - like.price_sell) @ spot
    problem = cp.Problem(cp.Minimize(cost / like.price_spot.max()), cones)
    with contextlib.redirect_stdout(io.StringIO()):
        cpg.generate_code(problem, code_dir=f"by_{solver}", solver=solver, prefix=solver)
    solve = importlib.import_module(f"by_{solver}.cpg_solver").cpg_solve

    def peer(case: co.Case) -> np.ndarray:
        h = case.channel / np.sqrt(case.noise_w)[:, None]
        unit_w = case.sinr @ (1 / (np.abs(h) ** 2).sum(axis=1))
        h = h * np.sqrt(unit_w)
        real.save_value(np.hstack([h.real, h.imag]))
        imaginary.save_value(np.hstack([-h.imag, h.real]))
        spare.save_value(((case.renewable_w + case.ahead_w - case.circuit_w) / unit_w).clip(0, 1e3))
        most.save_value((case.max_transmit_w / unit_w).clip(0, 1e3))
        solve(problem)
        return (w.value[:antennas] + 1j * w.value[antennas:]).T * np.sqrt(unit_w)

    return peer


def side_by_side(cases: list[co.Case], peer: Peer) -> tuple[float, float, str]:
    """Median times, taking turns of twenty cases, and how the answers compare."""
    ours, theirs = [], []
    for first in list(range(0, len(cases), 20)) * 3:
        for work, times in ((lambda c: co.solve(c, links="all"), ours), (peer, theirs)):
            fresh = map(copy.copy, cases[first : first + 20])
            times += [common.seconds(lambda c=c, work=work: work(c)) for c in fresh]
    solutions = [co.solve(case, links="all") for case in cases]
    seen = [(s, co.evaluate(s.case, peer(s.case), fronthaul=False)) for s in solutions]
    right = sum(e.feasible and e.cost - s.cost <= 1e-6 * s.scale for s, e in seen)
    mine, other = np.median(ours), np.median(theirs)
    detail = (
        f"{mine * 1e3:.3f} ms ({tally(solutions)}); the peer {other * 1e3:.3f} ms ({right} right)"
    )
    return mine, other, detail


def rows(seed: int) -> Iterator[tuple[str, str, str]]:
    for target_db in (20, 0):
        changes = {"market__sell": 0.15, "terminals__sinr_db": target_db}
        cases = frames(seed, 200, terminals__energy=0, **changes)
        ours, theirs, detail = side_by_side(cases, fixed_point)
        work = f"The textbook case at {target_db} dB: our time over the NumPy fixed point's"
        yield work, f"{ours / theirs:.2f}", detail
    if not find_spec("cvxpygen"):
        return
    cases = frames(seed, 200, terminals__energy=0)
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        sys.path.insert(0, os.getcwd())
        for solver in ("ECOS", "QOCO"):
            ours, theirs, detail = side_by_side(cases, generated(cases[0], solver))
            yield (
                f"No energy terminals, against CVXPYgen with {solver}",
                f"{theirs / ours:.0f} ×",
                detail,
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6), help="the first")
    seed = parser.parse_args().seed
    print(f"Seeds from {seed}")
    common.print_table(["Work", "Measured", "Detail"], list(rows(seed)))
