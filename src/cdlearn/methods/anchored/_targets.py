"""The concentration distributions that the regressor is trained on, and how far they can be
trusted.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from cdlearn._utils.simplex import normalise, with_background
from cdlearn._utils.types import Array, Scale
from cdlearn.methods.anchored import calibration
from cdlearn.methods.anchored._imputation import Imputer
from cdlearn.methods.anchored._vote_link import VoteLink
from cdlearn.methods.anchored._votes import vote_shares, within_scale
from cdlearn.methods.gp.gaussian_process import FoldCorrection, GaussianProcessLDL

FEWEST_TO_LINK = 4  # anchors with votes. With fewer, ratings are taken to be in proportion
_SAME_SHARE = 0.011  # allowing for shares that were rounded to two decimals


class Imputation(NamedTuple):
    """A way to give every training row its [b, mu]."""

    # From the anchors' backgrounds, with NaN for all other rows and for those that are hidden.
    impute: Callable[[Array], Array]
    link: str  # how votes became ratings: "learned", "exact" or "assumed". Empty without votes
    doubt: Array  # how unsure each row's shares are, from 0 to 1


class ItemEstimates(NamedTuple):
    """The training items' own concentration distributions."""

    values: Array
    held_out: Array  # an anchor's, when its fold of anchors is hidden. NaN for other rows
    is_known: Array
    link: str
    doubt: Array

    def margins(self, level: float) -> Array:
        """Half the width of each interval, from the anchors' held-out errors. Their own is 0."""
        rows = np.isfinite(self.held_out[:, 0])
        # Even an item with many votes has an error, since the link has one.
        widths = np.sqrt(self.doubt + self.doubt.mean() + 1e-9)[:, None]
        scores = (np.abs(self.held_out - self.values) / widths)[rows]
        factors = calibration.quantiles(scores, np.ones(len(scores)), 1, level)
        return np.where(self.is_known[:, None], 0, widths * factors)


def from_shares(
    X: Array, D: Array, anchors: Array, scale: Scale | None, prior: float | None
) -> Imputation:
    """Impute only the background, for shares that are the ratings divided by their sum."""
    backgrounds = Imputer(X, D, anchors == 1, scale, prior)
    return Imputation(lambda given: with_background(D, backgrounds(given)), "", np.zeros(len(D)))


def from_votes(
    X: Array,
    D: Array,
    anchors: Array,
    votes: Array,
    groups: Array | None,
    process: GaussianProcessLDL,
    scale: Scale | None,
    prior: float | None,
) -> Imputation:
    """Impute whole ratings.

    For an anchor, D has the shares of its ratings, and not of its votes.
    """
    is_anchor = ~np.isnan(anchors)
    has_votes = votes.sum(axis=1) > 0
    is_linking = is_anchor & has_votes
    can_link = is_linking.sum() >= FEWEST_TO_LINK
    observed = normalise(votes)[0]
    is_exact = can_link and np.abs(observed - D)[is_linking].max() < _SAME_SHARE
    if is_exact and (has_votes | is_anchor).all():
        exact = np.where(is_anchor[:, None], D, within_scale(observed, scale))
        return from_shares(X, exact, anchors, scale, prior)._replace(link="exact")
    shares = vote_shares(X, votes, groups, process)
    if can_link:
        link = VoteLink(X, shares, scale)
        return Imputation(lambda given: link(with_background(D, given)), "learned", shares.doubt)
    assumed = np.where(is_anchor[:, None], D, within_scale(shares.smoothed, scale))
    return from_shares(X, assumed, anchors, scale, prior)._replace(
        link="assumed", doubt=shares.doubt
    )


def hide_each_fold(
    imputation: Imputation, targets: Array, anchors: Array, groups: Array | None
) -> tuple[list[FoldCorrection], ItemEstimates]:
    """Impute again without each fold of anchors.

    An anchor shapes the targets of all rows, so its own error is honest only once that is undone.
    """
    corrections = []
    held_out = np.full_like(targets, np.nan)
    is_known = ~np.isnan(anchors)
    if not is_known.all() and (anchors < 1).sum() >= calibration.FEWEST_ANCHORS:
        for fold in calibration.anchor_folds(anchors, groups):
            other_anchors = anchors.copy()
            other_anchors[fold] = np.nan
            again = imputation.impute(other_anchors)
            held_out[fold] = again[fold]
            corrections.append(FoldCorrection(fold, partial(np.take, again - targets, axis=0)))
    if imputation.link == "assumed":  # the anchors' shares are their ratings', so errors look small
        held_out[:] = np.nan
    return corrections, ItemEstimates(
        targets, held_out, is_known, imputation.link, imputation.doubt
    )
