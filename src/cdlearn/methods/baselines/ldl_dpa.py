"""LDL-DPA (Jia et al. 2023)."""

from collections.abc import Iterator

import numpy as np
from scipy.stats import rankdata

from cdlearn._utils.arrays import Array
from cdlearn.methods._checks import NON_NEGATIVE
from cdlearn.methods.baselines._softmax import SoftmaxEstimator, SoftmaxProblem, Term, descend


class LDLDPA(SoftmaxEstimator):
    """LDL-DPA: the model P = softmax(X W), rewarded for putting mass on the truly leading labels.

    By L-BFGS, it minimises KL(D, P) − α A(D, P) + β V(D, P) + (γ / 2) |W|², summed over rows. A is
    the description-degree percentile average: the mean over a row's labels of P times the label's
    true rank. V is the squared difference between the variances of a row's true and predicted
    degrees.

    Parameters
    ----------
    ranking : float, default=1e-3
        The weight α of the percentile average.
    variance : float, default=1e-3
        The weight β of the difference in variance.
    ridge : float, default=1.0
        The weight γ of the penalty.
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
    Jia et al. (2023), IEEE TNNLS, doi:10.1109/TNNLS.2023.3258976.

    Examples
    --------
    >>> import cdlearn
    >>> data = cdlearn.datasets.load("synthetic_faces")
    >>> estimator = cdlearn.LDLDPA()
    >>> estimator.fit(data.X, data.D).predict(data.X[:2]).shape
    (2, 5)
    """

    _rules = SoftmaxEstimator._penalised_rules | {
        "ranking": NON_NEGATIVE,
        "variance": NON_NEGATIVE,
        "ridge": NON_NEGATIVE,
    }

    def __init__(
        self,
        *,
        ranking: float = 1e-3,
        variance: float = 1e-3,
        ridge: float = 1.0,
        max_iter: int = 500,
        scaling: str = "standard",
        fit_intercept: bool = True,
        intercept_scaling: float = 1.0,
    ) -> None:
        self.ranking = ranking
        self.variance = variance
        self.ridge = ridge
        self.max_iter = max_iter
        self.scaling = scaling
        self.fit_intercept = fit_intercept
        self.intercept_scaling = intercept_scaling

    def _rounds(self, problem: SoftmaxProblem, W: Array) -> Iterator[float]:
        ridge = self.ridge / 2
        term = percentile_term(problem.D, self.ranking, self.variance)
        return descend(problem.objective(ridge, term), W, problem.preconditioner(ridge))


def percentile_term(D: Array, ranking: float, variance: float) -> Term:
    """Return −α A + β V, as a function that also gives its derivative in P."""
    n_labels = len(D)
    rewards = ranking / n_labels * rankdata(D, axis=0)
    true_variances = D.var(axis=0)

    def term(P: Array) -> tuple[float, Array]:
        centred = P - 1 / n_labels
        excess = np.einsum("ji,ji->i", centred, centred) / n_labels - true_variances
        value = variance * np.vdot(excess, excess) - np.vdot(rewards, P)
        return float(value), 4 * variance / n_labels * excess * centred - rewards

    return term
