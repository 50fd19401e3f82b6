"""How far raters agree."""

import numpy as np
import pandas as pd

from cdlearn._types import Array

_SWEEPS = 30


def reliability(values: Array, items: Array, raters: Array) -> float:
    """The share of the variance among the items' mean ratings that is not the raters' noise, or NaN.

    Where every rater rates every item, it is Shrout and Fleiss's ICC(3,k). Otherwise a lenient rater also moves
    the items that they happened to get, which counts as noise, as in Putka et al.'s (2008) G(q,k).
    """
    given = ~np.isnan(values)
    values, items, raters = values[given], pd.factorize(items[given])[0], pd.factorize(raters[given])[0]
    per_item, per_rater = np.bincount(items), np.bincount(raters)
    means = np.bincount(items, values) / per_item
    n_repeats = len(values) - len(per_item)
    if len(per_item) < 2 or n_repeats == 0 or means.var() == 0:
        return np.nan
    residuals = values - means[items]
    within = residuals @ residuals / n_repeats
    for _ in range(_SWEEPS):  # least squares for an effect of each item and of each rater
        residuals -= (np.bincount(raters, residuals) / per_rater)[raters]
        residuals -= (np.bincount(items, residuals) / per_item)[items]
    freedom = n_repeats - len(per_rater) + 1
    unexplained = residuals @ residuals / freedom if freedom > 0 else within
    weight = np.mean(1 / per_item)
    noise = unexplained * weight + max(within - unexplained, 0) * (weight - 1 / len(per_rater))
    return float(max(0, 1 - noise / means.var(ddof=1)))
