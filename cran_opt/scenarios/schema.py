"""Every key of a scenario, with its kind, range and default."""

import math
from datetime import UTC, date, datetime, time
from typing import Annotated, Any

from pydantic import Field, PlainValidator

from cran_opt.files.channels import axis_names
from cran_opt.files.folder import Format
from cran_opt.scenarios import limits
from cran_opt.scenarios.fields import (
    Flag,
    NotNegative,
    Positive,
    Table,
    Text,
    choice,
    each,
    flag,
    limit,
    listed,
    number,
    single,
    text,
    whole,
)
from cran_opt.scenarios.varying import EachVarying, Minutes, Varying, series_table
from cran_opt.series.units import price_unit
from formulations.problem.case import MAX_ANTENNAS, MAX_RRHS, MAX_TERMINALS

FORMAT = Format("scenario")
SETTLEMENTS = ("given", "two-price", "single-price")


def _start(value: Any) -> datetime:
    value = single(value)
    try:
        found = datetime.fromisoformat(value.strip()) if isinstance(value, str) else value
    except ValueError:
        found = None
    if not isinstance(found, date) or not 1700 <= found.year <= 2200:
        raise ValueError(f"is {str(value)!r:.60}, but must be a time such as 2024-03-31T22:00:00Z.")
    start = found if isinstance(found, datetime) else datetime.combine(found, time())
    return start.astimezone(UTC) if start.tzinfo else start


def _price_unit(value: Any) -> str:
    unit = text(value)
    if len(unit) > 40:
        raise ValueError('is too long for a unit such as "EUR/MWh".')
    price_unit(unit)
    return unit


Each = float | tuple[float, ...]  # one number for all, or one for each
EachPositive = Annotated[Each, PlainValidator(each(number(0, above=True)))]
EachNotNegative = Annotated[Each, PlainValidator(each(number(0)))]
EachEfficiency = Annotated[Each, PlainValidator(each(number(0, 1, above=True)))]
EachLimit = Annotated[Each, PlainValidator(each(limit))]
Places = Annotated[tuple[tuple[float, float], ...], PlainValidator(listed(listed(number(), 2)))]
TerminalCount = Annotated[int, PlainValidator(whole(0, MAX_TERMINALS))]
SlotCount = Annotated[int, PlainValidator(whole(1, limits.MAX_SLOTS))]
Decibels = number(-500, 500)


class Section(Table):
    """A table at the top of a scenario. A key in the wrong one is shown its place."""

    @classmethod
    def _advice(cls, key: str) -> str:
        homes = [f"{name}.{key}" for name, section in SECTIONS.items() if key in section._keys()]
        return f"Did you mean {homes[0]!r}?" if homes else super()._advice(key)


class Network(Section):
    """The RRHs."""

    rrhs: Annotated[int, PlainValidator(whole(1, MAX_RRHS))]
    antennas: Annotated[int | tuple[int, ...], PlainValidator(each(whole(1, MAX_ANTENNAS)))]
    site_distance_m: Positive = 500.0
    positions_m: Places | None = None
    circuit_w: EachNotNegative = 0.0
    max_transmit_w: EachPositive
    max_antenna_w: EachLimit = math.inf
    amplifier_efficiency: EachEfficiency = 1.0
    fronthaul_bps_hz: EachLimit = math.inf
    grid_cap_w: Annotated[float, PlainValidator(limit)] = math.inf
    allowed_links: Annotated[Any, PlainValidator(listed(listed(flag)))] = None


class Terminals(Section):
    """The information and energy terminals, and how many of each are active."""

    information: TerminalCount
    active_information: Varying = None
    information_positions_m: Places | None = None
    sinr_db: EachVarying
    noise_w: EachPositive
    energy: TerminalCount = 0
    active_energy: Varying = None
    energy_positions_m: Places | None = None
    min_harvest_w: EachNotNegative | None = None
    harvest_efficiency: EachEfficiency = 1.0


class Channel(Section):
    """Synthetic channels, or recorded ones where `file` is set."""

    path_loss_db: Annotated[tuple[float, ...], PlainValidator(listed(Decibels, 2))] = (125.2, 36.3)
    antenna_gain_dbi: Annotated[float, PlainValidator(Decibels)] = 15.0
    shadowing_db: Annotated[float, PlainValidator(number(0, 50))] = 8.0
    angular_spread_deg: Annotated[float, PlainValidator(number(0, 360))] = 2.0
    min_distance_m: Positive = 35.0
    move_every_slots: SlotCount | None = None
    file: Text | None = None
    variable: Text | None = None
    axes: (
        Annotated[tuple[str, ...], PlainValidator(lambda axes: axis_names(single(axes)))] | None
    ) = None
    conjugate: Flag | None = None
    gain_db: Annotated[Each, PlainValidator(each(Decibels))] | None = None
    repeat: Flag | None = None


class Clock(Section):
    """When the first slot starts, and how long each lasts."""

    start: Annotated[datetime, PlainValidator(_start)] | None = None
    timezone: Text | None = None
    slot_minutes: Minutes = 60


class Supply(Section):
    """Each RRH's renewable supply."""

    renewable_w: EachVarying = 0.0


class DispatchPrices(Table):
    """The prices that choose the beams, where they are not the billed ones."""

    spot: EachVarying
    sell: EachVarying


class Market(Section):
    """The prices, in `unit`."""

    unit: Annotated[str, PlainValidator(_price_unit)]
    settlement: Annotated[str, PlainValidator(choice(*SETTLEMENTS))] = "given"
    renewable: EachVarying = 0.0
    ahead: EachVarying
    spot: EachVarying = None
    sell: EachVarying = None
    real_time: EachVarying = None
    dispatch_floor: NotNegative | None = None
    dispatch: DispatchPrices | None = None


class Learning(Section):
    """T, F, K, J and ΔE. `reward_unit` is 0 only until the scenario is calibrated."""

    slots: SlotCount
    frames: Annotated[int, PlainValidator(whole(1, limits.MAX_FRAMES))]
    trials: Annotated[int, PlainValidator(whole(1, limits.MAX_TRIALS))]
    packages: Annotated[int, PlainValidator(whole(1, limits.MAX_PACKAGES))]
    package_w: Positive
    reward_unit: Positive = 0.0
    lead_slots: SlotCount = 1


class ComplexMatrix(Table):
    """A matrix by its real and imaginary parts."""

    re: Annotated[Any, PlainValidator(listed(listed(number())))]
    im: Annotated[Any, PlainValidator(listed(listed(number())))] = None


def _matrix(value: Any) -> ComplexMatrix | str:
    if isinstance(value, str):
        return value
    return ComplexMatrix.model_validate({"re": value} if isinstance(value, list) else value)


class UserConstraint(Table):
    """`tr(matrix · R) ≤ bound_w`."""

    name: Text = "user constraint"
    matrix: Annotated[Any, PlainValidator(_matrix)]
    bound_w: Annotated[float, PlainValidator(number())]


class Settings(Section):
    """A whole scenario, with its bases and overrides merged."""

    network: Network
    terminals: Terminals
    channel: Channel = Channel()
    clock: Clock = Clock()
    series: Annotated[dict[str, Any], PlainValidator(series_table)] = Field(default_factory=dict)
    supply: Supply = Supply()
    market: Market
    learning: Learning
    policy: dict[str, Any] = Field(default_factory=dict)
    constraints: tuple[UserConstraint, ...] = ()


SECTIONS: dict[str, type[Section]] = {
    "network": Network,
    "terminals": Terminals,
    "channel": Channel,
    "clock": Clock,
    "supply": Supply,
    "market": Market,
    "learning": Learning,
}
