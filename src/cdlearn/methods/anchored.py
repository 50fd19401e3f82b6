"""AnchoredCDL: concentration distributions whose background rests on real information."""

import math
import warnings
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.distance import cdist
from sklearn.utils.validation import check_is_fitted

from cdlearn._concentration import with_background
from cdlearn._distances import kl
from cdlearn._types import Array, Scale
from cdlearn.errors import BackgroundWarning, InputError
from cdlearn.methods import _checks as checks
from cdlearn.methods._imputation import impute_background
from cdlearn.methods._kernel_ridge import KernelShape, covariance, fit_exact, fit_on_basis
from cdlearn.methods.base import DistributionEstimator, fit_scaling

_BLOCK_ROWS = 3000  # more rows are divided among an ensemble, which keeps the cost linear
_LANDMARKS = 100
_FLOORS = (1e-3, 0.01, 0.03, 0.1, 0.2)  # the least degree, as a share of its label's mean
_PREDICTED_AT_ONCE = 256


class AnchoredCDL(DistributionEstimator):
    """Predict labels b and a background mu, linked to the label distribution by p = b / (1 - mu).

    First every training row gets a background, from the anchors (rows whose background is known), the
    rating scale or a prior. Then a Gaussian process learns [b, mu] from the features, and a small
    second stage corrects its held-out predictions. All tuning uses the training rows.

    Parameters
    ----------
    scale : (low, high) of the ratings that D was normalised from, if it was.
    prior : the mean background. It sets the level when there are no anchors.
    n_steps : Adam steps that learn the kernel.
    refine : whether to try the second stage.
    accelerator : "cpu", "gpu" or "auto", for learning the kernel.

    Attributes
    ----------
    background_source_ : "anchors", "prior", "scale" or "assumption": what set the level.
    n_anchors_ : how many training rows had a known background.
    """

    _rules: ClassVar[dict[str, checks.Rule]] = {
        "scale": checks.optional(checks.SCALE),
        "prior": checks.optional(checks.Rule("between 0 and 1", lambda p: checks.is_number(p) and 0 < p < 1)),
        "n_steps": checks.whole(0),
        "refine": checks.FLAG,
        "accelerator": checks.ACCELERATOR,
        "random_state": checks.SEED,
    }

    def __init__(
        self,
        *,
        scale: Scale | None = None,
        prior: float | None = None,
        n_steps: int = 30,
        refine: bool = True,
        accelerator: str = "cpu",
        random_state: int | None = None,
    ) -> None:
        self.scale = scale
        self.prior = prior
        self.n_steps = n_steps
        self.refine = refine
        self.accelerator = accelerator
        self.random_state = random_state

    def fit(
        self, X: ArrayLike, D: ArrayLike, background: ArrayLike | None = None, groups: ArrayLike | None = None
    ) -> Self:
        """Learn from features X and distributions D.

        `background` has one value a row, NaN where unknown. With `groups` (say, the person in each
        picture), tuning and intervals aim at groups that were not seen.
        """
        features, degrees = self._training_arrays(X, D)
        anchors = checks.check_background(background, len(features))
        group_numbers = checks.check_groups(groups, len(features))
        known = ~np.isnan(anchors)
        self.n_anchors_ = int(known.sum())
        self.background_source_ = self._background_source(informed=bool((anchors < 1).any()))
        targets = with_background(degrees, impute_background(features, degrees, anchors, self.scale, self.prior))
        self.mean_ = targets.mean(axis=0)

        rng = np.random.default_rng(self.random_state)
        self._learn_kernel(features, targets, rng)
        held_out = self._fit_process(targets - self.mean_, group_numbers, rng)
        held_out = self._fit_refinement(held_out, targets - self.mean_, group_numbers, rng)
        # A regression can go below zero, and KL punishes a degree near zero without limit.
        self.floor_ = min(_FLOORS, key=lambda floor: kl(targets, self._on_simplex(held_out, floor)))
        self.anchor_errors_ = np.sort(np.abs(self._on_simplex(held_out, self.floor_)[:, -1] - anchors)[known])
        return self

    def predict_concentration(self, X: ArrayLike) -> Array:
        """[b, mu], of shape (rows, labels + 1). Each row sums to 1."""
        return self._concentration(self._scaled(X))

    def predict_evidence(self, X: ArrayLike) -> Array:
        """The evidence e for which b = e / S and mu = c / S, with S = sum(e) + c, as in CDL-LD."""
        concentration = self.predict_concentration(X)
        return self.n_labels_ * concentration[:, :-1] / concentration[:, -1:]

    def predict_interval(self, X: ArrayLike, level: float = 0.9) -> Array:
        """Lower and upper limits (rows, 2) that hold the true background for a share `level` of rows.

        They come from the anchors' held-out errors, and need 2 / (1 - level) anchors: 20 for 90%.
        """
        check_is_fitted(self, "anchor_errors_")
        if not 0 < level < 1:
            raise InputError(f"level must lie between 0 and 1; got {level!r}.")
        needed = math.ceil(2 / (1 - level) - 1e-9)
        if self.n_anchors_ < needed:
            raise InputError(
                f"A {level:.0%} interval needs at least {needed} anchors to calibrate it; "
                f"this model has {self.n_anchors_}."
            )
        margin = self.anchor_errors_[math.ceil((self.n_anchors_ + 1) * level - 1e-9) - 1]
        return np.clip(self.predict_concentration(X)[:, -1:] + np.array([-margin, margin]), 0, 1)

    def _background_source(self, informed: bool) -> str:
        for source, given in (("anchors", informed), ("prior", self.prior), ("scale", self.scale is not None)):
            if given:
                return source
        warnings.warn(
            "With no scale, anchors or prior the background cannot be learned. "
            "Its level, 1 / (labels + 1), is an assumption.",
            BackgroundWarning,
            stacklevel=3,
        )
        return "assumption"

    def _learn_kernel(self, X: Array, targets: Array, rng: np.random.Generator) -> None:
        from cdlearn.methods._kernel_training import KernelTraining
        from cdlearn.methods._lightning import gradients_on, train

        totals = X.sum(axis=1)
        self.histograms_ = bool(X.min() >= 0 and X.shape[1] > 1 and np.ptp(totals) <= 1e-3 * totals.mean())
        roots = self._hellinger(X)
        self.centre_, spread = fit_scaling(roots, "standard")
        varies = np.ptp(roots, axis=0) > 0
        varies[0] |= not varies.any()
        standardised = ((roots - self.centre_) / spread)[:, varies]
        with gradients_on():
            training = KernelTraining(np.ascontiguousarray(standardised), spread[varies], targets, rng)
            train(training, self.n_steps, self.accelerator)
        self.loss_curve_ = np.array(training.losses)
        self.shape_ = training.shape().detach().cpu().numpy()
        self.feature_weights_ = np.zeros(X.shape[1])
        self.feature_weights_[varies] = training.feature_weights().detach().cpu().numpy() / spread[varies]
        self.points_ = self._embed(X)

    def _hellinger(self, X: Array) -> Array:
        return np.sqrt(np.maximum(X, 0)) if self.histograms_ else X

    def _embed(self, X: Array) -> Array:
        return (self._hellinger(X) - self.centre_) * self.feature_weights_

    def _fit_process(self, Y: Array, groups: Array | None, rng: np.random.Generator) -> Array:
        """Set the dual weights, and return each row's prediction from the rows that exclude it."""
        blocks = np.array_split(rng.permutation(len(Y)), math.ceil(len(Y) / _BLOCK_ROWS))
        self.dual_, held_out = np.empty_like(Y), np.empty_like(Y)
        # Batches are sparser than the whole set and ignore groups, so their noise level is only a start.
        noises = KernelShape(*self.shape_).noise * np.array([0.1, 1, 5, 25])
        for rows in blocks:
            points = self.points_[rows]
            K = covariance(points, points, self.shape_)
            least_error = np.inf
            for noise in noises:
                dual, residuals = fit_exact(K, Y[rows], noise, None if groups is None else groups[rows])
                if (error := self._error(residuals)) >= least_error:
                    break
                least_error, self.noise_ = error, float(noise)
                self.dual_[rows], held_out[rows] = dual / len(blocks), Y[rows] - residuals
            noises = np.array([self.noise_])
        return held_out

    def _fit_refinement(self, held_out: Array, Y: Array, groups: Array | None, rng: np.random.Generator) -> Array:
        """Regress the held-out errors on the held-out predictions, if that lowers the held-out error.

        Ratings cluster, around one emotion each for instance, and a regression blurs the clusters.
        """
        self.landmarks_ = held_out[rng.permutation(len(Y))[:_LANDMARKS]]
        self.landmark_width_ = max(float(2 * held_out.var(axis=0).sum()), 1e-12)
        basis, errors = self._landmark_basis(held_out), Y - held_out
        options = [(np.zeros((basis.shape[1], Y.shape[1])), errors)]
        if self.refine:
            options += [fit_on_basis(basis, errors, ridge, groups) for ridge in (100, 10, 1, 0.1)]
        self.refinement_, residuals = min(options, key=lambda option: self._error(option[1]))
        return Y - residuals

    def _landmark_basis(self, predictions: Array) -> Array:
        closeness = np.exp(-cdist(predictions, self.landmarks_, "sqeuclidean") / self.landmark_width_)
        return np.hstack([closeness, 3 * predictions / np.sqrt(self.landmark_width_)])

    def _error(self, residuals: Array) -> float:
        """Chi-square distance: KL to second order, and defined for negative predictions."""
        return float((residuals**2 / np.maximum(self.mean_, 1e-3)).sum())

    def _on_simplex(self, centred: Array, floor: float) -> Array:
        masses = np.maximum(centred + self.mean_, floor * self.mean_ + 1e-12)
        return masses / masses.sum(axis=1, keepdims=True)

    def _concentration(self, X: Array) -> Array:
        parts = np.array_split(self._embed(X), math.ceil(len(X) / _PREDICTED_AT_ONCE))
        centred = np.vstack([covariance(part, self.points_, self.shape_) @ self.dual_ for part in parts])
        return self._on_simplex(centred + self._landmark_basis(centred) @ self.refinement_, self.floor_)

    def _predict(self, X: Array) -> Array:
        labels = self._concentration(X)[:, :-1]
        return labels / labels.sum(axis=1, keepdims=True)
