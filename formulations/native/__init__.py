"""Our own solver for problem (16): a primal-dual interior-point method, compiled with numba.

Read `interior.py` first: it has the loop. `dual_program.py` states the program that it solves, and
`newton.py` finds each step. `solver.py` is the Python side, and `entry.py` is the one compiled
function that it calls. The page docs/internals.md derives the method.

Compiled code cannot allocate memory, so it writes into arrays that it is given, and uses loops
where NumPy code would use array expressions.

This folder imports `search/`, `proof/`, `problem/` and the small modules below them.
"""
