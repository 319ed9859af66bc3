"""Progress on standard error, with the time left: a bar for a terminal or a notebook, and a few
lines for a log.

tqdm is imported only when it is used, so that the command line starts quickly.
"""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import monotonic

_FEWEST_LINES_IN_A_LOG = 5
_SECONDS_BETWEEN_LINES = 30


def notify(message: str) -> None:
    """Tell the user something that is not a result. A progress bar makes way for the line."""
    from tqdm import tqdm

    tqdm.write(message, sys.stderr)
    sys.stderr.flush()


class _Tally:
    """How far a job has come, and how long the rest will take at the pace so far."""

    def __init__(self, unit: str, total: int, done: int, work_left: float) -> None:
        self._unit = unit
        self._total = total
        self.done = done
        self._work_left = work_left
        self._work_done = 0.0  # since the start, so what was stored does not count for the pace
        self._start = monotonic()

    def add(self, units: int, work: float | None) -> None:
        work = units if work is None else work
        self.done += units
        self._work_done += work
        self._work_left -= work

    def __str__(self) -> str:
        from tqdm import tqdm

        elapsed = monotonic() - self._start
        text = f"{self.done:,} of {self._total:,} {self._unit}s done"
        if self._work_done > 0:
            text += f", after {tqdm.format_interval(elapsed)}"
            if self.done < self._total:
                left = elapsed * self._work_left / self._work_done
                text += f", with about {tqdm.format_interval(left)} left"
        return text


@contextmanager
def counting(
    unit: str, total: int, done: int, shown: bool, work_left: float | None = None
) -> Iterator[Callable[..., None]]:
    """Count `total` units, such as slots, of which `done` are already finished.

    The `with` block is given a function, which it calls as each further unit ends, or with the
    number of those that have. Where the units differ in size, `work_left` is the size of all that
    remain, and each call gives the size of its own as `work`.
    """
    if not shown:
        yield lambda units=1, work=None: None
        return

    from tqdm import tqdm

    work_left = total - done if work_left is None else work_left
    tally = _Tally(unit, total, done, work_left)

    if _can_show_a_bar():
        layout = "{percentage:3.0f}%|{bar}| {desc}"
        bar = tqdm(
            desc=str(tally),
            total=work_left,
            bar_format=layout,
            miniters=0,  # or else it would skip small units that follow large ones
            leave=False,
        )

        def move_the_bar(units: int = 1, work: float | None = None) -> None:
            tally.add(units, work)
            bar.set_description_str(str(tally), refresh=False)
            bar.update(units if work is None else work)

        with bar:
            yield move_the_bar
        return

    last_line = monotonic()

    def write_a_line_if_due(units: int = 1, work: float | None = None) -> None:
        nonlocal last_line
        lines_before = _FEWEST_LINES_IN_A_LOG * tally.done // total
        tally.add(units, work)
        is_a_milestone = _FEWEST_LINES_IN_A_LOG * tally.done // total > lines_before
        if is_a_milestone or monotonic() - last_line >= _SECONDS_BETWEEN_LINES:
            notify(str(tally))
            last_line = monotonic()

    yield write_a_line_if_due


def _can_show_a_bar() -> bool:
    """Whether standard error is a terminal or a notebook. A bar would fill a log with redraws."""
    return sys.stderr.isatty() or type(sys.stderr).__module__.startswith("ipykernel")
