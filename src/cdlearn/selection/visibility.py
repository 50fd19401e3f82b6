"""What a method may see of a data set."""

from dataclasses import dataclass, replace

import numpy as np

from cdlearn._utils.simplex import mean_background, normalise, with_background
from cdlearn._utils.types import Array, Scale
from cdlearn.datasets.dataset import (
    Dataset,
    blank_marks,
    filled_from,
    known_backgrounds,
    labels_filled_from,
)
from cdlearn.errors import InputError
from cdlearn.selection.specification import Anchors
from cdlearn.selection.splits import Split, twins_in_own_table

_ANCHOR_STREAM = 1  # each use of a seed has its own random stream, so that none shifts another


@dataclass(frozen=True, eq=False)
class TrainingView:
    """All that a method is given: nothing of the test rows, and NaN for backgrounds that are not
    anchors.
    """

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
    X = filled_from(data, split.train).X
    if not X.shape[1]:  # an estimator needs some feature, and a constant says nothing
        X = np.zeros((len(X), 1))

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
    if blank_rows.size:
        return replace(view, blank_X=X[blank_rows], blank_groups=groups_of(blank_rows))
    return view


def features_to_predict(data: Dataset, split: Split) -> Array:
    """Return the features of the test rows, with any gaps filled from the training rows."""
    return filled_from(data, split.train).X[split.test]
