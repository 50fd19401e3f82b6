"""Impute each training row's background from its distribution, the scale, anchors or a prior."""

import math
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import comb, entr, logsumexp, softmax
from sklearn.utils.extmath import randomized_svd

from cdlearn._utils.arrays import Array, Scale
from cdlearn.errors import InputError
from cdlearn.features.scaling import standardised

# What the rating scale alone says about the background of a row with the distribution p.
#
# Ratings s with total T give p = s / T and mu = 1 - T / (c high).

_GRID = 16  # candidate totals a row
_BASIS = 8  # the rating density is kept this smooth, so that it cannot lock on to a rounding grid
_EM_STEPS = 30
_EM_ROWS = 1000


class BackgroundGuesses(NamedTuple):
    """Each row's background as far as the scale tells. Without a scale there are no bounds."""

    likely: Array
    upper: Array | None = None
    lower: Array | None = None

    def as_columns(self) -> Array:
        """Return those that there are, side by side."""
        return np.column_stack([guess for guess in self if guess is not None])


def guesses_from_scale(D: Array, scale: Scale | None) -> BackgroundGuesses:
    """Return the likely background and its bounds.

    Without a scale, the background is taken for one more label.
    """
    n_rows, n_labels = D.shape
    if scale is None:
        return BackgroundGuesses(np.full(n_rows, 1 / (n_labels + 1)))
    highest_possible = n_labels * scale[1]
    smallest_total, largest_total = total_bounds(D, scale)
    return BackgroundGuesses(
        likely=1 - _likely_totals(D, scale) / highest_possible,
        upper=1 - smallest_total / highest_possible,
        lower=1 - largest_total / highest_possible,
    )


def total_bounds(D: Array, scale: Scale) -> tuple[Array, Array]:
    """low / min(p) <= T <= high / max(p), since every rating lies on the scale."""
    low, high = scale
    smallest = low / np.maximum(D.min(axis=1), 1e-300)
    largest = high / D.max(axis=1)
    impossible = np.flatnonzero(smallest > 1.1 * largest)  # the slack allows for rounded degrees
    if impossible.size:
        row = D[impossible[0]]
        raise InputError(
            f"Row {impossible[0]} of D cannot come from ratings between {low:g} and {high:g}: its "
            f"degrees run from {row.min():.4g} to {row.max():.4g}. Correct the scale or leave it "
            "out."
        )
    return np.minimum(smallest, largest), largest


def _likely_totals(D: Array, scale: Scale) -> Array:
    """The posterior mean of T, if all ratings are drawn from one smooth density on the scale.

    That density is a mixture of Bernstein polynomials, fitted by EM to the distributions alone. It
    finds out whether ratings crowd the floor, the ceiling or neither, which no fixed rule can.
    """
    totals, basis = _candidates(D[:: math.ceil(len(D) / _EM_ROWS)], scale)
    # From a flat start, EM can miss a density that crowds the floor.
    fits = [
        _fit_density(totals, basis, start) for start in (np.ones(_BASIS), 0.3 ** np.arange(_BASIS))
    ]
    weights = max(
        fits, key=lambda weights: logsumexp(_log_joint(totals, basis, weights)[0], axis=1).sum()
    )
    means = []
    for start in range(0, len(D), _EM_ROWS):
        totals, basis = _candidates(D[start : start + _EM_ROWS], scale)
        means.append((softmax(_log_joint(totals, basis, weights)[0], axis=1) * totals).sum(axis=1))
    return np.concatenate(means)


def _candidates(D: Array, scale: Scale) -> tuple[Array, Array]:
    """Return the totals, and each basis polynomial at the ratings that those imply.

    Their shapes are (rows, grid) and (rows, grid, labels, basis).
    """
    smallest, largest = total_bounds(D, scale)
    totals = smallest[:, None] + (largest - smallest)[:, None] * (np.arange(_GRID) + 0.5) / _GRID
    position = ((totals[:, :, None] * D[:, None, :] - scale[0]) / (scale[1] - scale[0])).clip(
        1e-3, 1 - 1e-3
    )
    k = np.arange(_BASIS)
    return totals, comb(_BASIS - 1, k) * position[..., None] ** k * (1 - position[..., None]) ** k[
        ::-1
    ]


def _fit_density(totals: Array, basis: Array, weights: Array) -> Array:
    for _ in range(_EM_STEPS):
        log_joint, density = _log_joint(totals, basis, weights)
        weights = weights * np.tensordot(
            softmax(log_joint, axis=1)[:, :, None] / density, basis, axes=3
        )
        weights /= weights.sum()
    return weights


def _log_joint(totals: Array, basis: Array, weights: Array) -> tuple[Array, Array]:
    """The log density of each row with each candidate total, and the density of each rating."""
    density = np.tensordot(basis, weights, axes=1)
    jacobian = (basis.shape[2] - 1) * np.log(totals)  # of the change from ratings to (p, T)
    return np.log(density).sum(axis=2) + jacobian, density


# Three blocks of features that tell of a row's background. A linear model on them is a Gaussian
# process with three kernels.
#
# Each block is centred, and its rows have a mean square length of 1.

_COMPONENTS = 30
_LANDMARKS = 60


def feature_blocks(X: Array, D: Array, guesses: Array) -> list[Array]:
    """Return three blocks of features that tell of a row's background.

    They are summaries of its distribution p with the scale's guesses, the likeness of p to others,
    and X's main components.
    """
    summaries = np.column_stack([entr(D).sum(axis=1), 1 / D.max(axis=1), D.min(axis=1), guesses])
    # On a log scale, a label that is always small counts too, as salt does among a food's
    # nutrients.
    shapes = standardised(np.log(D + 0.1 * D.mean(axis=0) + 1e-9)).clip(-4, 4)
    features = standardised(X)
    blocks = (
        standardised(summaries).clip(-4, 4),
        _components(_gaussian_features(shapes)),
        _components(features),
    )
    centred = (block - block.mean(axis=0) for block in blocks)
    return [block / max(np.sqrt((block**2).sum() / len(block)), 1e-9) for block in centred]


def _components(centred: Array) -> Array:
    left, singular, _ = randomized_svd(centred, min(_COMPONENTS, *centred.shape), random_state=0)
    return left * singular


def _gaussian_features(points: Array) -> Array:
    """Nyström's features of a wide Gaussian kernel, centred."""
    landmarks = points[np.random.default_rng(0).permutation(len(points))[:_LANDMARKS]]
    width = max(4 * points.var(axis=0).sum(), 1e-9)
    sizes, directions = np.linalg.eigh(np.exp(-cdist(landmarks, landmarks, "sqeuclidean") / width))
    kept = sizes > 1e-6
    features = np.exp(-cdist(points, landmarks, "sqeuclidean") / width) @ (
        directions[:, kept] / np.sqrt(sizes[kept])
    )
    return features - features.mean(axis=0)


# Impute the background of each training row, from its distribution and from the scale, anchors or a
# prior.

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
    """What features, distributions and the scale say, before any anchors correct it."""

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
