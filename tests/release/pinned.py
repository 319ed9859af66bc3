"""The calls behind the tables and unfinished runs in `tests/data/release-0.1`."""

import cran_opt as co

SHORT = {"learning.slots": 6, "learning.frames": 2}
LATE = SHORT | {"learning.lead_slots": 3}
LIMITED = SHORT | {"network.max_antenna_w": 0.4, "network.grid_cap_w": 4}

# Each run's scenario, overrides and arguments.
RUNS = {
    "cmab": ("paper", SHORT, {"baseline": True, "terminals": True}),
    "cmab-late": ("small", LATE, {}),
    "cmab-limited": ("small", LIMITED, {}),
    "forecast": ("daily", LATE, {"policy": "forecast", "links": "all", "baseline": True}),
    "thompson": ("small", LATE, {"policy": "thompson"}),
    "best-fixed": ("small", SHORT, {"policy": "best-fixed"}),
    "clairvoyant": ("daily", LATE, {"policy": "clairvoyant", "links": "all"}),
    "reweighted": ("paper", SHORT, {"policy": "none", "links": "reweighted"}),
    "clarabel": ("small", SHORT, {"policy": "none", "solver": "clarabel", "links": "all"}),
}

OWN_POLICY = """\
import cran_opt as co

class Mine(co.Policy):
    def decide(self, known):
        return co.Plan(packages=int(self.setting.rng.integers(4)))
"""


def run(name, **more):
    source, overrides, arguments = RUNS[name]
    return co.run(co.scenario(source, overrides), seed=5, **{"workers": 1, **arguments, **more})
