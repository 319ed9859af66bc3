"""Time and state: when a purchase is due, the batteries' charge, and the trials of each frame.

Read `engine.py` first, which plays one slot, and then `frame.py`, which plays one frame of it. The
engine knows no policy, file or table: `cran_opt.runs.simulation` drives it and keeps its records.

It may import `scenarios`, `world` and `workers`, and the packages `bandit` and `formulations`.
"""
