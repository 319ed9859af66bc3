"""Limits on a scenario's size. Those on RRHs, antennas and terminals are a case's own."""

MAX_FILE_BYTES = 2**20
MAX_NESTING = 16  # of tables and lists, and of `based_on`
MAX_SLOTS = 1_000_000
MAX_FRAMES = MAX_TRIALS = MAX_PACKAGES = 10_000
MAX_SLOT_MINUTES = 31 * 24 * 60
MAX_SERIES = 256
MAX_TABLE_ROWS = 50_000_000
MAX_ARRAY_ENTRIES = 25_000_000  # complex numbers held at once: 400 MB
