"""Scenarios: from a name, a TOML file and overrides to all that decides a run."""
