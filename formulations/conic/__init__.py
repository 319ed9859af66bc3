"""Problem (16) as a cone program, for the solvers that cvxpy can call.

Read `primal.py` first: it states the semidefinite program, one constraint at a time. `dual.py` and
`second_order.py` state the same problem for solvers that prefer its dual, or that have no
semidefinite cone. `solver.py` chooses among them, and `scaling.py` puts a case into units in which
they all work well.

This folder imports cvxpy, `proof/`, `problem/` and the small modules below them.
"""
