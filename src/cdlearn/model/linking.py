"""Link an estimator that was fitted on a data set's arrays with the table that those came from."""

from dataclasses import replace
from typing import Any

import numpy as np

import cdlearn
from cdlearn._utils.types import Array
from cdlearn.datasets.dataset import Dataset, feature_schema, label_schema
from cdlearn.methods.base import feature_schema_of, remember_table
from cdlearn.model.card import Origin
from cdlearn.selection.visibility import TrainingView


def link_to_table(estimator: Any, data: Dataset, training_rows: Array, view: TrainingView) -> None:
    """Give the estimator the data set's columns and units, with the means of the rows that it was
    fitted on.
    """
    features = feature_schema(data, training_rows)
    if not data.X.shape[1]:
        features = replace(features, has_no_features=True)
    if estimator.abilities.takes_raw_inputs:
        # The encoder that it has trained need not be the one that made the data set's embeddings.
        for trained in feature_schema_of(estimator).raw_columns:
            features = features.with_raw_columns([trained._replace(name=data.raw_columns[0].name)])
    remember_table(
        estimator, features, label_schema(data, view.mean_background(), view.has_background)
    )


def origin_of(estimator: Any, view: TrainingView, seed: int, method: str | None = None) -> Origin:
    """Return how many rows and anchors the estimator saw."""
    if not estimator.abilities.takes_backgrounds:
        return Origin(method, seed, len(view.X), version=cdlearn.__version__)
    seen = view.with_blank_rows()
    n_anchors = int(np.isfinite(seen.background).sum())
    return Origin(method, seed, len(seen.X), n_anchors, version=cdlearn.__version__)
