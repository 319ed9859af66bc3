"""The text of a run's summary."""

from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from cran_opt.files.markup import number
from cran_opt.pairing import battery_gains
from cran_opt.scenarios.scenario import Scenario, world_of
from cran_opt.world.quantities import LostFunctionError

_TIE = 1e-7
"""A saving below this share of the cost is the solver's rounding."""


class Summary:
    """What is said of a run, given its tables by name, its scenario and its `info`."""

    def __init__(
        self, tables: Mapping[str, pd.DataFrame], scenario: Scenario, info: Mapping[str, Any]
    ) -> None:
        self._tables, self._scenario, self._info = tables, scenario, info
        self._slots, self._trials = tables["slots"], tables["trials"]
        self._paid = self._trials[self._trials["paid"]]
        self._served = self._paid.dropna(subset="total_cost")
        self._world = world_of(scenario, info["seed"])

    def purchases(self) -> pd.DataFrame:
        """For each RRH: what it bought in the last slot, beside its mean purchase and need."""
        paid = self._paid
        every, last = paid.groupby("rrh"), paid[paid["slot"] == paid["slot"].max()].groupby("rrh")
        columns = {
            "last package": last["package"].first(),
            "last ahead (W)": last["ahead_w"].mean(),
            "mean ahead (W)": every["ahead_w"].mean(),
            "mean need (W)": every["need_w"].mean(),
        }
        if columns["last package"].isna().all():
            del columns["last package"]
        return pd.DataFrame(columns).rename_axis("RRH").reset_index()

    def facts(self) -> Iterator[tuple[str, str]]:
        """Each line of the summary, as a label and a text."""
        slots, trials, info = self._slots, self._trials[self._trials["rrh"] == 1], self._info
        if slots.empty:
            return
        yield "Cost", self._total(slots["cost"], self._scenario.currency)
        if "baseline" in self._tables and (info["policy"] != "none" or self._world.battery):
            yield "Against none", self._against_none(self._tables["baseline"])
        if battery := self._world.battery:
            first, most = battery.initial_wh.sum(), battery.capacity_wh.sum()
            last = self._tables["batteries"].groupby("slot")["stored_wh"].sum().iloc[-1].round(9)
            held = f"began with {first:.4g} Wh and ended with {last:.4g} Wh, of {most:.4g}"
            yield "Batteries", held
        if "emissions_g" in trials:
            yield "Emissions", self._emissions()
        if "awake" in trials and len(self._served):
            rrhs = self._scenario.network.rrhs
            awake = self._served["awake"].mean() * rrhs
            yield "Awake", f"{awake:.1f} of {rrhs} RRHs, on average over the frames served"
        if "missed" in slots and slots["missed"].notna().any():
            yield "Missed targets", f"{self._missed()}, on the true channels"
        yield "Outages", f"{slots['outages'].sum():,} of {trials['paid'].sum():,} frames"
        if "failures" in slots:
            text = f"{slots['failures'].sum():,} more were not served, unproven"
            if slots["failures"].any():
                text += "; the cost leaves them out, so compare runs with compare_policies"
            yield "Failures", text
        statuses = trials["status"].value_counts()
        counts, gaps = ", ".join(f"{n:,} {name}" for name, n in statuses.items()), trials["gap"]
        yield "Trials", counts + (f"; worst gap {gaps.max():.1e}" if gaps.notna().any() else "")
        yield "Solves", self._solves()
        if note := (info["hindsight"] or {}).get("note", {}).get("text"):
            yield "Hindsight", str(note)
        if floored := slots["price_floored"].sum():
            yield "Price floor", f"raised the dispatch prices in {floored:,} slots, but no bill"
        if filled := [f"{count:,} in {name}" for name, count in info["filled"].items() if count]:
            yield "Filled values", ", ".join(filled)

    def _total(self, by_slot: pd.Series, unit: str) -> str:
        """A mean and a sum, and the slots that they cover."""
        known = by_slot.dropna()
        if known.empty:
            return "none: no frame was served"
        text = (
            f"{_amount(known.mean(), unit)} a slot, {_amount(known.sum(), unit)} "
            f"over the {len(known):,} slots served"
        )
        if len(known) < len(self._slots):
            text += f", of {len(self._slots):,}"
        if len(self._served) < self._paid["slot"].isin(self._served["slot"]).sum():
            text += "; a slot counts as the mean of its frames served"
        return text

    def _emissions(self) -> str:
        frames = self._served.groupby(["slot", "frame"])["emissions_g"].sum()
        text = self._total(frames.groupby("slot").mean(), "g")
        if len(frames) and self._info["versions"]["cran-opt"].startswith("0.1."):
            text += "; as stored by version 0.1, which counted power that was sold back too"
        return text

    def _missed(self) -> str:
        slots = self._slots.set_index("slot")
        try:
            terminals = slots.get("served_terminals")
            if terminals is None:  # version 0.1 did not store them
                terminals = self._served_terminals()
        except LostFunctionError:
            return f"{slots['missed'].mean():.1%} of the terminals served in a mean slot"
        missed = (slots["missed"] * terminals).sum() / terminals.sum()
        return f"{missed:.1%} of the {terminals.sum():,} terminals served"

    def _served_terminals(self) -> pd.Series:
        """For each slot, from drawing the traffic again."""
        counts, every = {}, range(self._scenario.learning.frames)
        for slot, frames in self._served.groupby("slot")["frame"].unique().items():
            active, _ = self._world.active(slot, every)
            counts[slot] = sum(len(active[frame - 1]) for frame in frames)
        return pd.Series(counts)

    def _against_none(self, baseline: pd.DataFrame) -> str:
        failures, baseline = baseline["failures"].sum(), baseline[baseline["frames"] > 0]
        notes = f"; its solve failed on {failures:,} more" if failures else ""
        if baseline.empty:
            return f"no frame was served by both{notes}"
        if self._world.battery:
            # Stored energy must be valued on the same frames, and the table does not name them.
            served = self._served.groupby("slot")["frame"].nunique()
            lacks_frames = baseline["frames"] < baseline["slot"].map(served)
            baseline = baseline[~lacks_frames]
            if baseline.empty:
                return "it served only a part of each slot, so compare runs with compare_policies"
            if lacks_frames.any():
                notes += f"; slots that it served only in part are left out: {lacks_frames.sum():,}"
        compared = self._served[self._served["slot"].isin(baseline["slot"])]
        gain = battery_gains(compared, self._world.battery, self._tables.get("batteries")).mean()
        theirs, currency = baseline["none_cost"].mean(), self._scenario.currency
        saved = theirs - (baseline["cost"].mean() - gain)

        amount = f"{_amount(abs(saved), currency)} a slot"
        if theirs > 0:
            amount += f" ({abs(saved) / theirs:.1%})"
        if abs(saved) <= _TIE * baseline["none_cost"].abs().mean():
            verdict = "ties"
        else:
            verdict = f"saves {amount}" if saved > 0 else f"LOSES {amount}"
        reference = "buying nothing ahead"
        if self._world.battery:
            verdict += f", net of a change in stored energy worth {_amount(gain, currency)} a slot"
            reference += ", with no batteries,"
        return (
            f"{self._info['policy']} {verdict}: {reference} costs {_amount(theirs, currency)} "
            f"a slot on the {baseline['frames'].sum():,} frames that both served{notes}"
        )

    def _solves(self) -> str:
        parts = [f"{self._slots['solves'].sum():,} for the trials"]
        if self._info["hindsight"]:
            parts.append(f"{self._info['hindsight']['solves']:,} with hindsight")
        if "baseline" in self._tables and (extra := self._tables["baseline"]["solves"].sum()):
            parts.append(f"{extra:,} for the comparison")
        return ", ".join(parts)


def _amount(value: float, unit: str) -> str:
    return f"{number(value)} {unit}".rstrip()
