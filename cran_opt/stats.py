"""Means and ratios over seeds, with their 95% intervals."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from formulations.arrays import Floats

RECORDED = "recorded_channels"
"""A column that is true in the rows of runs whose seeds all meet the same recorded channels."""
ESTIMATE = ["mean", "low", "high"]
"""The columns that hold an `Estimate` in a table."""
Estimate = tuple[float, float, float]
"""A value and the ends of its interval, which are NaN if there is none."""


def mean_of(samples: pd.Series) -> Estimate:
    """The mean of the samples that are not NaN, with Student's t interval."""
    values = samples.dropna().to_numpy(float)
    if not len(values):
        return np.nan, np.nan, np.nan
    if _all_equal(values):
        return values.mean(), np.nan, np.nan
    return _mean_with_t_interval(values)


def difference_of(first: pd.Series, second: pd.Series) -> Estimate:
    """`mean(first − second)` for paired samples, with Student's t interval."""
    x, y = _complete_pairs(first, second)
    if not len(x):
        return np.nan, np.nan, np.nan
    if _all_equal(x) and _all_equal(y):
        return (x - y).mean(), np.nan, np.nan
    return _mean_with_t_interval(x - y)


def ratio_of(numerator: pd.Series, denominator: pd.Series) -> Estimate:
    """`mean(x) / |mean(y)|` for paired samples x and y, with Fieller's interval.

    The sign of y is first chosen to make its mean positive. The interval then holds each r for
    which the t interval of `x − r · y` contains zero. So it contains zero exactly when that of x
    does. Let n be the number of pairs, t Student's quantile, `q = t² / n`, `e = x − ratio · y` and
    `d = r − ratio`. Then those are the r with

        (mean(y)² − q var(y)) d² + 2 q cov(e, y) d − q var(e) ≤ 0.

    If the interval of y itself contains zero, the first coefficient is negative and the ratio has
    no bound: on one side where x has a clear sign, and otherwise on both.
    """
    x, y = _complete_pairs(numerator, denominator)
    if not len(x) or y.mean() == 0:
        return np.nan, np.nan, np.nan
    y = y * np.sign(y.mean())
    ratio = x.mean() / y.mean()
    if _all_equal(x) and _all_equal(y):
        return ratio, np.nan, np.nan
    if not x.any():
        return 0.0, 0.0, 0.0

    # The inequality is a d² + 2 b d − c ≤ 0.
    q = _t_quantile(len(x)) ** 2 / len(x)
    (var_e, cov), (_, var_y) = np.cov(x - ratio * y, y)
    a = y.mean() ** 2 - q * var_y
    b = q * cov
    c = q * var_e
    x_may_be_zero = x.mean() ** 2 <= q * x.var(ddof=1)
    if a <= 0 and x_may_be_zero:
        return ratio, -np.inf, np.inf
    if c == 0:  # every pair has the same ratio
        return ratio, ratio, ratio
    # Its roots, in the form that also holds for a ≤ 0.
    root = np.sqrt(max(b**2 + a * c, 0))
    low = ratio - c / (root - b) if root > b else -np.inf
    high = ratio + c / (root + b) if root > -b else np.inf
    return ratio, low, high


def percent_of(numerator: pd.Series, denominator: pd.Series) -> Estimate:
    """`ratio_of`, in percent."""
    return ratio_of(100 * numerator, denominator)


def estimated(
    rows: pd.DataFrame,
    keys: Sequence[str],
    estimate: Callable[..., Estimate],
    *columns: str,
    summed: bool = False,
    sample: str = "seed",
) -> pd.DataFrame:
    """A table of estimates: a row for each value of `keys`, with its `mean`, `low` and `high`.

    Args:
        estimate: A function such as `mean_of`. It is given the samples of each of `columns`.
        summed: Whether a sample is the sum of its rows, and not their mean.
        sample: The column that tells one sample from another.
    """
    by_sample = rows.groupby([*keys, sample], sort=False)[list(dict.fromkeys(columns))]
    samples = by_sample.sum(min_count=1) if summed else by_sample.mean()
    recorded_keys = set()
    if sample == "seed" and RECORDED in rows:
        recorded = rows.loc[rows[RECORDED].eq(True), list(keys)].drop_duplicates()
        recorded_keys = set(recorded.itertuples(index=False, name=None))
    table = []
    for key, group in samples.reset_index().groupby(list(keys), sort=False):
        result = estimate(*(group[column] for column in columns))
        if key in recorded_keys:
            result = without_interval(result)
        table.append((*key, *result))
    return pd.DataFrame(table, columns=[*keys, *ESTIMATE])


def without_interval(estimate: Estimate) -> Estimate:
    """The value alone, for seeds that share recorded channels and so say nothing of others."""
    return estimate[0], np.nan, np.nan


def _complete_pairs(first: pd.Series, second: pd.Series) -> tuple[Floats, Floats]:
    """The pairs in which neither sample is NaN."""
    is_complete = first.notna() & second.notna()
    return first[is_complete].to_numpy(float), second[is_complete].to_numpy(float)


def _all_equal(values: Floats) -> bool:
    """Whether the seeds change nothing. They are then one sample, which gives no interval."""
    return bool(np.allclose(values, values[0], rtol=1e-12, atol=0))


def _mean_with_t_interval(values: Floats) -> Estimate:
    """`mean ± t s / √n`, for n values with the sample standard deviation s."""
    mean = values.mean()
    half_width = _t_quantile(len(values)) * values.std(ddof=1) / np.sqrt(len(values))
    return mean, mean - half_width, mean + half_width


def _t_quantile(samples: int) -> float:
    """The t of a two-sided 95% interval, with `samples − 1` degrees of freedom."""
    from scipy.special import stdtrit

    return stdtrit(samples - 1, 0.975)
