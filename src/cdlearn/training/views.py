"""A data set's splits, what a method may see of each, and the damage that a study does to it."""

import math
from dataclasses import dataclass, replace

import numpy as np

from cdlearn._utils.arrays import (
    Array,
    Scale,
    logical_labels,
    mean_background,
    normalise,
    onto_simplex,
    with_background,
)
from cdlearn._utils.splitting import Split, holdout, k_fold
from cdlearn.datasets.dataset import (
    Dataset,
    blank_marks,
    filled_from,
    known_backgrounds,
    labels_filled_from,
    panels_of,
    twins_among,
)
from cdlearn.errors import InputError
from cdlearn.features.panels import Panels
from cdlearn.training.specification import Anchors

# Seeded splits. Each depends on its own seed alone, so adding seeds changes no earlier one.


def twins_in_own_table(data: Dataset) -> Array | None:
    """Return the groups of twins, unless the set is a public one, which is split as in papers."""
    return None if data.reading is None else twins_among(data)


def seeded_splits(
    data: Dataset, seeds: int, test_fraction: float, by: str | None, folds: int | None = None
) -> list[Split]:
    """Return the splits that all methods share.

    Each seed gives one hold-out or, with `folds`, one cross-validation.

    `by` is rows, groups or given. By default, a file that came split keeps its split, and twins
    in a user's own table stay together.
    """
    if by == "groups" and data.groups is None:
        raise InputError("split is 'groups', but the data set has no group column.")
    if by == "given" and data.test_rows is None:
        raise InputError("split is 'given', but the data set has no split of its own.")
    if by in (None, "given") and data.test_rows is not None:
        return [Split.from_mask(data.test_rows)] * (seeds * (folds or 1))
    groups = data.groups if by == "groups" else None
    if by is None:
        groups = twins_in_own_table(data)
    if folds:
        return [
            split for seed in range(seeds) for split in k_fold(len(data.X), seed, folds, groups)
        ]
    return [holdout(len(data.X), seed, test_fraction, groups) for seed in range(seeds)]


# What a method may see of a data set.

_ANCHOR_STREAM = 1  # each use of a seed has its own random stream, so that none shifts another


@dataclass(frozen=True, eq=False)
class TrainingView:
    """All that a method is given. It has nothing of the test rows, and NaN for no anchor."""

    X: Array
    D: Array
    background: Array
    groups: Array | None
    scale: Scale | None
    # The rows whose ratings are all zero. They have no distribution, so they stand apart.
    blank_X: Array | None = None
    blank_groups: Array | None = None
    has_background: bool = True  # if not, only the label distribution is asked for
    gaps: Array | None = None  # marks the cells of D that are estimates of missing ratings
    votes: Array | None = None
    # In a study of missing degrees: the degrees before they were renormalised, with NaN for those.
    incomplete: Array | None = None
    panels: Panels | None = None  # the raters of its rows, and then of the all-zero rows
    is_logical: bool = False  # D shows only which labels are on, and its rows are to be recovered

    def of_rows(self, rows: Array) -> "TrainingView":
        """Return the view of some rows, for a trial fit. It has no groups."""
        return TrainingView(
            self.X[rows],
            self.D[rows],
            self.background[rows],
            None,
            self.scale,
            self.blank_X,
            votes=None if self.votes is None else self.votes[rows],
            incomplete=None if self.incomplete is None else self.incomplete[rows],
        )

    def with_blank_rows(self) -> "TrainingView":
        """Return the view with its all-zero rows, which get a uniform D and a background of 1."""
        if self.blank_X is None:
            return self
        count = len(self.blank_X)
        n_labels = self.D.shape[1]
        uniform = np.full((count, n_labels), 1 / n_labels)
        return TrainingView(
            np.vstack([self.X, self.blank_X]),
            np.vstack([self.D, uniform]),
            np.r_[self.background, np.ones(count)],
            None if self.groups is None else np.r_[self.groups, self.blank_groups],
            self.scale,
            gaps=None if self.gaps is None else np.pad(self.gaps, [(0, count), (0, 0)]),
            votes=None if self.votes is None else np.pad(self.votes, [(0, count), (0, 0)]),
            incomplete=None if self.incomplete is None else np.vstack([self.incomplete, uniform]),
            panels=self.panels,
        )

    def mean_background(self) -> float:
        """The constant for a method that predicts no background."""
        ones = np.ones(0 if self.blank_X is None else len(self.blank_X))
        return mean_background(np.r_[self.background, ones], self.D.shape[1])


def with_known_background(data: Dataset) -> Dataset:
    """Return the data set with a background.

    Where a set has no background, use the paper's device: hide the last label and let it play that
    part.
    """
    if data.background is not None:
        return data
    if data.D.shape[1] < 3:
        raise InputError(
            "With no background of its own, a data set needs three labels or more: the last is "
            "hidden."
        )
    data = _as_plain_shares(data)
    visible, blank = normalise(data.D[:, :-1])
    background = data.D[:, -1]
    if data.blank is not None:
        blank = blank | data.blank
        background = np.where(data.blank, 1.0, background)
    names = data.label_names and data.label_names[:-1]
    return replace(
        data,
        D=visible,
        background=background,
        blank=blank,
        scale=None,
        label_names=names,
        label_hidden=True,
        agreement=None,
    )


def without_background(data: Dataset) -> Dataset:
    """Return the data set with its distributions alone."""
    return replace(_as_plain_shares(data), background=None, scale=None, whole=None, label_scales=())


def _as_plain_shares(data: Dataset) -> Dataset:
    """Return a set of votes with the shares of those as its labels, for the anchors too."""
    if data.votes is None:
        return data
    shares, has_none = normalise(data.votes)
    is_only_rated = has_none & (known_backgrounds(data) < 1)
    D = np.where(is_only_rated[:, None], data.D, shares)
    return replace(data, D=D, blank=has_none & ~is_only_rated, votes=None)


def truth(data: Dataset) -> Array:
    """Concentration distributions, or label distributions if there is no background.

    NaN where it is unknown, as it is for a row that lacks a rating.
    """
    if data.background is not None:
        true = with_background(data.D, data.background)
    else:
        true = np.where(blank_marks(data)[:, None], np.nan, data.D)
    if data.label_gaps is not None:
        true[data.label_gaps.any(axis=1)] = np.nan
    return true


def training_view(
    data: Dataset, split: Split, seed: int, anchors: Anchors, by_groups: bool = False
) -> TrainingView:
    """Return what a method may see of a split's training rows.

    For one seed, a larger set of anchors holds every smaller one. All-zero rows come on top of
    them.
    """
    data = labels_filled_from(data, split.train)
    is_blank = blank_marks(data)[split.train]
    rows = split.train[~is_blank]
    if data.label_gaps is not None and data.background is None:  # so they cannot be filled anew
        rows = rows[~data.label_gaps[rows].any(axis=1)]
    blank_rows = split.train[is_blank]
    background = np.full(len(rows), np.nan) if data.background is None else data.background[rows]
    if anchors != "all":
        shuffled = np.random.default_rng([seed, _ANCHOR_STREAM]).permutation(len(rows))
        known = shuffled[~np.isnan(background[shuffled])]
        background[known[anchors:]] = np.nan
    X = _features(data, split)

    groups = data.groups if by_groups and data.groups is not None else twins_in_own_table(data)

    def groups_of(some_rows: Array) -> Array | None:
        return None if groups is None else groups[some_rows]

    gaps = None if data.label_gaps is None else data.label_gaps[rows]
    view = TrainingView(X[rows], data.D[rows], background, groups_of(rows), data.scale, gaps=gaps)
    if data.votes is not None:
        # An anchor that is hidden must not show the shares of its ratings either.
        D = np.where(np.isnan(background)[:, None], normalise(data.votes[rows])[0], view.D)
        view = replace(view, D=D, votes=data.votes[rows])
    if data.background is None:
        return replace(view, has_background=False)
    if anchors == "all":  # how far raters differ would hint at hidden ratings
        view = replace(view, panels=panels_of(data, np.r_[rows, blank_rows]))
    if blank_rows.size:
        return replace(view, blank_X=X[blank_rows], blank_groups=groups_of(blank_rows))
    return view


def features_to_predict(data: Dataset, split: Split) -> Array:
    """Return the features of the test rows, with any gaps filled from the training rows."""
    return _features(data, split)[split.test]


def _features(data: Dataset, split: Split) -> Array:
    X = filled_from(data, split.train).X
    # An estimator needs some feature, and a constant says nothing.
    return X if X.shape[1] else np.zeros((len(X), 1))


# Label enhancement: every row is shown with its logical labels, and scored on its distribution.


def all_rows(
    data: Dataset, seeds: int, test_fraction: float, by: str | None, folds: int | None = None
) -> list[Split]:
    """Return for each seed a split that has, on both sides, every row with a known distribution."""
    rows = np.flatnonzero(~np.isnan(truth(data)[:, -1]))
    return [Split(rows, rows)] * seeds


def logical_view(
    data: Dataset, split: Split, seed: int, anchors: Anchors, by_groups: bool = False
) -> TrainingView:
    """Return the features, and a D that is spread evenly over each row's leading labels."""
    is_on = logical_labels(data.D[split.train], "mass")
    return TrainingView(
        _features(data, split)[split.train],
        normalise(is_on.astype(float))[0],
        background=np.full(len(is_on), np.nan),
        groups=None,
        scale=None,
        has_background=False,
        is_logical=True,
    )


# Damage to the training data, for studies of robustness. Test rows are never touched.

# Each use of a seed has its own random stream. The anchors and the paper's noise have 1 and 2.
_NOISE_STREAM = 3
_MISSING_STREAM = 4
_FRACTION_STREAM = 5


@dataclass(frozen=True)
class Damage:
    """What is done to a split's training rows before any method, or its tuning, sees them.

    It depends on the split's number alone, so all methods get the same damaged rows. A higher
    level holds all the damage of a lower one.
    """

    noise: float = 0.0  # the standard deviation of the Gaussian noise on each degree
    missing: float = 0.0  # the chance that a degree is hidden
    fraction: float = 1.0  # the share of the rows that is kept

    @property
    def changes_labels(self) -> bool:
        """Whether the degrees that a method sees differ from the true ones."""
        return bool(self.noise or self.missing)

    def thinned(self, split: Split, seed: int) -> Split:
        """Return the split with a random share of its training rows, and all its test rows."""
        if self.fraction == 1:
            return split
        shuffled = np.random.default_rng([seed, _FRACTION_STREAM]).permutation(split.train)
        count = math.ceil(round(self.fraction * len(shuffled), 6))
        return Split(np.sort(shuffled[:count]), split.test)

    def applied_to(self, view: TrainingView, seed: int) -> TrainingView:
        """Return the view with noisy or incomplete degrees."""
        if not self.changes_labels:
            return view
        D = view.D
        incomplete = None
        if self.noise:
            noise = np.random.default_rng([seed, _NOISE_STREAM]).standard_normal(D.shape)
            D = onto_simplex(D + self.noise * noise)
        if self.missing:
            draws = np.random.default_rng([seed, _MISSING_STREAM]).random(D.shape)
            incomplete = np.where(draws < self.missing, np.nan, D)
            D = normalise(np.nan_to_num(incomplete))[0]
        # Votes would give the clean degrees away, and damaged ones need not fit the scale.
        return replace(view, D=D, incomplete=incomplete, votes=None, scale=None, panels=None)
