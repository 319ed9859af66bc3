"""A choice of sleeping RRHs as an ordinary case, and that case's answer as the original's."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from formulations.arrays import Floats
from formulations.problem.case import Case, Constraint, least_draw_w, unchecked
from formulations.problem.interface import Answer
from formulations.proof.solution import Solution
from formulations.search.cuts import OFF, ON, OPEN, States

Solve = Callable[[Case, str, int, float], Solution]
"""Takes a case with no sleep, a link mode, the most nodes, and a cost that is not worth finding."""


def saved_w(case: Case) -> Floats:
    """What each RRH saves by sleeping."""
    return case.circuit_w - least_draw_w(case)


def undecided(case: Case) -> States:
    """Every RRH that gains from sleep is open."""
    return np.where(saved_w(case) > 0, OPEN, ON).astype(np.int8)


def decided(case: Case, state: States, spread_w: Floats | None = None) -> Case:
    """The case with no choice left. No one hears an RRH that is asleep.

    An open one draws `sleep_w + (circuit_w − sleep_w) · P / spread_w`. With the default,
    `max_transmit_w`, that is never more than it really draws, so the optimum is a lower bound.
    """
    heard = (state != OFF).repeat(case.antennas)
    per_watt = np.where(state == OPEN, saved_w(case), 0.0)
    per_watt /= case.max_transmit_w if spread_w is None else spread_w
    efficiency = case.amplifier_efficiency
    changes: dict[str, Any] = {
        "channel": np.where(heard, case.channel, 0),
        "energy_channel": np.where(heard, case.energy_channel, 0),
        "allowed_links": case.allowed_links & (state != OFF)[:, None],
        "fronthaul_bps_hz": np.where(state == OFF, 0, case.fronthaul_bps_hz),
        "circuit_w": np.where(state == ON, case.circuit_w, least_draw_w(case)),
        "amplifier_efficiency": efficiency / (1 + efficiency * per_watt),
    }
    for array in changes.values():
        array.setflags(write=False)
    changes["constraints"] = tuple(
        Constraint(np.where(np.outer(heard, heard), each.matrix, 0), each.bound, each.name)
        if each.matrix[~heard].any()
        else each
        for each in case.constraints
    )
    return unchecked({key: each for key, each in vars(case).items() if key != "sleep_w"} | changes)


def answer_of(found: Solution, state: States) -> Answer:
    """Its beams, less what a solver's rounding left on the RRHs that are asleep."""
    heard = (state != OFF).repeat(found.case.antennas)
    beams = np.where(heard, found.beams, 0)
    energy_beams = np.where(heard, found.energy_beams, 0)
    return Answer(beams=beams, energy_beams=energy_beams, flows=found.flow_w, dual=found.dual)


def refusal_of(case: Case, relaxed: Solution) -> Answer:
    """Why the case with every RRH open has no beams. What a watt cost it more moves to ρ."""
    dual = relaxed.dual
    if dual is not None:
        dual = replace(dual, power=dual.power + dual.energy * saved_w(case) / case.max_transmit_w)
    return Answer(dual=dual, reason=relaxed.message, counts=relaxed.counts)
