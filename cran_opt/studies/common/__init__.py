"""What the studies share. It imports no study.

Read `experiment.py` first, which says how a study lists its runs, given the user's `request.py`.
`cache.py` makes and keeps those runs, and `runs.py` reads them as tables. `captions.py` has the
wording that all captions share.
"""
