"""Running totals, such as a meter's: notice one, and take the amount of each step from it."""

import re
from collections.abc import Callable

import numpy as np

from formulations.arrays import Floats, Ints
from formulations.errors import InputError

_IS_TOTAL = re.compile(
    r"[ck]umul(ativ|ated|iert)|lifetime|running.?(total|sum)|z[äa]e?hlerstand|meterstand|to.?date",
    re.IGNORECASE,
)
_SAYS_RISE = re.compile("(?<![a-z])(rise|diff|delta|change|increment|non.?cumul)", re.IGNORECASE)
_SAYS_TOTAL = re.compile(
    "[ck]umul|counter|running|meter.?reading|today|gesamtertrag|"
    r"total.?(yield|energy)|(yield|energy|\be).?total",
    re.IGNORECASE,
)
_MAY_SAY_TOTAL = re.compile("total|gesamt|reading|register|index|meter|daily|sum", re.IGNORECASE)
_MOST_OF_A_DAY = 18 * 3600  # sun, wind and load all turn down within this time
_FAR_ABOVE = 200  # a level of this many usual rises


def is_running_total(name: str, times: Ints, values: Floats, is_amount: bool) -> bool:
    """Whether values at these sorted times are surely a total, and do not just rise for a while.

    A name such as "cumulative" settles it. Otherwise the values must climb like a total, with or
    without the zeros that a logger writes while the meter is off.
    """
    if _SAYS_RISE.search(name):
        name = ""
    if _IS_TOTAL.search(name):
        return bool(values.any())
    if values.max() <= 0:  # a meter may count what it exports downwards
        values = -values
    is_on = values != 0
    if _climbs(name, times, values, is_amount):
        return True
    return 2 < is_on.sum() < len(values) and _climbs(name, times[is_on], values[is_on], is_amount)


def _climbs(name: str, times: Ints, values: Floats, is_amount: bool) -> bool:
    """A total seldom falls, but by a trifle or to start again near 0.

    It shows itself by its name, by starting far above its rises, or by climbing unevenly for most
    of a day.
    """
    changes = np.diff(values)
    rises = changes[changes > 0]
    if not len(rises):
        return False
    usual = np.median(rises)
    if _SAYS_TOTAL.search(name) and np.abs(values).min() >= _FAR_ABOVE * np.abs(changes).max():
        return True  # a net total, which falls as well
    falls = np.flatnonzero(changes < -usual / 20)
    other_falls = np.count_nonzero(values[falls + 1] > values[falls] / 5)
    if values.min() < 0 or len(rises) < 2 * (len(falls) + 1) or other_falls > len(rises) / 20:
        return False
    if _SAYS_TOTAL.search(name):
        return True
    is_named = bool(_MAY_SAY_TOTAL.search(name))
    # A tariff goes up in a few stairs.
    if not is_named and not is_amount and len(rises) < max(6, len(changes) / 5):
        return False
    turns = times[np.concatenate([[0], falls + 1, [-1]])]
    is_long = len(values) >= 12 and np.diff(turns).max() >= _MOST_OF_A_DAY
    height = values[:3].max() / usual
    if height >= _FAR_ABOVE:
        is_towering = is_amount and height >= 10 * _FAR_ABOVE and len(rises) >= 6
        return bool(is_named or is_long or is_towering or len(rises) >= 24)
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
            f"{place(int(falls.argmax()) + 1)}, so they are not a running total of one flow. "
            "If each is its own step's, set cumulative = false. If they are a net total or count "
            "down, take their differences with pandas, and read that Series with cumulative=False."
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
    is_return = (peaks > totals[ups]) & (totals[ups + 1] >= 0.9 * peaks)
    from_zero = totals[ups] == 0
    usual = gains[ups[~is_return & ~from_zero]]
    is_dropout = is_return & (gains[ups] > 2 * usual.max(initial=0))
    if len(usual) > 2:  # the file may start within one, with no reading to return to
        is_dropout |= from_zero & (gains[ups] > 5 * usual.max())
    if is_dropout.any():
        at = int(ups[is_dropout.argmax()])
        raise InputError(
            f"The running total leaps from {totals[at]:.12g} in {place(at)} to "
            f"{totals[at + 1]:.12g}, so the first is no true reading. Correct it, or set "
            f'missing = {totals[at]:.12g} and gaps = "interpolate".'
        )
