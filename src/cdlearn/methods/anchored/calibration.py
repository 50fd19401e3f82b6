"""Conformal intervals, from a quantile of the anchors' held-out errors.

Each error is measured against the one that was expected of its row.
"""

import math
from typing import NamedTuple

import numpy as np

from cdlearn._utils.arrays import Array
from cdlearn.methods.gp.gaussian_process import UncertaintyFeatures
from cdlearn.methods.gp.kernel_ridge import KernelShape, RidgeFit, fit_on_basis

FEWEST_ANCHORS = 3  # for an interval of any level
_FOLDS = 10
_MAIN_FEATURES = 30
_LEAST_WIDTH = 0.3  # as a share of the mean width


def anchors_needed(level: float) -> int:
    """Return how many anchors an interval of this level takes: 20 for 0.9."""
    return math.ceil(2 / (1 - level) - 1e-9)


def groups_needed(level: float) -> int:
    """Return how many groups an interval for a new group takes: 9 for 0.9.

    A new group is the worst of n + 1 with a chance of 1 / (n + 1), which no width can allow for.
    """
    return math.ceil(level / (1 - level) - 1e-9)


def anchor_folds(anchors: Array, groups: Array | None) -> list[Array]:
    """The anchors that teach the imputation, dealt into folds, with each group in one fold."""
    rows = np.flatnonzero(anchors < 1)
    units = (
        np.arange(len(rows)) if groups is None else np.unique(groups[rows], return_inverse=True)[1]
    )
    units = units if units.any() else np.arange(len(rows))
    return [rows[units % _FOLDS == fold] for fold in range(min(_FOLDS, units.max() + 1))]


class Calibration(NamedTuple):
    """What turns a row's prediction into its intervals.

    A row's expected error is its novelty, times a regression on its prediction and on the main
    features.
    """

    features: Array
    spreads: Array
    centre: Array
    weights: Array
    scores: Array  # (anchors, outputs): each error over the expected one, or NaN for a gap
    score_weights: Array
    new_weight: float
    n_groups: int  # that have an anchor, or 0 without groups

    def margins(self, rows: UncertaintyFeatures, level: float, joint: bool = False) -> Array:
        """Half the width of each interval, (rows, outputs)."""
        widths = _widths(
            (_width_features(rows, self.features, self.spreads) - self.centre) @ self.weights
        )
        factors = quantiles(self.scores, self.score_weights, self.new_weight, level)
        if joint:
            factors[:-1] = np.maximum(factors[:-1], self._joint_factors(level))
        margins = rows.novelty[:, None] * widths * factors
        # Few rows may have all their ratings. The labels' errors add up to the background's.
        if np.isfinite(self.scores[:, -1]).sum() < anchors_needed(level):
            margins[:, -1] = margins[:, :-1].sum(axis=1)
        return margins

    def _joint_factors(self, level: float) -> Array:
        """Take the quantile of each row's worst score, with each label's in its own unit."""
        scores = self.scores[:, :-1]
        units = np.maximum(np.nanmean(scores, axis=0), 1e-12)
        worst = np.fmax.reduce(scores / units, axis=1, keepdims=True)
        # The worst of fewer labels is smaller. This undoes that if their errors are independent,
        # and errs on the wide side if they are not.
        level **= np.isfinite(scores).mean()
        return units * quantiles(worst, self.score_weights, self.new_weight, level)


def calibrate(
    rows: UncertaintyFeatures, errors: Array, anchors: Array, groups: Array | None
) -> Calibration:
    """Learn the intervals' widths.

    All rows' held-out errors shape them. But only the anchors' are true errors, so only they set
    the quantile. The error of a missing rating is NaN.
    """
    spreads = rows.points.std(axis=0)
    features = np.argsort(-spreads, kind="stable")[:_MAIN_FEATURES]
    spreads = np.maximum(spreads[features], 1e-12)
    regressors = _width_features(rows, features, spreads)
    sizes = np.abs(errors) / rows.novelty[:, None]
    centre = regressors.mean(axis=0)
    is_observed = np.isfinite(sizes)
    usual_sizes = np.nansum(sizes, axis=0) / np.maximum(is_observed.sum(axis=0), 1)
    weights, widths = _fit_widths(
        regressors - centre, np.where(is_observed, sizes, usual_sizes), groups
    )

    known = ~np.isnan(anchors)
    is_blank = anchors == 1
    # The kernel was fitted to these same rows, which flatters their errors. This is Akaike's
    # correction for that.
    scores = (sizes / widths)[known] * math.sqrt(1 + 2 * len(KernelShape._fields) / len(sizes))
    # An anchor stands for many rows. All-zero rows are all known, so each stands only for itself.
    score_weights = np.where(is_blank, 1, (~is_blank).sum() / max((known & ~is_blank).sum(), 1))[
        known
    ]
    # A row with a gap has no score for its background, so its labels' mean stands in.
    overall = np.where(np.isnan(scores[:, -1]), np.nanmean(scores, axis=1), scores[:, -1])
    new_weight = _weight_of_new_row(
        overall, score_weights, None if groups is None else groups[known]
    )
    n_groups = 0 if groups is None else len(np.unique(groups[anchors < 1]))
    return Calibration(
        features, spreads, centre, weights, scores, score_weights, new_weight, n_groups
    )


def quantiles(scores: Array, weights: Array, new_weight: float, level: float) -> Array:
    """Return each column's weighted quantile, with a new row counted as the worst of all."""
    order = np.argsort(scores, axis=0)
    counts = np.isfinite(scores).sum(axis=0)  # NaN is sorted last, and has no weight
    sorted_weights = weights[order] * (np.arange(len(scores))[:, None] < counts)
    below = sorted_weights.cumsum(axis=0) < level * (sorted_weights.sum(axis=0) + new_weight) - 1e-9
    places = np.minimum(below.sum(axis=0), counts - 1)
    return np.take_along_axis(scores, order, axis=0)[places, np.arange(scores.shape[1])]


def _width_features(rows: UncertaintyFeatures, features: Array, spreads: Array) -> Array:
    standardised = (rows.points[:, features] / spreads).clip(-3, 3)
    return np.hstack([3 * rows.basis, standardised, np.abs(standardised)])


def _fit_widths(regressors: Array, sizes: Array, groups: Array | None) -> tuple[Array, Array]:
    """Regress the errors' sizes, with for each output the penalty that does best when held out.

    Return the weights, which may be zeros, and each row's width when it is held out.
    """
    relative = sizes / np.maximum(sizes.mean(axis=0), 1e-12) - 1
    candidates = [
        RidgeFit(np.zeros((regressors.shape[1], sizes.shape[1])), held_out_residuals=relative)
    ]
    candidates += [fit_on_basis(regressors, relative, ridge, groups) for ridge in (3000, 300, 30)]
    weights = np.array([candidate.weights for candidate in candidates])
    residuals = np.array([candidate.held_out_residuals for candidate in candidates])
    best = (residuals**2).sum(axis=1).argmin(axis=0)
    outputs = np.arange(sizes.shape[1])
    return weights[best, :, outputs].T, _widths(relative - residuals[best, :, outputs].T)


def _widths(relative: Array) -> Array:
    return np.maximum(1 + relative, _LEAST_WIDTH)


def _weight_of_new_row(scores: Array, weights: Array, groups: Array | None) -> float:
    """Return the weight that a new row has beside the anchors.

    It is that of a typical anchor. A row of a new group counts for more, as far as a group's errors
    move together.
    """
    single = float(weights @ weights / weights.sum())
    if groups is None or (spread := scores.var()) == 0:
        return single
    sums = np.bincount(groups, weights * (scores - np.average(scores, weights=weights)))
    return max(single, float(sums @ sums / weights.sum() / spread))
