"""What happens whatever a policy does: the channels, the supply, the traffic and the prices.

Read `world.py` first. A `World` is a scenario's model with a seed, and `World.slot(t)` gives the
case of each frame of slot t. Each draw has its own random stream (`streams.py`), so a slot is the
same in whichever order, and on whichever worker, it is asked for. `overload.py` says what is served
of a frame whose targets cannot all be met.

This package imports from `formulations` and `bandit`, and may import from `series` and the layers
below it. It knows nothing of scenario files: `cran_opt.scenarios` builds its objects from those.
"""
