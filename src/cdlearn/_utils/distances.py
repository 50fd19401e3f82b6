"""The metrics that training steps use.

They stand apart from `metrics`, so that an edit there refits nothing.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cdlearn._utils.arrays import Array
from cdlearn.errors import InputError, listing

# The field's convention: degrees are clipped here before any division or logarithm.
_TINY = np.finfo(float).eps


def paired_rows(truth: ArrayLike, prediction: ArrayLike, clip: bool = False) -> tuple[Array, Array]:
    """Return both as arrays of one shape.

    With `clip`, degrees are kept above 0 for logarithms and divisions.
    """
    d, p = (
        np.atleast_2d(np.asarray(side, dtype=float))
        for side in (truth, _in_order_of(truth, prediction))
    )
    if d.shape != p.shape or d.ndim != 2 or d.size == 0:
        raise InputError(
            f"Truth and prediction need one shape (rows, labels); got {d.shape} and {p.shape}."
        )
    if not (np.isfinite(d).all() and np.isfinite(p).all()):
        raise InputError("Truth or prediction holds NaN or infinity.")
    if not clip:
        return d, p
    for name, side in (("truth", d), ("prediction", p)):
        # A regression may overshoot 1 a little. Percentages or ratings would be clipped into
        # nonsense.
        if side.max() > 1 and (off := (side.max(axis=1) > 1) & (side.sum(axis=1) > 1.5)).any():
            raise InputError(
                f"Row {off.argmax()} of the {name} sums to {side[off][0].sum():g}, but this "
                "metric compares distributions. Divide each row by its sum."
            )
    return d.clip(_TINY, 1), p.clip(_TINY, 1)


def _in_order_of(truth: Any, prediction: Any) -> Any:
    """Return the prediction with its labels in the truth's order.

    Where both name their labels, as DataFrames and Series do, the names pair them. Otherwise their
    places do.
    """
    if not (hasattr(truth, "axes") and hasattr(prediction, "axes")):
        return prediction
    wanted, given = ([str(name) for name in side.axes[-1]] for side in (truth, prediction))
    if all(name == other or name not in given for name, other in zip(wanted, given, strict=False)):
        return prediction
    if sorted(wanted) != sorted(set(given)):
        raise InputError(
            f"The truth has the labels {listing(wanted)}, but the prediction has {listing(given)}."
        )
    return np.asarray(prediction)[..., [given.index(name) for name in wanted]]


def chebyshev(truth: ArrayLike, prediction: ArrayLike) -> float:
    """Return the mean Chebyshev distance, max |d − p|.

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
    >>> round(metrics.chebyshev([[0.5, 0.5]], [[0.75, 0.25]]), 3)
    0.25
    """
    d, p = paired_rows(truth, prediction)
    return float(np.abs(d - p).max(axis=1).mean())


def clark(truth: ArrayLike, prediction: ArrayLike) -> float:
    """Return the mean Clark distance, sqrt(Σ (d − p)² / (d + p)²).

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
    >>> round(metrics.clark([[0.5, 0.5]], [[0.75, 0.25]]), 3)
    0.389
    """
    d, p = paired_rows(truth, prediction, clip=True)
    return float(np.linalg.norm((d - p) / (d + p), axis=1).mean())


def cosine(truth: ArrayLike, prediction: ArrayLike) -> float:
    """Return the mean cosine similarity, d · p / (|d| |p|).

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
    >>> round(metrics.cosine([[0.5, 0.5]], [[0.75, 0.25]]), 3)
    0.894
    """
    d, p = paired_rows(truth, prediction)
    lengths = np.linalg.norm(d, axis=1) * np.linalg.norm(p, axis=1)
    return float(((d * p).sum(axis=1) / np.maximum(lengths, _TINY)).mean())


def kl(truth: ArrayLike, prediction: ArrayLike) -> float:
    """Return the mean Kullback-Leibler divergence, Σ d ln(d / p).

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
    >>> round(metrics.kl([[0.5, 0.5]], [[0.75, 0.25]]), 3)
    0.144
    """
    d, p = paired_rows(truth, prediction, clip=True)
    return float((d * np.log(d / p)).sum(axis=1).mean())
