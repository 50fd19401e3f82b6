"""Differences between two methods on the same splits of one data set."""

import numpy as np
from scipy import stats

from cdlearn._types import Array


def paired_interval(differences: Array, test_fraction: float, alpha: float = 0.05) -> tuple[float, float, float]:
    """The mean difference and its interval, by Nadeau and Bengio's (2003) corrected resampled t.

    Splits share rows, so the variance of the mean is s^2 (1 / splits + test rows / training rows)
    rather than s^2 / splits. One split gives no interval.
    """
    mean, n_splits = float(np.mean(differences)), len(differences)
    if n_splits < 2:
        return mean, np.nan, np.nan
    variance = np.var(differences, ddof=1) * (1 / n_splits + test_fraction / (1 - test_fraction))
    margin = float(stats.t.isf(alpha / 2, n_splits - 1) * np.sqrt(variance))
    return mean, mean - margin, mean + margin
