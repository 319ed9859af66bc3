"""The dual of problem (16), laid out for the compiled code.

    maximise  constant + objective · y   over  y ≥ 0,  ν'_n ≤ π_spot,n − π_sell,n + τ,  Z_j(y) ⪰ 0

The *rows* of `y` are λ, μ and the users' κ, then ν' = ν − π_sell, ρ, τ, and in a reweighted round
one for each fronthaul. Each matrix is a sum over *features*: `c_t c_tᴴ` for each *column* `c_t` (a
scaled channel, or an eigenvector of a user's matrix), then the identity on each RRH's antennas.
An *entry* says that a row adds to a feature, with a weight for each beam j.

Beam j is *anchored* at column j. Information terminals come first, then every column that enters
with a minus sign: each of those anchors an energy beam.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from formulations.arrays import Complexes, Floats, Ints
from formulations.jit import inlined, kernel
from formulations.native.memory import padded, zeros
from formulations.native.reduction import reduce_antennas

Indexes = NDArray[np.uint64]  # numba tests a signed index for wrapping at each use


class Inputs(NamedTuple):
    """A case as Python hands it over."""

    columns: Complexes  # T × L
    column_row: Ints
    column_weight: Floats
    demand: Floats  # the objective of rows λ, μ and κ
    sinr: Floats
    antennas: Ints
    rrh: Floats  # a row for each of the names below
    fixed_cost: float  # Σ π_ahead·B + π_renewable·E
    spot_room_w: float  # cap − ΣB
    load: Floats  # N × I in a reweighted round, else N × 0
    penalty: Floats


# IDLE_NEED is circuit − E − B, the net need of an RRH that radiates nothing.
IDLE_NEED, CIRCUIT, MAX_TRANSMIT, EFFICIENCY, SPOT, SELL, AHEAD_PRICE, FRONTHAUL = range(8)


class Program(NamedTuple):
    columns: Complexes  # T × reduced antennas
    conjugates: Complexes  # its conjugate transpose
    first: Ints  # where each RRH's reduced antennas start, and the end
    sinr: Floats
    rrh: Floats
    entry_row: Indexes
    entry_feature: Indexes  # ascending
    entry_weight: Floats  # beams × entries
    base: Floats  # beams × features, at y = 0
    objective: Floats
    constant: float
    first_price: int  # the row of ν'_1; ρ and τ follow
    weighted: bool


@kernel
def build_program(cursor: Ints, inputs: Inputs) -> tuple[Program, Complexes]:
    """The program, and the basis that takes reduced antennas back to real ones."""
    count, terminals, rrhs = len(inputs.columns), len(inputs.sinr), len(inputs.antennas)
    beams = terminals
    for t in range(count):
        beams += inputs.column_weight[t] < 0
    weighted = inputs.load.shape[1] > 0
    entries = count + (3 if weighted else 2) * rrhs
    first_price = len(inputs.demand)

    columns, basis, first = reduce_antennas(cursor, inputs.columns, inputs.antennas)
    constant = inputs.fixed_cost
    for n in range(rrhs):
        constant += inputs.rrh[SELL, n] * inputs.rrh[IDLE_NEED, n]
    program = Program(
        columns,
        padded(cursor, 1, first[rrhs], count)[0],
        first,
        inputs.sinr,
        inputs.rrh,
        zeros(cursor, (entries,), np.uint64),
        zeros(cursor, (entries,), np.uint64),
        zeros(cursor, (beams, entries), np.float64),
        zeros(cursor, (beams, count + rrhs), np.float64),
        zeros(cursor, (first_price + entries - count + 1,), np.float64),
        constant,
        first_price,
        weighted,
    )
    _fill_columns(program, inputs)
    _fill_rrhs(program, inputs)
    return program, basis


@kernel
def _fill_columns(program: Program, inputs: Inputs) -> None:
    """SINR, harvest and users' constraints. A terminal's own beam counts `−1/γ` in its row."""
    for row in range(program.first_price):
        program.objective[row] = inputs.demand[row]
    for t in range(len(program.columns)):
        program.entry_row[t], program.entry_feature[t] = inputs.column_row[t], t
        for j in range(len(program.base)):
            program.entry_weight[j, t] = inputs.column_weight[t]
        for a in range(len(program.conjugates)):
            program.conjugates[a, t] = program.columns[t, a].conjugate()
    for i in range(len(program.sinr)):
        program.entry_weight[i, i] = -1 / program.sinr[i]


@kernel
def _fill_rrhs(program: Program, inputs: Inputs) -> None:
    """Energy balance, transmit power, the grid cap, and a reweighted round's fronthaul."""
    rrh, rrhs, count = program.rrh, len(inputs.antennas), len(program.columns)
    cap_row = program.first_price + 2 * rrhs
    most_spot_w = 0.0
    entry = count
    for n in range(rrhs):
        price_row, limit_row = program.first_price + n, program.first_price + rrhs + n
        program.objective[price_row] = rrh[IDLE_NEED, n]
        program.objective[limit_row] = -rrh[MAX_TRANSMIT, n]
        most_spot_w += rrh[MAX_TRANSMIT, n] / rrh[EFFICIENCY, n] + max(rrh[IDLE_NEED, n], 0.0)
        for j in range(len(program.base)):
            program.base[j, count + n] = rrh[SELL, n] / rrh[EFFICIENCY, n]
            program.entry_weight[j, entry] = 1 / rrh[EFFICIENCY, n]
            program.entry_weight[j, entry + 1] = 1
        program.entry_row[entry], program.entry_row[entry + 1] = price_row, limit_row
        program.entry_feature[entry] = program.entry_feature[entry + 1] = count + n
        entry += 2
        if program.weighted:
            limited = rrh[FRONTHAUL, n] < np.inf
            program.objective[cap_row + 1 + n] = -rrh[FRONTHAUL, n] if limited else -1.0
            program.entry_row[entry], program.entry_feature[entry] = cap_row + 1 + n, count + n
            for i in range(len(program.sinr)):
                program.base[i, count + n] += inputs.penalty[n, i]
                program.entry_weight[i, entry] = inputs.load[n, i] if limited else 0.0
            entry += 1
    # With no cap, one that cannot bind stands in: τ > 0 gives ν' room even where sell = spot.
    capped = inputs.spot_room_w < np.inf
    program.objective[cap_row] = -inputs.spot_room_w if capped else -2 * most_spot_w


@inlined
def to_features(program: Program, beam: int, y: Floats, out: Floats) -> None:
    """What `y` adds to the coefficient of each feature in `Z_beam`."""
    for feature in range(len(out)):
        out[feature] = 0
    for entry in range(len(program.entry_row)):
        weight = program.entry_weight[beam, entry]
        out[program.entry_feature[entry]] += weight * y[program.entry_row[entry]]


@inlined
def add_to_rows(program: Program, beam: int, factor: float, values: Floats, out: Floats) -> None:
    """The adjoint of `to_features`: add a beam's feature values, times `factor`, to the rows."""
    for entry in range(len(program.entry_row)):
        weight = factor * program.entry_weight[beam, entry]
        out[program.entry_row[entry]] += weight * values[program.entry_feature[entry]]


@inlined
def dual_value(program: Program, y: Floats) -> float:
    """The lower bound that a feasible `y` proves."""
    value = program.constant
    for row in range(len(y)):
        value += program.objective[row] * y[row]
    return value
