"""Progress on standard error: a bar for a terminal or a notebook, and a few lines for a log."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tqdm import tqdm

_LINES = 5


def notify(message: str) -> None:
    """A line that is not a result. A bar makes way for it."""
    tqdm.write(message, sys.stderr)
    sys.stderr.flush()


@contextmanager
def counting(unit: str, total: int, done: int, shown: bool) -> Iterator[Callable[[], object]]:
    """Gives a function to call as each of the units after the first `done` ends."""
    if not shown or sys.stderr.isatty() or type(sys.stderr).__module__.startswith("ipykernel"):
        with tqdm(total=total, initial=done, unit=unit, disable=not shown, leave=False) as bar:
            yield bar.update
        return
    start, counts = time.monotonic(), iter(range(done + 1, total + 1))

    def advance() -> None:
        count = next(counts)
        if _LINES * count // total > _LINES * (count - 1) // total:
            elapsed = tqdm.format_interval(time.monotonic() - start)
            notify(f"{count:,} of {total:,} {unit}s done, after {elapsed}")

    yield advance
