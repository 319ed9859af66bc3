"""Which RRH serves whom. It sees solvers only through `Solver`."""

AT_LIMIT = "the link search reached max_nodes"
