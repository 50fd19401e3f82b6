"""SA-BFGS (Geng 2016)."""

from collections.abc import Iterator

from cdlearn._utils.types import Array
from cdlearn.methods._checks import NON_NEGATIVE
from cdlearn.methods.linear._lbfgs import descend
from cdlearn.methods.linear._softmax import SoftmaxEstimator, SoftmaxProblem


class SABFGS(SoftmaxEstimator):
    """SA-BFGS: the maximum-entropy model P = softmax(X W), fitted by L-BFGS.

    It minimises KL(D, P) + b |W|², where KL is summed over the rows. The published method has no
    penalty, and overfits when features outnumber rows.

    Parameters
    ----------
    ridge : float, default=0.0
        The weight b of the penalty.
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
    Geng (2016), "Label distribution learning", IEEE TKDE.

    Examples
    --------
    >>> import cdlearn
    >>> data = cdlearn.datasets.load("synthetic_faces")
    >>> estimator = cdlearn.SABFGS(ridge=1.0)
    >>> estimator.fit(data.X, data.D).predict(data.X[:2]).shape
    (2, 5)
    """

    _rules = SoftmaxEstimator._penalised_rules | {"ridge": NON_NEGATIVE}

    def __init__(
        self,
        *,
        ridge: float = 0.0,
        max_iter: int = 500,
        scaling: str = "standard",
        fit_intercept: bool = True,
        intercept_scaling: float = 1.0,
    ) -> None:
        self.ridge = ridge
        self.max_iter = max_iter
        self.scaling = scaling
        self.fit_intercept = fit_intercept
        self.intercept_scaling = intercept_scaling

    def _rounds(self, problem: SoftmaxProblem, W: Array) -> Iterator[float]:
        return descend(problem.objective(self.ridge), W, problem.preconditioner(self.ridge))
