"""The checks that give an answer its status. They trust no solver.

Read `status.py` first. It compares the cost of beams that passed `audit.py` with a lower bound that
`certificate.py` has proven. `repair.py` makes a solver's approximate dual point fit for that proof,
and `evaluation.py` offers the audit to users. All of these are plain NumPy. `compiled.py` repeats
the audit and the certificate as compiled loops, to keep up with the native solver.

`solution.py` is what a user gets back. It tells what the checked multipliers mean, through
`constraint_table.py`, `gradient.py` and `blame.py`. `miss_chance.py` computes the chance that beams
miss their targets on the true channels.

This folder imports `problem/` and the small modules below it, and never a solver.
"""
