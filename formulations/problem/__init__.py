"""What problem (16) is, and what a solver of it is asked. NumPy only."""
