"""Side by side: policies on the same draws, and solvers on the same cases."""
