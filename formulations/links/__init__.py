"""Which RRH serves whom. It sees solvers only through `Solver`."""
