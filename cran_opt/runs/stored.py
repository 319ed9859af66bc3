"""A stored run's tables, turned back into the records of its slots so that it can be replayed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bandit.battery import Battery, storing_w
from cran_opt.engine.batteries import Instruction, with_batteries
from cran_opt.engine.flow_accounts import flow_accounts
from cran_opt.engine.records import BATTERY, FLOW, NO_PACKAGE, STATUSES, TRIAL, RowArray, SlotRecord
from cran_opt.runs.job import Job
from cran_opt.scenarios.scenario import world_of
from cran_opt.world.world import World
from formulations.arrays import Floats
from formulations.problem.case import Case


@dataclass(frozen=True, eq=False)
class StoredRun:
    """All that is needed to check a run, in a form that can be sent to a worker."""

    tables: Mapping[str, pd.DataFrame]
    checksums: Sequence[str]
    """A checksum of each slot's draws."""
    had_hindsight: bool

    @classmethod
    def of(cls, tables: Mapping[str, pd.DataFrame], info: Mapping[str, Any]) -> "StoredRun":
        return cls(tables, info["channel_checksums"], info["hindsight"] is not None)

    def records(self, job: Job) -> list[SlotRecord]:
        """The slots' records, without their terminals and baselines, which no policy is told of."""
        world = world_of(job.scenario, job.seed)
        rrhs = job.scenario.network.rrhs
        slots = self.tables["slots"]
        status_codes = {status.value: code for code, status in enumerate(STATUSES)}
        table = self.tables["trials"]
        table = table.assign(
            package=table["package"].fillna(NO_PACKAGE), status=table["status"].map(status_codes)
        )

        # Each of these three has an entry for each slot.
        slot_of_trial = table["slot"].to_numpy()[::rrhs]
        slot_starts = np.searchsorted(slot_of_trial, slots["slot"].to_numpy()[1:])
        trials = np.split(_rows(table, TRIAL).reshape(-1, rrhs), slot_starts)
        flows = [np.zeros(0, FLOW)] * len(slots)
        if table.columns.isin(FLOW.names).any():
            flows = np.split(_rows(table, FLOW).reshape(-1, rrhs), slot_starts)
        batteries = np.zeros((len(slots), 0), BATTERY)
        if "batteries" in self.tables:
            batteries = _rows(self.tables["batteries"], BATTERY).reshape(-1, rrhs)

        records = [
            SlotRecord(
                slot=row["slot"],
                time=world.time(row["slot"]),
                price_floored=row["price_floored"],
                checksum=self.checksums[row["slot"] - 1],
                solves=row["solves"],
                trials=trials[index],
                flows=flows[index],
                batteries=batteries[index],
            )
            for index, row in enumerate(slots.to_dict("records"))
        ]
        if world.battery:
            stored_wh = world.battery.initial_wh
            for record in records:
                _fill_in_stored_value(record, world, world.battery, stored_wh)
                stored_wh = record.batteries["stored_wh"]
        return records


def _rows(table: pd.DataFrame, row_type: np.dtype) -> RowArray:
    """A table's columns as the fields of the same names. Any other field is zero."""
    rows = np.zeros(len(table), row_type)
    for name in table.columns.intersection(row_type.names):
        rows[name] = table[name].to_numpy(row_type[name])
    return rows


def _fill_in_stored_value(
    record: SlotRecord, world: World, battery: Battery, stored_wh: Floats
) -> None:
    """Work out what each trial's batteries gained. A policy is told of it, but no table holds it.

    `stored_wh` is the charge as the slot starts.
    """
    instruction = Instruction(record.batteries["value"], record.batteries["power_w"])
    flows = record.flows
    if instruction.has_value:
        gain_w = storing_w(battery, flows["charge_w"], flows["discharge_w"])
        flows["stored_value"] = instruction.value * gain_w
        return
    # With no value, the energy is worth the price of its bid, which only the frame's case has.
    frames = world.slot(record.slot).frames
    cases = [with_batteries(frame, battery, stored_wh, instruction) for frame in frames]
    for frame, row in zip(record.trials["frame"][:, 0], flows, strict=True):
        case = cases[frame - 1]
        accounts = flow_accounts(case, _battery_flows_w(case, row), battery, instruction.value)
        row["stored_value"] = accounts.stored_value


def _battery_flows_w(case: Case, row: RowArray) -> Floats:
    """The watts of each of a case's flows, from a trial's `FLOW` row. Lines are left at zero.

    With no value, an RRH has at most one bid to charge and one to discharge.
    """
    flow_w = np.zeros(len(case.flows))
    for index, flow in enumerate(case.flows):
        if flow.source is None and flow.sink is not None:
            flow_w[index] = row["discharge_w"][flow.sink - 1]
        elif flow.sink is None and flow.source is not None:
            flow_w[index] = row["charge_w"][flow.source - 1]
    return flow_w
