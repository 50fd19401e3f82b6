"""A log-linear stack of four unlike methods."""

import warnings
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax, xlogy
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from cdlearn._utils.arrays import Array
from cdlearn._utils.distances import kl
from cdlearn.methods import _checks as checks
from cdlearn.methods._context import listening
from cdlearn.methods.abilities import Abilities
from cdlearn.methods.adapters.foreign import fit_offering
from cdlearn.methods.base import DistributionEstimator, accepts_y
from cdlearn.methods.baselines.extra_trees import ExtraTreesLDL
from cdlearn.methods.baselines.maximum_entropy import SABFGS
from cdlearn.methods.baselines.neighbours import AAKNN
from cdlearn.methods.gp.gaussian_process import GaussianProcessLDL

_FOLDS = 5
_RIDGES = (1000.0, 100.0, 10.0, 1.0)
_USUAL_WEIGHTS = np.array([0.5, 0.5, 0.0, 0.0])
_PULL = 10  # towards those weights, in rows' worth of the training mean's KL
_NEIGHBOURS_SMOOTHING = 0.05  # they can give a label exactly 0, which has no logarithm
# Up to this many feature values, the dearer and better held-out predictions are affordable.
_SMALL = 100_000


class StackedLDL(DistributionEstimator):
    """A weighted geometric mean of a Gaussian process, extra trees, kNN and a softmax model.

    The prediction is proportional to m Π (P_k / m)^w_k, where m is the training mean. The weights
    w ≥ 0 minimise the KL of the members' held-out predictions of the training rows. They need not
    sum to 1, so the stack can also sharpen or flatten. It costs several fits of each member.

    Parameters
    ----------
    n_steps : int, default=60
        The number of steps that learn the Gaussian process's kernel.
    n_estimators : int, default=100
        The number of trees.
    accelerator : {"cpu", "gpu", "auto"}, default="cpu"
        Where the Gaussian process learns its kernel.
    random_state : int, RandomState or None, default=None
        Seeds the folds and the members.

    Attributes
    ----------
    process_, trees_, neighbours_, softmax_ : DistributionEstimator
        The members, fitted on all training rows.
    weights_ : ndarray of shape (4,)
        Their weights, in that order.

    References
    ----------
    Wolpert (1992), "Stacked generalization", Neural Networks.

    Examples
    --------
    >>> import cdlearn
    >>> data = cdlearn.datasets.load("synthetic_faces")
    >>> estimator = cdlearn.StackedLDL(random_state=0)
    >>> estimator.fit(data.X[:40], data.D[:40]).predict(data.X[:2]).shape
    (2, 5)
    """

    abilities = Abilities(takes_groups=True)
    _rules: ClassVar[dict[str, checks.Rule]] = {
        "n_steps": checks.whole(0),
        "n_estimators": checks.whole(1),
        "accelerator": checks.ACCELERATOR,
        "random_state": checks.SEED,
    }

    def __init__(
        self,
        *,
        n_steps: int = 60,
        n_estimators: int = 100,
        accelerator: str = "cpu",
        random_state: int | None = None,
    ) -> None:
        self.n_steps = n_steps
        self.n_estimators = n_estimators
        self.accelerator = accelerator
        self.random_state = random_state

    @accepts_y
    def fit(self, X: ArrayLike, D: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Fit the members, and weigh them.

        Parameters
        ----------
        X : array-like of shape (rows, features)
            The features.
        D : array-like of shape (rows, labels)
            The label distributions, each of which sums to 1.
        groups : array-like of shape (rows,) or None, default=None
            What holds rows together. Whole groups are then held out.

        Returns
        -------
        self
            The fitted estimator.
        """
        features, degrees = self._training_arrays(X, D)
        group_numbers = checks.check_groups(groups, len(features))
        # The members' curves would be mixed up, and their limits are not the user's to change.
        with listening(None), warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            self._fit_members(features, degrees, group_numbers)
        return self

    def _fit_members(self, X: Array, D: Array, groups: Array | None) -> None:
        rng = np.random.default_rng(self._seed())
        seed = int(rng.integers(2**31))
        self.mean_ = (D.sum(axis=0) + 1 / D.shape[1]) / (len(D) + 1)
        self.process_ = GaussianProcessLDL(
            n_steps=self.n_steps, accelerator=self.accelerator, random_state=seed
        )
        self.trees_ = ExtraTreesLDL(n_estimators=self.n_estimators, random_state=seed)
        self.neighbours_ = AAKNN()
        self.softmax_ = SABFGS(ridge=_RIDGES[0], intercept_scaling=100.0)
        left_out = self.process_._held_out_predictions(X, D, groups, None)
        units = np.arange(len(X)) if groups is None else groups
        if units.max() + 1 < 2 * _FOLDS:
            self.weights_ = _USUAL_WEIGHTS.copy()
        else:
            folds = rng.permutation(units.max() + 1)[units] % _FOLDS
            self.weights_ = self._weigh(_CrossValidation(X, D, groups, folds), left_out)
        for member in (self.trees_, self.neighbours_, self.softmax_):
            member.fit(X, D)

    def _weigh(self, validation: "_CrossValidation", left_out: Array) -> Array:
        """Choose the softmax model's penalty, and return the members' weights.

        `left_out` are the Gaussian process's own held-out predictions. They cost nothing, but
        flatter it, since its kernel has seen every row.
        """
        D = validation.D
        by_ridge = {ridge: validation.predict(self.softmax_, ridge=ridge) for ridge in _RIDGES}
        self.softmax_.ridge = min(by_ridge, key=lambda ridge: kl(D, by_ridge[ridge]))
        if validation.X.size <= _SMALL:
            process = validation.predict(self.process_)
            trees = validation.predict(self.trees_)
        else:
            process = left_out
            trees = validation.predict(
                self.trees_, n_estimators=max(1, self.n_estimators // _FOLDS)
            )
        neighbours = validation.predict(self.neighbours_)
        evidence = self._evidence(process, trees, neighbours, by_ridge[self.softmax_.ridge])
        return log_linear_weights(evidence, D, self.mean_)

    def _evidence(self, process: Array, trees: Array, neighbours: Array, linear: Array) -> Array:
        """Return log(P_k / m) for each member k, with the shape (members, rows, labels)."""
        smoothed = neighbours + _NEIGHBOURS_SMOOTHING * (self.mean_ - neighbours)
        return np.log(np.maximum([process, trees, smoothed, linear], 1e-12) / self.mean_)

    def _predict(self, X: Array) -> Array:
        members = self.process_, self.trees_, self.neighbours_, self.softmax_
        evidence = self._evidence(*(member.predict(X) for member in members))
        return softmax(np.tensordot(self.weights_, evidence, 1) + np.log(self.mean_), axis=1)


class _CrossValidation:
    """The training rows, with a fold for each."""

    def __init__(self, X: Array, D: Array, groups: Array | None, folds: Array) -> None:
        self.X = X
        self.D = D
        self.groups = groups
        self.folds = folds

    def predict(self, member: DistributionEstimator, **settings: Any) -> Array:
        """Predict each fold by a copy of the member that was fitted on the others."""
        predictions = np.empty_like(self.D)
        for fold in range(_FOLDS):
            is_held_out = self.folds == fold
            copy = clone(member).set_params(**settings)
            groups = None if self.groups is None else self.groups[~is_held_out]
            fit_offering(copy, self.X[~is_held_out], self.D[~is_held_out], groups=groups)
            predictions[is_held_out] = copy.predict(self.X[is_held_out])
        return predictions


def log_linear_weights(evidence: Array, D: Array, mean: Array) -> Array:
    """Return the weights, of at least 0, with which the members' evidence best predicts D."""
    kl_of_mean = max(kl(D, np.broadcast_to(mean, D.shape)), 1e-12)

    def objective(weights: Array) -> tuple[float, Array]:
        log_p = log_softmax(np.tensordot(weights, evidence, 1) + np.log(mean), axis=1)
        departure = weights - _USUAL_WEIGHTS
        value = (xlogy(D, D) - D * log_p).sum() / kl_of_mean + _PULL * departure @ departure
        gradient = np.tensordot(evidence, np.exp(log_p) - D, 2) / kl_of_mean
        return value, gradient + 2 * _PULL * departure

    bounds = [(0, None)] * len(evidence)
    return minimize(objective, _USUAL_WEIGHTS, jac=True, bounds=bounds, method="L-BFGS-B").x
