"""What votes say about an item's shares, and how the anchors turn them into ratings."""

from typing import NamedTuple

import numpy as np
from scipy.special import entr, gammaln

from cdlearn._utils.arrays import Array, Scale, normalise
from cdlearn.features.scaling import standardised
from cdlearn.methods.anchored.imputation import feature_blocks
from cdlearn.methods.gp.gaussian_process import GaussianProcessLDL

# What votes say about an item's shares, once their number and the item's features are allowed for.
#
# The votes of an item are taken as draws from its own shares, which scatter around those that its
# features predict: a Dirichlet-multinomial model.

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


# Learn from the anchors how votes turn into ratings.
#
# People may vote in proportion to what they feel, or only for the strongest label, so no formula
# fits all. One Bayesian linear regression runs over every cell of the anchors instead. Labels share
# most of its slopes, which is how twenty items can be enough.

_MOST_ANCHORS = 300  # more would hardly change the slopes
_ROWS_AT_ONCE = 500
_EVIDENCE_STEPS = 15
_USUAL_VARIANCE = 0.01  # of a weight, where the ratings have a variance of 1
_PRIOR_ROWS = 10  # each label's noise is drawn towards the others' as by so many more anchors


class VoteLink:
    """What the votes and the features say, ready for any set of anchors to turn into ratings."""

    def __init__(self, X: Array, shares: VoteShares, scale: Scale | None) -> None:
        self.scale = scale
        n_rows, self.n_labels = shares.smoothed.shape
        estimates = shares.observed, shares.expected, shares.smoothed
        small = 0.1 / self.n_labels
        curves = [f(values) for values in estimates for f in (np.sqrt, np.asarray)]
        curves += [np.log(values + small) for values in estimates[1:]]
        cells = np.stack(curves, axis=2)
        self._of_cells = standardised(cells.reshape(-1, len(curves))).reshape(cells.shape)
        roots = np.sqrt(np.stack(estimates[1:], axis=2))
        self._of_own_label = (roots - roots.mean(axis=0)) / np.maximum(roots.std(axis=(0, 1)), 1e-9)
        self._sizes = np.sqrt(self.n_labels * shares.smoothed)
        # Where a voter may tick several boxes, the number of votes tells of the intensity too.
        counts = np.log1p(np.where(np.isfinite(shares.n_votes), shares.n_votes, 0))
        entropies = [entr(values).sum(axis=1) for values in estimates[1:]]
        self._of_rows = [
            standardised(counts[:, None]),
            standardised(np.column_stack(entropies)),
            *feature_blocks(X, shares.smoothed, np.empty((n_rows, 0))),
        ]

    def __call__(self, known: Array) -> Array:
        """Return [b, mu] for every row. `known` has the anchors', which are kept, and NaN."""
        is_anchor = ~np.isnan(known[:, -1])
        rows = np.random.default_rng(0).permutation(np.flatnonzero(is_anchor))[:_MOST_ANCHORS]
        centre = known[rows, :-1].mean()
        spread = max(known[rows, :-1].std(), 1e-9)
        weights = _fit(self._design(rows), (known[rows, :-1] - centre) / spread)
        parts = np.array_split(np.arange(len(known)), -(-len(known) // _ROWS_AT_ONCE))
        labels = centre + spread * np.concatenate(
            [np.concatenate(self._design(part), axis=2) @ weights for part in parts]
        )
        if self.scale:
            labels = labels.clip(self.scale[0] / self.scale[1] / self.n_labels, 1 / self.n_labels)
        else:
            labels = labels.clip(min=0)
            labels /= np.maximum(labels.sum(axis=1, keepdims=True), 1)
        imputed = np.column_stack([labels, np.maximum(1 - labels.sum(axis=1), 0)])
        return np.where(is_anchor[:, None], known, imputed)

    def _design(self, rows: Array) -> list[Array]:
        """Return blocks of regressors, each (rows, labels, regressors) with a prior of its own."""
        shape = len(rows), self.n_labels
        each_label = np.broadcast_to(np.eye(self.n_labels), (*shape, self.n_labels))
        own_slopes = each_label[..., None] * self._of_own_label[rows][:, :, None]
        return [
            np.concatenate([np.ones((*shape, 1)), self._of_cells[rows]], axis=2),
            each_label,
            own_slopes.reshape(*shape, -1),
            # What raises an item's total raises its strong labels most.
            *(self._sizes[rows, :, None] * block[rows, None] for block in self._of_rows),
        ]


def _fit(blocks: list[Array], targets: Array) -> Array:
    """Return the weights. A first fit shows how an item's errors move together, for a second."""
    design = np.concatenate(blocks, axis=2)
    widths = [block.shape[2] for block in blocks]
    residuals = targets - design @ _by_evidence(design, targets, widths)
    n_rows, n_labels = residuals.shape
    squares = np.square(residuals).sum(axis=0) + _PRIOR_ROWS * residuals.var() + 1e-9
    sizes = np.sqrt(squares / squares.mean())
    scaled = residuals / sizes
    # How much more an item's mean error varies than it would if its errors were independent.
    excess = (n_labels * np.square(scaled.mean(axis=1)).sum() + 1e-9) / (
        n_rows * scaled.var(axis=1, ddof=1).mean() + 1e-9
    )
    whitening = (np.eye(n_labels) - (1 - max(excess, 1) ** -0.5) / n_labels) / sizes
    return _by_evidence(whitening @ design, targets @ whitening.T, widths)


def _by_evidence(design: Array, targets: Array, widths: list[int]) -> Array:
    """Fit a ridge regression with a penalty for each block, by MacKay's updates.

    Each block counts as if it had one more weight of a moderate size, so none is switched off by
    the chance of a few anchors.
    """
    A = design.reshape(targets.size, -1)
    y = targets.ravel()
    products, pulls = A.T @ A, A.T @ y
    block_of = np.repeat(np.arange(len(widths)), widths)
    variances = np.full(len(widths), 0.05)
    noise = 0.3
    for _ in range(_EVIDENCE_STEPS):
        covariance = np.linalg.inv(products / noise + np.diag(1 / variances[block_of]))
        weights = covariance @ pulls / noise
        determined = np.bincount(block_of, 1 - covariance.diagonal() / variances[block_of])
        variances = (np.bincount(block_of, weights**2) + _USUAL_VARIANCE) / (determined + 1)
        noise = (np.square(y - A @ weights).sum() + 0.01) / max(len(y) - determined.sum(), 1)
    return weights
