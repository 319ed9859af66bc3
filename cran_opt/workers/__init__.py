"""Where work runs: on threads, on local processes, or on a Dask cluster.

A worker is given a function and its arguments, and knows nothing of runs or sweeps. The *driver* is
the process that hands the work out.

Read `pool.py` first: it shares out short tasks, such as the frames of a slot. `long_calls.py` and
`cluster.py` share out long ones, such as the runs of a sweep, and try again if a worker dies.
`process.py` is the supervised process that the local workers are made of.

This package may import `usercode`, `files`, `progress` and `formulations`.
"""

ONE_BLAS_THREAD = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}
"""The environment variables that keep NumPy's linear algebra on one thread."""
