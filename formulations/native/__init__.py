"""Our own solver for problem (16), compiled with numba. See docs/internals.md."""
