"""LDL-LRR (Jia, Shen, Li, Lu and Zhu 2023)."""

from collections.abc import Iterator

import numpy as np

from cdlearn._utils.arrays import Array
from cdlearn.methods._checks import NON_NEGATIVE
from cdlearn.methods.baselines._softmax import SoftmaxEstimator, SoftmaxProblem, Term, descend

_SHARPNESS = 100


class LDLLRR(SoftmaxEstimator):
    """LDL-LRR: the model P = softmax(X W), with a loss that keeps the labels in their true order.

    By L-BFGS, it minimises KL(D, P) + λ R(D, P) + (β / 2) |W|². R is a logistic loss on the order
    of each pair of labels, weighted by their squared true difference.

    Parameters
    ----------
    ranking : float, default=1e-3
        The weight λ of the ranking loss.
    ridge : float, default=1.0
        The weight β of the penalty.
    max_iter : int, default=500
        The most iterations of L-BFGS. Reaching it raises a ConvergenceWarning.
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
    Jia, Shen, Li, Lu and Zhu (2023), "Label distribution learning by maintaining label ranking
    relation", IEEE TKDE.

    Examples
    --------
    >>> import cdlearn
    >>> data = cdlearn.datasets.load("synthetic_faces")
    >>> estimator = cdlearn.LDLLRR()
    >>> estimator.fit(data.X, data.D).predict(data.X[:2]).shape
    (2, 5)
    """

    _rules = SoftmaxEstimator._penalised_rules | {"ranking": NON_NEGATIVE, "ridge": NON_NEGATIVE}

    def __init__(
        self,
        *,
        ranking: float = 1e-3,
        ridge: float = 1.0,
        max_iter: int = 500,
        scaling: str = "standard",
        fit_intercept: bool = True,
        intercept_scaling: float = 1.0,
    ) -> None:
        self.ranking = ranking
        self.ridge = ridge
        self.max_iter = max_iter
        self.scaling = scaling
        self.fit_intercept = fit_intercept
        self.intercept_scaling = intercept_scaling

    def _rounds(self, problem: SoftmaxProblem, W: Array) -> Iterator[float]:
        ridge = self.ridge / 2
        objective = problem.objective(ridge, ranking_term(problem.D, self.ranking))
        return descend(objective, W, problem.preconditioner(ridge))


def ranking_term(D: Array, weight: float) -> Term:
    """Return the weighted ranking loss R, as a function that also gives its derivative in P."""
    n_labels, n_rows = D.shape
    # (u, v) and (v, u) cost the same, so each is counted once.
    factor = weight / (n_rows * n_labels**2)

    def term(P: Array) -> tuple[float, Array]:
        value = 0.0
        derivative = np.zeros_like(P)
        for label in range(n_labels - 1):
            gap = D[label] - D[label + 1 :]
            margin = _SHARPNESS * np.sign(gap) * (P[label] - P[label + 1 :])
            odds = np.exp(-margin)  # cannot overflow: the margin is at most 100 in size
            value += float(np.vdot(gap * gap, np.log1p(odds)))
            push = gap * np.abs(gap) * odds / (1 + odds)
            derivative[label] -= push.sum(axis=0)
            derivative[label + 1 :] += push
        return factor * value, factor * _SHARPNESS * derivative

    return term
