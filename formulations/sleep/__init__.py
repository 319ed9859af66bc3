"""Which RRHs sleep. Solvers see only cases in which that is decided."""
