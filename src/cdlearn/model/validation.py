"""How one model does on rows that it was not trained on, label by label."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from cdlearn._utils.types import Array
from cdlearn.datasets.dataset import Dataset
from cdlearn.errors import InputError
from cdlearn.features.matrix import indicator_names
from cdlearn.model.storage import SavedModel
from cdlearn.selection.splits import Split
from cdlearn.selection.visibility import truth

LEVEL = 0.9
_FEWEST_ANCHORS = 5  # to score in rating points
MOST_SHUFFLED = 60
_SHUFFLED_ROWS = 300


class Values(NamedTuple):
    """Each is (rows, outputs)."""

    rows: Array
    true: Array
    predicted: Array
    constant: Array


@dataclass(frozen=True)
class HeldOut:
    data: Dataset  # with gaps filled from the training rows
    split: Split
    model: SavedModel
    training_mean: SavedModel

    @cached_property
    def truth(self) -> Array:
        return truth(self.data)

    @cached_property
    def anchors(self) -> Array:
        """The held-out rows whose background is known. Unless all are, all-zero rows would be too many among them."""
        test, background = self.split.test, self.truth[self.split.test, -1]
        return test[background < 1] if np.isnan(background).any() else test

    @cached_property
    def with_distribution(self) -> Array:
        test = self.split.test
        return test if self.data.blank is None else test[~self.data.blank[test]]

    @property
    def is_absolute(self) -> bool:
        """Whether labels are scored in the user's units. Otherwise they are scored as shares."""
        return self.model.has_units and len(self.anchors) >= min(_FEWEST_ANCHORS, len(self.split.test))

    @cached_property
    def labels(self) -> Values:
        rows = self.anchors if self.is_absolute else self.with_distribution
        true = self.model.in_units(self.truth[rows, :-1]) if self.is_absolute else self.data.D[rows]
        return Values(rows, true, *(self._labels(model, self.data.X[rows]) for model in self.models))

    @cached_property
    def background(self) -> Values | None:
        if not len(rows := self.anchors):
            return None
        predictions = (model.concentration(self.data.X[rows])[:, -1:] for model in self.models)
        return Values(rows, self.truth[rows, -1:], *predictions)

    @property
    def models(self) -> tuple[SavedModel, SavedModel]:
        return self.model, self.training_mean

    @cached_property
    def limits(self) -> Array | None:
        """Of [b, mu] on the anchors, (2, rows, labels + 1), if the model can give them."""
        if not (len(self.anchors) and hasattr(self.model.estimator, "concentration_limits")):
            return None
        try:
            return self.model.estimator.concentration_limits(self.data.X[self.anchors], LEVEL)
        except InputError:  # too few anchors
            return None

    def coverage(self) -> Array | None:
        """For each label, and then the background."""
        if self.limits is None:
            return None
        true = self.truth[self.anchors]
        return ((self.limits[0] <= true + 1e-9) & (true <= self.limits[1] + 1e-9)).mean(axis=0)

    def importance(self) -> pd.Series:
        """How much the labels' error grows when a column is shuffled among the held-out rows, largest first."""
        rng = np.random.default_rng(0)
        chosen = rng.permutation(len(self.labels.rows))[:_SHUFFLED_ROWS]
        X, true = self.data.X[self.labels.rows[chosen]], self.labels.true[chosen]
        repeats = max(1, _SHUFFLED_ROWS // len(X))
        before, growth = np.abs(self.labels.predicted[chosen] - true).mean(), {}
        for name, columns in self._candidates().items():
            shuffled = np.tile(X, (repeats, 1))
            shuffled[:, columns] = rng.permutation(shuffled[:, columns])
            growth[name] = np.abs(self._labels(self.model, shuffled) - np.tile(true, (repeats, 1))).mean() - before
        return pd.Series(growth).sort_values(ascending=False, kind="stable")

    def _candidates(self) -> dict[str, list[int]]:
        """The features behind each column. Of very many, those that correlate most with a label in training."""
        data, columns = self.data, dict[str, list[int]]()
        sources = {f: name for name, levels in (data.categories or {}).items() for f in indicator_names(name, levels)}
        sources |= {feature: column.name for column in data.raw_columns for feature in column.feature_names}
        for place, feature in enumerate(data.feature_names or ()):
            columns.setdefault(sources.get(feature, feature), []).append(place)
        if data.X.dtype == object:  # it has the texts or pictures themselves
            return dict(list(columns.items())[-MOST_SHUFFLED:])
        strength = np.abs(correlations(data.X[self.split.train], data.D[self.split.train])).max(axis=1)
        return dict(sorted(columns.items(), key=lambda item: -strength[item[1]].max())[:MOST_SHUFFLED])

    def _labels(self, model: SavedModel, X: Array) -> Array:
        return model.in_units(model.concentration(X)[:, :-1]) if self.is_absolute else model.estimator.predict(X)


def correlations(A: Array, B: Array) -> Array:
    """Pearson's, of each column of A with each of B. A constant column correlates 0."""

    def standardised(values: Array) -> Array:
        spread = values.std(axis=0)
        return (values - values.mean(axis=0)) / np.where(spread > 1e-9 * np.abs(values).max(axis=0), spread, np.inf)

    return standardised(A).T @ standardised(B) / len(A)
