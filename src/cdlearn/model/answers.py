"""A fitted estimator's answers for rows of features: concentrations, ratings and their limits."""

from typing import Any

import numpy as np
import pandas as pd

from cdlearn._utils.simplex import output_names, with_background
from cdlearn._utils.types import Array
from cdlearn.errors import InputError
from cdlearn.features.schema import LabelSchema
from cdlearn.methods.base import feature_schema_of, label_schema_of
from cdlearn.methods.foreign import unwrapped


def label_distributions(estimator: Any, X: Array) -> Array:
    """Return the predicted label distributions, of shape (rows, labels)."""
    return np.asarray(estimator.predict(_named(estimator, X)))


def concentrations(estimator: Any, X: Array) -> Array:
    """Return [b, mu] for each row.

    An estimator that predicts no background gives every row the same one.
    """
    labels = label_schema_of(estimator)
    if not labels.has_background:
        return with_background(label_distributions(estimator, X), 0.0)
    if estimator.abilities.gives_background:
        return np.asarray(estimator.predict_concentration(_named(estimator, X)))
    background = (
        1 / (estimator.n_labels_ + 1) if labels.mean_background is None else labels.mean_background
    )
    return with_background(label_distributions(estimator, X), background)


def with_limits(
    estimator: Any, X: Array, level: float, of_labels: bool = False, joint: bool = False
) -> Array:
    """Return [b, mu] and then its lower and its upper limits, of shape (3, rows, labels + 1)."""
    if not estimator.abilities.gives_intervals:
        raise InputError(
            f"{type(unwrapped(estimator)).__name__} gives no intervals. AnchoredCDL does."
        )
    return estimator._concentration_with_limits(_named(estimator, X), level, of_labels, joint)


def answer_table(
    estimator: Any, X: Array, as_ratings: bool, level: float | None, joint: bool = False
) -> pd.DataFrame:
    """Return a column for each label, the background, and with a `level` the limits of the
    intervals.
    """
    labels = label_schema_of(estimator)
    if not labels.has_background and (as_ratings or level is not None):
        raise InputError(
            "This model comes from the standard protocol, so it gives no ratings and no intervals."
        )

    if level is None:
        return table_of(labels, concentrations(estimator, X)[None], as_ratings)
    return table_of(labels, with_limits(estimator, X, level, as_ratings, joint), as_ratings)


def table_of(labels: LabelSchema, values: Array, as_ratings: bool) -> pd.DataFrame:
    """Set out [b, mu], and any lower and upper limits. They are stacked along the first axis."""
    if as_ratings:
        values = np.concatenate([labels.in_units(values[..., :-1]), values[..., -1:]], axis=-1)
    predicted, *limits = values
    background = predicted.shape[1] - 1
    names = output_names(labels.names, background)
    columns = list(zip(names, predicted.T, strict=True))
    for place in [background, *range(background)] if as_ratings else [background]:
        for end, limit in zip(("low", "high"), limits, strict=False):
            columns.append((f"{names[place]}_{end}", limit[:, place]))
    table = pd.DataFrame(
        np.column_stack([cells for _, cells in columns]), columns=[name for name, _ in columns]
    )
    return table.round(_decimals(labels)) if as_ratings else table


def _named(estimator: Any, X: Array) -> Array | pd.DataFrame:
    """Return X with the features' names, or scikit-learn would warn that they are missing."""
    names = feature_schema_of(estimator).names
    if names and not estimator.abilities.takes_raw_inputs:
        return pd.DataFrame(X, columns=names)
    return X


def _decimals(labels: LabelSchema) -> int:
    """Return four, or as many as the ends of the scale have, so that rounding takes no rating off
    it.
    """
    ends = np.ravel(labels.label_scales or labels.scale or (labels.whole or 1,))
    return max(4, *(len(np.format_float_positional(end).partition(".")[2]) for end in ends))
