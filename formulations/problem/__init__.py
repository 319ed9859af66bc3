"""What problem (16) is, and what a solver of it is asked.

Read `case.py` first, for the data. `families.py` has the constraints on what is radiated,
`fronthaul.py` the one on links, and `supply.py` the cost. `interface.py` says what a solver must
provide. `flows.py`, `flow_limits.py` and `dispatch.py` matter only for a case with batteries, lines
or generators.

This folder imports only `arrays.py` and `errors.py`, and neither numba nor cvxpy.
"""
