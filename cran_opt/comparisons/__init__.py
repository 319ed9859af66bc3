"""Side by side: policies on the same draws, and solvers on the same cases.

Read `policies.py` for `compare_policies`, and `solvers.py` for `compare`. The latter times each
solve with `timing.py`, and prints and saves its table with `output.py`. `cran_opt.pairing` decides
which frames are compared. `against.py` draws a sweep's summary.

It may import `sweeps`, `datasets`, `runs` and all that is below them.
"""
