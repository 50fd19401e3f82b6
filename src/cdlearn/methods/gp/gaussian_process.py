"""A Gaussian process for label distributions, which is also AnchoredCDL's usual regressor."""

from collections.abc import Callable, Sequence
from typing import ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.spatial.distance import cdist
from scipy.special import ndtri

from cdlearn._utils.arrays import Array
from cdlearn._utils.distances import kl
from cdlearn.errors import InputError
from cdlearn.features.scaling import fit_scaling
from cdlearn.features.twins import number_rows
from cdlearn.methods import _checks as checks
from cdlearn.methods.abilities import Abilities
from cdlearn.methods.base import DistributionEstimator, accepts_y
from cdlearn.methods.gp.kernel_ridge import Process, Regions, RidgeFit, fit_on_basis, novelty

# Bend features towards a normal distribution, so that a long tail does not swamp the differences
# among most rows.

_KNOTS = 64


class Bends(NamedTuple):
    """What to add to some features, as piecewise linear functions.

    Beyond the training range they keep their slope.
    """

    features: Array
    knots: Array  # (features, knots)
    shifts: Array

    @classmethod
    def to_normal(cls, X: Array) -> "Bends":
        """Find the bends.

        Each feature keeps its mean and spread, and one with two values has nothing to bend.
        """
        features = np.flatnonzero(
            (np.greater(X, X.min(axis=0)) & np.less(X, X.max(axis=0))).any(axis=0)
        )
        places = np.linspace(0, len(X) - 1, min(_KNOTS, len(X))).round().astype(int)
        knots, shifts = np.empty((2, len(features), len(places)))
        for number, feature in enumerate(features):
            values = np.sort(X[:, feature])
            ranks = (values.searchsorted(values, "left") + values.searchsorted(values, "right")) / 2
            scores = ndtri(ranks / len(values))
            bent = values.mean() + values.std() * (scores - scores.mean()) / scores.std()
            knots[number] = values[places]
            shifts[number] = (bent - values)[places]
        return cls(features, knots, shifts)

    def at(self, X: Array) -> Array:
        """The shift of every cell."""
        result = np.zeros_like(X)
        for feature, knots, shifts in zip(*self, strict=True):
            result[:, feature] = np.interp(X[:, feature], knots, shifts)
        return result


# A Gaussian process for label distributions.
#
# AnchoredCDL uses it too, with the background as one more label.

_LANDMARKS = 100
_MOSTLY_SINGLE = 0.9  # groups for each row
_LEAST_GAIN = 0.05  # of the first stage over the mean, for a second stage to be tried
_FLOORS = (1e-3, 0.01, 0.03, 0.1, 0.2)  # the least degree, as a share of its label's mean


class FoldCorrection(NamedTuple):
    """How the imputed targets change when the anchors of one fold are hidden."""

    rows: Array  # the fold's anchors
    change: Callable[[Array], Array]  # from any row numbers to the change in those rows' targets


class UncertaintyFeatures(NamedTuple):
    """What shows how uncertain the predictions for some rows are."""

    points: Array  # in the kernel's space
    # Functions of the prediction: noise may shrink at the end of a scale, for instance.
    basis: Array
    novelty: Array  # grows with the distance to the nearest training row


class HeldOutFit(NamedTuple):
    """What a fit finds out about its own training rows."""

    predictions: Array  # of each row, when it or its group is held out
    uncertainty_features: UncertaintyFeatures


class _FirstStage(NamedTuple):
    """The Gaussian process's held-out predictions, before the second stage corrects them."""

    predictions: Array  # centred on the training mean
    shifts: Array  # what hiding each row's own fold of anchors adds to its prediction
    blocks: list[Array]  # the rows that were fitted together


def living_widths(widths: Sequence[int], n_features: int, dead_features: Array) -> list[int]:
    """Return the widths of the last blocks of features, once the dead ones are left out."""
    if sum(widths) > n_features:
        raise InputError(f"encoder_widths add up to more than the {n_features} features.")
    edges = n_features - sum(widths) + np.cumsum([0, *widths])
    return np.diff(edges - np.searchsorted(dead_features, edges)).tolist()


class GaussianProcessLDL(DistributionEstimator):
    """A Gaussian process from features to degrees, with a small second stage to correct it.

    It needs no search. The kernel comes from the marginal likelihood, and all else from exact
    held-out predictions of the training rows, which the fitted estimator holds. docs/methods.md
    describes each step.

    Parameters
    ----------
    n_steps : int, default=60
        The number of Adam steps that learn the kernel.
    refine : bool, default=True
        Whether to try the second stage.
    n_with_units : int, default=0
        How many of the first features have units of their own, which must not matter. The others
        share one, as an encoder's do, so their spreads may show which of them count most.
        `cdlearn.fit` sets it.
    encoder_widths : sequence of int, default=()
        How many of the last features come from each encoder. Each such block, and each feature
        before them, then gets a weight of its own. `cdlearn.fit` sets it.
    accelerator : {"cpu", "gpu", "auto"}, default="cpu"
        Where the kernel is learned.
    random_state : int, RandomState or None, default=None
        Seeds the batches, the blocks of a large set, and the landmarks of the second stage.

    Attributes
    ----------
    loss_curve_ : ndarray of shape (n_steps,)
        The negative log likelihood of each step's batch.

    Examples
    --------
    >>> import cdlearn
    >>> data = cdlearn.datasets.load("synthetic_faces")
    >>> estimator = cdlearn.GaussianProcessLDL(n_steps=5, random_state=0)
    >>> estimator.fit(data.X, data.D).predict(data.X[:2]).shape
    (2, 5)
    """

    abilities = Abilities(takes_groups=True, gives_held_out_errors=True)
    _rules: ClassVar[dict[str, checks.Rule]] = {
        "n_steps": checks.whole(0),
        "refine": checks.FLAG,
        "n_with_units": checks.whole(0),
        "encoder_widths": checks.WIDTHS,
        "accelerator": checks.ACCELERATOR,
        "random_state": checks.SEED,
    }

    def __init__(
        self,
        *,
        n_steps: int = 60,
        refine: bool = True,
        n_with_units: int = 0,
        encoder_widths: Sequence[int] = (),
        accelerator: str = "cpu",
        random_state: int | None = None,
    ) -> None:
        self.n_steps = n_steps
        self.refine = refine
        self.n_with_units = n_with_units
        self.encoder_widths = encoder_widths
        self.accelerator = accelerator
        self.random_state = random_state

    @accepts_y
    def fit(self, X: ArrayLike, D: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Learn the kernel and the regression.

        Parameters
        ----------
        X : array-like of shape (rows, features)
            The features.
        D : array-like of shape (rows, labels)
            The label distributions, each of which sums to 1.
        groups : array-like of shape (rows,) or None, default=None
            What holds rows together, such as the person in each picture. Whole groups are then held
            out.

        Returns
        -------
        self
            The fitted estimator.
        """
        self._fit_stages(X, D, groups)
        return self

    def _fit_held_out(
        self,
        X: ArrayLike,
        D: ArrayLike,
        groups: Array | None,
        corrections: Sequence[FoldCorrection],
        noise_factors: Array | None = None,
    ) -> HeldOutFit:
        """Fit, and return what intervals can be calibrated on."""
        first, refined = self._fit_stages(X, D, groups, corrections, noise_factors)
        distances = self._process.held_out_distances(first.blocks, groups)
        # Among rows with the same features, a held-out prediction differs only by leaning away
        # from its own target. The intervals' widths must not learn to read that.
        kinds = number_rows(self.points_)
        alike = pd.DataFrame(first.predictions).groupby(kinds).transform("mean").to_numpy()
        return HeldOutFit(
            predictions=self._on_simplex(refined + first.shifts, self.floor_),
            uncertainty_features=self._uncertainty_features(self.points_, alike, distances),
        )

    def _held_out_predictions(
        self, X: Array, D: Array, groups: Array | None, noise_factors: Array | None
    ) -> Array:
        """Fit, on rows whose noise may be unequal, and predict each from the others."""
        _, refined = self._fit_stages(X, D, groups, noise_factors=noise_factors)
        return self._on_simplex(refined, self.floor_)

    def _fit_stages(
        self,
        X: ArrayLike,
        D: ArrayLike,
        groups: ArrayLike | None,
        corrections: Sequence[FoldCorrection] = (),
        noise_factors: Array | None = None,
    ) -> tuple[_FirstStage, Array]:
        """Fit, and return the held-out predictions of the first stage and of the second."""
        features, targets = self._training_arrays(X, D)
        group_numbers = checks.check_groups(groups, len(features))
        rng = np.random.default_rng(self._seed())
        weights = None if noise_factors is None else 1 / noise_factors
        self.mean_ = np.average(targets, axis=0, weights=weights)
        # A few twins among single rows do not make a row's neighbours its own group.
        has_groups = group_numbers is not None and group_numbers.max() < _MOSTLY_SINGLE * len(
            targets
        )
        self._learn_kernel(features, targets, has_groups, rng)
        centred = targets - self.mean_
        first = self._fit_process(centred, corrections, group_numbers, rng, noise_factors)
        refined = self._fit_refinement(first.predictions, centred, group_numbers, rng, weights)
        # A regression can go below zero, and KL punishes a degree near zero without limit.
        self.floor_ = min(_FLOORS, key=lambda floor: kl(targets, self._on_simplex(refined, floor)))
        return first, refined

    def _predict(self, X: Array) -> Array:
        first, _ = self._process.predict(self._kernel_points(X), self.dual_, self.noise_)
        return self._refined(first)

    def _predict_with_uncertainty(self, X: ArrayLike) -> tuple[Array, UncertaintyFeatures]:
        points = self._kernel_points(self._scaled(X))
        first, distances = self._process.predict(points, self.dual_, self.noise_)
        return self._refined(first), self._uncertainty_features(points, first, distances)

    def _uncertainty_features(
        self, points: Array, first: Array, distances: Array
    ) -> UncertaintyFeatures:
        return UncertaintyFeatures(
            points, self._landmark_basis(first), novelty(distances, self.shape_, self.noise_)
        )

    def _learn_kernel(
        self, X: Array, targets: Array, has_groups: bool, rng: np.random.Generator
    ) -> None:
        from cdlearn.methods._lightning import gradients_on, train
        from cdlearn.methods.gp._kernel_training import KernelTraining

        totals = X.sum(axis=1)
        self.histograms_ = bool(
            X.min() >= 0 and X.shape[1] > 1 and np.ptp(totals) <= 1e-3 * totals.mean()
        )
        roots = self._hellinger(X)
        self.centre_, spread = fit_scaling(roots, "standard")
        varies = np.ptp(roots, axis=0) > 0
        varies[0] |= not varies.any()
        bends = Bends.to_normal(roots)
        sizes = self._telling_sizes(spread, varies)[varies]
        spread = spread[varies]
        standardised = (roots - self.centre_)[:, varies] / spread
        shifts = bends.at(roots)[:, varies] / spread
        with gradients_on():
            # A row's neighbours are of its own group, which says nothing about a new one.
            training = KernelTraining(
                standardised, shifts, sizes, targets, rng, not has_groups, self._sources(varies)
            )
            del standardised, shifts  # it has copies, and these are as large as the data
            train(training, self.n_steps, self.accelerator)
        self.loss_curve_ = np.array(training.losses)
        self.shape_ = training.shape().detach().cpu().numpy()
        self.bends_ = list(bends._replace(shifts=training.bending.item() * bends.shifts))
        self.feature_weights_ = np.zeros(X.shape[1])
        self.feature_weights_[varies] = training.feature_weights().detach().cpu().numpy() / spread
        self.points_ = self._kernel_points(X)

    def _telling_sizes(self, spread: Array, varies: Array) -> Array:
        """Return the spreads, where a feature with a unit has that of all the others together."""
        has_unit = np.arange(len(spread)) < self.n_with_units
        return np.where(has_unit, np.linalg.norm(spread[varies & ~has_unit]) or 1.0, spread)

    def _sources(self, varies: Array) -> Array | None:
        """Return 0 for each varying feature that is a column, and else its encoder's number."""
        if not self.encoder_widths:
            return None
        encoded = living_widths(self.encoder_widths, self.n_features_in_, self.dead_features_)
        widths = [len(varies) - sum(encoded), *encoded]
        return np.repeat(np.arange(len(widths)), widths)[varies]

    def _hellinger(self, X: Array) -> Array:
        return np.sqrt(np.maximum(X, 0)) if self.histograms_ else X

    def _kernel_points(self, X: Array) -> Array:
        roots = self._hellinger(X)
        return (roots - self.centre_ + Bends(*self.bends_).at(roots)) * self.feature_weights_

    @property
    def _process(self) -> Process:
        return Process(self.points_, self.shape_, Regions(*self.regions_))

    def _fit_process(
        self,
        Y: Array,
        corrections: Sequence[FoldCorrection],
        groups: Array | None,
        rng: np.random.Generator,
        noise_factors: Array | None,
    ) -> _FirstStage:
        """Set the dual weights, and predict each row from the rows that exclude it.

        A prediction is linear in the targets, so regressing on a correction's change gives the
        shift in its own rows.
        """
        n_labels = Y.shape[1]

        def targets_and_changes(rows: Array) -> Array:
            return np.hstack([Y[rows], *(correction.change(rows) for correction in corrections)])

        def error_in_targets(residuals: Array) -> float:
            return self._error(residuals[:, :n_labels])

        self.regions_ = list(Regions.cut(self.points_))
        self.dual_ = np.empty_like(Y)
        first = _FirstStage(predictions=np.empty_like(Y), shifts=np.zeros_like(Y), blocks=[])
        blocks = self._process.fit(
            targets_and_changes, error_in_targets, groups, rng, noise_factors
        )
        for block in blocks:
            predictions, *shifts = np.hsplit(block.held_out, 1 + len(corrections))
            self.dual_[block.rows] = block.dual[:, :n_labels]
            self.noise_ = block.noise
            first.predictions[block.rows] = predictions
            for correction, shift in zip(corrections, shifts, strict=True):
                is_in_fold = np.isin(block.rows, correction.rows)
                first.shifts[block.rows[is_in_fold]] = shift[is_in_fold]
            first.blocks.append(block.rows)
        return first

    def _fit_refinement(
        self,
        held_out: Array,
        Y: Array,
        groups: Array | None,
        rng: np.random.Generator,
        weights: Array | None,
    ) -> Array:
        """Regress the held-out errors on the held-out predictions, if that lowers them.

        Ratings cluster, around one emotion each for instance, and a regression blurs the clusters.
        """
        self.landmarks_ = held_out[rng.permutation(len(Y))[:_LANDMARKS]]
        self.landmark_width_ = max(float(2 * held_out.var(axis=0).sum()), 1e-12)
        roots = 1 if weights is None else np.sqrt(weights)[:, None]
        basis = roots * self._landmark_basis(held_out)
        errors = roots * (Y - held_out)
        candidates = [
            RidgeFit(weights=np.zeros((basis.shape[1], Y.shape[1])), held_out_residuals=errors)
        ]
        # A held-out prediction leans slightly away from its own target. With a weak ridge, or
        # little else to learn, the second stage would learn to read that, and do worse on new rows.
        if self.refine and self._error(errors) < (1 - _LEAST_GAIN) * self._error(roots * Y):
            candidates += [fit_on_basis(basis, errors, ridge, groups) for ridge in (100, 10, 1)]
        best = min(candidates, key=lambda candidate: self._error(candidate.held_out_residuals))
        self.refinement_ = best.weights
        return Y - best.held_out_residuals / roots

    def _landmark_basis(self, predictions: Array) -> Array:
        closeness = np.exp(
            -cdist(predictions, self.landmarks_, "sqeuclidean") / self.landmark_width_
        )
        return np.hstack([closeness, 3 * predictions / np.sqrt(self.landmark_width_)])

    def _error(self, residuals: Array) -> float:
        """Chi-square distance: KL to second order, and defined for negative predictions."""
        return float((residuals**2 / np.maximum(self.mean_, 1e-3)).sum())

    def _on_simplex(self, centred: Array, floor: float) -> Array:
        masses = np.maximum(centred + self.mean_, floor * self.mean_ + 1e-12)
        return masses / masses.sum(axis=1, keepdims=True)

    def _refined(self, first: Array) -> Array:
        return self._on_simplex(first + self._landmark_basis(first) @ self.refinement_, self.floor_)
