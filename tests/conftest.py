"""Settings for all tests. Processes that the tests start inherit them."""

import os

# Tests run in several processes at once, and our matrices are too small to gain from threads.
for variable in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ[variable] = "1"
os.environ["MPLBACKEND"] = "Agg"
