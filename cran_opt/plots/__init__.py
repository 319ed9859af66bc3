"""What all figures share, and the plots of a run and of a comparison of solvers."""
