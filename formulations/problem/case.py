"""The data of one subproblem: a network at one instant."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, fields
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from formulations.arrays import (
    Bools,
    Complexes,
    Floats,
    Ints,
    is_integer,
    numbers,
    one_each,
    require,
)
from formulations.errors import InputError, suggest

MAX_RRHS = 128
MAX_ANTENNAS = 4096  # over all RRHs
MAX_TERMINALS = 256  # of both kinds together
MAX_CONSTRAINTS = 512
MAX_FLOWS = 16_512  # a line each way between all RRHs, and a battery at each

LEAST_MISS = 1e-8
MISS_RANGE = "a share from 1e-8 to below 0.5, such as 0.05 for 5%"

_POSITIVE = ["noise_w", "sinr", "max_transmit_w", "price_spot"]
_NOT_NEGATIVE = [
    "min_harvest_w",
    "circuit_w",
    "renewable_w",
    "ahead_w",
    "fronthaul_bps_hz",
    "price_sell",
    "grid_cap_w",
    "error_variance",
    "sleep_w",
]
_EFFICIENCIES = ["harvest_efficiency", "amplifier_efficiency"]
# Each entry has some fields of a case, their rule in words, and the test of that rule.
_RANGES: list[tuple[list[str], str, Callable[[Any], Any]]] = [
    (_POSITIVE, "above 0", lambda x: x > 0),
    (_NOT_NEGATIVE, "0 or more", lambda x: x >= 0),
    (_EFFICIENCIES, "in (0, 1]", lambda x: (x > 0) & (x <= 1)),
    (["miss_probability"], MISS_RANGE, lambda x: (x >= LEAST_MISS) & (x < 0.5)),
]


@dataclass(frozen=True, eq=False, init=False)
class Constraint:
    """A user's constraint `tr(matrix · R) ≤ bound`, where `R` is the covariance of all beams.

    `matrix` is Hermitian, L × L. The name appears in messages.
    """

    matrix: Complexes
    bound: float
    name: str

    def __init__(self, matrix: ArrayLike, bound: float, name: str = "user constraint") -> None:
        array = numbers(f"The matrix of {name!r}", matrix, complex)
        if array.ndim != 2 or array.shape[0] != array.shape[1] or array.size == 0:
            raise InputError(f"The matrix of {name!r} must be square, not {array.shape}.")
        if np.abs(array - array.conj().T).max() > 1e-9 * np.abs(array).max():
            raise InputError(f"The matrix of {name!r} must be Hermitian. Use (M + Mᴴ) / 2.")
        limit = one_each(f"The bound of {name!r}", bound, 1, "constraint")
        vars(self).update(matrix=array, bound=float(limit[0]), name=str(name))

    @cached_property
    def _factors(self) -> tuple[Complexes, Floats]:
        """The vectors `c_r`, as rows, and the signs `σ_r` for which `matrix = Σ σ_r c_r c_rᴴ`."""
        values, vectors = np.linalg.eigh(self.matrix)
        nonzero = np.abs(values) > 1e-14 * np.abs(values).max()
        return (vectors * np.sqrt(np.abs(values))).T[nonzero], np.sign(values[nonzero])

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Constraint) and same_fields(self, other)


@dataclass(frozen=True)
class Flow:
    """A transfer of power that is optimised with the beams, by a battery, a line or a generator.

    It draws `min_w ≤ x ≤ max_w` at the RRH `source`, delivers `efficiency · x` at the RRH `sink`,
    and costs `price · x`. RRHs count from 1, and None is outside the network. `max_w` may be
    infinite, for no limit.
    """

    source: int | None = None
    sink: int | None = None
    _: KW_ONLY
    max_w: float
    min_w: float = 0.0
    efficiency: float = 1.0
    price: float = 0.0

    def __post_init__(self) -> None:
        state = vars(self)  # the class is frozen, so its fields are set through this
        for name in ("source", "sink"):
            if state[name] is None:
                continue
            if not is_integer(state[name], 1):
                raise InputError(
                    f"A flow's {name} is {state[name]!r:.40}, but must be an RRH's number, from 1, "
                    "or None for outside the network."
                )
            state[name] = int(state[name])
        if self.source == self.sink:
            raise InputError("A flow needs a source or a sink, and the two must differ.")
        for name in ("max_w", "min_w", "efficiency", "price"):
            infinite = name == "max_w"
            state[name] = one_each(f"A flow's {name}", state[name], 1, "flow", infinite).item()
        if not 0 <= self.min_w <= self.max_w:
            raise InputError(
                f"A flow has min_w {self.min_w:g} and max_w {self.max_w:g}, but needs "
                "0 ≤ min_w ≤ max_w. For the other direction, add another flow."
            )
        if not 0 < self.efficiency <= 1:
            raise InputError(f"A flow's efficiency is {self.efficiency:g}, but must be in (0, 1].")


@dataclass(frozen=True, eq=False, init=False, repr=False)
class Case:
    """Problem (16) for given purchases, in watts and linear ratios. Arrays are read-only.

    N RRHs with L antennas in all serve I information and G energy terminals. A row of `channel`
    (I × L) or `energy_channel` (G × L) is `h`, and the terminal receives `hᴴw`. Wherever a value
    is needed for each RRH or terminal, one number stands for all. `None` for the fronthaul or
    the grid cap means no limit, and is stored as infinity.

    With `error_variance` (I × N), `channel` is an estimate, and the targets are met on average.
    With `miss_probability` too, each is missed on the true channel with at most that chance. With
    `sleep_w`, an RRH that radiates nothing draws that in place of `circuit_w`.
    """

    # `_memo` caches what is derived from the case: its constraint rows, and its flows as arrays.
    # It has a slot of its own, so that `vars(case)` holds only the case's data.
    __slots__ = ("__dict__", "__weakref__", "_memo")
    _memo: ClassVar[dict[str, Any]]

    antennas: Ints  # at each RRH
    channel: Complexes
    noise_w: Floats  # at each information terminal
    sinr: Floats  # each information terminal's target
    energy_channel: Complexes
    min_harvest_w: Floats  # each energy terminal's target
    harvest_efficiency: Floats  # the share of the received power that it harvests
    circuit_w: Floats  # what each RRH draws besides its amplifier
    max_transmit_w: Floats
    renewable_w: Floats  # each RRH's own supply, E
    ahead_w: Floats  # what each RRH has already bought, B
    amplifier_efficiency: Floats  # the watts radiated for each watt that the amplifier draws
    fronthaul_bps_hz: Floats  # the most that the rates of an RRH's terminals may add up to
    price_renewable: Floats  # of a watt of the RRH's own supply
    price_ahead: Floats  # of a watt bought ahead
    price_spot: Floats  # of a watt bought in real time
    price_sell: Floats  # of a watt sold back
    grid_cap_w: float  # the most that all RRHs together may buy
    allowed_links: Bools  # N × I: which RRH may serve which terminal
    constraints: tuple[Constraint, ...]
    flows: tuple[Flow, ...] = ()
    error_variance: Floats | None = None
    sleep_w: Floats | None = None
    miss_probability: float | None = None

    def __init__(
        self,
        *,
        antennas: ArrayLike,
        channel: ArrayLike,
        noise_w: ArrayLike,
        sinr: ArrayLike,
        max_transmit_w: ArrayLike,
        price_ahead: ArrayLike,
        price_spot: ArrayLike,
        price_sell: ArrayLike,
        price_renewable: ArrayLike = 0.0,
        energy_channel: ArrayLike | None = None,
        min_harvest_w: ArrayLike | None = None,
        harvest_efficiency: ArrayLike = 1.0,
        circuit_w: ArrayLike = 0.0,
        renewable_w: ArrayLike = 0.0,
        ahead_w: ArrayLike = 0.0,
        amplifier_efficiency: ArrayLike = 1.0,
        fronthaul_bps_hz: ArrayLike | None = None,
        grid_cap_w: float | None = None,
        allowed_links: ArrayLike | None = None,
        constraints: Sequence[Constraint] = (),
        flows: Sequence[Flow] = (),
        error_variance: ArrayLike | None = None,
        sleep_w: ArrayLike | None = None,
        miss_probability: float | None = None,
    ) -> None:
        counts = _antenna_counts(antennas)
        rrhs = len(counts)
        total_antennas = int(counts.sum())
        information = _channel("channel", channel, total_antennas)
        if energy_channel is None:
            energy_channel = []
        energy = _channel("energy_channel", energy_channel, total_antennas)
        if len(information) + len(energy) > MAX_TERMINALS:
            raise InputError(
                f"channel and energy_channel have {len(information) + len(energy)} terminals. "
                f"The limit is {MAX_TERMINALS}."
            )
        if min_harvest_w is None and len(energy):
            raise InputError("energy_channel needs min_harvest_w. Give both, or neither.")
        self.__setstate__({"antennas": counts, "channel": information, "energy_channel": energy})
        state = vars(self)  # the class is frozen, so its fields are set through this

        def set_one_each(count: int, owner: str, infinite: bool = False, **values: Any) -> None:
            for name, value in values.items():
                state[name] = one_each(name, value, count, owner, infinite)

        set_one_each(len(information), "information terminal", noise_w=noise_w, sinr=sinr)
        set_one_each(
            len(energy),
            "energy terminal",
            min_harvest_w=0.0 if min_harvest_w is None else min_harvest_w,
            harvest_efficiency=harvest_efficiency,
        )
        set_one_each(
            rrhs,
            "RRH",
            circuit_w=circuit_w,
            max_transmit_w=max_transmit_w,
            renewable_w=renewable_w,
            ahead_w=ahead_w,
            amplifier_efficiency=amplifier_efficiency,
            price_renewable=price_renewable,
            price_ahead=price_ahead,
            price_spot=price_spot,
            price_sell=price_sell,
        )
        fronthaul = np.inf if fronthaul_bps_hz is None else fronthaul_bps_hz
        set_one_each(rrhs, "RRH", infinite=True, fronthaul_bps_hz=fronthaul)
        cap = np.inf if grid_cap_w is None else grid_cap_w
        state["grid_cap_w"] = float(one_each("grid_cap_w", cap, 1, "network", infinite=True)[0])
        state["allowed_links"] = _link_mask(allowed_links, rrhs, len(information))
        state["constraints"] = _constraints(constraints, total_antennas)
        state["flows"] = _flows(flows, rrhs)
        if error_variance is not None:
            state["error_variance"] = _variances(error_variance, len(information), rrhs)
        if sleep_w is not None:
            set_one_each(rrhs, "RRH", sleep_w=sleep_w)
        if miss_probability is not None:
            if error_variance is None:
                raise InputError("miss_probability needs channel errors. Give error_variance too.")
            chance = one_each("miss_probability", miss_probability, 1, "network")
            state["miss_probability"] = float(chance[0])
        check_ranges(state)

    @property
    def rrhs(self) -> int:
        """N, the number of RRHs."""
        return len(self.antennas)

    @property
    def rates(self) -> Floats:
        """The fronthaul that a link to each information terminal takes, `log2(1 + γ_i)`."""
        return np.log2(1 + self.sinr)

    def replace(self, **changes: Any) -> "Case":
        """Return a checked copy with some arguments changed.

        If terminals or RRHs are added, they get the value of each argument that was the same for
        all the others, as every default is.
        """
        if changes.keys() == {"ahead_w"}:
            # Every trial of the learner comes this way, so the rest is not checked again.
            ahead_w = one_each("ahead_w", changes["ahead_w"], self.rrhs, "RRH")
            require("ahead_w", ahead_w, ahead_w >= 0, "0 or more")
            copy = unchecked(vars(self) | {"ahead_w": ahead_w})
            object.__setattr__(copy, "_memo", self._memo)
            return copy

        field_names = [field.name for field in fields(self)]
        for name in changes:
            if name not in field_names:
                raise InputError(f"A case has no {name!r}. {suggest(name, vars(self))}")
        arguments = dict(vars(self))
        for name in arguments.keys() - {"antennas", "channel", "energy_channel"}:
            value = arguments[name]
            if isinstance(value, np.ndarray) and value.size and (value == value.flat[0]).all():
                arguments[name] = value.flat[0]
        # Empty arrays would not fit terminals that `changes` adds, so the defaults apply instead.
        if not len(self.energy_channel):
            del arguments["min_harvest_w"], arguments["harvest_efficiency"]
        if not len(self.channel):
            del arguments["allowed_links"]
        return Case(**(arguments | changes))

    def __getstate__(self) -> dict[str, Any]:
        return vars(self)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        object.__setattr__(self, "_memo", {})

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Case) and same_fields(self, other)

    def __repr__(self) -> str:
        return (
            f"<Case: {self.rrhs} RRHs, {self.antennas.sum()} antennas, "
            f"{len(self.channel)} information and {len(self.energy_channel)} energy terminals>"
        )


def check_ranges(state: Mapping[str, Any]) -> None:
    """Check the range of each field in `state`. An array may have a row for each of many cases."""
    for name, value, good, rule in range_rules(state):
        require(name, value, good, rule)


def range_rules(state: Mapping[str, Any]) -> Iterator[tuple[str, Any, Any, str]]:
    """For each rule, yield a field's name and value, where it keeps the rule, and its words."""
    for names, rule, holds in _RANGES:
        for name in names:
            if name in state:
                value = np.asarray(state[name])
                yield name, value, holds(value), rule
    sell = state["price_sell"]
    rule = "at most the spot price: with sell > spot, buying in order to sell would pay"
    yield "price_sell", sell, sell <= state["price_spot"], rule
    if "sleep_w" in state:
        sleep_w = state["sleep_w"]
        yield "sleep_w", sleep_w, sleep_w <= state["circuit_w"], "at most that RRH's circuit_w"


def unchecked(state: dict[str, Any]) -> Case:
    """Make a case without checking it. `state` has all its fields, as valid read-only arrays."""
    case = object.__new__(Case)
    case.__setstate__(state)
    return case


def with_terminals(case: Case, mask: Bools) -> Case:
    """Return the case with only these of its information terminals."""
    kept = {name: getattr(case, name)[mask] for name in ("channel", "noise_w", "sinr")}
    kept["allowed_links"] = np.ascontiguousarray(case.allowed_links[:, mask])
    if case.error_variance is not None:
        kept["error_variance"] = case.error_variance[mask]
    for array in kept.values():
        array.setflags(write=False)
    return unchecked(vars(case) | kept)


def require_plain_targets(case: Any, caller: str) -> None:
    """Refuse anything but a case whose targets can be proven out of reach."""
    if not isinstance(case, Case):
        raise InputError(f"{caller} needs a Case, not {case!r:.60}. Use read_case for a file.")
    if case.miss_probability is not None:
        raise InputError(
            f"{caller} does not take a case with miss_probability, since that constraint is not "
            "convex and is met only by a heuristic. Use case.replace(miss_probability=None)."
        )


def least_draw_w(case: Case) -> Floats:
    """Return what each RRH draws while it radiates nothing."""
    return case.circuit_w if case.sleep_w is None else case.sleep_w


def first_antennas(case: Case) -> Ints:
    """Return the index of each RRH's first antenna, among all L."""
    return case.antennas.cumsum() - case.antennas


def same_fields(one: Any, other: Any, but: str = "") -> bool:
    """Whether two cases, or two constraints, are equal in every field `but` one."""
    for field in fields(one):
        if field.name == but:
            continue
        mine, theirs = getattr(one, field.name), getattr(other, field.name)
        if mine is theirs:
            continue
        equal = mine == theirs if isinstance(mine, tuple) else np.array_equal(mine, theirs)
        if not equal:
            return False
    return True


def _antenna_counts(antennas: ArrayLike) -> Ints:
    given = np.atleast_1d(numbers("antennas", antennas))
    if given.ndim != 1 or not 1 <= len(given) <= MAX_RRHS:
        raise InputError(f"antennas must list a count for each RRH, for 1 to {MAX_RRHS} RRHs.")
    require("antennas", given, (given >= 1) & (given % 1 == 0), "an integer, 1 or more")
    if given.sum() > MAX_ANTENNAS:
        raise InputError(f"antennas add up to {given.sum():.0f}. The limit is {MAX_ANTENNAS}.")
    return numbers("antennas", given, np.int64)


def _channel(name: str, value: ArrayLike, antennas: int) -> Complexes:
    array = numbers(name, value, complex)
    if array.size == 0 and len(array) == 0:
        return array.reshape(0, antennas)
    if array.ndim != 2 or array.shape[1] != antennas:
        raise InputError(
            f"{name} has shape {array.shape}, but needs a row for each terminal "
            f"and a column for each of the {antennas} antennas."
        )
    return array


def _variances(value: ArrayLike, terminals: int, rrhs: int) -> Floats:
    given = numbers("error_variance", value)
    rightly_empty = terminals == 0 and given.size == 0
    if given.size != 1 and given.shape != (terminals, rrhs) and not rightly_empty:
        raise InputError(
            f"error_variance has shape {given.shape}, but needs one number, or a row for each "
            f"information terminal and a column for each RRH: ({terminals}, {rrhs})."
        )
    return numbers("error_variance", np.resize(given, (terminals, rrhs)))


def _link_mask(value: ArrayLike | None, rrhs: int, terminals: int) -> Bools:
    given = numbers("allowed_links", 1 if value is None else value)
    if given.size != 1 and given.shape != (rrhs, terminals):
        raise InputError(
            f"allowed_links has shape {given.shape}, but needs a row for each RRH and a column "
            f"for each information terminal: ({rrhs}, {terminals})."
        )
    require("allowed_links", given, (given == 0) | (given == 1), "0 or 1")
    mask = np.broadcast_to(given.item() if given.size == 1 else given, (rrhs, terminals))
    return numbers("allowed_links", mask, bool)


def _constraints(given: Sequence[Constraint], antennas: int) -> tuple[Constraint, ...]:
    if not isinstance(given, Sequence) or not all(isinstance(c, Constraint) for c in given):
        raise InputError("constraints must be a list of Constraint(matrix, bound).")
    if len(given) > MAX_CONSTRAINTS:
        raise InputError(f"There are {len(given)} constraints. The limit is {MAX_CONSTRAINTS}.")
    for constraint in given:
        if len(constraint.matrix) != antennas:
            raise InputError(
                f"The matrix of {constraint.name!r} has shape {constraint.matrix.shape}, "
                f"but the network has {antennas} antennas."
            )
    return tuple(given)


def _flows(given: Sequence[Flow], rrhs: int) -> tuple[Flow, ...]:
    if not isinstance(given, Sequence) or not all(isinstance(each, Flow) for each in given):
        raise InputError("flows must be a list of Flow(source, sink, max_w=...).")
    if len(given) > MAX_FLOWS:
        raise InputError(f"There are {len(given):,} flows. The limit is {MAX_FLOWS:,}.")
    for entry, flow in enumerate(given, 1):
        rrh = max(end for end in (flow.source, flow.sink) if end is not None)
        if rrh > rrhs:
            raise InputError(f"flows (entry {entry}) names RRH {rrh}. Choose from 1 to {rrhs}.")
    return tuple(given)
