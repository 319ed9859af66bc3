"""The calls behind the files in `tests/data/release-0.1-0bfe234`, which that commit stored."""

import cran_opt as co

SHORT = {"learning.slots": 5, "learning.frames": 1, "learning.trials": 2, "learning.packages": 3}
EVERYTHING = SHORT | {
    "learning.slots": 3,
    "learning.frames": 2,
    "battery": {"capacity_wh": 1, "charge_w": 0.2, "initial_wh": 0.5, "controller": "self-use"},
    "sharing": {"max_w": 0.5, "efficiency": 0.9},
    "market.carbon_g_kwh": 200,
    "channel.error_db": -25,
}
CARBON = SHORT | {"market.carbon_g_kwh": 200}
TARIFF = SHORT | {
    "learning.slots": 40,
    "battery": {"capacity_wh": 1, "charge_w": 0.5, "controller": "threshold"},
}
SETTLED = SHORT | {
    "learning.slots": 3,
    "clock": {"start": "2025-03-30T00:00:00Z", "timezone": "Europe/Copenhagen"},  # clocks change
    "market": {"settlement": "two-price", "real_time": {"tariff": 1.2}, "spot": None, "sell": None},
}


class Mine(co.Policy):
    """Buys what the last slot needed, and a little more at random."""

    need_w = 0

    def decide(self, known):
        return co.Plan(ahead_w=self.need_w + self.setting.rng.random() / 10)

    def observe(self, outcome):
        self.need_w = outcome.need_w.mean(axis=0).clip(0)


class LateSeller(co.Policy):
    """Only in slot 3 does it buy power that it sells back, whose emissions 0.1 counted."""

    def decide(self, known):
        return co.Plan(ahead_w=5 if known.slot == 3 else 0)


def percent_saved(trial, first):
    return 100 * (first.cost - trial.cost) / abs(first.cost).sum()


def sun(slot):
    return slot / 10


# Each run's scenario, overrides and arguments. The unfinished ones lack their last two slots.
FINISHED = {
    "everything": ("small", EVERYTHING, {"baseline": True, "terminals": True}),
    "cmab": ("small", SHORT, {"baseline": True}),
    "daily": ("daily", SHORT, {"policy": "recent", "links": "all"}),
}
UNFINISHED = {
    "cmab": ("paper", SHORT, {}),
    "own": ("small", SHORT | {"supply.renewable_w": sun}, {"policy": Mine}),
    "reward": ("small", SHORT, {"reward": percent_saved}),
    "errors": ("small", SHORT | {"channel.error_db": -25}, {}),
    "emissions": ("small", CARBON, {"policy": LateSeller}),
    "threshold": ("daily", TARIFF, {"policy": "none", "links": "all"}),
}
SWEEPS = {
    "errors": (
        "small",
        SHORT | {"channel.error_db": -25, "supply.renewable_w": sun},
        {"policies": ["cmab", Mine]},
    ),
    "emissions": ("small", CARBON, {"policies": [LateSeller]}),
    "dense": ("dense", SHORT | {"learning.slots": 2}, {"links": "all"}),
    "varied": ("daily", SHORT, {"links": "all", "vary": {"terminals.sinr_db": [5]}}),
    "settled": ("dense", SETTLED, {"links": "all"}),
    "threshold": ("daily", TARIFF, {"policies": [Mine], "links": "all"}),
}


def run(call, **more):
    source, overrides, arguments = call
    return co.run(co.scenario(source, overrides), **{"seed": 5, "workers": 1, **arguments, **more})


def sweep(name, changes=None, **more):
    source, overrides, arguments = SWEEPS[name]
    scenario = co.scenario(source, overrides | (changes or {}))
    return co.sweep(scenario, **{"seeds": 1, "workers": 1, **arguments, **more})
