"""What is kept of a slot. Tables, checkpoints and the policy's feedback all come from this."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bandit.policy import Outcome, Trial
from formulations.arrays import Bools
from formulations.problem.solution import Status

Rows = NDArray[Any]
"""A structured array, of one of the types below."""

STATUSES = (Status.OPTIMAL, Status.FEASIBLE, Status.INFEASIBLE, Status.FAILED)
"""A row stores its status as a place in this. Those before `INFEASIBLE` have beams."""
OPTIMAL, FEASIBLE, INFEASIBLE, FAILED = range(len(STATUSES))
NO_PACKAGE = -1

PRICES = ("price_ahead", "price_spot", "price_sell", "price_renewable")


def _row_type(whole: str, real: str, *others: tuple[str, str]) -> np.dtype[Any]:
    fields = [(name, "<i4") for name in whole.split()] + [(name, "<f8") for name in real.split()]
    return np.dtype([*fields, *others], align=True)


# Checkpoints hold these as raw bytes, so they never change. New data needs a new array.
TRIAL = _row_type(
    "frame trial package link_count status",
    f"ahead_w transmit_w renewable_w need_w {' '.join(PRICES)} cost dispatch_cost reward slope gap",
)
TRIAL_BLOCKS = np.dtype([("whole", "<i4", 5), ("real", "<f8", 13)], align=True)  # the same bytes
TERMINAL = _row_type(
    "frame trial terminal is_energy",
    "sinr min_sinr harvest_w min_harvest_w",
    ("links", "<u8"),  # bit n − 1 is set for a link to RRH n
)
TERMINAL_EXTRA = _row_type("", "true_sinr", ("links", "<u8"))  # those to RRHs from 65 on
BASELINE = _row_type("solves failures", "cost")
FLOW = _row_type("", "charge_w discharge_w sent_w received_w stored_value emissions_g")
BATTERY = _row_type("", "stored_wh value power_w charge_w discharge_w")


@dataclass(frozen=True, kw_only=True, eq=False)
class SlotRecord:
    slot: int
    time: datetime | None
    price_floored: bool
    checksum: str
    """Of the slot's channels."""
    solves: int
    trials: Rows
    """`TRIAL`: a row for each trial of each frame, in order, and a column for each RRH."""
    terminals: Rows
    """`TERMINAL`: an entry for each trial and active terminal. Empty unless asked for."""
    baseline: Rows
    """`BASELINE`: buying nothing ahead, in each frame. Empty unless asked for."""
    baseline_proven: bool = True
    """False if one of those solves ended without a proof, which its row does not show."""
    flows: Rows = field(default_factory=lambda: np.zeros(0, FLOW))
    """`FLOW`, beside each entry of `trials`. Empty with no batteries, sharing or carbon."""
    batteries: Rows = field(default_factory=lambda: np.zeros(0, BATTERY))
    """`BATTERY`: an entry for each RRH, if there are any."""
    terminal_extras: Rows = field(default_factory=lambda: np.zeros(0, TERMINAL_EXTRA))
    """`TERMINAL_EXTRA`, beside each entry of `terminals`."""
    missed: float | None = None
    """The share of the terminals served that are under their targets on the true channels."""
    served_terminals: int = 0
    """How many that is a share of."""

    @property
    def served(self) -> Bools:
        """For each frame, whether the trial that is paid for has beams."""
        first_rrh = self.trials[:, 0]
        return first_rrh["status"][first_rrh["trial"] == 1] < INFEASIBLE

    @property
    def proven(self) -> bool:
        """Whether every solve ended with a proof, so that no limit on solving cut one short."""
        return self.baseline_proven and not np.isin(self.trials["status"], (FEASIBLE, FAILED)).any()


def join(parts: Sequence[Rows]) -> Rows:
    """Concatenate rows of one type, as bytes: NumPy is slow to match structured types."""
    opaque = np.dtype((np.void, parts[0].itemsize))
    return np.concatenate([part.view(opaque) for part in parts]).view(parts[0].dtype)


def outcome(record: SlotRecord) -> Outcome:
    """What a policy is told of the slot."""
    rows = record.trials
    is_paid = rows["trial"][:, 0] == 1
    paid = rows if is_paid.all() else rows[is_paid]
    rows.flags.writeable = paid.flags.writeable = record.flows.flags.writeable = False
    values = record.flows["stored_value"] if record.flows.size else None
    trials = _trials(rows, values)
    starts = [*np.flatnonzero(is_paid), len(rows)]
    return Outcome(
        slot=record.slot,
        time=record.time,
        served=record.served,
        trials=tuple(trials[starts[f] : starts[f + 1]] for f in range(len(paid))),
        **{name: paid[name] for name in ("ahead_w", "cost", "need_w", "slope", "renewable_w")},
        **{name: paid[name] for name in PRICES},
        stored_value=0.0 if values is None else values[is_paid],
    )


def _trials(rows: Rows, values: Rows | None) -> tuple[Trial, ...]:
    packages, feasible = rows["package"].astype(np.int64), rows["status"][:, 0] < INFEASIBLE
    columns = {name: rows[name] for name in ("ahead_w", "cost", "reward", "need_w", "slope")}
    return tuple(
        Trial(
            packages=None if packages[k, 0] == NO_PACKAGE else packages[k],
            feasible=bool(feasible[k]),
            stored_value=0.0 if values is None else values[k],
            **{name: column[k] for name, column in columns.items()},
        )
        for k in range(len(rows))
    )
