"""Distances and similarities between distributions. Each takes the truth first and averages over
rows.

The six public ones are those of Geng (2016), "Label distribution learning", IEEE TKDE.
"""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from cdlearn._utils.distances import chebyshev, clark, cosine, kl, paired_rows
from cdlearn._utils.types import Array
from cdlearn.errors import InputError, suggestion

__all__ = ["canberra", "chebyshev", "clark", "cosine", "intersection", "kl", "scorer"]

_RANKED_DECIMALS = 5


def canberra(truth: ArrayLike, prediction: ArrayLike) -> float:
    """Return the mean Canberra distance, Σ |d − p| / (d + p).

    Degrees are first clipped to lie between the machine's epsilon and 1, as is usual in this field.

    Parameters
    ----------
    truth, prediction : array-like of shape (rows, labels)
        The distributions d and p. Two DataFrames are paired by column name.

    Returns
    -------
    float
        The mean over the rows. Lower is better.

    Examples
    --------
    >>> from cdlearn import metrics
    >>> round(metrics.canberra([[0.5, 0.5]], [[0.75, 0.25]]), 3)
    0.533
    """
    d, p = paired_rows(truth, prediction, clip=True)
    return float((np.abs(d - p) / (d + p)).sum(axis=1).mean())


def intersection(truth: ArrayLike, prediction: ArrayLike) -> float:
    """Return the mean intersection, Σ min(d, p).

    Parameters
    ----------
    truth, prediction : array-like of shape (rows, labels)
        The distributions d and p. Two DataFrames are paired by column name.

    Returns
    -------
    float
        The mean over the rows. Higher is better.

    Examples
    --------
    >>> from cdlearn import metrics
    >>> round(metrics.intersection([[0.5, 0.5]], [[0.75, 0.25]]), 3)
    0.75
    """
    d, p = paired_rows(truth, prediction)
    return float(np.minimum(d, p).sum(axis=1).mean())


def background_mae(truth: Array, prediction: Array) -> float:
    """The mean absolute error of the last column."""
    return float(np.abs(truth[:, -1] - prediction[:, -1]).mean())


def background_spearman(truth: Array, prediction: Array) -> float:
    """Rank correlation of the last columns, to five decimals. A constant orders nothing, so it
    scores 0, not NaN.

    Finer differences may be rounding errors, whose order would differ from one processor to the
    next.
    """
    from scipy.stats import rankdata

    columns = truth[:, -1], prediction[:, -1]
    if min(map(np.ptp, columns)) < 2 * 10.0**-_RANKED_DECIMALS:
        return 0.0
    return float(
        np.corrcoef([rankdata(column.round(_RANKED_DECIMALS)) for column in columns])[0, 1]
    )


class Metric(NamedTuple):
    """A metric's function, its title for tables, and which way is better."""

    function: Callable[[Array, Array], float]
    title: str
    higher_is_better: bool
    needs_background: bool = False


METRICS = {
    "chebyshev": Metric(chebyshev, "Chebyshev", higher_is_better=False),
    "clark": Metric(clark, "Clark", higher_is_better=False),
    "kl": Metric(kl, "KL", higher_is_better=False),
    "cosine": Metric(cosine, "Cosine", higher_is_better=True),
    "canberra": Metric(canberra, "Canberra", higher_is_better=False),
    "intersection": Metric(intersection, "Intersection", higher_is_better=True),
    "background_mae": Metric(
        background_mae, "Background error", higher_is_better=False, needs_background=True
    ),
    "background_spearman": Metric(
        background_spearman, "Background Spearman", higher_is_better=True, needs_background=True
    ),
}
DISTRIBUTION_METRICS = {
    name: metric for name, metric in METRICS.items() if not metric.needs_background
}


def scorer(name: str) -> Any:
    """Return a metric as scikit-learn's `scoring=` argument.

    Parameters
    ----------
    name : {"chebyshev", "clark", "kl", "cosine", "canberra", "intersection"}
        The metric.

    Returns
    -------
    callable
        A scorer. Distances are negated, so that higher is better.
    """
    from sklearn.metrics import make_scorer

    if name not in DISTRIBUTION_METRICS:
        raise InputError(f"Unknown metric '{name}'. {suggestion(name, DISTRIBUTION_METRICS)}")
    return make_scorer(METRICS[name].function, greater_is_better=METRICS[name].higher_is_better)


def score(
    truth: Array, prediction: Array, metrics: Mapping[str, Metric] = METRICS
) -> dict[str, float]:
    """Return the value of each metric, by its name."""
    return {name: metric.function(truth, prediction) for name, metric in metrics.items()}
