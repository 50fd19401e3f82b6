"""LDL-LCLR (Ren, Jia, Li and Zhao 2019)."""

from collections.abc import Iterator

import numpy as np
from numpy.linalg import norm

from cdlearn._utils.arrays import Array
from cdlearn.methods._checks import NON_NEGATIVE, POSITIVE
from cdlearn.methods.baselines._softmax import (
    History,
    SoftmaxEstimator,
    SoftmaxProblem,
    Term,
    solve,
)


class LDLLCLR(SoftmaxEstimator):
    """LDL-LCLR: P = softmax(X W), with a low-rank matrix S of the labels' correlations.

    By ADMM, and subject to D = P S + E, it minimises

        KL(D, P) + l₁ |W|² + l₂ |E|₂₁ + l₃ |S|_nuclear − (l₄ / 2) <S, Q>,

    where Q_jk = Σ_i (D_ij − D_ik)². The objective can be unbounded below in S, so the loss curve
    need not fall. Prediction uses W alone.

    Parameters
    ----------
    ridge : float, default=1e-4
        The weight l₁ of the penalty on W.
    sparsity : float, default=1e-3
        The weight l₂, which keeps the error E sparse.
    low_rank : float, default=1e-3
        The weight l₃ of the nuclear norm of S.
    correlation : float, default=1e-3
        The weight l₄ of the labels' distances Q.
    rho : float, default=1.0
        The penalty of ADMM's augmented Lagrangian.
    max_iter : int, default=100
        The most rounds of ADMM. Stopping at fewer than 100 raises a ConvergenceWarning.
    scaling : {"standard", "common", "none"}, default="none"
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
    Ren, Jia, Li and Zhao (2019), "Label distribution learning with label correlations via low-rank
    approximation", IJCAI.

    Examples
    --------
    >>> import cdlearn
    >>> data = cdlearn.datasets.load("synthetic_faces")
    >>> estimator = cdlearn.LDLLCLR()
    >>> estimator.fit(data.X, data.D).predict(data.X[:2]).shape
    (2, 5)
    """

    _enough_rounds = 100
    _rules = (
        SoftmaxEstimator._penalised_rules
        | dict.fromkeys(["ridge", "sparsity", "low_rank", "correlation"], NON_NEGATIVE)
        | {"rho": POSITIVE}
    )

    def __init__(
        self,
        *,
        ridge: float = 1e-4,
        sparsity: float = 1e-3,
        low_rank: float = 1e-3,
        correlation: float = 1e-3,
        rho: float = 1.0,
        max_iter: int = 100,
        scaling: str = "none",
        fit_intercept: bool = True,
        intercept_scaling: float = 1.0,
    ) -> None:
        self.ridge = ridge
        self.sparsity = sparsity
        self.low_rank = low_rank
        self.correlation = correlation
        self.rho = rho
        self.max_iter = max_iter
        self.scaling = scaling
        self.fit_intercept = fit_intercept
        self.intercept_scaling = intercept_scaling

    def _rounds(self, problem: SoftmaxProblem, W: Array) -> Iterator[float]:
        # Label-major, so the constraint reads D = S' P + E. U and V are the multipliers over rho.
        D = problem.D
        rho = self.rho
        n_labels, n_rows = D.shape
        Q = label_distances(D)
        S = np.eye(n_labels)
        Z = np.eye(n_labels)
        V = np.zeros((n_labels, n_labels))
        E = np.zeros_like(D)
        U = np.zeros_like(D)
        precondition = problem.preconditioner(self.ridge, rho * np.eye(n_labels))
        history: History = []  # one round's problem in W is much like the last
        yield problem.kl(problem.predict(W).log_p) + self.low_rank * n_labels
        while True:
            goal = D - E + U
            before = problem.predict(W).p
            objective = problem.objective(self.ridge, constraint_term(goal, S, rho))
            solve(objective, W, precondition, max_iter=50, history=history)
            P, log_p = problem.predict(W)
            S = best_mixing(P, goal, Z - V + self.correlation * Q / (2 * rho))
            unexplained = D - S.T @ P
            E = shrink_rows(unexplained + U, self.sparsity / rho)
            Z, nuclear_norm = shrink_singular_values(S + V, self.low_rank / rho)
            residual = unexplained - E
            U += residual
            V += S - Z
            self.residuals_ = np.array([norm(residual), norm(S - Z)])
            yield float(
                problem.kl(log_p)
                + self.ridge * np.vdot(W, W)
                + self.sparsity * _row_norms(E).sum()
                + self.low_rank * nuclear_norm
                - self.correlation * np.vdot(S, Q) / 2
            )
            primal = 1e-6 * np.sqrt(n_rows) + 1e-5 * np.maximum(norm(unexplained), norm(E))
            dual = 1e-6 * np.sqrt(W.shape[1]) / rho + 1e-5 * np.maximum(norm(U), norm(V))
            # The authors test the residuals alone, which can vanish while the predictions still
            # move.
            if (self.residuals_ <= [primal, dual]).all() and norm(P - before) <= 1e-5 * norm(D):
                return


def label_distances(D: Array) -> Array:
    """Q.

    The paper sums it over k-means clusters of the rows, which gives this for any clustering.
    """
    products = D @ D.T
    squares = np.diag(products)
    return squares[:, None] + squares - 2 * products


def constraint_term(goal: Array, S: Array, rho: float) -> Term:
    """Return (rho / 2) |goal - S' P|^2, the term of the augmented Lagrangian that ties P to D."""

    def term(P: Array) -> tuple[float, Array]:
        excess = S.T @ P
        excess -= goal
        return rho / 2 * float(np.vdot(excess, excess)), (rho * S) @ excess

    return term


def best_mixing(P: Array, goal: Array, near: Array) -> Array:
    """The S that minimises |goal - S' P|^2 + |S - near|^2."""
    return np.linalg.solve(P @ P.T + np.eye(len(P)), P @ goal.T + near)


def shrink_rows(B: Array, threshold: float) -> Array:
    """Shorten each row by the threshold: the proximal step of the sum of the rows' norms."""
    lengths = _row_norms(B)
    return B * (np.maximum(lengths - threshold, 0) / np.maximum(lengths, 1e-300))[:, None]


def shrink_singular_values(B: Array, threshold: float) -> tuple[Array, float]:
    """The shrunk matrix and its nuclear norm."""
    left, values, right = np.linalg.svd(B)
    values = np.maximum(values - threshold, 0)
    return (left * values) @ right, float(values.sum())


def _row_norms(B: Array) -> Array:
    return np.sqrt(np.einsum("ji,ji->j", B, B))
