"""What votes say about an item's shares, once their number and the item's features are allowed for.

The votes of an item are taken as draws from its own shares, which scatter around those that its
features predict: a Dirichlet-multinomial model.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from cdlearn._utils.simplex import normalise
from cdlearn._utils.types import Array, Scale
from cdlearn.methods.gp.gaussian_process import GaussianProcessLDL

_STRENGTHS = np.geomspace(0.3, 300, 25)  # of the prior, in votes
_FEWEST_ITEMS = 10  # with votes, for the features to be asked


class VoteShares(NamedTuple):
    """Three estimates of each item's shares, each of shape (rows, labels)."""

    observed: Array  # the expected ones, for an item with no votes
    expected: Array  # from the features, with the item and its group held out
    smoothed: Array  # the posterior mean
    n_votes: Array  # infinite where only shares are known
    doubt: Array  # the posterior variance over the prior's, from 0 to 1


def vote_shares(
    X: Array, votes: Array, groups: Array | None, process: GaussianProcessLDL
) -> VoteShares:
    """Estimate the shares. `votes` holds counts or shares, and `process` is fitted to them."""
    observed, has_none = normalise(votes)
    totals = votes.sum(axis=1)
    are_counts = not (votes % 1).any()
    n_votes = totals if are_counts else np.where(has_none, 0, np.inf)
    usual = (observed[~has_none].sum(axis=0) + 1 / votes.shape[1]) / ((~has_none).sum() + 1)
    observed[has_none] = usual
    expected = np.tile(usual, (len(votes), 1))
    if np.ptp(X, axis=0).any() and (~has_none).sum() >= _FEWEST_ITEMS:
        # An item's shares are the noisier the fewer votes it has, and it weighs less by that much.
        spread = 1 / _prior_strength(votes, expected) if are_counts else 1
        variances = spread + 1 / np.maximum(n_votes, 1e-3)
        noise_factors = variances / np.median(variances[~has_none])
        expected = process._held_out_predictions(X, observed, groups, noise_factors)
    strength = _prior_strength(votes, expected) if are_counts else 1
    doubt = strength / (strength + n_votes)
    observed[has_none] = expected[has_none]
    smoothed = observed + doubt[:, None] * (expected - observed)
    return VoteShares(observed, expected, smoothed, n_votes, doubt)


def _prior_strength(counts: Array, means: Array) -> float:
    """Return the number of votes that the expected shares are worth, by maximum likelihood."""
    totals = counts.sum(axis=1)
    if totals.max() < 2:  # single votes cannot show how far an item's voters agree
        return counts.shape[1]

    def log_likelihood(strength: float) -> float:
        prior = strength * means
        of_labels = (gammaln(counts + prior) - gammaln(prior)).sum()
        return of_labels + (gammaln(strength) - gammaln(strength + totals)).sum()

    return float(max(_STRENGTHS, key=log_likelihood))


def within_scale(shares: Array, scale: Scale | None) -> Array:
    """Draw each row towards equal shares, until it can come from ratings on the scale."""
    if scale is None:
        return shares
    low, high = scale
    lift = np.maximum(low * shares.max(axis=1) - high * shares.min(axis=1), 0) / (high - low)
    return normalise(shares + lift[:, None])[0]
