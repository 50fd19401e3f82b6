"""LDL-LDM (Wang and Geng 2023)."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from cdlearn._utils.arrays import Array
from cdlearn.methods._checks import NON_NEGATIVE, SEED, whole
from cdlearn.methods.baselines._softmax import SoftmaxEstimator, SoftmaxProblem, Term, descend
from cdlearn.methods.iterative import remembering


class LDLLDM(SoftmaxEstimator):
    """LDL-LDM: P = softmax(X W), kept near the manifold of the label distributions.

    By L-BFGS, it minimises KL(D, P) + (l₁ / 2) |W|² + l₂ |P (I − Z)|² + l₃ Σ_v |P_v (I − Z_v)|². Z
    writes each label as an affine mix of the others, and Z_v does so within cluster v of the
    training distributions.

    Parameters
    ----------
    ridge : float, default=1e-3
        The weight l₁ of the penalty on W.
    global_weight : float, default=1.0
        The weight l₂ of the manifold of all rows.
    local_weight : float, default=1.0
        The weight l₃ of the clusters' manifolds.
    n_clusters : int, default=10
        The number of clusters v, which k-means finds.
    max_iter : int, default=300
        The most iterations of L-BFGS. Reaching it raises a ConvergenceWarning.
    scaling : {"standard", "common", "none"}, default="standard"
        "standard" gives each feature unit variance. "common" centres them and divides all by one
        factor.
    fit_intercept : bool, default=True
        Whether to add a constant feature, whose weight is the intercept.
    intercept_scaling : float, default=1.0
        The value of that feature. A large one all but frees the intercept from the penalty.
    random_state : int, RandomState or None, default=None
        Seeds k-means.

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
    Wang and Geng (2023), "Label distribution learning by exploiting label distribution manifold",
    IEEE TNNLS.

    Examples
    --------
    >>> import cdlearn
    >>> data = cdlearn.datasets.load("synthetic_faces")
    >>> estimator = cdlearn.LDLLDM(random_state=0)
    >>> estimator.fit(data.X, data.D).predict(data.X[:2]).shape
    (2, 5)
    """

    _rules = (
        SoftmaxEstimator._penalised_rules
        | dict.fromkeys(["ridge", "global_weight", "local_weight"], NON_NEGATIVE)
        | {"n_clusters": whole(1), "random_state": SEED}
    )

    def __init__(
        self,
        *,
        ridge: float = 1e-3,
        global_weight: float = 1.0,
        local_weight: float = 1.0,
        n_clusters: int = 10,
        max_iter: int = 300,
        scaling: str = "standard",
        fit_intercept: bool = True,
        intercept_scaling: float = 1.0,
        random_state: int | None = None,
    ) -> None:
        self.ridge = ridge
        self.global_weight = global_weight
        self.local_weight = local_weight
        self.n_clusters = n_clusters
        self.max_iter = max_iter
        self.scaling = scaling
        self.fit_intercept = fit_intercept
        self.intercept_scaling = intercept_scaling
        self.random_state = random_state

    def _rounds(self, problem: SoftmaxProblem, W: Array) -> Iterator[float]:
        term, hessian = manifold_term(
            problem.D, self._cluster(problem.D.T), self.global_weight, self.local_weight
        )
        ridge = self.ridge / 2
        return descend(problem.objective(ridge, term), W, problem.preconditioner(ridge, hessian))

    def _cluster(self, D: Array) -> Array:
        seed = int(np.random.default_rng(self._seed()).integers(2**31))
        return _k_means(D, self.n_clusters, seed)


@remembering
def _k_means(D: Array, n_clusters: int, seed: int) -> Array:
    from sklearn.cluster import KMeans

    return KMeans(
        min(n_clusters, len(np.unique(D.round(9), axis=0))), n_init=1, random_state=seed
    ).fit_predict(D)


def mixing_matrix(D: Array) -> Array:
    """Z, with zero diagonal and unit column sums, such that Z' D is close to D (labels by rows)."""
    products = D @ D.T
    n_labels = len(D)
    squares = products.diagonal()
    is_other = ~np.eye(n_labels, dtype=bool)
    # For each label, the Gram matrix of the other labels' differences from it.
    grams = products - products[:, None, :] - products[:, :, None] + squares[:, None, None]
    grams = grams[is_other[:, :, None] & is_other[:, None, :]].reshape(
        n_labels, n_labels - 1, n_labels - 1
    )
    traces = grams.trace(axis1=1, axis2=2)
    grams += (
        1e-3 * np.where(traces > 1e-12 * squares, traces, 1)[:, None, None] * np.eye(n_labels - 1)
    )
    weights = np.linalg.solve(grams, np.ones((n_labels, n_labels - 1, 1)))[:, :, 0]
    Z = np.zeros((n_labels, n_labels))
    Z.T[is_other] = (weights / weights.sum(axis=1, keepdims=True)).ravel()
    return Z


def manifold_term(
    D: Array, clusters: Array, global_weight: float, local_weight: float
) -> tuple[Term, Array]:
    """Return the sum of both manifold penalties, and its mean second derivative in P."""

    def quadratic_form(block: Array) -> Array:
        departure = np.eye(len(block)) - mixing_matrix(block)
        return departure @ departure.T

    order = np.argsort(clusters, kind="stable")
    sizes = np.unique(clusters, return_counts=True)[1]
    members = [order[start:stop] for start, stop in pairwise(np.r_[0, sizes.cumsum()])]
    overall = global_weight * quadratic_form(D)
    local_weight = local_weight if len(members) > 1 else 0
    hessians = [2 * (overall + local_weight * quadratic_form(D[:, rows])) for rows in members]

    def term(P: Array) -> tuple[float, Array]:
        derivative = np.empty_like(P)
        for rows, hessian in zip(members, hessians, strict=True):
            derivative[:, rows] = hessian @ P[:, rows]
        return float(np.vdot(P, derivative)) / 2, derivative

    return term, np.average(hessians, axis=0, weights=sizes)
