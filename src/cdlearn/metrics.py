"""Distances and similarities between distributions.

Each takes the truth first, and averages over rows.

The usual six are those of Geng (2016), "Label distribution learning", IEEE TKDE. Recent papers add
µ and the rank correlations.
"""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from cdlearn._utils.arrays import Array
from cdlearn._utils.distances import chebyshev, clark, cosine, kl, paired_rows
from cdlearn.errors import InputError, suggestion

__all__ = [
    "canberra",
    "chebyshev",
    "clark",
    "cosine",
    "intersection",
    "kendall",
    "kl",
    "mu",
    "scorer",
    "spearman",
]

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


def mu(truth: ArrayLike, prediction: ArrayLike) -> float:
    """Return µ = 1 − mean(min(KL, δ)) / δ, where δ is the mean KL of the uniform guess.

    It is 1 for perfect predictions, and 0 if no row's KL is below δ (Li et al. 2025, ICML). If the
    truth itself is uniform, δ is 0, and so is µ.

    Parameters
    ----------
    truth, prediction : array-like of shape (rows, labels)
        The distributions d and p. Two DataFrames are paired by column name.

    Returns
    -------
    float
        From 0 to 1. Higher is better.

    Examples
    --------
    >>> from cdlearn import metrics
    >>> round(metrics.mu([[1.0, 0.0]], [[0.75, 0.25]]), 3)
    0.585
    """
    d, p = paired_rows(truth, prediction, clip=True)
    delta = (d * np.log(d * d.shape[1])).sum(axis=1).mean()
    if delta < 1e-12:
        return 0.0
    row_kl = (d * np.log(d / p)).sum(axis=1)
    return float(1 - np.minimum(row_kl / delta, 1).mean())


def spearman(truth: ArrayLike, prediction: ArrayLike) -> float:
    """Return the mean over the rows of Spearman's correlation between true and predicted degrees.

    Equal degrees share their mean rank. A row whose degrees are all equal, on either side, orders
    nothing and scores 0.

    Parameters
    ----------
    truth, prediction : array-like of shape (rows, labels)
        The distributions. Two DataFrames are paired by column name.

    Returns
    -------
    float
        From −1 to 1. Higher is better.

    Examples
    --------
    >>> from cdlearn import metrics
    >>> round(metrics.spearman([[0.5, 0.3, 0.2]], [[0.6, 0.1, 0.3]]), 3)
    0.5
    """
    from scipy.stats import rankdata

    d, p = paired_rows(truth, prediction)
    middle = (d.shape[1] + 1) / 2
    true_ranks = rankdata(d, axis=1) - middle
    ranks = rankdata(p, axis=1) - middle
    return _mean_correlation(*_row_products(true_ranks, ranks))


def kendall(truth: ArrayLike, prediction: ArrayLike) -> float:
    """Return the mean over the rows of Kendall's τ-b between true and predicted degrees.

    A row whose degrees are all equal, on either side, orders nothing and scores 0.

    Parameters
    ----------
    truth, prediction : array-like of shape (rows, labels)
        The distributions. Two DataFrames are paired by column name.

    Returns
    -------
    float
        From −1 to 1. Higher is better.

    Examples
    --------
    >>> from cdlearn import metrics
    >>> round(metrics.kendall([[0.5, 0.3, 0.2]], [[0.6, 0.1, 0.3]]), 3)
    0.333
    """
    d, p = paired_rows(truth, prediction)
    products = np.zeros((3, len(d)))
    for label in range(d.shape[1] - 1):
        true_order = np.sign(d[:, [label]] - d[:, label + 1 :])
        order = np.sign(p[:, [label]] - p[:, label + 1 :])
        products += _row_products(true_order, order)
    return _mean_correlation(*products)


def _row_products(a: Array, b: Array) -> Array:
    """Return a·b, a·a and b·b for each row."""
    return np.sum([a * b, a * a, b * b], axis=2)


def _mean_correlation(cross: Array, first: Array, second: Array) -> float:
    lengths = np.sqrt(first * second)
    return float(np.divide(cross, lengths, out=np.zeros_like(cross), where=lengths > 0).mean())


def background_mae(truth: Array, prediction: Array) -> float:
    """The mean absolute error of the last column."""
    return float(np.abs(truth[:, -1] - prediction[:, -1]).mean())


def background_spearman(truth: Array, prediction: Array) -> float:
    """Return the rank correlation of the last columns, to five decimals.

    A constant orders nothing, so it scores 0, and not NaN.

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

# An experiment computes these only if it names them.
OPTIONAL_METRICS = {
    "mu": Metric(mu, "µ", higher_is_better=True),
    "spearman": Metric(spearman, "Spearman", higher_is_better=True),
    "kendall": Metric(kendall, "Kendall", higher_is_better=True),
}
KNOWN_METRICS = METRICS | OPTIONAL_METRICS


def scorer(name: str) -> Any:
    """Return a metric as scikit-learn's `scoring=` argument.

    Parameters
    ----------
    name : str
        The name of one of this module's metrics, such as "kl".

    Returns
    -------
    callable
        A scorer. Distances are negated, so that higher is better.
    """
    from sklearn.metrics import make_scorer

    known = DISTRIBUTION_METRICS | OPTIONAL_METRICS
    if name not in known:
        raise InputError(f"Unknown metric '{name}'. {suggestion(name, known)}")
    return make_scorer(known[name].function, greater_is_better=known[name].higher_is_better)


def score(
    truth: Array, prediction: Array, metrics: Mapping[str, Metric] = METRICS
) -> dict[str, float]:
    """Return the value of each metric, by its name."""
    return {name: metric.function(truth, prediction) for name, metric in metrics.items()}
