"""What one run leaves: its tables, its summary, its audit, and the folder that stores it.

Read `result.py` first, and then `tables.py`, which defines every column. `run_folder.py` and
`checkpoint.py` store a finished and an unfinished run, and `identity.py` says in what two runs were
asked to differ.

It may import `plots`, `pairing`, `policy_lookup`, `engine` and all that they may, but not `runs`.
"""
