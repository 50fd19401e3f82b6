"""AnchoredCDL: concentration distributions whose background rests on real information."""

import warnings
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.distance import cdist
from sklearn.utils.validation import check_is_fitted

from cdlearn._concentration import as_ratings, with_background
from cdlearn._distances import kl
from cdlearn._types import Array, Scale
from cdlearn.errors import BackgroundWarning, InputError
from cdlearn.methods import _calibration as calibration
from cdlearn.methods import _checks as checks
from cdlearn.methods._imputation import Imputer
from cdlearn.methods._kernel_ridge import fit_on_basis, novelty
from cdlearn.methods._process import Process, Regions
from cdlearn.methods.base import DistributionEstimator, fit_scaling

_LANDMARKS = 100
_FLOORS = (1e-3, 0.01, 0.03, 0.1, 0.2)  # the least degree, as a share of its label's mean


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

        `background` has one value a row, NaN where unknown, and 1 where all ratings are zero. With `groups`
        (say, the person in each picture), tuning and intervals aim at groups that were not seen.
        """
        features, degrees = self._training_arrays(X, D)
        anchors = checks.check_background(background, len(features))
        group_numbers = checks.check_groups(groups, len(features))
        self._check_against_scale(anchors)
        self.n_anchors_ = int((~np.isnan(anchors)).sum())
        self.background_source_ = self._background_source(informed=bool((anchors < 1).any()))
        impute = Imputer(features, degrees, anchors == 1, self.scale, self.prior)
        imputed = impute(anchors)
        targets = with_background(degrees, imputed)
        self.mean_ = targets.mean(axis=0)

        # An anchor shapes the imputed backgrounds of all rows. Its own error is honest only once that is undone.
        self.n_calibrating_ = int((anchors < 1).sum()) if np.isnan(anchors).any() else len(anchors)
        calibrates = self.n_calibrating_ >= calibration.FEWEST_ANCHORS
        folds = calibration.anchor_folds(anchors, group_numbers) if calibrates and np.isnan(anchors).any() else []
        everyone = np.arange(len(anchors))
        changes = [impute(np.where(np.isin(everyone, fold), np.nan, anchors)) - imputed for fold in folds]

        rng = np.random.default_rng(self.random_state)
        self._learn_kernel(features, targets, rng)
        centred = targets - self.mean_
        first, shifts, blocks = self._fit_process(centred, degrees, folds, changes, group_numbers, rng)
        held_out = self._fit_refinement(first, centred, group_numbers, rng)
        # A regression can go below zero, and KL punishes a degree near zero without limit.
        self.floor_ = min(_FLOORS, key=lambda floor: kl(targets, self._on_simplex(held_out, floor)))
        if calibrates:
            errors = self._on_simplex(held_out + shifts, self.floor_) - targets
            rows = self._uncertainty(self.points_, first, self._process.held_out_distances(blocks, group_numbers))
            self.calibration_ = calibration.calibrate(rows, errors, anchors, group_numbers)._asdict()
        return self

    def predict_concentration(self, X: ArrayLike) -> Any:
        """[b, mu], of shape (rows, labels + 1). Each row sums to 1."""
        return self._output(self._concentration(self._scaled(X)), X)

    def predict_evidence(self, X: ArrayLike) -> Any:
        """The evidence e for which b = e / S and mu = c / S, with S = sum(e) + c, as in CDL-LD."""
        concentration = self._concentration(self._scaled(X))
        return self._output(self.n_labels_ * concentration[:, :-1] / concentration[:, -1:], X)

    def predict_ratings(self, X: ArrayLike) -> Any:
        """Ratings (rows, labels) on the model's `scale`, and never off it."""
        ratings = as_ratings(self._concentration(self._scaled(X))[:, :-1], self._rating_scale())
        self._warn_if_far(X)
        return self._output(ratings, X)

    def predict_interval(self, X: ArrayLike, level: float = 0.9) -> Any:
        """Lower and upper limits (rows, 2) that hold the true background for a share `level` of rows.

        They come from the anchors' held-out errors, and need 2 / (1 - level) anchors: 20 for 90%.
        """
        return self._output(self.concentration_limits(X, level)[:, :, -1].T, X, ["background_low", "background_high"])

    def predict_rating_interval(self, X: ArrayLike, level: float = 0.9) -> tuple[Any, Any]:
        """The same for each rating: the lower limits (rows, labels), and the upper ones."""
        low, high = as_ratings(self.concentration_limits(X, level, of_labels=True)[:, :, :-1], self._rating_scale())
        self._warn_if_far(X)
        return self._output(low, X), self._output(high, X)

    def concentration_limits(self, X: ArrayLike, level: float, of_labels: bool = False) -> Array:
        """The lower and the upper limits of [b, mu], of shape (2, rows, labels + 1)."""
        check_is_fitted(self, "floor_")
        if not 0 < level < 1:
            raise InputError(f"level must lie between 0 and 1; got {level!r}.")
        needed, held = calibration.anchors_needed(level), getattr(self, "n_calibrating_", self.n_anchors_)
        if held < needed:
            raise InputError(
                f"A {level:.0%} interval needs at least {needed} anchors to calibrate it; this model has {held}"
                f"{', apart from all-zero rows' if held < self.n_anchors_ else ''}."
            )
        points = self._embed(self._scaled(X))
        first = self._process.predict(points, self.dual_)
        if not hasattr(self, "n_calibrating_"):  # a model of format 1 has one width, for the background alone
            if of_labels:
                raise InputError("This model was saved before labels had intervals. Fit it again to get them.")
            margin = calibration.quantiles(vars(self)["anchor_errors_"][:, None], np.ones(held), 1, level)
        else:
            calibrated = calibration.Calibration(**self.calibration_)
            _warn_if_few(calibrated.n_groups)
            margin = calibrated.margins(self._uncertainty(points, first, self._process.distances(points)), level)
        predicted = self._refined(first)
        return np.clip([predicted - margin, predicted + margin], 0, 1)

    def _rating_scale(self) -> Scale:
        if self.scale is None:
            raise InputError("Ratings need their scale: fit AnchoredCDL(scale=(low, high)).")
        return self.scale

    def _check_against_scale(self, anchors: Array) -> None:
        if self.scale is None:
            return
        most = 1 - self.scale[0] / self.scale[1]
        limit = "ratings from {:g} to {:g} leave a background of at most {:.3g}".format(*self.scale, most)
        if (above := anchors > most + 0.01).any():  # the slack allows for rounding
            raise InputError(f"The background of row {above.argmax()} is {anchors[above][0]:g}, but {limit}.")
        if self.prior is not None and self.prior > most + 1e-9:
            raise InputError(f"The prior is {self.prior:g}, but {limit}.")

    def _uncertainty(self, points: Array, first: Array, distances: Array) -> calibration.Rows:
        return calibration.Rows(points, self._landmark_basis(first), novelty(distances, self.shape_, self.noise_))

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

    @property
    def _process(self) -> Process:
        """A model of format 1 has one region."""
        regions = getattr(self, "regions_", (np.empty(0), np.empty(0), np.empty(0)))
        return Process(self.points_, self.shape_, Regions(*regions))

    def _fit_process(
        self,
        Y: Array,
        D: Array,
        folds: list[Array],
        changes: list[Array],
        groups: Array | None,
        rng: np.random.Generator,
    ) -> tuple[Array, Array, list[Array]]:
        """Set the dual weights. Return each row's prediction from the rows that exclude it, its shift, and the blocks.

        Without a fold of anchors, the imputed backgrounds would differ by that fold's `changes`. A prediction is
        linear in the targets, so regressing on those changes gives the shift in the fold's own predictions.
        """
        width = Y.shape[1]

        def targets(rows: Array) -> Array:
            per_unit = np.column_stack([-D[rows], np.ones(len(rows))])  # the change in [b, mu] for one in mu
            return np.hstack([Y[rows], *(change[rows, None] * per_unit for change in changes)])

        self.regions_ = list(Regions.cut(self.points_))
        self.dual_, held_out, shifts, blocks = np.empty_like(Y), np.empty_like(Y), np.zeros_like(Y), []
        for rows, dual, predicted, noise in self._process.fit(
            targets, lambda r: self._error(r[:, :width]), groups, rng
        ):
            self.dual_[rows], held_out[rows], self.noise_ = dual[:, :width], predicted[:, :width], noise
            for fold, shift in zip(folds, np.hsplit(predicted, 1 + len(folds))[1:], strict=True):
                inside = np.isin(rows, fold)
                shifts[rows[inside]] = shift[inside]
            blocks.append(rows)
        return held_out, shifts, blocks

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

    def _refined(self, first: Array) -> Array:
        return self._on_simplex(first + self._landmark_basis(first) @ self.refinement_, self.floor_)

    def _concentration(self, X: Array) -> Array:
        return self._refined(self._process.predict(self._embed(X), self.dual_))

    def _predict(self, X: Array) -> Array:
        labels = self._concentration(X)[:, :-1]
        return labels / labels.sum(axis=1, keepdims=True)


def _warn_if_few(n_groups: int) -> None:
    if 0 < n_groups < calibration.FEWEST_GROUPS:
        warnings.warn(
            f"The intervals rest on only {n_groups} groups, so for a new group they may cover much less than they "
            f"say. They need about {calibration.FEWEST_GROUPS} groups.",
            BackgroundWarning,
            stacklevel=4,
        )
