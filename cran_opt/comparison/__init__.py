"""The same cases through several solvers and link modes."""
