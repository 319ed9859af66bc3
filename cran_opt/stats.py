"""Means and ratios over seeds, with their 95% intervals."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from formulations.arrays import Floats

RECORDED = "recorded_channels"
"""A column that is true in the rows of runs whose seeds all meet the same recorded channels."""
ESTIMATE = ["mean", "low", "high"]
Estimate = tuple[float, float, float]
"""A value and the ends of its interval, which are NaN if there is none."""


def mean_of(samples: pd.Series) -> Estimate:
    """The mean of the samples that are not NaN, with Student's t interval."""
    values = samples.dropna().to_numpy(float)
    if not len(values):
        return np.nan, np.nan, np.nan
    if _all_equal(values):
        return values.mean(), np.nan, np.nan
    return _students(values)


def difference_of(first: pd.Series, second: pd.Series) -> Estimate:
    """`mean(first − second)` for paired samples, with Student's t interval."""
    x, y = _pairs(first, second)
    if not len(x):
        return np.nan, np.nan, np.nan
    if _all_equal(x) and _all_equal(y):
        return (x - y).mean(), np.nan, np.nan
    return _students(x - y)


def ratio_of(part: pd.Series, whole: pd.Series) -> Estimate:
    """`mean(part) / |mean(whole)|` for paired samples, with Fieller's interval.

    The interval holds each r for which the t interval of `part − r · whole` contains zero. So it
    contains zero exactly when that of `part` does. With `e = part − ratio · whole`,
    `d = r − ratio` and `q = t² / n`, those are the r with

        (mean(whole)² − q var(whole)) d² + 2 q cov(e, whole) d − q var(e) ≤ 0.

    If the interval of `whole` itself contains zero, the first coefficient is negative and the
    ratio has no bound: on one side where `part` has a clear sign, and otherwise on both.
    """
    x, y = _pairs(part, whole)
    if not len(x) or y.mean() == 0:
        return np.nan, np.nan, np.nan
    y = y * np.sign(y.mean())
    ratio = x.mean() / y.mean()
    if _all_equal(x) and _all_equal(y):
        return ratio, np.nan, np.nan
    if not x.any():
        return 0.0, 0.0, 0.0

    q = _t_quantile(len(x)) ** 2 / len(x)
    (var_e, cov), (_, var_y) = np.cov(x - ratio * y, y)
    a, b, c = y.mean() ** 2 - q * var_y, q * cov, q * var_e
    if a <= 0 and x.mean() ** 2 <= q * x.var(ddof=1):
        return ratio, -np.inf, np.inf
    if c == 0:
        return ratio, ratio, ratio
    # The roots of a d² + 2 b d − c, in the form that also holds for a ≤ 0.
    root = np.sqrt(max(b**2 + a * c, 0))
    low = ratio - c / (root - b) if root > b else -np.inf
    high = ratio + c / (root + b) if root > -b else np.inf
    return ratio, low, high


def percent_of(part: pd.Series, whole: pd.Series) -> Estimate:
    """`ratio_of`, in percent."""
    return ratio_of(100 * part, whole)


def estimated(
    rows: pd.DataFrame,
    keys: Sequence[str],
    estimate: Callable[..., Estimate],
    *columns: str,
    summed: bool = False,
    sample: str = "seed",
) -> pd.DataFrame:
    """A row for each value of `keys`, with the `estimate` from `columns`.

    The rows of one `sample` are first averaged, or else `summed`.
    """
    samples = rows.groupby([*keys, sample], sort=False)[list(dict.fromkeys(columns))]
    values = samples.sum(min_count=1) if summed else samples.mean()
    recorded = set()
    if sample == "seed" and RECORDED in rows:
        marked = rows[rows[RECORDED].eq(True)]
        recorded = set(marked[list(keys)].drop_duplicates().itertuples(index=False, name=None))
    found = []
    for key, group in values.reset_index().groupby(list(keys), sort=False):
        ends = estimate(*(group[column] for column in columns))
        found.append((*key, *if_independent(ends, key not in recorded)))
    return pd.DataFrame(found, columns=[*keys, *ESTIMATE])


def if_independent(estimate: Estimate, independent: bool) -> Estimate:
    """Seeds that share their channels say nothing of other channels, so they give no interval."""
    return estimate if independent else (estimate[0], np.nan, np.nan)


def _pairs(first: pd.Series, second: pd.Series) -> tuple[Floats, Floats]:
    known = first.notna() & second.notna()
    return first[known].to_numpy(float), second[known].to_numpy(float)


def _all_equal(values: Floats) -> bool:
    """Seeds that change nothing are one sample, however many they are."""
    return bool(np.allclose(values, values[0], rtol=1e-12, atol=0))


def _students(values: Floats) -> Estimate:
    mean = values.mean()
    half = _t_quantile(len(values)) * values.std(ddof=1) / np.sqrt(len(values))
    return mean, mean - half, mean + half


def _t_quantile(samples: int) -> float:
    from scipy.special import stdtrit

    return stdtrit(samples - 1, 0.975)
