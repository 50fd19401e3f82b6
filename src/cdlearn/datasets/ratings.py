"""The paper's construction of a concentration distribution from ratings, for any scale."""

from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cdlearn._utils.arrays import Array, Scale, normalise, rescaled
from cdlearn.datasets.dataset import Dataset
from cdlearn.errors import InputError, counted


def from_ratings(X: ArrayLike, ratings: ArrayLike, scale: Scale | Sequence[Scale]) -> Dataset:
    """Build a data set from absolute ratings, by the paper's construction.

    For a row of c ratings s, D is s / Σs. The background is the share of the highest possible total
    that the row leaves unused, 1 − Σs / (c high). A row of zeros is all background, and is marked
    `blank`.

    That needs one scale with no negative ratings. Others are first moved to a scale from 0, which
    becomes the data set's `scale`. A `Model` answers on the scales that were given.

    Parameters
    ----------
    X : array-like of shape (rows, features)
        The features.
    ratings : array-like of shape (rows, labels)
        The ratings. The names of a DataFrame's columns are kept.
    scale : (float, float), or one such pair for each label
        The lowest and the highest possible rating.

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
    features = np.asarray(X, dtype=float)
    scores = np.asarray(ratings, dtype=float)
    if scores.ndim != 2 or features.ndim != 2 or len(features) != len(scores):
        raise InputError(
            f"X and ratings need two axes and equal rows; got {features.shape} and {scores.shape}."
        )
    scales = scale_of_each(scale, scores.shape[1])
    outside = off_scale(scores, scales)
    if outside.any():
        row, column = np.argwhere(outside)[0]
        low, high = scales[column]
        raise InputError(
            f"The rating {scores[row, column]:g} at row {row}, column {column} is off the scale "
            f"{low:g} to {high:g}."
        )
    common = common_scale(scales)
    is_moved = set(scales) != {common}
    scores = rescaled(scores, scales, common) if is_moved else scores.clip(*common)
    D, blank = normalise(scores)
    return Dataset(
        features,
        D,
        background_of(scores, common),
        scale=common,
        blank=blank,
        label_names=_column_names(ratings),
        feature_names=_column_names(X),
        label_scales=scales if is_moved else (),
    )


def scale_of_each(scale: Any, n_labels: int) -> tuple[Scale, ...]:
    """Return a scale for each label, given one for all of them or one for each."""
    is_for_each = np.iterable(scale) and all(map(np.iterable, scale))
    if not is_for_each:
        return (check_any_scale(scale),) * n_labels
    if len(scale) != n_labels:
        raise InputError(
            f"There are {counted(len(scale), 'scale')} for {counted(n_labels, 'label')}."
        )
    return tuple(map(check_any_scale, scale))


def common_scale(scales: Sequence[Scale]) -> Scale:
    """Return the one scale, with no negative ratings, that the labels are learned on."""
    if len(set(scales)) == 1 and scales[0][0] >= 0:
        return scales[0]
    return 0.0, max(high - low for low, high in scales)


def _column_names(table: ArrayLike) -> Any:
    return tuple(map(str, getattr(table, "columns", ()))) or None


def background_of(ratings: Array, scale: Scale) -> Array:
    """Return the share of the highest possible total that each row of ratings leaves unused."""
    return np.clip(1 - ratings.sum(axis=1) / (ratings.shape[1] * scale[1]), 0, 1)


def off_scale(scores: Array, scale: Scale | Sequence[Scale]) -> Array:
    """Mark the values that are missing or lie off the scale, or off their own label's."""
    low, high = np.transpose(scale)
    slack = 1e-9 * np.maximum(np.abs(low), np.abs(high))
    return ~((scores >= low - slack) & (scores <= high + slack))


def check_any_scale(scale: Any) -> Scale:
    """Return the scale as two floats, or refuse it."""
    are_numbers = np.iterable(scale) and all(isinstance(end, Real) for end in scale)
    if not (are_numbers and len(scale) == 2 and -np.inf < scale[0] < scale[1] < np.inf):
        raise InputError(f"The scale must be LOW HIGH with LOW < HIGH; got {scale}.")
    return float(scale[0]), float(scale[1])


def check_scale(scale: Scale) -> Scale:
    """Return the scale behind some shares as two floats, or refuse it."""
    low, high = check_any_scale(scale)
    if low < 0:
        raise InputError(
            f"Shares come from ratings with 0 <= LOW < HIGH; got {scale}. Give the scale that the "
            "ratings had when they were divided by their sum."
        )
    return low, high
