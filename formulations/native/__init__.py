"""Our own solver for problem (16), compiled with numba. docs/native.md explains the method."""
