"""A fitted estimator between a table's columns and its units.

The estimator takes arrays and gives shares. All that ties those to a user's table is kept here.
"""

import math
from copy import copy, deepcopy
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from cdlearn._utils.arrays import Array, output_names, with_background
from cdlearn._utils.spelling import option
from cdlearn.datasets.dataset import Dataset, feature_schema, label_schema, raw_inputs
from cdlearn.errors import InputError
from cdlearn.features.scaling import far_cells
from cdlearn.features.schema import FeatureSchema, LabelSchema, RawColumn
from cdlearn.methods.abilities import Estimator, Method
from cdlearn.methods.adapters.foreign import adapted, unwrapped
from cdlearn.methods.anchored.base import AnchoredEstimator
from cdlearn.methods.base import DistributionEstimator
from cdlearn.training.views import TrainingView


@dataclass(frozen=True)
class Predictor:
    """An estimator, with the columns behind its features and the units behind its labels."""

    estimator: Estimator
    features: FeatureSchema
    labels: LabelSchema

    @classmethod
    def of(cls, fitted: Method) -> Self:
        """Take a fitted estimator by itself, which knows at most its columns' names and a scale."""
        estimator = adapted(fitted)
        features = FeatureSchema(names=list(getattr(estimator, "feature_names_in_", ())))
        if estimator.abilities.takes_raw_inputs:
            features = replace(features, raw_columns=[_trained_column(estimator)])
        labels = (
            fitted.units
            if isinstance(fitted, AnchoredEstimator)
            else getattr(fitted, "_units", None)
        )
        return cls(
            estimator,
            features,
            replace(labels or LabelSchema(), names=estimator.label_names_ or ()),
        )

    @classmethod
    def on_table(cls, estimator: Estimator, data: Dataset, rows: Array, view: TrainingView) -> Self:
        """Take an adapted estimator that was fitted on the view of these rows of a data set."""
        features = replace(
            feature_schema(data, rows),
            has_no_features=not data.X.shape[1] and not estimator.abilities.takes_raw_inputs,
        )
        if estimator.abilities.takes_raw_inputs:
            # Any encoder that it has trained need not be the one that made the data's embeddings.
            column = _trained_column(estimator)._replace(name=data.raw_columns[0].name)
            features = features.with_raw_columns([column])
        labels = label_schema(data, view.mean_background(), view.has_background)
        if isinstance(estimator, AnchoredEstimator) and estimator.scale is not None:
            labels = replace(labels, scale=estimator.units.scale, whole=None)
        estimator.label_names_ = list(labels.names) or None
        if estimator.abilities.takes_raw_inputs:
            unwrapped(estimator).column_ = features.raw_columns[0]._asdict()
        if features.names:
            estimator.feature_names_in_ = np.array(features.names, dtype=object)
        return cls(estimator, features, labels)

    def copy_of_estimator(self) -> Any:
        """Return the estimator for use by itself. Any ratings that it gives are in these units."""
        estimator = deepcopy(unwrapped(self.estimator))
        if isinstance(estimator, DistributionEstimator):
            estimator._units = self.labels
        return estimator

    def with_moved_encoder(self, encoder: str) -> Self:
        """Return it for an estimator whose own encoder's files are now elsewhere."""
        moved = copy(self.estimator)
        unwrapped(moved).column_ = unwrapped(moved).column_ | {"encoder": encoder}
        return replace(self, estimator=moved)

    @property
    def background_source(self) -> str:
        """What set the background's level: anchors, prior, scale or assumption."""
        return getattr(unwrapped(self.estimator), "background_source_", "anchors")

    @property
    def knows_its_level(self) -> bool:
        """Whether anchors or a prior set the background's level, which ratings depend on."""
        abilities = self.estimator.abilities
        if abilities.gives_background:
            return abilities.takes_backgrounds and self.background_source in ("anchors", "prior")
        return not math.isclose(self._constant_background, 1 / (self.estimator.n_labels_ + 1))

    @property
    def usual_units(self) -> str:
        """The units of its answers: "ratings" if it can give those, and else "shares"."""
        has_units = self.labels.has_units and self.labels.has_background
        return "ratings" if has_units and self.knows_its_level else "shares"

    def refuse_ratings_of_no_level(self) -> None:
        """Raise if ratings would be made up. Shares say nothing of how strong an item is."""
        if not self.knows_its_level:
            raise InputError(
                "This model learned from no anchors and had no prior, so it gives shares and no "
                f"ratings. Fit the default method with some rated items ({option('anchors')}), or "
                f"with their mean background ({option('prior')})."
            )

    @property
    def usual_raters(self) -> Array | None:
        """The size of panel that each label's intervals hold for, if the raters were known."""
        return getattr(unwrapped(self.estimator), "usual_raters", None)

    def inputs_of(self, data: Dataset) -> Array:
        """Return what the estimator takes of a data set that has no gaps."""
        return raw_inputs(data) if self.estimator.abilities.takes_raw_inputs else data.X

    def shares(self, X: Array) -> Array:
        """Return the predicted label distributions, of shape (rows, labels)."""
        return np.asarray(self.estimator.predict(self._named(X)))

    def concentrations(self, X: Array) -> Array:
        """Return [b, mu] for each row. Without a predicted background, all rows get the same."""
        if not self.labels.has_background:
            return with_background(self.shares(X), 0.0)
        if self.estimator.abilities.gives_background:
            return np.asarray(self.estimator.predict_concentration(self._named(X)))
        return with_background(self.shares(X), self._constant_background)

    def with_limits(
        self,
        X: Array,
        level: float,
        of_labels: bool = False,
        joint: bool = False,
        raters: Array | int | None = None,
    ) -> Array:
        """Return [b, mu], and then its lower and upper limits, of shape (3, rows, labels + 1)."""
        if not self.estimator.abilities.gives_intervals:
            raise InputError(
                f"{type(unwrapped(self.estimator)).__name__} gives no intervals. AnchoredCDL does."
            )
        return self.estimator._concentration_with_limits(
            self._named(X), level, of_labels, joint, raters
        )

    def table(
        self,
        X: Array,
        as_ratings: bool,
        level: float | None,
        joint: bool = False,
        raters: int | None = None,
    ) -> pd.DataFrame:
        """Return a column for each label and the background and, with a `level`, their limits."""
        if not self.labels.has_background and (as_ratings or level is not None):
            raise InputError(
                "This model comes from the standard protocol, so it gives no ratings and no "
                "intervals."
            )
        if level is None:
            return table_of(self.labels, self.concentrations(X)[None], as_ratings)
        return table_of(
            self.labels, self.with_limits(X, level, as_ratings, joint, raters), as_ratings
        )

    def far_features(self, X: Array) -> Array:
        """Mark the values that lie far outside the training range.

        Embeddings are cut off: of hundreds, some always do.
        """
        if not hasattr(self.estimator, "feature_range_"):
            return np.zeros((len(X), 0), dtype=bool)
        n_others = X.shape[1] - len(self.features.embedding_names)
        return far_cells(X[:, :n_others], self.estimator.feature_range_[:, :n_others])

    @property
    def _constant_background(self) -> float:
        mean = self.labels.mean_background
        return 1 / (self.estimator.n_labels_ + 1) if mean is None else mean

    def _named(self, X: Array) -> Array | pd.DataFrame:
        """Return X with the features' names, or scikit-learn would warn that they are missing."""
        if self.features.names and not self.estimator.abilities.takes_raw_inputs:
            return pd.DataFrame(X, columns=self.features.names)
        return X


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
    return table.round(decimals(labels)) if as_ratings else table


def decimals(labels: LabelSchema) -> int:
    """Return four, or as many as the scale's ends have, so that no rating is rounded off it."""
    ends = np.ravel(labels.label_scales or labels.scale or (labels.whole or 1,))
    return max(4, *(len(np.format_float_positional(end).partition(".")[2]) for end in ends))


def _trained_column(estimator: Estimator) -> RawColumn:
    return RawColumn(**unwrapped(estimator).column_)
