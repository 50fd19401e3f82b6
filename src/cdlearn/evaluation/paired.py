"""Differences between two methods on the same splits of one data set."""

import numpy as np
from scipy.special import stdtrit

from cdlearn._types import Array


def paired_interval(differences: Array, test_fraction: float | None, alpha: float = 0.05) -> tuple[float, float, float]:
    """The mean difference and its interval, by Nadeau and Bengio's (2003) corrected resampled t.

    Splits share rows, so the variance of the mean is s^2 (1 / splits + test rows / training rows)
    rather than s^2 / splits. A `test_fraction` of 0 gives the plain paired t. One split gives no interval,
    and nor do repeats of one split, whose `test_fraction` is None: they show nothing of other test rows.
    """
    mean, n_splits = float(np.mean(differences)), len(differences)
    if n_splits < 2 or test_fraction is None:
        return mean, np.nan, np.nan
    variance = np.var(differences, ddof=1) * (1 / n_splits + test_fraction / (1 - test_fraction))
    margin = float(-stdtrit(n_splits - 1, alpha / 2) * np.sqrt(variance))
    return mean, mean - margin, mean + margin
