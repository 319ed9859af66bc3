"""The benchmarks that know the future, against which a policy's regret is measured.

Read `benchmark.py` first: it is the one way in which a policy may see frames before they happen.
`best_fixed.py` finds the best constant purchase, by `cutting_planes.py` on a `cost_table.py`.
`clairvoyant.py` buys each frame's exact need. With batteries it plans the entire run by
`column_generation.py`, whose linear program is `master_program.py`.

It may import `policies`, `engine`, `world` and `workers`, and the packages `bandit` and
`formulations`.
"""
