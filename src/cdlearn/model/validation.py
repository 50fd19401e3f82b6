"""How one model does on rows that it was not trained on, label by label."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cdlearn._utils.types import Array
from cdlearn.datasets.dataset import Dataset, label_names
from cdlearn.errors import InputError, counted
from cdlearn.features.schema import indicator_names
from cdlearn.methods.base import label_schema_of
from cdlearn.metrics import DISTRIBUTION_METRICS, METRICS, background_mae, score
from cdlearn.model import answers
from cdlearn.selection.splits import Split
from cdlearn.selection.visibility import truth

LEVEL = 0.9
MOST_SHUFFLED = 60
_FEWEST_ANCHORS = 5  # to score in rating points
_FEWEST_TO_CORRELATE = 5
_SHUFFLED_ROWS = 300


class HeldOutValues(NamedTuple):
    """The truth and the predictions for some held-out rows.

    The arrays have the shape (rows, outputs).
    """

    rows: Array
    true: Array
    predicted: Array
    training_mean: Array


@dataclass(frozen=True, repr=False)
class Validation:
    """A model's predictions for held-out rows, beside those of the training mean."""

    data: Dataset  # with its gaps filled from the training rows
    split: Split
    estimator: Any  # fitted on the split's training rows
    training_mean: Any

    @property
    def scores(self) -> pd.DataFrame:
        """A row for each label and the background: the mean absolute error, the training mean's,
        and Pearson's r.

        Where they are known, it also has the raters' `ceiling` for r and the `coverage` of 90%
        intervals.
        """
        scores = _scores_by_output(self.labels, label_names(self.data))
        if self.data.agreement is not None and self.is_absolute:
            scores["ceiling"] = np.sqrt(self.data.agreement)
        if self.background:
            scores = pd.concat(
                [scores, _scores_by_output(self.background, ["background"])], ignore_index=True
            )
        if (coverage := self.coverage()) is not None:
            if not self.is_absolute:  # the labels' intervals are not for shares
                coverage[:-1] = np.nan
            scores["coverage"] = coverage
        return scores

    @property
    def predictions(self) -> pd.DataFrame:
        """A row for each item that was scored: its id, its fold, and LABEL and LABEL_true for each
        label.
        """
        values = self.labels
        data = self.data
        if data.ids is not None:
            columns = [(data.id_column or "id", data.ids[values.rows])]
        else:
            columns = [
                ("row", values.rows if data.row_numbers is None else data.row_numbers[values.rows])
            ]
        columns.append(("fold", np.zeros(len(values.rows), dtype=int)))
        for name, predicted, true in zip(
            label_names(data), values.predicted.T, values.true.T, strict=True
        ):
            columns += [(name, predicted), (f"{name}_true", true)]
        return pd.concat([pd.Series(cells, name=name) for name, cells in columns], axis=1)

    @property
    def metrics(self) -> pd.DataFrame:
        """A row for each of the field's usual metrics, with the `model`'s value and the
        `training_mean`'s.
        """
        values = self.distributions
        metrics = METRICS if self.knows_every_background else DISTRIBUTION_METRICS
        ours = score(values.true, values.predicted, metrics)
        baseline = score(values.true, values.training_mean, metrics)
        if not self.knows_every_background and (known := self.background):
            ours["background_mae"] = background_mae(known.true, known.predicted)
            baseline["background_mae"] = background_mae(known.true, known.training_mean)
        return pd.DataFrame(
            {"metric": ours.keys(), "model": ours.values(), "training_mean": baseline.values()}
        )

    @property
    def unit(self) -> str:
        """What the labels are scored in, in words."""
        labels = label_schema_of(self.estimator)
        if not self.is_absolute:
            return "shares"
        return "rating points" if labels.scale else f"parts of {labels.whole:g}"

    @cached_property
    def truth(self) -> Array:
        """The concentration distribution of every row, with NaN where its background is unknown."""
        return truth(self.data)

    @cached_property
    def anchors(self) -> Array:
        """The held-out rows whose background is known.

        Unless all are, all-zero rows would be too many among them.
        """
        background = self.truth[self.split.test, -1]
        if np.isnan(background).any():
            return self.split.test[background < 1]
        return self.split.test

    @property
    def knows_every_background(self) -> bool:
        """Whether every held-out row is an anchor."""
        return len(self.anchors) == len(self.split.test)

    @property
    def is_absolute(self) -> bool:
        """Whether labels are scored in the user's units. Otherwise they are scored as shares."""
        has_enough_anchors = self.knows_every_background or len(self.anchors) >= _FEWEST_ANCHORS
        return label_schema_of(self.estimator).has_units and has_enough_anchors

    @cached_property
    def labels(self) -> HeldOutValues:
        """The labels, in the user's units if `is_absolute`, and else as shares."""
        if not self.is_absolute:
            return self._shares
        rows, *concentrations = self._concentrations
        units = label_schema_of(self.estimator)
        return HeldOutValues(rows, *(units.in_units(values[:, :-1]) for values in concentrations))

    @cached_property
    def background(self) -> HeldOutValues | None:
        """The background of the held-out anchors, if there are any."""
        if not len(self.anchors):
            return None
        rows, *concentrations = self._concentrations
        return HeldOutValues(rows, *(values[:, -1:] for values in concentrations))

    @property
    def distributions(self) -> HeldOutValues:
        """Concentration distributions if every background is known, and else label
        distributions.
        """
        return self._concentrations if self.knows_every_background else self._shares

    @cached_property
    def limits(self) -> Array | None:
        """The limits of [b, mu] on the anchors, of shape (2, rows, labels + 1), if the model can
        give them.
        """
        if not len(self.anchors):
            return None
        try:
            return answers.limits(self.estimator, self.data.X[self.anchors], LEVEL)
        except InputError:  # the method gives none, or had too few anchors
            return None

    def coverage(self) -> Array | None:
        """Return the share of the anchors that lie within their interval: for each label, and then
        the background.
        """
        if self.limits is None:
            return None
        lower, upper = self.limits
        true = self.truth[self.anchors]
        return ((lower <= true + 1e-9) & (true <= upper + 1e-9)).mean(axis=0)

    def importance(self) -> pd.Series:
        """Return how much the labels' error grows when a column is shuffled among the held-out
        rows, largest first.
        """
        rng = np.random.default_rng(0)
        chosen = rng.permutation(len(self.labels.rows))[:_SHUFFLED_ROWS]
        X = self.data.X[self.labels.rows[chosen]]
        true = self.labels.true[chosen]
        unshuffled_error = np.abs(self.labels.predicted[chosen] - true).mean()
        repeats = max(1, _SHUFFLED_ROWS // len(X))
        growth = {}
        for name, features in self._columns_to_shuffle().items():
            shuffled = np.tile(X, (repeats, 1))
            shuffled[:, features] = rng.permutation(shuffled[:, features])
            error = np.abs(self._predict_labels(shuffled) - np.tile(true, (repeats, 1))).mean()
            growth[name] = error - unshuffled_error
        return pd.Series(growth).sort_values(ascending=False, kind="stable")

    def __repr__(self) -> str:
        return f"<Validation on {counted(len(self.labels.rows), 'held-out row')}, in {self.unit}>"

    @cached_property
    def _concentrations(self) -> HeldOutValues:
        rows = self.anchors
        predicted = answers.concentrations(self.estimator, self.data.X[rows])
        baseline = answers.concentrations(self.training_mean, np.zeros((len(rows), 1)))
        return HeldOutValues(rows, self.truth[rows], predicted, baseline)

    @cached_property
    def _shares(self) -> HeldOutValues:
        rows = self.split.test
        if self.data.blank is not None:
            rows = rows[~self.data.blank[rows]]
        predicted = answers.label_distributions(self.estimator, self.data.X[rows])
        baseline = answers.label_distributions(self.training_mean, np.zeros((len(rows), 1)))
        return HeldOutValues(rows, self.data.D[rows], predicted, baseline)

    def _predict_labels(self, X: Array) -> Array:
        if not self.is_absolute:
            return answers.label_distributions(self.estimator, X)
        return label_schema_of(self.estimator).in_units(
            answers.concentrations(self.estimator, X)[:, :-1]
        )

    def _columns_to_shuffle(self) -> dict[str, list[int]]:
        """Return the features behind each column.

        Of very many, those that correlate most with a label in training.
        """
        data = self.data
        column_of = {feature: raw.name for raw in data.raw_columns for feature in raw.feature_names}
        for name, levels in (data.categories or {}).items():
            column_of |= dict.fromkeys(indicator_names(name, levels), name)
        features_of = defaultdict(list)
        for place, feature in enumerate(
            data.feature_names or [f"x{n + 1}" for n in range(data.X.shape[1])]
        ):
            features_of[column_of.get(feature, feature)].append(place)
        if self.estimator.abilities.takes_raw_inputs:  # texts have no correlation, and come last
            names = list(features_of)[-MOST_SHUFFLED:]
        else:
            strength = np.abs(correlations(data.X[self.split.train], data.D[self.split.train])).max(
                axis=1
            )
            names = sorted(features_of, key=lambda name: -strength[features_of[name]].max())[
                :MOST_SHUFFLED
            ]
        return {name: features_of[name] for name in names}


def correlation_of(predicted: Array, true: Array) -> Array:
    """Return Pearson's r for each column.

    A few rows would give a high one by chance, so they give NaN.
    """
    if len(true) < _FEWEST_TO_CORRELATE:
        return np.full(true.shape[1], np.nan)
    return correlations(predicted, true).diagonal()


def correlations(A: Array, B: Array) -> Array:
    """Return Pearson's r of each column of A with each of B. A constant column correlates 0."""

    def standardised(values: Array) -> Array:
        spread = values.std(axis=0)
        return (values - values.mean(axis=0)) / np.where(
            spread > 1e-9 * np.abs(values).max(axis=0), spread, np.inf
        )

    return standardised(A).T @ standardised(B) / len(A)


def _scores_by_output(values: HeldOutValues, names: list[str]) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "label": names,
            "error": np.abs(values.predicted - values.true).mean(axis=0),
            "training_mean_error": np.abs(values.training_mean - values.true).mean(axis=0),
            "correlation": correlation_of(values.predicted, values.true),
        }
    )
