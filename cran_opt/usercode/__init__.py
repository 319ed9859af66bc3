"""Users' policies, rewards and solvers as code: load it, notice changes, and send it to workers.

Read `importing.py` first: it loads what `FILE.py:NAME` names. `origin.py` tells a user's code from
a library's, and `pickling.py` sends it to workers. `fingerprint.py` notices that it has changed,
and `source_digest.py` notices that a user has edited cran-opt itself.

This package may import `files`, `progress` and `formulations`.
"""
