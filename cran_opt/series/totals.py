"""Running totals, such as a meter's: notice one, and take the amount of each step from it."""

import re
from collections.abc import Callable

import numpy as np

from formulations.arrays import Floats, Ints
from formulations.errors import InputError

_SAYS_TOTAL = re.compile(
    "[ck]umul|counter|lifetime|running|meter.?reading|z[äa]e?hlerstand|meterstand|to.?date|today",
    re.IGNORECASE,
)
_MAY_SAY_TOTAL = re.compile("total|gesamt|reading|register|index|meter|daily|sum", re.IGNORECASE)
_MOST_OF_A_DAY = 18 * 3600  # sun, wind and load all turn down within this time
_FAR_ABOVE = 200  # a level of this many usual rises


def is_running_total(name: str, times: Ints, values: Floats) -> bool:
    """Whether values at these sorted times are surely a total, and do not just rise for a while.

    A total seldom falls, but to start again near 0. It shows itself by its name, by starting
    far above its rises, or by climbing unevenly for most of a day.
    """
    changes = np.diff(values)
    rises, falls = changes[changes > 0], np.flatnonzero(changes < 0)
    other_falls = np.count_nonzero(values[falls + 1] > values[falls] / 5)
    if values.min() < 0 or len(rises) < 2 * (len(falls) + 1) or other_falls > len(rises) / 20:
        return False
    if _SAYS_TOTAL.search(name):
        return True
    is_named = bool(_MAY_SAY_TOTAL.search(name))
    turns = times[np.concatenate([[0], falls + 1, [-1]])]
    is_long = len(values) >= 12 and np.diff(turns).max() >= _MOST_OF_A_DAY
    if values[:3].max() >= _FAR_ABOVE * np.median(rises):
        return bool(is_named or is_long or len(rises) >= 24)
    # A load that is switched on makes most of its climb in one step.
    is_gradual = len(rises) >= 3 * (len(falls) + 1) and rises.max() <= np.ptp(values) / 2
    is_uneven = rises.max() > 1.01 * rises.min() or (changes == 0).any()
    return bool(is_long and is_gradual and not other_falls and (is_uneven or is_named))


def rises(totals: Floats, place: Callable[[int], str], may_fill: bool) -> Floats:
    """What a total gains from each reading to the next, and NaN where a fall hides that.

    `place` gives a reading's place in the file.
    """
    gains = np.diff(totals)
    falls = gains < 0
    if (falls[1:] & falls[:-1]).any() or falls.sum() > max(2, len(gains) / 3):
        raise InputError(
            f"The values fall in {falls.sum():,} of {len(gains):,} steps, first in "
            f"{place(int(falls.argmax()) + 1)}, so they are not a running total. "
            "Leave cumulative out, or choose another column."
        )
    _refuse_dropouts(totals, gains, place)
    # A day's solar yield goes back to 0 at night, while it stands still. That loses nothing.
    stood_still = np.concatenate([[False], gains[:-1] == 0])
    gains[falls & stood_still & (totals[1:] == 0)] = 0
    hidden = gains < 0
    if hidden.any() and (not may_fill or hidden.all()):
        at = int(hidden.argmax())
        raise InputError(
            f"The running total falls from {totals[at]:.12g} to {totals[at + 1]:.12g} in "
            f"{place(at + 1)}: the counter was reset, rolled over or was corrected. So the amounts "
            f"of {hidden.sum():,} of {len(gains):,} steps are unknown. To fill them, set gaps to "
            '"interpolate", "previous" or "zero".'
        )
    return np.where(hidden, np.nan, gains)


def _refuse_dropouts(totals: Floats, gains: Floats, place: Callable[[int], str]) -> None:
    """A logger may write 0 while it cannot reach the meter. The way back up is no energy."""
    ups = np.flatnonzero(gains > 0)
    if not len(ups):
        return
    # The highest reading since the rise before: above the present one only after a fall.
    peaks = np.maximum.reduceat(totals[: ups[-1] + 1], np.concatenate([[0], ups[:-1] + 1]))
    is_return = (peaks > totals[ups]) & (totals[ups + 1] >= peaks)
    largest = gains[ups[~is_return]].max(initial=0)
    is_dropout = is_return & (gains[ups] > 2 * largest)
    if totals[ups[0]] == 0 and len(ups) > 3:  # the file may start within one
        is_dropout[0] |= gains[ups[0]] > _FAR_ABOVE * gains[ups[1:]].max()
    if is_dropout.any():
        at = int(ups[is_dropout.argmax()])
        raise InputError(
            f"The running total leaps from {totals[at]:.12g} in {place(at)} to "
            f"{totals[at + 1]:.12g}, so the first is no true reading. Correct it, or set "
            f'missing = {totals[at]:.12g} and gaps = "interpolate".'
        )
