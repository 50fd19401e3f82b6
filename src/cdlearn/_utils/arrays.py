"""The arrays that all parts share: label distributions and backgrounds, and their types."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

# The names of types that all parts share.

Array = NDArray[Any]
Scale = tuple[float, float]


# Putting label distributions and backgrounds together.


def with_background(D: Array, background: Array | float) -> Array:
    """The concentration distributions [D (1 - mu), mu]."""
    mu = np.broadcast_to(background, len(D))[:, None]
    return np.hstack([D * (1 - mu), mu])


def normalise(amounts: Array) -> tuple[Array, Array]:
    """Return the rows divided by their sums, and marks for the rows that were all zero.

    Those become uniform.
    """
    blank = amounts.sum(axis=1) == 0
    filled = amounts + blank[:, None]
    return filled / filled.sum(axis=1, keepdims=True), blank


def onto_simplex(outputs: Array) -> Array:
    """The nearest distribution to each row. A row that is one already stays as it is."""
    descending = -np.sort(-outputs, axis=1)
    shifts = (descending.cumsum(axis=1) - 1) / np.arange(1, outputs.shape[1] + 1)
    projected = np.maximum(outputs - shifts.max(axis=1, keepdims=True), 0)
    valid = (outputs >= 0).all(axis=1) & (np.abs(outputs.sum(axis=1) - 1) < 1e-9)
    return np.where(valid[:, None], outputs, projected)


def logical_labels(D: Array, rule: str) -> Array:
    """Return labels of 0 or 1: those above 0.01, or by "mass" the largest that hold half of it.

    A row's largest label is always on.
    """
    if rule == "threshold":
        Y = D > 0.01
    else:
        order = np.argsort(-D, axis=1, kind="stable")
        descending = np.take_along_axis(D, order, axis=1)
        Y = np.empty(D.shape, dtype=bool)
        mass_before = descending.cumsum(axis=1) - descending
        np.put_along_axis(Y, order, mass_before < 0.5 - 1e-9, axis=1)  # rounding must not decide
    Y[np.arange(len(D)), D.argmax(axis=1)] = True
    return Y


def smoothed_mean(D: Array) -> Array:
    """Return the mean distribution, kept above 0 even for a label that never occurs."""
    totals = D.sum(axis=0) + 1 / D.shape[1]
    return totals / totals.sum()


def as_ratings(labels: Array, scale: Scale) -> Array:
    """Turn the labels' part b of concentration distributions into ratings, along the last axis."""
    return (labels * labels.shape[-1] * scale[1]).clip(*scale)


def rescaled(ratings: Array, source: ArrayLike, target: ArrayLike) -> Array:
    """Move ratings from one scale to another. Each is a pair (low, high), or one for each label."""
    source_low, source_high = np.transpose(source)
    low, high = np.transpose(target)
    position = (ratings - source_low) / (source_high - source_low)
    return np.clip(low + position * (high - low), low, high)


def mean_background(background: Array, n_labels: int) -> float:
    """The mean over all rows, where those of unknown background count as `usual_background`."""
    return float(np.nan_to_num(background, nan=usual_background(background, n_labels)).mean())


def usual_background(background: Array, n_labels: int) -> float:
    """The mean of the anchors that have a distribution.

    With none, it is taken for one label among c + 1.
    """
    known = background[background < 1]
    return float(known.mean()) if known.size else 1 / (n_labels + 1)


def output_names(label_names: Sequence[str] | None, n_labels: int) -> list[str]:
    """The columns of a prediction: the labels, and then the background."""
    labels = label_names or [f"label{number + 1}" for number in range(n_labels)]
    return [*(f"{name}_label" if name == "background" else name for name in labels), "background"]
