"""Play one frame: solve and bill the purchase, then the trials that the policy asks for."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from bandit.battery import Battery
from bandit.exploration import Reward
from bandit.policy import Explorer, Trial
from cran_opt.engine.batteries import Books, books
from cran_opt.engine.plans import PackageSizes, Purchase
from cran_opt.engine.records import (
    BASELINE,
    FLOW,
    NO_PACKAGE,
    STATUSES,
    TERMINAL,
    TERMINAL_EXTRA,
    TRIAL,
    TRIAL_BLOCKS,
    Rows,
)
from cran_opt.scenarios.limits import MAX_TRIALS
from cran_opt.world.world import FrameInputs
from formulations.arrays import Floats, one_each
from formulations.errors import InputError
from formulations.options import MAX_NODES, SolveOptions
from formulations.problem.case import Case, unchecked
from formulations.problem.solution import Solution, Status
from formulations.problem.supply import bill, rrh_costs
from formulations.proof.audit import TOLERANCE, achieved_sinr
from formulations.search import AT_LIMIT
from formulations.search.links_reweighted import GAVE_UP
from formulations.solve import Subproblem

Place = tuple[int, int]
"""A slot and a frame, both from 1."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Rules:
    """What is the same in every frame of a run."""

    options: SolveOptions
    menu: PackageSizes
    reward: Reward
    baseline: bool
    terminals: bool
    battery: Battery | None = None
    flow_columns: tuple[str, ...] = ()
    """The fields of `FLOW` that the run has a use for."""


@dataclass(eq=False)
class FailedSolveError(Exception):
    """A solve failed, which says nothing about what was bought, so the run cannot go on."""

    slot: int
    frame: int
    trial: int
    case: Case
    reason: str

    def described(self, options: SolveOptions) -> str:
        """Where the solve failed and why."""
        text = (
            f"The solver {options.solver_name!r} failed in slot {self.slot}, frame {self.frame}, "
            f"trial {self.trial}: {self.reason.rstrip('.')}."
        )
        if GAVE_UP in self.reason:
            text += " Reweighting is a heuristic: links 'exact' tells if the frame can be served."
        if AT_LIMIT in self.reason and options.max_nodes < MAX_NODES:
            text += f" Raise max_nodes (--max-nodes, up to {MAX_NODES:,}): what is proven is kept."
        return f"{text} To record such frames and go on, set on_failure (--on-failure) to 'skip'."


class _Stop(BaseException):
    """Leaves the explorer after a failure, even one that catches every `Exception`."""


class Frame:
    """One draw of the channels and the trials made on it. One worker has it at a time."""

    def __init__(
        self, place: Place, inputs: FrameInputs, rules: Rules, case: Case, value: Floats | None
    ) -> None:
        """`case` is that of `inputs` with any batteries' flows, and `value` is their order's."""
        self._value = value
        (self._slot, self._number), self._inputs, self._rules = place, inputs, rules
        self._subproblem = Subproblem(case, rules.options)
        self._books: list[Books] = []
        self._solved: dict[bytes, Solution] = {}
        self._made: list[tuple[Trial, Solution]] = []

    @property
    def solves(self) -> int:
        return len(self._solved)

    def make_trials(self, purchase: Purchase, explore: Explorer | None) -> None:
        """Trial 1 is the purchase. If it is not served, the frame ends there."""
        try:
            first = self._try(purchase)
            if first.feasible and explore is not None:
                explore(first, self._evaluate)
        except _Stop as stop:
            raise stop.args[0] from None

    def _evaluate(self, packages: ArrayLike) -> Trial:
        if len(self._made) >= MAX_TRIALS:
            where = f"In slot {self._slot}, frame {self._number}, the policy's explore"
            raise _Stop(
                InputError(f"{where} passed the limit of {MAX_TRIALS:,} trials. End its loop.")
            )
        return self._try(self._rules.menu.order(packages))

    def _try(self, purchase: Purchase) -> Trial:
        """Lines 3 and 4 of Algorithm 1: solve (16), then find the cost (2) and the reward (17)."""
        solution = self._solve(purchase.ahead_w)
        if solution.status == Status.FAILED and not self._rules.options.skips:
            place = self._slot, self._number, len(self._made) + 1
            raise _Stop(FailedSolveError(*place, solution.case, solution.message))
        need_w, (cost, flowed) = solution.need_w, self._billed(solution)
        trial = Trial(
            packages=purchase.packages,
            ahead_w=purchase.ahead_w,
            feasible=solution.status not in (Status.INFEASIBLE, Status.FAILED),
            cost=cost,
            reward=np.full(len(need_w), np.nan),
            need_w=need_w,
            slope=solution.slope,
            stored_value=flowed.stored_value if flowed else 0.0,
        )
        if trial.feasible:
            trial = replace(trial, reward=self._reward(trial))
        else:
            trial.slope[:] = np.nan  # its dual point proves infeasibility, and prices nothing
        trial.cost.flags.writeable = need_w.flags.writeable = trial.slope.flags.writeable = False
        self._made.append((trial, solution))
        self._books += filter(None, [flowed])
        return trial

    def _solve(self, ahead_w: Floats) -> Solution:
        """A purchase met twice in a frame is solved once."""
        key = ahead_w.tobytes()
        if key not in self._solved:
            self._solved[key] = self._subproblem.solve(ahead_w)
        return self._solved[key]

    def _billed(self, solution: Solution) -> tuple[Floats, Books | None]:
        """Each RRH's bill, and the books of its flows."""
        case, prices, need_w, flowed = solution.case, self._inputs.prices, solution.need_w, None
        if self._rules.flow_columns:
            flowed = books(case, solution.flow_w, self._rules.battery, self._value)
            need_w = need_w + flowed.drawn_w
        cost = bill(
            need_w=need_w,
            ahead_w=case.ahead_w,
            renewable_w=case.renewable_w,
            price_ahead=prices.ahead,
            price_spot=prices.spot,
            price_sell=prices.sell,
            price_renewable=prices.renewable,
        )
        return cost + flowed.cost if flowed else cost, flowed

    def _reward(self, trial: Trial) -> Floats:
        reward = self._rules.reward(trial, self._made[0][0] if self._made else trial)
        if np.size(reward) != len(trial.cost):
            raise InputError(
                f"The reward function must give a reward for each RRH ({len(trial.cost)}), "
                f"not {reward!r:.60}."
            )
        return one_each("The reward", reward, len(trial.cost), "RRH")

    def baseline(self) -> tuple[Rows, bool]:
        """What buying nothing ahead costs here, and whether that is proven.

        An outage is compared with nothing. It comes after the trials, so that it gains from their
        bounds and cannot change them.
        """
        if not self._made[0][0].feasible:
            return np.array((0, 0, np.nan), BASELINE), True
        nothing, before = np.zeros(self._rules.menu.rrhs), self.solves
        if self._rules.battery:  # their charge came from the policy's purchases, so they stay idle
            solution, solves = Subproblem(self._inputs.case, self._rules.options).solve(nothing), 1
        else:
            solution, solves = self._solve(nothing), self.solves - before
        cost = self._billed(solution)[0].sum()
        row = np.array((solves, solution.status == Status.FAILED, cost), BASELINE)
        return row, solution.status in (Status.OPTIMAL, Status.INFEASIBLE)

    def trial_rows(self) -> Rows:
        """The fields of `TRIAL` in their order, filled as two blocks: one at a time is slow."""
        rrhs, case, prices = self._rules.menu.rrhs, self._inputs.case, self._inputs.prices
        rows = np.zeros((len(self._made), rrhs), TRIAL_BLOCKS)
        blocks = zip(self._made, rows["whole"], rows["real"], strict=True)
        for number, ((trial, solution), whole, real) in enumerate(blocks, 1):
            whole[:] = self._number, number, NO_PACKAGE, 0, STATUSES.index(solution.status)
            if trial.packages is not None:
                whole[:, 2] = trial.packages
            whole[:, 3] = solution.links.sum(axis=1)
            dispatch_cost = rrh_costs(solution.case, trial.need_w)
            if self._books:
                flowed = self._books[number - 1]
                dispatch_cost = (
                    rrh_costs(solution.case, trial.need_w + flowed.drawn_w) + flowed.cost
                )
            real.T[:-1] = (
                *(trial.ahead_w, solution.transmit_w, case.renewable_w, trial.need_w),
                *(prices.ahead, prices.spot, prices.sell, prices.renewable),
                *(trial.cost, dispatch_cost, trial.reward, trial.slope),
            )
            real[:, -1] = solution.gap
        return rows.view(TRIAL)

    def flow_rows(self) -> Rows:
        """Emissions are those of the power drawn from the grid, whatever was bought ahead."""
        rows, carbon_g = (
            np.zeros((len(self._books), self._rules.menu.rrhs), FLOW),
            self._inputs.carbon_g,
        )
        for row, flowed, (trial, _) in zip(rows, self._books, self._made, strict=False):
            from_grid_w = np.maximum(trial.need_w + flowed.drawn_w, 0)
            emitted_g = from_grid_w * (np.nan if carbon_g is None else carbon_g)
            row.view(float).reshape(len(row), -1).T[:] = *flowed[:5], emitted_g
        return rows

    def misses(self) -> list[bool]:
        """For each terminal that the purchase served on an estimate, whether it truly misses."""
        trial, solution = self._made[0]
        if self._inputs.true_channel is None or not trial.feasible:
            return []
        return (self._true_sinr(solution) < solution.case.sinr * (1 - TOLERANCE)).tolist()

    def _true_sinr(self, solution: Solution) -> Floats:
        if self._inputs.true_channel is None or np.isnan(solution.cost):
            return solution.sinr
        truth = {"channel": self._inputs.true_channel, "error_variance": None}
        radiated = np.concatenate([solution.beams, solution.energy_beams])
        return achieved_sinr(unchecked(vars(solution.case) | truth), radiated)

    def terminal_rows(self) -> tuple[Rows, Rows]:
        if not self._rules.terminals:
            return np.zeros(0, TERMINAL), np.zeros(0, TERMINAL_EXTRA)
        inputs, solutions = self._inputs, [solution for _, solution in self._made]
        split = len(inputs.information_ids)
        rows = np.zeros((len(solutions), split + len(inputs.energy_ids)), TERMINAL)
        rows["frame"] = self._number
        rows["trial"].T[:] = np.arange(1, len(solutions) + 1)
        rows["terminal"] = [*inputs.information_ids, *inputs.energy_ids]
        information, energy = rows[:, :split], rows[:, split:]
        extras = np.zeros(rows.shape, TERMINAL_EXTRA)
        for words, first in ((rows, 0), (extras, 64)):
            links = np.array([each.links[first : first + 64] for each in solutions])
            words["links"][:, :split] = 2 ** np.arange(links.shape[1], dtype=np.uint64) @ links
        extras["true_sinr"][:, :split] = [self._true_sinr(each) for each in solutions]
        extras["true_sinr"][:, split:] = np.nan
        information["sinr"] = [each.sinr for each in solutions]
        information["min_sinr"] = inputs.case.sinr
        information["harvest_w"] = information["min_harvest_w"] = np.nan
        energy["is_energy"] = 1
        energy["sinr"] = energy["min_sinr"] = np.nan
        energy["harvest_w"] = [each.harvest_w for each in solutions]
        energy["min_harvest_w"] = inputs.case.min_harvest_w
        return rows.ravel(), extras.ravel()


def play_frame(
    place: Place,
    inputs: FrameInputs,
    rules: Rules,
    case: Case,
    value: Floats | None,
    purchase: Purchase,
    explore: Explorer | None,
) -> Frame:
    """A worker's task. It shares nothing with other frames, so any worker gives the same."""
    frame = Frame(place, inputs, rules, case, value)
    frame.make_trials(purchase, explore)
    return frame
