"""The discrete choices: which RRH serves which terminal, and which RRHs sleep.

- `links_*.py` choose the links. Read `links_exact.py` first: it runs the branch and bound whose
  nodes are in `links_tree.py`. `links_reweighted.py` and `links_nearest.py` are heuristics.
- `sleep_*.py` choose the RRHs that sleep, exactly or by group sparsity.
- `cuts*.py` give both exact searches lower bounds that need no solve.

This folder imports `fixed_links.py`, `proof/`, `problem/` and the small modules below them. It is
handed a solver, and never imports one.
"""

AT_LIMIT = "the link search reached max_nodes"
"""How a solution's message says that a search was cut short."""
