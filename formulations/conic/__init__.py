"""Problem (16) through cvxpy, in the form that suits each solver's cones."""
