"""LDLLC (Jia, Li, Liu and Zhang 2018)."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from cdlearn._utils.arrays import Array
from cdlearn.methods._checks import NON_NEGATIVE
from cdlearn.methods.baselines._softmax import (
    Objective,
    SoftmaxEstimator,
    SoftmaxProblem,
    descend,
    solve,
)

_SIGN_UPDATES = 5
_ITERATIONS_PER_UPDATE = 200


class LDLLC(SoftmaxEstimator):
    """LDLLC: the model P = softmax(X W), in which correlated labels are drawn to similar weights.

    It minimises KL(D, P) + a Σ_{j<k} g_jk |w_j − w_k| + b |W|², where g_jk is the sign of the
    correlation between the weights of labels j and k. The objective jumps when a sign flips, so the
    signs are frozen for each run of L-BFGS, starting from the ridge solution.

    Parameters
    ----------
    correlation : float, default=0.01
        The weight a of the labels' correlations.
    ridge : float, default=0.1
        The weight b of the penalty.
    max_iter : int, default=1000
        The most iterations of L-BFGS, over all runs. Reaching it raises a ConvergenceWarning.
    scaling : {"standard", "common", "none"}, default="standard"
        "standard" gives each feature unit variance. "common" centres them and divides all by one
        factor.
    fit_intercept : bool, default=True
        Whether to add a constant feature, whose weight is the intercept.
    intercept_scaling : float, default=1.0
        The value of that feature. A large one all but frees the intercept from the penalty.

    Attributes
    ----------
    coef_ : ndarray of shape (labels, features)
        The weights W, for the scaled features.
    intercept_ : ndarray of shape (labels,)
        The intercept of each label.
    loss_curve_ : ndarray
        The objective at the start and after each iteration.
    n_iter_ : int
        The number of iterations that were run.

    References
    ----------
    Jia, Li, Liu and Zhang (2018), "Label distribution learning by exploiting label correlations",
    AAAI.

    Examples
    --------
    >>> import cdlearn
    >>> data = cdlearn.datasets.load("synthetic_faces")
    >>> estimator = cdlearn.LDLLC()
    >>> estimator.fit(data.X, data.D).predict(data.X[:2]).shape
    (2, 5)
    """

    _rules = SoftmaxEstimator._penalised_rules | {
        "correlation": NON_NEGATIVE,
        "ridge": NON_NEGATIVE,
    }

    def __init__(
        self,
        *,
        correlation: float = 0.01,
        ridge: float = 0.1,
        max_iter: int = 1000,
        scaling: str = "standard",
        fit_intercept: bool = True,
        intercept_scaling: float = 1.0,
    ) -> None:
        self.correlation = correlation
        self.ridge = ridge
        self.max_iter = max_iter
        self.scaling = scaling
        self.fit_intercept = fit_intercept
        self.intercept_scaling = intercept_scaling

    def _rounds(self, problem: SoftmaxProblem, W: Array) -> Iterator[float]:
        precondition = problem.preconditioner(self.ridge)
        solve(problem.objective(self.ridge), W, precondition, max_iter=500)
        for _ in range(_SIGN_UPDATES):
            signs = correlation_signs(W)
            yield from islice(
                descend(self._objective(problem, signs), W, precondition), _ITERATIONS_PER_UPDATE
            )
            if np.array_equal(signs, correlation_signs(W)):
                return

    def _objective(self, problem: SoftmaxProblem, signs: Array) -> Objective:
        ridge_objective = problem.objective(self.ridge)

        def value_and_gradient(W: Array) -> tuple[float, Array]:
            value, gradient = ridge_objective(W)
            pairs, pairs_gradient = signed_distances(W, signs)
            return value + self.correlation * pairs, gradient + self.correlation * pairs_gradient

        return value_and_gradient


def correlation_signs(W: Array) -> Array:
    """Return g: the sign of the correlation between each two labels' weights."""
    centred = W - W.mean(axis=1, keepdims=True)
    centred[np.ptp(W, axis=1) == 0] = 0
    signs = np.sign(centred @ centred.T)
    np.fill_diagonal(signs, 0)
    return signs


def signed_distances(W: Array, signs: Array) -> tuple[float, Array]:
    """sum_{j<k} g_jk |w_j - w_k| and its gradient."""
    products = W @ W.T
    squares = np.diag(products)
    distances = np.sqrt(np.maximum(squares[:, None] + squares - 2 * products, 0) + 1e-12)
    pulls = signs / distances
    return float(np.vdot(signs, distances)) / 2, pulls.sum(axis=1)[:, None] * W - pulls @ W
