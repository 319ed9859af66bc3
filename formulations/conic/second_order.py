"""Problem (16) in the beams themselves, as a second-order cone program.

The SINR constraint is a cone as it stands. The negative terms of any other row, such as a
harvest, ask a convex function to be large. Its tangent stands in for it, which only tightens the
constraint. With no such function the program is exact.

Otherwise the program is solved in rounds, each with the tangents at the last round's beams. That
is a local method. It stops when a repaired dual point proves its beams, or proves the case
infeasible, or when nothing improves any more. Slack at a rising price makes any start a valid one.

A beam `w` is the column `(Re w, Im w)` of the variable.
"""

import math

import cvxpy as cp
import numpy as np

from formulations.arrays import Complexes, Floats
from formulations.conic import primal
from formulations.conic.backend import Backend
from formulations.conic.blocks import whitener
from formulations.conic.incumbent import Incumbent, proving_penalty
from formulations.conic.parametrised import ParametrisedProgram, Shapes, Values, compiled
from formulations.conic.scaling import Scaled
from formulations.conic.supply import Supply
from formulations.problem.interface import Answer

# To compile cones with parameters, cvxpy takes about 50 bytes for each variable times each
# parameter. Past this many it is handed plain numbers, which costs little beside such a solve.
_COMPILE_LIMIT = 7e6


class ConeData:
    """The numbers of one solve. The information beams come first, then the energy beams."""

    def __init__(self, scaled: Scaled) -> None:
        self.scaled = scaled
        self.convex = [plus for plus, _ in scaled.factors]
        self.wanted = [minus for _, minus in scaled.factors]
        """For each row, the factor `F` of the `‖F w‖²` that should be large."""
        self.exact = not any(len(factor) for factor in self.wanted)
        terminals, size = scaled.linked.shape
        # `V` has a rank of about √K at most. More beams take as many rounds, and slower ones.
        wanting = sum(len(factor) > 0 for factor in self.wanted)
        self.energy_beams = math.ceil(math.sqrt(wanting)) or int(not terminals)
        self.usable = np.vstack([scaled.linked, np.ones((self.energy_beams, size), dtype=bool)])

    @property
    def sizes(self) -> tuple[int, ...]:
        """What shapes the program besides its parameters; see `ConeProgram`."""
        widths = np.bincount(self.scaled.owner).tolist()
        return (len(self.usable), *widths, *(len(factor) for factor in self.convex))

    def values(self) -> Values:
        """The parameters that stay from round to round. A missing link is a column of zeros."""
        scaled = self.scaled
        heard = scaled.channel.conj()
        is_own = np.eye(len(heard), len(self.usable))
        return self.link_values() | {
            "signal": _real_part(heard * scaled.linked / np.sqrt(scaled.case.sinr)[:, None]).T,
            "interference": self._amplitudes(heard, 1 - is_own),
            "convex": self._amplitudes(np.vstack([heard[:0], *self.convex]), np.ones(1)),
            "per_watt": scaled.per_watt,
            "leak": np.sqrt(scaled.leaks) if scaled.leaks.any() else np.zeros(0),
            "bound": scaled.bounds,
        }

    def link_values(self, penalty: float = 0.0) -> Values:
        """The parameters of a round of reweighting."""
        if self.scaled.weights is None:
            return {}
        return {"load": self.scaled.link_load(), "link_cost": self.scaled.link_prices(penalty)}

    def _amplitudes(self, rows: Complexes, counted: Floats) -> Floats:
        """For each beam side by side, the map to the real and imaginary parts of `rows · w`."""
        each = rows[:, None, :] * self.usable * counted[..., None]
        both = _real_part(np.concatenate([each, -1j * each]))
        return both.reshape(len(both), 2 * self.usable.size)

    def tangents(self, beams: Complexes) -> Values:
        """`‖F w‖² ≥ 2 Re((F w₀)ᴴ F w) − ‖F w₀‖²`, summed over the beams `w₀`."""
        slopes = np.zeros((len(self.wanted), *beams.shape), dtype=complex)
        offsets = np.zeros(len(self.wanted))
        for row, factor in enumerate(self.wanted):
            received = beams @ factor.T
            slopes[row] = 2 * received.conj() @ factor * self.usable
            offsets[row] = np.vdot(received, received).real
        return {
            "slope": _real_part(slopes).reshape(len(slopes), 2 * beams.size),
            "offset": offsets,
        }


class ConeProgram(ParametrisedProgram):
    """One round. `sizes` has the number of beams, each RRH's width, and each `F⁺`'s rank."""

    def __init__(self, shapes: Shapes, sizes: tuple[int, ...]) -> None:
        super().__init__(shapes, sizes)
        data = self.data
        self._supply = x = Supply(data)
        rrhs = x.transmit.size
        self._owner = np.tile(np.arange(rrhs).repeat(sizes[1 : 1 + rrhs]), 2)
        self._ranks = sizes[1 + rrhs :]
        self._terminals = data["signal"].shape[1] if "signal" in data else 0
        self.beams = cp.Variable((len(self._owner), sizes[0]))

        self.families = primal.supply_constraints(x)
        self._amplitude = cp.Variable((1, rrhs))  # at least √P_n
        if self._terminals:
            self.families["sinr"] = self._sinr()
        if self._ranks:
            self.families["rows"] = self._other_rows()
        objective, others = primal.cost(x), self._transmit_power()
        if "load" in data:
            link_cost, fronthaul = self._weighted_fronthaul()
            objective, others = objective + link_cost, others + fronthaul
        self.problem = cp.Problem(
            cp.Minimize(objective + x.slack_cost), [*self.families.values(), *others]
        )
        self.compile_once = self.beams.size * sum(p.size for p in data.values()) <= _COMPILE_LIMIT

    def _sinr(self) -> cp.Constraint:
        """`‖(h_iᴴ w_j for j ≠ i, √(ε_in P_n), 1)‖ ≤ Re(h_iᴴ w_i) / √γ_i`. A phase is free."""
        count = self._terminals
        signal = cp.sum(cp.multiply(self.data["signal"], self.beams[:, :count]), axis=0)
        others = self._amplitudes("interference")
        terms = [others[:count], others[count:]]
        if "leak" in self.data:
            terms.append(cp.multiply(self.data["leak"], np.ones((count, 1)) @ self._amplitude))
        disturbance = cp.hstack([*terms, np.ones((count, 1))])
        return cp.SOC(signal + self._supply.slack((count,)), disturbance, axis=1)

    def _transmit_power(self) -> list[cp.Constraint]:
        """`P_n` is the squared norm of all beams on RRH n's antennas."""
        transmit = self._supply.transmit
        own = [cp.vec(self.beams[self._owner == n], order="F") for n in range(transmit.size)]
        cones = [_square_at_most(each, transmit[n]) for n, each in enumerate(own)]
        if "leak" in self.data:
            cones += [cp.SOC(self._amplitude[0, n], each) for n, each in enumerate(own)]
        return cones

    def _other_rows(self) -> cp.Constraint:
        """`Σ ‖F⁺ w‖² − Σ ‖F⁻ w‖² + per_watt · P ≤ b`, with the tangent of the second term."""
        tangents = self.data["slope"] @ cp.vec(self.beams, order="F") - self.data["offset"]
        total = sum(self._ranks)
        amplitudes = self._amplitudes("convex") if total else None
        rows = np.split(np.arange(total), np.cumsum(self._ranks)[:-1])
        convex = [
            cp.sum_squares(amplitudes[np.r_[own, own + total]])
            if amplitudes is not None and len(own)
            else cp.Constant(0.0)
            for own in rows
        ]
        value = cp.hstack(convex) - tangents + self.data["per_watt"] @ self._supply.transmit
        return value <= self.data["bound"] + self._supply.slack((len(rows),))

    def _weighted_fronthaul(self) -> tuple[cp.Expression, list[cp.Constraint]]:
        """`Σ penalty_ni · P_ni`, and `Σ_i load_ni · P_ni ≤ 1`."""
        power = cp.Variable(self.data["load"].shape)
        cones = [
            _square_at_most(self.beams[self._owner == n, i], power[n, i])
            for n, i in np.ndindex(power.shape)
        ]
        load = cp.sum(cp.multiply(self.data["load"], power), axis=1)
        return cp.sum(cp.multiply(self.data["link_cost"], power)), [*cones, load <= 1]

    def _amplitudes(self, name: str) -> cp.Expression:
        """A column for each beam."""
        size, count = self.beams.shape
        maps = self.data[name]
        return cp.vstack(
            [maps[:, b * size : (b + 1) * size] @ self.beams[:, b] for b in range(count)]
        ).T

    def solved_beams(self) -> Complexes:
        """A row for each beam, at the last solve."""
        real, imaginary = np.split(np.asarray(self.beams.value), 2)
        return (real + 1j * imaginary).T

    def multipliers(self) -> Values:
        """The cone's multiplier of the noise term 1 is `−2λ`."""
        found = {n: np.ravel(c.dual_value) for n, c in self.families.items() if n != "sinr"}
        if self._terminals:
            _, of_entries = self.families["sinr"].dual_value
            found["sinr"] = -np.reshape(of_entries, (self._terminals, -1))[:, -1] / 2
        return found

    def slack_used(self) -> float:
        """By how much the constraints were missed in all."""
        return float(sum(np.sum(np.asarray(slack.value)) for slack in self._supply.slacks))

    def largest_multiplier(self) -> float:
        """The most that a unit of slack would save."""
        return max(
            float(np.max(each.dual_value[0] if name == "sinr" else each.dual_value))
            for name, each in self.families.items()
        )


def _square_at_most(vector: cp.Expression, limit: cp.Expression) -> cp.Constraint:
    """`‖v‖² ≤ t` as one cone: `‖(2v, t − 1)‖ ≤ t + 1`."""
    return cp.SOC(limit + 1, cp.hstack([2 * cp.vec(vector, order="F"), limit - 1]))


def _real_part(rows: Complexes) -> Floats:
    """The rows that give `Re(row · w)` from `(Re w, Im w)`."""
    return np.concatenate([rows.real, -rows.imag], axis=-1)


MAX_ROUNDS = 400
_PATIENCE = 6  # rounds in a row without progress
_NO_SLACK = 1e-7


def solve_iterated(backend: Backend, scaled: Scaled) -> Answer:
    """The best beams and the best dual point of all rounds."""
    data, best = ConeData(scaled), Incumbent(scaled, backend.tolerance)
    penalty, beams = _lowest_penalty(scaled), _start(data)
    values = data.values() | scaled.supply(penalty) | data.tangents(beams)
    program = compiled(ConeProgram, backend.name, values, data.sizes)
    # Weighted rounds have no proof to wait for, and only steer the choice of links.
    least_progress = best.gap * (1e-4 if scaled.weights is None else 10)
    caller, last_objective, streak, idle = backend, np.inf, 0, 0

    for number in range(1, MAX_ROUNDS + 1):
        solved, solver_message = caller.run(program.problem, program.compile_once)
        if not solved:
            return best.answer(solver_message)
        previous, beams = beams, np.where(data.usable, program.solved_beams(), 0)
        found = best.offer_beams(*np.split(beams, [len(scaled.channel)]))
        short = not found.passed and program.slack_used() > _NO_SLACK
        objective = np.asarray(program.problem.value).item() * scaled.money(penalty)
        progress, last_objective = last_objective - objective, objective
        stalled = abs(progress) <= (1e-3 * objective if short else least_progress * found.scale)
        idle = idle + 1 if stalled else 0
        done = data.exact and not short
        stuck = idle >= _PATIENCE or number == MAX_ROUNDS

        # Repairing costs as much as a round, so it waits until a proof is in reach.
        in_reach = abs(progress) < 0.3 * best.gap * found.scale and number % 2 == 0
        if done or stuck or short or in_reach:
            best.offer_dual(scaled.dual_point(program.multipliers(), penalty))
        if done or best.proven:
            return best.answer(solver_message)
        if stuck:
            break

        if idle > 1 and found.passed and scaled.weights is None:
            caller = backend.stricter()
        if (wanted := _next_penalty(scaled, program, penalty, short)) != penalty:
            penalty, last_objective = wanted, np.inf
            program.fill(scaled.supply(penalty) | data.link_values(penalty))
        # Momentum, dropped whenever the objective rises.
        streak = streak + 1 if 0 < progress < np.inf else 0
        program.fill(data.tangents(beams + streak / (streak + 3) * (beams - previous)))
    return best.answer(solver_message or f"the cone programs were given up after {number} rounds")


def _lowest_penalty(scaled: Scaled) -> float:
    return 100 * scaled.money()


def _next_penalty(scaled: Scaled, program: ConeProgram, penalty: float, short: bool) -> float:
    """Slack is unused once its price passes the multipliers. Far above them, it drowns the cost."""
    if short:
        return min(10 * penalty, proving_penalty(scaled.case))
    if 1000 * program.largest_multiplier() * scaled.money(penalty) < penalty:
        return max(penalty / 10, _lowest_penalty(scaled))
    return penalty


def _start(data: ConeData) -> Complexes:
    """Energy beams towards all that wants power, and around the information terminals."""
    beams = np.zeros(data.usable.shape, dtype=complex)
    terminals = len(data.scaled.channel)
    around = whitener(data.scaled, terminals)
    for count, factor in enumerate(factor for factor in data.wanted if len(factor)):
        _, gains, directions = np.linalg.svd(factor @ around, full_matrices=False)
        if gains[0] > 0:
            beams[terminals + count % data.energy_beams] += around @ directions[0].conj() / gains[0]
    return beams
