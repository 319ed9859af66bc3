"""One policy on one scenario, from the first slot to the last.

Read `simulation.py` first: `Simulation` is the only thing that steps a run. `run.py` is a loop over
it that saves each slot, `replay.py` is a loop that leads it through stored slots, and
`cran_opt.gym` is a loop whose decisions come from an agent. A `Job` says what is to be run.

It may import `results`, `policy_lookup`, `hindsight`, `policies`, `engine` and all that they may.
"""
