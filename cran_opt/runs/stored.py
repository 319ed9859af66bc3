"""A stored run's tables, turned back into the records of its slots so that it can be replayed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from cran_opt.engine.batteries import books, with_batteries
from cran_opt.engine.records import (
    BASELINE,
    BATTERY,
    FLOW,
    NO_PACKAGE,
    STATUSES,
    TERMINAL,
    TRIAL,
    Rows,
    SlotRecord,
)
from cran_opt.runs.job import Job
from cran_opt.scenarios.scenario import world_of
from cran_opt.world.world import World


@dataclass(frozen=True, eq=False)
class StoredRun:
    """All that is needed to check a run, in a form that can be sent to a worker."""

    tables: Mapping[str, pd.DataFrame]
    checksums: Sequence[str]
    """Of each slot's draws."""
    had_hindsight: bool

    @classmethod
    def of(cls, tables: Mapping[str, pd.DataFrame], info: Mapping[str, Any]) -> "StoredRun":
        return cls(tables, info["channel_checksums"], info["hindsight"] is not None)

    def records(self, job: Job) -> list[SlotRecord]:
        """Without their terminals and baselines, which no policy is told of."""
        world, rrhs = world_of(job.scenario, job.seed), job.scenario.network.rrhs
        table, slots = self.tables["trials"], self.tables["slots"]
        table = table.assign(
            package=table["package"].fillna(NO_PACKAGE),
            status=table["status"].map({each.value: code for code, each in enumerate(STATUSES)}),
        )
        starts = np.searchsorted(table["slot"].to_numpy()[::rrhs], slots["slot"].to_numpy()[1:])
        trials = np.split(_rows(table, TRIAL).reshape(-1, rrhs), starts)
        flows = [np.zeros(0, FLOW)] * len(slots)
        if table.columns.isin(FLOW.names).any():
            flows = np.split(_rows(table, FLOW).reshape(-1, rrhs), starts)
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
                trials=trials[place],
                terminals=np.zeros(0, TERMINAL),
                baseline=np.zeros(0, BASELINE),
                flows=flows[place],
                batteries=batteries[place],
            )
            for place, row in enumerate(slots.to_dict("records"))
        ]
        _add_stored_values(records, world)
        return records


def _rows(table: pd.DataFrame, row_type: np.dtype) -> Rows:
    rows = np.zeros(len(table), row_type)
    for name in table.columns.intersection(row_type.names):
        rows[name] = table[name].to_numpy(row_type[name])
    return rows


def _add_stored_values(records: Sequence[SlotRecord], world: World) -> None:
    """What each trial's batteries gained. A policy is told of it, but no table holds it."""
    if (battery := world.battery) is None:
        return
    stored_wh = battery.initial_wh
    for record in records:
        value, power_w = record.batteries["value"], record.batteries["power_w"]
        cases = [
            with_batteries(frame, battery, stored_wh, value, power_w)
            for frame in world.slot(record.slot).frames
        ]
        for frame, row in zip(record.trials["frame"][:, 0], record.flows, strict=True):
            case, left_w = cases[frame - 1], row.copy()
            flow_w = np.zeros(len(case.flows))
            for place, flow in enumerate(case.flows):  # the first of an RRH's bids takes it all
                if flow.source is None or flow.sink is None:
                    name = "discharge_w" if flow.source is None else "charge_w"
                    rrh = (flow.source or flow.sink or 0) - 1
                    flow_w[place], left_w[name][rrh] = left_w[name][rrh], 0
            row["stored_value"] = books(case, flow_w, battery, value).stored_value
        stored_wh = record.batteries["stored_wh"]
