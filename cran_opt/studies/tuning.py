"""The same small budget of tuning for every policy that has options."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from cran_opt.policy_lookup import NamedPolicy, find_policies
from cran_opt.scenarios import loading
from cran_opt.scenarios.scenario import Scenario

SETTINGS = 6
FIRST_SEED = 1000
"""No figure uses a seed this high."""
TUNED = " (tuned)"

Setting = dict[str, Any]


def settings(scenario: Scenario, policies: Mapping[str, NamedPolicy]) -> dict[str, list[Setting]]:
    """Each policy's candidates, its default first. `ascending` and `descending` have no option."""
    learning = scenario.learning
    explorations = [{"exploration": each} for each in (1, 0, 0.03, 0.1, 0.3, 3)]
    pairs = (0.8, 50), (0.8, 1), (0.8, 200), (0.65, 50), (0.9, 50), (0.9, 200)
    grid: dict[str, list[Setting]] = {
        "cmab": [{"reward_unit": learning.reward_unit * k} for k in (1, 0.01, 0.1, 0.3, 3, 10)],
        "cucb": explorations,
        "thompson": explorations,
        "forecast": [{"memory_slots": each} for each in (1000, 2, 5, 10, 20, 40)],
        "recent": [{"quantile": quantile, "window": window} for quantile, window in pairs],
    }
    if isinstance(own := policies["fixed"].options.get("packages"), int):
        sizes = (min(round(own * k), learning.packages) for k in (1, 0.5, 0.75, 1.25, 1.5, 1.75))
        grid["fixed"] = [{"packages": each} for each in sizes]
    return {name: each for name, each in grid.items() if not policies[name].own}


def applied(
    scenario: Scenario, policy: NamedPolicy, setting: Setting, name: str
) -> tuple[Scenario, NamedPolicy]:
    """The option of `cmab` is a key of the scenario."""
    if "reward_unit" in setting:
        return loading.scenario(scenario, {"learning": setting}), replace(policy, name=name)
    [changed] = find_policies([policy.name], {**policy.options, **setting})
    return scenario, replace(changed, name=name)


def in_words(setting: Setting) -> str:
    return ", ".join(f"{key} = {value:g}" for key, value in setting.items())
