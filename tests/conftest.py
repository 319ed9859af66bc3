"""Settings for all tests. Processes that the tests start inherit them."""

import os

from cran_opt.workers import ONE_BLAS_THREAD

# Tests run in several processes at once, and our matrices are too small to gain from threads.
os.environ.update(ONE_BLAS_THREAD, MPLBACKEND="Agg")
