"""What the studies share. It imports no study.

Read `experiment.py` first, which says how a study lists its runs, given the user's `request.py`.
`cache.py` makes and keeps those runs, `runs.py` reads them as tables, and `captions.py` words them.
"""
