"""LDL-LRR (Jia, Shen, Li, Lu and Zhu 2023)."""

from collections.abc import Iterator

import numpy as np

from cdlearn._utils.types import Array
from cdlearn.methods._checks import NON_NEGATIVE
from cdlearn.methods.linear._lbfgs import descend
from cdlearn.methods.linear._softmax import SoftmaxEstimator, SoftmaxProblem, Term

_SHARPNESS = 100


class LDLLRR(SoftmaxEstimator):
    """Minimise KL(D, P) + ranking R(D, P) + (ridge / 2) |W|^2 by L-BFGS.

    R is a logistic loss on the order of each pair of labels, weighted by their squared true difference.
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
    n_labels, n_rows = D.shape
    factor = weight / (n_rows * n_labels**2)  # (u, v) and (v, u) cost the same, so each is counted once

    def term(P: Array) -> tuple[float, Array]:
        value, derivative = 0.0, np.zeros_like(P)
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
