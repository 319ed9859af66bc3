"""Scenarios: from a name, a TOML file and overrides to all that decides a run.

Read `schema.py` first, which has every key with its range and default. `loading.py` then takes the
steps in order: `layers.py` merges a file over its bases, `checks.py` checks the keys against each
other, and `build.py` makes the model that a `World` draws from. The result is a `Scenario`.

It may import `world`, `series`, `usercode` and `files`, and the packages `bandit` and
`formulations`.
"""
