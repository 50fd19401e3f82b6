"""A Gaussian process for label distributions. AnchoredCDL uses it too, with the background as one more label."""

from collections.abc import Callable, Sequence
from typing import ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.distance import cdist

from cdlearn._utils.distances import kl
from cdlearn._utils.types import Array
from cdlearn.methods import _checks as checks
from cdlearn.methods.anchored.calibration import Rows
from cdlearn.methods.base import DistributionEstimator, fit_scaling
from cdlearn.methods.gp._blocks import Process, Regions
from cdlearn.methods.gp._normal_scores import Bends
from cdlearn.methods.gp.kernel_ridge import fit_on_basis, novelty

_LANDMARKS = 100
_LEAST_GAIN = 0.05  # of the first stage over the mean, for a second stage to be tried
_FLOORS = (1e-3, 0.01, 0.03, 0.1, 0.2)  # the least degree, as a share of its label's mean


class Revision(NamedTuple):
    """When these `rows` are held out, all targets are to differ by `change`, a function of row numbers."""

    rows: Array
    change: Callable[[Array], Array]


class GaussianProcessLDL(DistributionEstimator):
    """Regress the degrees on the features with a learned kernel, and correct the result in a small second stage.

    It needs no search: the kernel comes from the marginal likelihood, and all else from exact held-out predictions
    of the training rows.

    Parameters
    ----------
    n_steps : Adam steps that learn the kernel.
    refine : whether to try the second stage.
    accelerator : "cpu", "gpu" or "auto", for learning the kernel.
    """

    _rules: ClassVar[dict[str, checks.Rule]] = {
        "n_steps": checks.whole(0),
        "refine": checks.FLAG,
        "accelerator": checks.ACCELERATOR,
        "random_state": checks.SEED,
    }

    def __init__(
        self, *, n_steps: int = 60, refine: bool = True, accelerator: str = "cpu", random_state: int | None = None
    ) -> None:
        self.n_steps = n_steps
        self.refine = refine
        self.accelerator = accelerator
        self.random_state = random_state

    def fit(self, X: ArrayLike, D: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """With `groups` (say, the person in each picture), whole groups are held out to choose its settings."""
        self._fit_held_out(X, D, groups)
        return self

    def _fit_held_out(
        self, X: ArrayLike, D: ArrayLike, groups: ArrayLike | None, revisions: Sequence[Revision] = ()
    ) -> tuple[Array, Callable[[], Rows]]:
        """Fit. Return each row's prediction when it is held out, and a function that finds how uncertain that is."""
        features, targets = self._training_arrays(X, D)
        group_numbers = checks.check_groups(groups, len(features))
        rng = np.random.default_rng(self.random_state)
        self.mean_ = targets.mean(axis=0)
        self._learn_kernel(features, targets, group_numbers is not None, rng)
        centred = targets - self.mean_
        first, shifts, blocks = self._fit_process(centred, revisions, group_numbers, rng)
        held_out = self._fit_refinement(first, centred, group_numbers, rng)
        # A regression can go below zero, and KL punishes a degree near zero without limit.
        self.floor_ = min(_FLOORS, key=lambda floor: kl(targets, self._on_simplex(held_out, floor)))

        def uncertainty() -> Rows:
            return self._rows(self.points_, first, self._process.held_out_distances(blocks, group_numbers))

        return self._on_simplex(held_out + shifts, self.floor_), uncertainty

    def _predict(self, X: Array) -> Array:
        return self._refined(self._process.predict(self._embed(X), self.dual_))

    def _predict_with_uncertainty(self, X: ArrayLike) -> tuple[Array, Rows]:
        points = self._embed(self._scaled(X))
        first = self._process.predict(points, self.dual_)
        return self._refined(first), self._rows(points, first, self._process.distances(points))

    def _rows(self, points: Array, first: Array, distances: Array) -> Rows:
        return Rows(points, self._landmark_basis(first), novelty(distances, self.shape_, self.noise_))

    def _learn_kernel(self, X: Array, targets: Array, has_groups: bool, rng: np.random.Generator) -> None:
        from cdlearn.methods._lightning import gradients_on, train
        from cdlearn.methods.gp._kernel_training import KernelTraining

        totals = X.sum(axis=1)
        self.histograms_ = bool(X.min() >= 0 and X.shape[1] > 1 and np.ptp(totals) <= 1e-3 * totals.mean())
        roots = self._hellinger(X)
        self.centre_, spread = fit_scaling(roots, "standard")
        varies = np.ptp(roots, axis=0) > 0
        varies[0] |= not varies.any()
        bends, spread = Bends.to_normal(roots), spread[varies]
        standardised, shifts = (roots - self.centre_)[:, varies] / spread, bends.at(roots)[:, varies] / spread
        with gradients_on():
            # A row's neighbours are of its own group, which says nothing about a new one.
            training = KernelTraining(standardised, shifts, spread, targets, rng, seeks_neighbours=not has_groups)
            del standardised, shifts  # it has copies, and these are as large as the data
            train(training, self.n_steps, self.accelerator)
        self.loss_curve_ = np.array(training.losses)
        self.shape_ = training.shape().detach().cpu().numpy()
        self.bends_ = list(bends._replace(shifts=training.bending.item() * bends.shifts))
        self.feature_weights_ = np.zeros(X.shape[1])
        self.feature_weights_[varies] = training.feature_weights().detach().cpu().numpy() / spread
        self.points_ = self._embed(X)

    def _hellinger(self, X: Array) -> Array:
        return np.sqrt(np.maximum(X, 0)) if self.histograms_ else X

    def _embed(self, X: Array) -> Array:
        roots = self._hellinger(X)
        return (roots - self.centre_ + Bends(*self.bends_).at(roots)) * self.feature_weights_

    @property
    def _process(self) -> Process:
        return Process(self.points_, self.shape_, Regions(*self.regions_))

    def _fit_process(
        self, Y: Array, revisions: Sequence[Revision], groups: Array | None, rng: np.random.Generator
    ) -> tuple[Array, Array, list[Array]]:
        """Set the dual weights. Return each row's prediction from the rows that exclude it, its shift, and the blocks.

        A prediction is linear in the targets, so regressing on a revision's change gives the shift in its own rows.
        """
        width = Y.shape[1]

        def targets(rows: Array) -> Array:
            return np.hstack([Y[rows], *(revision.change(rows) for revision in revisions)])

        self.regions_ = list(Regions.cut(self.points_))
        self.dual_, held_out, shifts, blocks = np.empty_like(Y), np.empty_like(Y), np.zeros_like(Y), []
        for rows, dual, predicted, noise in self._process.fit(
            targets, lambda r: self._error(r[:, :width]), groups, rng
        ):
            self.dual_[rows], held_out[rows], self.noise_ = dual[:, :width], predicted[:, :width], noise
            for revision, shift in zip(revisions, np.hsplit(predicted, 1 + len(revisions))[1:], strict=True):
                inside = np.isin(rows, revision.rows)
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
        # A held-out prediction leans slightly away from its own target. With a weak ridge, or little else to learn,
        # the second stage would learn to read that, and do worse on new rows.
        if self.refine and self._error(errors) < (1 - _LEAST_GAIN) * self._error(Y):
            options += [fit_on_basis(basis, errors, ridge, groups) for ridge in (100, 10, 1)]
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
