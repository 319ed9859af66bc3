"""The beamforming subproblem: the cheapest beams for one network at one instant.

It is problem (16) of docs/model.md, and knows nothing of time or learning. Read `solve.py` first.
It takes a case from `problem/`, has `search/` choose the links, calls a solver from `native/`,
`conic/` or `heuristics.py`, and lets `proof/` give the answer its status. `max_min.py` and
`admit.py` are loops over such solves, and so is `miss_design.py`.

This package imports neither `bandit` nor `cran_opt`.
"""
