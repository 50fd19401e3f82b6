"""Impute the background of each training row, from its distribution and from the scale, anchors or
a prior.
"""

from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp, softmax

from cdlearn._utils.types import Array, Scale
from cdlearn.methods.anchored._feature_blocks import feature_blocks
from cdlearn.methods.anchored._scale_rules import BackgroundGuesses, guesses_from_scale

# The hypotheses that are averaged over. Each block of features has a large or a small prior
# variance, and not all three the small one. The noise is the variance that no feature explains,
# over the features' own.
_BLOCK_PRIOR_VARIANCES = [
    np.array(sizes) / sum(sizes) for sizes in product((1, 0.1), repeat=3) if 1 in sizes
]
_NOISE_VARIANCES = np.array([0.01, 0.03, 0.1, 0.3, 1, 3])[:, None]
# Of the likely background and the scale's two bounds, which are long shots.
_LOG_PRIOR_OF_STARTS = np.log([10, 1, 1])


class _BayesianRidge(NamedTuple):
    """A ridge regression of several targets, averaged over the levels of noise."""

    weights: Array  # (features, targets)
    log_evidence: Array  # (targets,)


class Imputer:
    """What the features, the distributions and the scale say, ready to be corrected by any set of
    anchors.
    """

    def __init__(
        self, X: Array, D: Array, is_blank: Array, scale: Scale | None, prior: float | None
    ) -> None:
        # A row that is all background has no distribution to learn from.
        self.rows = np.flatnonzero(~is_blank)
        self.X = X[self.rows] if is_blank.any() else X
        self.D = D[self.rows] if is_blank.any() else D
        self.scale = scale
        self.prior = prior

    def __call__(self, anchors: Array) -> Array:
        """Return a background for every row.

        `anchors` holds the known ones, which are kept, and NaN.
        """
        result = anchors.copy()
        given = anchors[self.rows]
        is_known = ~np.isnan(given)
        if is_known.all():
            return result
        from_scale = self._from_scale
        if is_known.any():
            guess = self._learn_from_anchors(is_known, given[is_known])
        elif self.prior is not None:
            guess = from_scale.likely + self.prior - from_scale.likely.mean()
        else:
            guess = from_scale.likely
        if self.scale is not None:
            guess = np.clip(guess, from_scale.lower, from_scale.upper)
        result[self.rows] = np.where(is_known, given, guess.clip(0, 1))
        return result

    @cached_property
    def feature_blocks(self) -> list[Array]:
        """The three blocks of features that the background is regressed on."""
        return feature_blocks(self.X, self.D, self._from_scale.as_columns())

    @cached_property
    def _from_scale(self) -> BackgroundGuesses:
        return guesses_from_scale(self.D, self.scale)

    def _learn_from_anchors(self, is_anchor: Array, backgrounds: Array) -> Array:
        """Correct a guess from the scale by a linear function of the feature blocks.

        Ten anchors are too few to cross-validate which guess to start from and which blocks to rely
        on, so all choices are averaged, weighted by their Bayesian evidence. It works on the
        total's root, as small totals vary less.
        """
        starts = np.sqrt(1 - self._from_scale.as_columns().clip(0, 1))
        anchor_features = np.hstack([block[is_anchor] for block in self.feature_blocks])
        errors = np.sqrt(1 - backgrounds)[:, None] - starts[is_anchor]

        # The triangular factor has the same inner products as the anchors' rows, however many of
        # those there are.
        together = np.hstack([anchor_features, errors])
        triangular = np.linalg.qr(together - together.mean(axis=0), mode="r")
        widths = [block.shape[1] for block in self.feature_blocks]
        design, targets = np.hsplit(triangular, [sum(widths)])
        fits = [
            _bayesian_ridge(design, targets, np.repeat(variances, widths), len(backgrounds))
            for variances in _BLOCK_PRIOR_VARIANCES
        ]

        log_evidence = np.array([fit.log_evidence for fit in fits])
        # (priors, starts).
        posterior = softmax(log_evidence + _LOG_PRIOR_OF_STARTS[: starts.shape[1]])
        slopes = np.einsum("ps,pfs->f", posterior, np.array([fit.weights for fit in fits]))
        level = (starts + errors.mean(axis=0)) @ posterior.sum(axis=0)
        roots = level + (np.hstack(self.feature_blocks) - anchor_features.mean(axis=0)) @ slopes
        return 1 - roots.clip(min=0) ** 2


def _bayesian_ridge(
    design: Array, targets: Array, prior_variances: Array, n_rows: int
) -> _BayesianRidge:
    """Regress each target on the design, which both stand for `n_rows` centred rows.

    The weights' prior variances and the noise share an unknown factor. That is integrated out, so
    nothing depends on how much the background varies.
    """
    eigenvalues, eigenvectors = np.linalg.eigh((design * prior_variances) @ design.T)
    projected = eigenvectors.T @ targets
    variances = eigenvalues.clip(min=0) + _NOISE_VARIANCES  # (noises, directions)
    n_other_directions = n_rows - 1 - len(eigenvalues)
    log_determinant = np.log(variances).sum(axis=1, keepdims=True) + n_other_directions * np.log(
        _NOISE_VARIANCES
    )
    log_evidence = (
        -(log_determinant + (n_rows - 1) * np.log((1 / variances) @ projected**2 + 1e-12)) / 2
    )
    dual = eigenvectors @ (projected * ((1 / variances).T @ softmax(log_evidence, axis=0)))
    return _BayesianRidge(
        prior_variances[:, None] * (design.T @ dual), logsumexp(log_evidence, axis=0)
    )
