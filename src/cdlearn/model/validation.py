"""How one model does on rows that it was not trained on, label by label, with intervals."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from cdlearn._utils.arrays import Array, with_background
from cdlearn._utils.splitting import Split
from cdlearn.datasets.dataset import (
    Dataset,
    blank_marks,
    filled_from,
    known_backgrounds,
    label_names,
    naming_columns,
)
from cdlearn.errors import InputError, counted
from cdlearn.features.scaling import standardised
from cdlearn.features.schema import LabelSchema
from cdlearn.methods.references import ridge_predictions
from cdlearn.metrics import DISTRIBUTION_METRICS, METRICS, background_mae, score
from cdlearn.model.folds import Grouping
from cdlearn.model.predictor import Predictor
from cdlearn.training.views import truth

# Scores of held-out predictions, with confidence intervals from the jackknife.
#
# The jackknife leaves out one group at a time: an item, or a whole group. So an interval shows how
# the score would vary with other items like these. It takes the fitted models as given.

CONFIDENCE = 0.95
FEWEST_TO_CORRELATE = 5
_FEWEST_UNITS = 3


class Estimate(NamedTuple):
    """A score with the limits of its confidence interval. Any of them may be NaN."""

    value: float
    low: float
    high: float

    def mapped(self, function: Callable[[Array], Array]) -> "Estimate":
        """Return it after a rising function."""
        return Estimate(*map(float, function(np.array(self))))


UNKNOWN = Estimate(np.nan, np.nan, np.nan)


def mean_of(values: Array, groups: Array) -> Estimate:
    """Estimate a mean."""
    return _jackknife(values[:, None], groups, lambda means: means[..., 0])


def mean_size(sizes: Array, groups: Array) -> Estimate:
    """Estimate the mean of values that are never negative. The interval is found on a log scale."""

    def logarithm(means: Array) -> Array:
        return np.log(np.maximum(means[..., 0], 1e-300))

    with np.errstate(over="ignore"):
        return _jackknife(sizes[:, None], groups, logarithm).mapped(np.exp)


def correlation(first: Array, second: Array, groups: Array) -> Estimate:
    """Estimate Pearson's r. The interval is found for Fisher's z.

    A constant correlates 0. A few rows would correlate by chance, so they give NaN.
    """
    if len(first) < FEWEST_TO_CORRELATE:
        return UNKNOWN
    x, y = standardised(np.column_stack([first, second])).T

    def fishers_z(means: Array) -> Array:
        mean_x, mean_y, xx, yy, xy = means.T
        variances = np.maximum((xx - mean_x**2) * (yy - mean_y**2), 1e-20)
        return np.arctanh(((xy - mean_x * mean_y) / np.sqrt(variances)).clip(-1 + 1e-12, 1 - 1e-12))

    return _jackknife(np.column_stack([x, y, x * x, y * y, x * y]), groups, fishers_z).mapped(
        np.tanh
    )


def _jackknife(terms: Array, groups: Array, score: Callable[[Array], Array]) -> Estimate:
    """`score` is a function of the means of the terms, which have a row for each item."""
    if not len(terms):
        return UNKNOWN
    value = float(score(terms.mean(axis=0)))
    numbers = np.unique(groups, return_inverse=True)[1]
    sizes = np.bincount(numbers)
    if len(sizes) < _FEWEST_UNITS:
        return Estimate(value, np.nan, np.nan)
    sums = np.column_stack([np.bincount(numbers, term) for term in terms.T])
    without_each = score((sums.sum(axis=0) - sums) / (len(terms) - sizes)[:, None])
    standard_error = np.sqrt((len(sizes) - 1) * without_each.var())
    margin = float(stdtrit(len(sizes) - 1, (1 + CONFIDENCE) / 2) * standard_error)
    return Estimate(value, value - margin, value + margin)


# How well one label is predicted, beside the yardsticks, and the verdict on it.

BETTER = "better than the mean"
NO_BETTER = "no better than the mean"
TOO_FEW = "too few items to tell"
FEW_ITEMS = 30
_FEWEST_ITEMS = 8  # for any other verdict
_LEAST_GAIN = 0.01  # of the training mean's squared error
_USEFUL_CORRELATION = 0.5
_STRONG_CORRELATION = 0.7


class HeldOutValues(NamedTuple):
    """The truth and the predictions for some held-out rows.

    The arrays have a row for each, and a column for each output. The truth is NaN where it is
    unknown.
    """

    rows: Array
    true: Array
    predicted: Array
    training_mean: Array


def label_scores(
    values: HeldOutValues, column: int, groups: Array, ridge: Array | None = None
) -> dict[str, Any]:
    """Score one column on the rows where its truth is known. `groups` has each row's group."""
    is_known = np.isfinite(values.true[:, column])
    true, predicted, constant = (part[is_known, column] for part in values[1:])
    groups = groups[is_known]
    squared = (predicted - true) ** 2
    estimates = {
        "correlation": correlation(predicted, true, groups),
        "mae": mean_size(np.abs(predicted - true), groups),
        "rmse": mean_size(squared, groups).mapped(np.sqrt),
    }
    scores: dict[str, Any] = {"n": len(true)}
    for name, estimate in estimates.items():
        scores |= {name: estimate.value, f"{name}_low": estimate.low, f"{name}_high": estimate.high}
    scores |= _errors_of("training_mean", constant - true, groups)
    if ridge is not None:
        scores["ridge_correlation"] = correlation(ridge[is_known, column], true, groups).value
        scores |= _errors_of("ridge", ridge[is_known, column] - true, groups)
    scores["spread"] = predicted.std() / true.std() if len(true) and true.std() > 1e-12 else np.nan
    gain = mean_of((1 - _LEAST_GAIN) * (constant - true) ** 2 - squared, groups)
    scores["verdict"] = _verdict(gain, estimates["correlation"], groups)
    return scores


def _errors_of(name: str, errors: Array, groups: Array) -> dict[str, float]:
    return {
        f"{name}_mae": mean_size(np.abs(errors), groups).value,
        f"{name}_rmse": mean_size(errors**2, groups).value ** 0.5,
    }


def _verdict(gain: Estimate, r: Estimate, groups: Array) -> str:
    """A model is no better only if there were items enough to show a useful one."""
    if r.low > _STRONG_CORRELATION and gain.value > 0:  # which even a few items can show
        return BETTER
    if len(groups) < _FEWEST_ITEMS or np.isnan(gain.low):
        return TOO_FEW
    # With few anchors, a model may beat the mean by its level alone. That is no skill.
    if gain.low > 1e-20 and r.value > 0:
        return BETTER
    if len(groups) < FEW_ITEMS or r.high > _USEFUL_CORRELATION:
        return TOO_FEW
    return NO_BETTER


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
        cls,
        split: Split,
        X: Array,
        predictor: Predictor,
        training_mean: Predictor,
        raters: Array | None,
    ) -> "Fold":
        """Predict the held-out rows, whose features are X, with limits for their own panels."""
        try:
            concentrations, *limits = predictor.with_limits(X, LEVEL, raters=raters)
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
    of_unrated: Array | None = None  # [b, mu] of the unrated items, each by one of the folds' fits
    # Where columns stand beside texts or pictures: what each kind predicts without the other.
    alone: Mapping[str, Array] = field(default_factory=dict)

    @property
    def scores(self) -> pd.DataFrame:
        """A row for each label, and one for the background if it is known.

        `correlation`, `mae` and `rmse` each have the limits `_low` and `_high` of a 95% confidence
        interval. Beside them stand the scores of the `training_mean_` and of `ridge_` regression,
        the predictions' `spread` as a share of the truth's, and the `verdict`. Where they are
        known, it has the raters' `ceiling` for the correlation and the `coverage` of 90% intervals.
        Where columns stand beside texts or pictures, `columns_alone_` scores a straight line
        through those, and `encoder_alone_` the same method without them.
        """
        return self._scores.copy()

    @property
    def predictions(self) -> pd.DataFrame:
        """A row for each held-out item: its id, any text, its fold, and each LABEL and LABEL_true.

        The truth is NaN where it is unknown.
        """
        folds = np.concatenate(
            [np.full(len(fold.split.test), number) for number, fold in enumerate(self.folds)]
        )
        columns = [(one.name, one.to_numpy()[self.rows]) for one in naming_columns(self.data)]
        columns.append(("fold", folds[self._order]))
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
        """A row for each usual metric, with the `model`'s value and the `training_mean`'s."""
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
    def group_numbers(self) -> Array:
        """For each row of the data set, the number of its group, or one of its own."""
        return self.grouping.numbers(len(self.data.X))

    def __repr__(self) -> str:
        return (
            f"<Validation: {self.scheme}, {counted(len(self.labels.rows), 'row')}, in {self.unit}>"
        )

    @cached_property
    def _scores(self) -> pd.DataFrame:
        values = self.labels
        groups = self.group_numbers[values.rows]
        ridge = self.ridge[values.rows]
        scores = pd.DataFrame(
            {"label": name} | label_scores(values, column, groups, ridge)
            for column, name in enumerate(label_names(self.data))
        )
        for name, predicted in self.alone.items():
            rival = values._replace(predicted=predicted)
            own = pd.DataFrame(label_scores(rival, column, groups) for column in scores.index)
            scores[[f"{name}_correlation", f"{name}_rmse"]] = own[["correlation", "rmse"]]
        if self.data.agreement is not None and self.is_absolute:
            scores["ceiling"] = np.sqrt(self.data.agreement)
        if self.hits is not None:
            scores["coverage"] = pd.DataFrame(self.hits).mean()
        # The background of one label is that label again.
        if self.background and len(scores) > 1:
            last = label_scores(self.background, 0, self.group_numbers[self.background.rows])
            if not np.isnan(self.background_coverage):
                last["coverage"] = self.background_coverage
            scores = pd.concat([scores, pd.DataFrame([{"label": "background"} | last])])
        return scores.reset_index(drop=True)

    @cached_property
    def ridge(self) -> Array:
        """Ridge's prediction of each held-out row, from the known labels of the fold's others."""
        true = self._true_labels
        predictions = np.full_like(true, np.nan)
        for fold in self.folds:
            train, test = fold.split
            X = filled_from(self.data, train).X
            groups = self.group_numbers[train]
            predictions[test] = ridge_predictions(X[train], true[train], groups, X[test])
        n_labels = true.shape[1]
        ends = np.repeat([[0.0], [1.0]], n_labels, axis=1)
        return predictions.clip(*(self.units.in_units(ends) if self.is_absolute else ends))

    @cached_property
    def _order(self) -> Array:
        return np.concatenate([fold.split.test for fold in self.folds]).argsort()

    def _pooled(self, name: str) -> Array:
        """Return what the folds hold under this name, in the order of `rows`."""
        return np.concatenate([getattr(fold, name) for fold in self.folds])[self._order]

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
