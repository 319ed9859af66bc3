"""Cases in bulk: drawn from a scenario, solved side by side, and kept as arrays."""
