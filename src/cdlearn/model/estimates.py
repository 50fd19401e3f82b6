"""Scores of held-out predictions, with confidence intervals from the jackknife.

The jackknife leaves out one unit at a time: an item, or a whole group. So an interval shows how the
score would vary with other items like these. It takes the fitted models as given.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from cdlearn._utils.types import Array
from cdlearn.features.sizes import standardised

CONFIDENCE = 0.95
FEWEST_TO_CORRELATE = 5
_FEWEST_UNITS = 3


class Estimate(NamedTuple):
    """A score with the limits of its confidence interval. Any of them may be NaN."""

    value: float
    low: float
    high: float

    def mapped(self, function: Callable[[Array], Array]) -> "Estimate":
        """Return it after a rising function."""
        return Estimate(*map(float, function(np.array(self))))


UNKNOWN = Estimate(np.nan, np.nan, np.nan)


def mean_of(values: Array, units: Array) -> Estimate:
    """Estimate a mean."""
    return _jackknife(values[:, None], units, lambda means: means[..., 0])


def mean_size(sizes: Array, units: Array) -> Estimate:
    """Estimate the mean of values that are never negative. The interval is found on a log scale."""

    def logarithm(means: Array) -> Array:
        return np.log(np.maximum(means[..., 0], 1e-300))

    with np.errstate(over="ignore"):
        return _jackknife(sizes[:, None], units, logarithm).mapped(np.exp)


def correlation(first: Array, second: Array, units: Array) -> Estimate:
    """Estimate Pearson's r. The interval is found for Fisher's z.

    A constant correlates 0. A few rows would correlate by chance, so they give NaN.
    """
    if len(first) < FEWEST_TO_CORRELATE:
        return UNKNOWN
    x, y = standardised(np.column_stack([first, second])).T

    def fishers_z(means: Array) -> Array:
        mean_x, mean_y, xx, yy, xy = means.T
        variances = np.maximum((xx - mean_x**2) * (yy - mean_y**2), 1e-20)
        return np.arctanh(((xy - mean_x * mean_y) / np.sqrt(variances)).clip(-1 + 1e-12, 1 - 1e-12))

    return _jackknife(np.column_stack([x, y, x * x, y * y, x * y]), units, fishers_z).mapped(
        np.tanh
    )


def _jackknife(terms: Array, units: Array, score: Callable[[Array], Array]) -> Estimate:
    """`score` is a function of the means of the terms, which have a row for each item."""
    if not len(terms):
        return UNKNOWN
    value = float(score(terms.mean(axis=0)))
    numbers = np.unique(units, return_inverse=True)[1]
    sizes = np.bincount(numbers)
    if len(sizes) < _FEWEST_UNITS:
        return Estimate(value, np.nan, np.nan)
    sums = np.column_stack([np.bincount(numbers, term) for term in terms.T])
    without_each = score((sums.sum(axis=0) - sums) / (len(terms) - sizes)[:, None])
    standard_error = np.sqrt((len(sizes) - 1) * without_each.var())
    margin = float(stdtrit(len(sizes) - 1, (1 + CONFIDENCE) / 2) * standard_error)
    return Estimate(value, value - margin, value + margin)
