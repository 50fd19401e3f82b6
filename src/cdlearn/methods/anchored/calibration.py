"""Conformal intervals, from a quantile of the anchors' held-out errors.

Each error is measured against the one that was expected of its row.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from cdlearn._utils.arrays import Array
from cdlearn.features.panels import Panels
from cdlearn.methods.gp.gaussian_process import HeldOutFit, UncertaintyFeatures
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
    # Models before format 4 have none of these.
    levels: Array | None = None  # (anchors, labels): the held-out predictions
    usual_raters: Array | None = None  # (labels,)
    disagreement: Array | None = None  # (labels,): one rater's variance over the model's own

    def margins(
        self,
        predicted: Array,
        rows: UncertaintyFeatures,
        level: float,
        joint: bool = False,
        raters: Array | int | None = None,
    ) -> Array:
        """Half the width of each interval, (rows, outputs), for the mean of so many raters."""
        widths = _widths(
            (_width_features(rows, self.features, self.spreads) - self.centre) @ self.weights
        )
        factors = quantiles(self.scores, self.score_weights, self.new_weight, level)
        if joint:
            factors[:-1] = np.maximum(factors[:-1], self._joint_factors(level))
        margins = rows.novelty[:, None] * widths * factors
        if self.levels is not None:
            corrections = by_level(
                predicted[:, :-1], self.levels, self.scores[:, :-1], self.score_weights, level
            )
            # The joint quantile was found without them, so there they may only widen.
            margins[:, :-1] *= np.maximum(corrections, 1) if joint else corrections
        if self.disagreement is not None:
            sizes = self.usual_raters if raters is None else raters
            margins *= _by_panel(self.disagreement, sizes)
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
    held_out: HeldOutFit, errors: Array, anchors: Array, groups: Array | None, panels: Panels | None
) -> Calibration:
    """Learn the intervals' widths.

    All rows' held-out errors shape them. But only the anchors' are true errors, so only they set
    the quantile. The error of a missing rating is NaN.
    """
    rows = held_out.uncertainty_features
    disagreement = None
    if panels is not None:
        disagreement = panels.variances / panels.unexplained(errors[:, :-1])
        errors = errors / _by_panel(disagreement, panels.sizes)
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
        features,
        spreads,
        centre,
        weights,
        scores,
        score_weights,
        new_weight,
        n_groups,
        levels=held_out.predictions[known, :-1],
        usual_raters=panels.usual_sizes if panels else None,
        disagreement=disagreement,
    )


def by_level(predicted: Array, levels: Array, scores: Array, weights: Array, level: float) -> Array:
    """Return a factor for each predicted label, so that intervals hold at every intensity.

    The anchors' scores of all labels are pooled, and cut into thirds by their predicted `levels`.
    A third's factor is its own quantile over that of all, and counts for less if it has few scores.
    """
    is_scored = np.isfinite(scores)
    pooled = (scores / np.maximum(quantiles(scores, weights, 0, level), 1e-12))[is_scored][:, None]
    pooled_weights = np.broadcast_to(weights[:, None], scores.shape)[is_scored]
    pooled_levels = levels[is_scored]
    overall = quantiles(pooled, pooled_weights, 0, level)[0]
    if len(pooled) < 3 * anchors_needed(level) or overall == 0:
        return np.ones_like(predicted)
    centres = []
    factors = []
    for third in np.array_split(np.argsort(pooled_levels, kind="stable"), 3):
        own = quantiles(pooled[third], pooled_weights[third], 0, level)[0]
        trust = len(third) / (len(third) + anchors_needed(level))
        centres.append(np.median(pooled_levels[third]))
        factors.append(1 + trust * (own / overall - 1))
    return np.interp(predicted, centres, factors)


def _by_panel(disagreement: Array, sizes: Any) -> Array:
    """Return how many times the error against an endless panel that against such a one is."""
    of_labels = np.atleast_2d(np.sqrt(1 + disagreement / np.maximum(sizes, 1)))
    return np.column_stack([of_labels, of_labels.mean(axis=1)])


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
