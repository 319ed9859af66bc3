"""Bounds from the SINR cones alone, for the searches over links and over sleeping RRHs."""
