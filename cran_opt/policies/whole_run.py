"""The clairvoyant's linear program: the purchases, batteries and lines of a whole run at once.

In each frame an RRH's need is a mix θ of those of the beams found so far, and

    need + charge − discharge + sent − received = B + spot − sold.

The multipliers of these balances price the beams for the next round. With any multipliers, the
least of the Lagrangian is a lower bound, so that bound does not rest on the program's solver.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

from bandit.battery import Battery, power_for, retention
from cran_opt.world.market import Prices
from formulations.arrays import Floats, Ints
from formulations.problem.flows import Flows

CAP_MARGIN = 1e-3
"""The share of the grid cap that is left to real time. With none, only one point is feasible."""
_OVER_THE_CAP = 1e3  # times the dearest price, for a frame that nothing can keep under the cap


@dataclass(frozen=True, kw_only=True, eq=False)
class Frames:
    """The M frames that can be served. Arrays are M × N."""

    slot: Ints
    """Of each, from 0."""
    prices: Prices
    largest_need_w: Floats
    """In size, whatever the beams."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Optimum:
    cost: float
    """The sum over the slots of their mean frame's, without the renewable supply's price."""
    net_w: Floats
    power_w: Floats
    watt_price: Floats
    """What a watt of need costs in each frame."""
    bound_but_needs: float
    """Add each frame's `weight` times its least `watt_price · need`, for a lower bound."""


class WholeRun:
    """Money is in units of a mean price, and energy in watts held for a slot."""

    def __init__(
        self,
        frames: Frames,
        battery: Battery,
        lines: Flows,
        shape: tuple[int, int],
        top_w: float,
        cap_w: float,
    ) -> None:
        """`shape` is the run's slots, and the frames in each."""
        (slots, each), (count, rrhs), prices = shape, frames.largest_need_w.shape, frames.prices
        self.weight = 1 / np.bincount(frames.slot)[frames.slot]
        self._battery, self._lines = battery, lines
        self._money = np.abs(prices.ahead).mean() + np.abs(prices.spot).mean() or 1.0
        most_w = frames.largest_need_w + battery.charge_w + battery.discharge_w + top_w
        most_w = most_w + np.abs(lines.draw) @ lines.max_w
        held = np.tile(battery.capacity_wh / battery.slot_hours, (slots + 1, 1))
        held[0] = start = battery.initial_wh / battery.slot_hours
        nothing, capped = np.zeros((count, rrhs)), int(cap_w < np.inf)
        dearest = _OVER_THE_CAP * np.abs(prices).max()
        blocks = {  # each variable's price, and its upper limit
            "ahead": (prices.ahead, np.where(prices.ahead < prices.sell, top_w, most_w)),
            "spot": (prices.spot, most_w),
            "sold": (-prices.sell, 2 * most_w),
            "charge": (nothing, battery.charge_w),
            "discharge": (nothing + battery.wear_price, battery.discharge_w),
            "line": (np.zeros((count, len(lines.price))), lines.max_w),
            "over": (np.full((count, capped), dearest), 2 * most_w.sum(axis=1, keepdims=True)),
        }
        costs = [(self.weight[:, None] * price).ravel() for price, _ in blocks.values()]
        self._sizes = dict(zip([*blocks, "stored"], [*map(len, costs), held.size], strict=True))
        self._cost = np.concatenate([*costs, np.zeros(held.size)]) / self._money
        highs = [np.broadcast_to(high, price.shape).ravel() for price, high in blocks.values()]
        self._high = np.concatenate([*highs, held.ravel()])
        self._low = np.zeros_like(self._high)
        self._low[-held.size :][:rrhs] = start

        one, frame = sparse.eye_array(count * rrhs), sparse.eye_array(count)
        in_slot = sparse.coo_array((np.ones(count), (range(count), frames.slot)), (count, slots))
        before, after = (sparse.eye_array(slots, slots + 1, k=k) for k in (0, 1))
        kept, gain, loss = (
            retention(battery),
            battery.charge_efficiency,
            1 / battery.discharge_efficiency,
        )
        balance = self._row(
            ahead=-one,
            spot=-one,
            sold=one,
            charge=one,
            discharge=-one,
            line=sparse.kron(frame, lines.draw),
        )
        storage = self._row(
            charge=_at_each(in_slot.T, -gain / each),
            discharge=_at_each(in_slot.T, loss / each),
            stored=_at_each(after, np.ones(rrhs)) - _at_each(before, kept),
        )
        room = self._row(charge=_at_each(frame, gain), stored=_at_each(in_slot @ before, kept))
        left = self._row(discharge=_at_each(frame, loss), stored=_at_each(in_slot @ before, -kept))
        limits = [(room, held[1 + frames.slot].ravel()), (left, nothing.ravel())]
        if capped:
            total = sparse.kron(frame, np.ones((1, rrhs)))
            limits.append((self._row(ahead=total, spot=total, over=-frame), np.full(count, cap_w)))
        self._equal = sparse.vstack([balance, storage]).tocsr()
        self._at_most = sparse.vstack([rows for rows, _ in limits]).tocsr()
        self._limit = np.concatenate([limit for _, limit in limits])
        self._planned_limit = self._limit.copy()
        self._planned_limit[2 * nothing.size :] *= 1 - CAP_MARGIN

    def _row(self, **blocks: Any) -> Any:
        height = next(iter(blocks.values())).shape[0]
        empty = {name: sparse.coo_array((height, size)) for name, size in self._sizes.items()}
        return sparse.hstack(list((empty | blocks).values()))

    def solve(self, needs_w: Floats) -> Optimum:
        """With a need for each round, frame and RRH. The first round's gives way to the others'."""
        (rounds, count, rrhs), (rows, size) = needs_w.shape, self._equal.shape
        mixed = (rounds - 1) * count
        k, m, n = np.indices((rounds - 1, count, rrhs)).reshape(3, -1)
        changes = (needs_w[1:] - needs_w[0]).ravel()
        mixing = sparse.coo_array((changes, (m * rrhs + n, k * count + m)), (rows, mixed))
        shares = sparse.coo_array((np.ones(mixed), (m[::rrhs], range(mixed))), (count, mixed))
        found = linprog(
            np.pad(self._cost, (0, mixed)),
            sparse.block_diag([self._at_most, shares]),
            np.append(self._planned_limit, np.ones(count)),
            sparse.hstack([self._equal, mixing]),
            np.pad(-needs_w[0].ravel(), (0, rows - count * rrhs)),
            bounds=np.pad(np.c_[self._low, self._high], [(0, mixed), (0, 0)])
            + np.outer(np.arange(size + mixed) >= size, [0, 1]),
        )
        if not found.success:
            raise RuntimeError(f"The clairvoyant's linear program failed: {found.message}")
        parts = np.split(found.x, np.cumsum(list(self._sizes.values())))
        x = dict(zip(self._sizes, parts, strict=False))
        charge_w, discharge_w = (x[name].reshape(count, rrhs) for name in ("charge", "discharge"))
        power_w = power_for(self._battery, charge_w, discharge_w)
        net_w = (x["ahead"] + x["spot"] - x["sold"]).reshape(count, rrhs)

        y, z = found.eqlin.marginals, found.ineqlin.marginals[: len(self._limit)].clip(None, 0)
        reduced = self._cost - self._equal.T @ y - self._at_most.T @ z
        bound = z @ self._limit + np.where(reduced > 0, self._low, self._high) @ reduced
        return Optimum(
            cost=found.fun * self._money,
            net_w=net_w + power_w - (charge_w - discharge_w),
            power_w=power_w,
            watt_price=-y[: count * rrhs].reshape(count, rrhs) * self._money / self.weight[:, None],
            bound_but_needs=float(bound * self._money),
        )


def _at_each(matrix: Any, values: Floats) -> Any:
    """The matrix for each RRH apart, times that RRH's value."""
    return sparse.kron(matrix, sparse.diags_array(values))
