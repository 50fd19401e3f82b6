"""The paper's construction of a concentration distribution from ratings, for any scale."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cdlearn._utils.types import Array, Scale
from cdlearn.datasets.dataset import Dataset
from cdlearn.errors import InputError


def from_ratings(X: ArrayLike, ratings: ArrayLike, scale: Scale) -> Dataset:
    """Build a data set from absolute ratings, by the paper's construction.

    For a row of c ratings s, D is s / Σs. The background is the share of the highest possible total
    that the row leaves unused, 1 − Σs / (c high). A row of zeros is all background, and is marked
    `blank`.

    Parameters
    ----------
    X : array-like of shape (rows, features)
        The features.
    ratings : array-like of shape (rows, labels)
        The ratings. The names of a DataFrame's columns are kept.
    scale : (float, float)
        The lowest and the highest possible rating, with 0 ≤ low < high.

    Returns
    -------
    Dataset
        Every row of it is an anchor.

    References
    ----------
    Tang and Jia (2025), "Concentration distribution learning from label distributions", ICML.

    Examples
    --------
    >>> import cdlearn
    >>> data = cdlearn.datasets.from_ratings([[0.0]], [[3, 1]], scale=(1, 5))
    >>> data.D, data.background
    (array([[0.75, 0.25]]), array([0.6]))
    """
    low, high = check_scale(scale)
    features = np.asarray(X, dtype=float)
    scores = np.asarray(ratings, dtype=float)
    if scores.ndim != 2 or features.ndim != 2 or len(features) != len(scores):
        raise InputError(
            f"X and ratings need two axes and equal rows; got {features.shape} and {scores.shape}."
        )
    outside = off_scale(scores, (low, high))
    if outside.any():
        row, column = np.argwhere(outside)[0]
        raise InputError(
            f"The rating {scores[row, column]:g} at row {row}, column {column} is off the scale "
            f"{low:g} to {high:g}."
        )
    scores = scores.clip(low, high)
    D, blank = normalise(scores)
    names = {"feature_names": _column_names(X), "label_names": _column_names(ratings)}
    return Dataset(
        features, D, background_of(scores, (low, high)), scale=(low, high), blank=blank, **names
    )


def _column_names(table: ArrayLike) -> Any:
    return tuple(map(str, getattr(table, "columns", ()))) or None


def background_of(ratings: Array, scale: Scale) -> Array:
    """Return the share of the highest possible total that each row of ratings leaves unused."""
    return np.clip(1 - ratings.sum(axis=1) / (ratings.shape[1] * scale[1]), 0, 1)


def normalise(amounts: Array) -> tuple[Array, Array]:
    """Return the rows divided by their sums, and marks for the rows that were all zero.

    Those become uniform.
    """
    blank = amounts.sum(axis=1) == 0
    filled = amounts + blank[:, None]
    return filled / filled.sum(axis=1, keepdims=True), blank


def off_scale(scores: Array, scale: Scale) -> Array:
    """Mark the values that are missing or lie off the scale."""
    slack = 1e-9 * scale[1]
    return ~((scores >= scale[0] - slack) & (scores <= scale[1] + slack))


def check_scale(scale: Scale) -> Scale:
    """Return the scale as two floats, or refuse it."""
    if np.shape(scale) != (2,) or not 0 <= scale[0] < scale[1] < np.inf:
        raise InputError(
            f"The scale must be LOW HIGH with 0 <= LOW < HIGH; got {scale}. "
            "Shift ratings that can be negative so that their scale starts at 0."
        )
    return float(scale[0]), float(scale[1])
