"""SA-BFGS (Geng 2016)."""

from collections.abc import Iterator

from cdlearn._utils.types import Array
from cdlearn.methods._checks import NON_NEGATIVE
from cdlearn.methods.linear._lbfgs import descend
from cdlearn.methods.linear._softmax import SoftmaxEstimator, SoftmaxProblem


class SABFGS(SoftmaxEstimator):
    """Minimise KL(D, P) + ridge |W|^2 by L-BFGS, where P = softmax(X W).

    The published method has no penalty, and overfits when features outnumber rows.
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
