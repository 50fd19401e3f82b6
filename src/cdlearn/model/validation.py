"""How one model does on rows that it was not trained on, label by label."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from cdlearn._utils.simplex import with_background
from cdlearn._utils.types import Array
from cdlearn.datasets.dataset import (
    Dataset,
    blank_marks,
    filled_from,
    known_backgrounds,
    label_names,
    naming_column,
)
from cdlearn.errors import InputError, counted
from cdlearn.features.schema import LabelSchema
from cdlearn.methods.direct_ridge import ridge_predictions
from cdlearn.metrics import DISTRIBUTION_METRICS, METRICS, background_mae, score
from cdlearn.model.label_scores import HeldOutValues, label_scores
from cdlearn.model.predictor import Predictor
from cdlearn.selection.folds import Grouping
from cdlearn.selection.splits import Split
from cdlearn.selection.visibility import truth

LEVEL = 0.9
_FEWEST_ANCHORS = 5  # to score in rating points


class Fold(NamedTuple):
    """What one fit predicts for its held-out rows."""

    split: Split
    concentrations: Array
    shares: Array
    mean_concentrations: Array  # the training mean's
    mean_shares: Array
    limits: Array  # of [b, mu], with the shape (rows, 2, labels + 1). NaN if it gives none
    predictor: Predictor | None  # where it is kept

    @classmethod
    def predicted(
        cls, split: Split, X: Array, predictor: Predictor, training_mean: Predictor
    ) -> "Fold":
        """Predict the held-out rows, whose features are X."""
        try:
            concentrations, *limits = predictor.with_limits(X, LEVEL)
        except InputError:  # the method gives none, or had too few anchors
            concentrations = predictor.concentrations(X)
            limits = [np.full_like(concentrations, np.nan)] * 2
        no_features = np.zeros((len(X), 1))
        return cls(
            split,
            concentrations,
            predictor.shares(X),
            training_mean.concentrations(no_features),
            training_mean.shares(no_features),
            np.stack(limits, axis=1),
            predictor,
        )


@dataclass(frozen=True, repr=False)
class Validation:
    """A model's predictions for held-out rows, beside those of the training mean and of ridge."""

    data: Dataset
    grouping: Grouping
    scheme: str  # such as "5-fold cross-validation"
    folds: list[Fold]
    units: LabelSchema  # what the model answers in

    @property
    def scores(self) -> pd.DataFrame:
        """A row for each label, and one for the background if it is known.

        `correlation`, `mae` and `rmse` each have the limits `_low` and `_high` of a 95% confidence
        interval. Beside them stand the scores of the `training_mean_` and of `ridge_` regression,
        the predictions' `spread` as a share of the truth's, and the `verdict`. Where they are
        known, it has the raters' `ceiling` for the correlation and the `coverage` of 90% intervals.
        """
        return self._scores.copy()

    @property
    def predictions(self) -> pd.DataFrame:
        """A row for each held-out item: its id, its fold, and LABEL and LABEL_true for each label.

        The truth is NaN where it is unknown.
        """
        heading, names = naming_column(self.data)
        folds = np.concatenate(
            [np.full(len(fold.split.test), number) for number, fold in enumerate(self.folds)]
        )
        columns = [(heading, names[self.rows]), ("fold", folds[self._order])]
        if self.is_absolute:
            predicted = self.units.in_units(self._pooled("concentrations")[:, :-1])
        else:
            predicted = self._pooled("shares")
        true = self._true_labels[self.rows]
        for place, name in enumerate(label_names(self.data)):
            columns += [(name, predicted[:, place]), (f"{name}_true", true[:, place])]
        return pd.concat([pd.Series(cells, name=name) for name, cells in columns], axis=1)

    @property
    def metrics(self) -> pd.DataFrame:
        """A row for each of the field's usual metrics, with the `model`'s value and the
        `training_mean`'s.
        """
        values = self.distributions
        metrics = METRICS if self.scores_concentrations else DISTRIBUTION_METRICS
        if not len(values.rows):  # every row lacks some rating
            metrics = {}
        ours = score(values.true, values.predicted, metrics)
        baseline = score(values.true, values.training_mean, metrics)
        if "background_spearman" in baseline:  # only the folds' means differ, which orders nothing
            baseline["background_spearman"] = np.nan
        if not self.scores_concentrations and (known := self.background):
            ours["background_mae"] = background_mae(known.true, known.predicted)
            baseline["background_mae"] = background_mae(known.true, known.training_mean)
        return pd.DataFrame(
            {"metric": list(ours), "model": ours.values(), "training_mean": baseline.values()}
        )

    @property
    def unit(self) -> str:
        """What the labels are scored in, in words."""
        if not self.is_absolute:
            return "shares"
        return "rating points" if self.units.scale else f"parts of {self.units.whole:g}"

    @property
    def first_predictor(self) -> Predictor:
        """The first fold's, which is always kept."""
        assert self.folds[0].predictor
        return self.folds[0].predictor

    @cached_property
    def rows(self) -> Array:
        """The rows that were held out, in their order."""
        return np.concatenate([fold.split.test for fold in self.folds])[self._order]

    @cached_property
    def knows_every_background(self) -> bool:
        """Whether every row is an anchor."""
        return not np.isnan(known_backgrounds(self.data)).any()

    @property
    def scores_concentrations(self) -> bool:
        """Whether divergences count the background. Shares of votes are no truth for ratings."""
        return self.knows_every_background or (self.data.votes is not None and self.is_absolute)

    @cached_property
    def is_absolute(self) -> bool:
        """Whether labels are scored in the user's units. Otherwise they are scored as shares."""
        n_anchors = self._is_anchor[self.rows].sum()
        return self.units.has_units and (
            self.knows_every_background or n_anchors >= _FEWEST_ANCHORS
        )

    @cached_property
    def labels(self) -> HeldOutValues:
        """The labels, in the user's units if `is_absolute`, and else as shares."""
        if not self.is_absolute:
            return self._shares
        is_anchor = self._is_anchor[self.rows]
        rows = self.rows[is_anchor]
        predicted, baseline = (
            self.units.in_units(self._pooled(name)[is_anchor, :-1])
            for name in ("concentrations", "mean_concentrations")
        )
        return HeldOutValues(rows, self._true_labels[rows], predicted, baseline)

    @cached_property
    def background(self) -> HeldOutValues | None:
        """The background of the held-out anchors that have all their ratings, if there are any."""
        rows, *concentrations = self._concentrations
        if not len(rows):
            return None
        return HeldOutValues(rows, *(values[:, -1:] for values in concentrations))

    @property
    def distributions(self) -> HeldOutValues:
        """What the divergences are computed on."""
        return self._concentrations if self.scores_concentrations else self._shares

    @cached_property
    def limits(self) -> Array | None:
        """The limits for `labels`, with the shape (rows, 2, labels), if every fit gave some."""
        limits = self._pooled("limits")[self._is_anchor[self.rows]]
        if not self.is_absolute or np.isnan(limits).any():
            return None
        return self.units.in_units(limits[:, :, :-1])

    @cached_property
    def hits(self) -> Array | None:
        """For each cell of `labels`: 1 if its interval holds the truth, 0 if not, NaN for a gap."""
        return None if self.limits is None else _hits(self.labels.true, self.limits)

    @cached_property
    def background_coverage(self) -> float:
        """The share of the true backgrounds that lie within their intervals, or NaN."""
        if self.background is None:
            return np.nan
        limits = self._pooled("limits")[np.isin(self.rows, self.background.rows)]
        return float(_hits(self.background.true, limits[:, :, -1:]).mean())

    @cached_property
    def unit_numbers(self) -> Array:
        """For each row of the data set, the number of its group, or one of its own."""
        return self.grouping.units(len(self.data.X))

    def __repr__(self) -> str:
        return (
            f"<Validation: {self.scheme}, {counted(len(self.labels.rows), 'row')}, in {self.unit}>"
        )

    @cached_property
    def _scores(self) -> pd.DataFrame:
        values = self.labels
        units = self.unit_numbers[values.rows]
        ridge = self.ridge[values.rows]
        scores = pd.DataFrame(
            {"label": name} | label_scores(values, column, units, ridge)
            for column, name in enumerate(label_names(self.data))
        )
        if self.data.agreement is not None and self.is_absolute:
            scores["ceiling"] = np.sqrt(self.data.agreement)
        if self.hits is not None:
            scores["coverage"] = pd.DataFrame(self.hits).mean()
        # The background of one label is that label again.
        if self.background and len(scores) > 1:
            own = label_scores(self.background, 0, self.unit_numbers[self.background.rows])
            if not np.isnan(self.background_coverage):
                own["coverage"] = self.background_coverage
            scores = pd.concat([scores, pd.DataFrame([{"label": "background"} | own])])
        return scores.reset_index(drop=True)

    @cached_property
    def ridge(self) -> Array:
        """Ridge's prediction of each held-out row, from the known labels of the fold's others."""
        true = self._true_labels
        predictions = np.full_like(true, np.nan)
        for fold in self.folds:
            train, test = fold.split
            X = filled_from(self.data, train).X
            units = self.unit_numbers[train]
            predictions[test] = ridge_predictions(X[train], true[train], units, X[test])
        n_labels = true.shape[1]
        ends = np.repeat([[0.0], [1.0]], n_labels, axis=1)
        return predictions.clip(*(self.units.in_units(ends) if self.is_absolute else ends))

    @cached_property
    def _order(self) -> Array:
        return np.concatenate([fold.split.test for fold in self.folds]).argsort()

    def _pooled(self, field: str) -> Array:
        """Return what the folds hold under this name, in the order of `rows`."""
        return np.concatenate([getattr(fold, field) for fold in self.folds])[self._order]

    @cached_property
    def _is_anchor(self) -> Array:
        """Unless every background is known, all-zero rows would be too many among the anchors."""
        return (known_backgrounds(self.data) < 1) | self.knows_every_background

    @cached_property
    def _has_shares(self) -> Array:
        if self.data.votes is None:
            return ~blank_marks(self.data)
        return (self.data.votes.sum(axis=1) > 0) | (known_backgrounds(self.data) < 1)

    @cached_property
    def _true_labels(self) -> Array:
        """Every row's labels as they are scored, with NaN for those that were not observed."""
        data = self.data
        if self.is_absolute:
            concentrations = with_background(data.D, known_backgrounds(data))
            # The way through shares and back leaves noise in the last digits.
            true = self.units.in_units(concentrations[:, :-1]).round(12)
            true[~self._is_anchor] = np.nan
        else:
            true = np.where(self._has_shares[:, None], data.D, np.nan)
        return true if data.label_gaps is None else np.where(data.label_gaps, np.nan, true)

    @cached_property
    def _concentrations(self) -> HeldOutValues:
        true = truth(self.data)[self.rows]
        is_known = self._is_anchor[self.rows] & np.isfinite(true[:, -1])
        parts = self.rows, true, self._pooled("concentrations"), self._pooled("mean_concentrations")
        return HeldOutValues(*(part[is_known] for part in parts))

    @cached_property
    def _shares(self) -> HeldOutValues:
        has_shares = self._has_shares[self.rows]
        parts = (
            self.rows,
            self.data.D[self.rows],
            self._pooled("shares"),
            self._pooled("mean_shares"),
        )
        return HeldOutValues(*(part[has_shares] for part in parts))


def _hits(true: Array, limits: Array) -> Array:
    low, high = limits.swapaxes(0, 1)
    is_within = (low - 1e-9 <= true) & (true <= high + 1e-9)
    return np.where(np.isnan(true + low), np.nan, is_within)
