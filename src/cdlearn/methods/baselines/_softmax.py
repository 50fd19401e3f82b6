"""The model P = softmax(X W) that most baselines share, with its KL loss and its solver."""

import warnings
from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import islice
from typing import ClassVar, NamedTuple

import numpy as np
from scipy.special import xlogy
from sklearn.exceptions import ConvergenceWarning

from cdlearn._utils.arrays import Array
from cdlearn.methods._checks import FLAG, POSITIVE, SCALING, Rule, whole
from cdlearn.methods._sparse import compact
from cdlearn.methods.abilities import Abilities
from cdlearn.methods.iterative import IterativeEstimator, remembering

# Preconditioned L-BFGS, one iteration at a time.
#
# SciPy's routine takes no preconditioner and cannot be paused, and the methods here need both: the
# first to converge in tens of iterations, the second to run under Lightning.

Objective = Callable[[Array], tuple[float, Array]]
Preconditioner = Callable[[Array], Array]


class Secant(NamedTuple):
    """One earlier step, with what it showed of the curvature."""

    step: Array
    change: Array  # of the gradient
    curvature: float
    scale: float  # makes the preconditioner agree with this curvature


History = list[Secant]

_MEMORY = 10
_RELATIVE_DECREASE = 2e-9


def descend(
    objective: Objective, W: Array, precondition: Preconditioner, history: History | None = None
) -> Iterator[float]:
    """Improve W in place, yielding the objective at the start and after each iteration.

    Runs that share a `history` share what they learn of the curvature.
    """
    value, gradient = objective(W)
    yield value
    if history is None:
        history = []
    while True:
        direction = -_inverse_hessian_times(gradient, history, precondition)
        slope = float(np.vdot(gradient, direction))
        if not -slope > _RELATIVE_DECREASE * max(abs(value), 1):
            return
        found = _wolfe_step(objective, W, direction, value, slope)
        if found is None:
            return
        step, value, new_gradient = found
        change = new_gradient - gradient
        curvature = float(np.vdot(step, change))
        if curvature > 0:
            history.append(
                Secant(step, change, curvature, curvature / np.vdot(change, precondition(change)))
            )
            del history[:-_MEMORY]
        W += step
        gradient = new_gradient
        yield value


def _inverse_hessian_times(
    gradient: Array, history: History, precondition: Preconditioner
) -> Array:
    q = gradient.copy()
    weights = []
    for step, change, curvature, _ in reversed(history):
        weights.append(np.vdot(step, q) / curvature)
        q -= weights[-1] * change
    q = precondition(q)
    if history:
        q *= history[-1].scale
    for (step, change, curvature, _), weight in zip(history, reversed(weights), strict=True):
        q += (weight - np.vdot(change, q) / curvature) * step
    return q


def _wolfe_step(
    objective: Objective, W: Array, direction: Array, value: float, slope: float
) -> tuple[Array, float, Array] | None:
    """Bisect for a step that meets the weak Wolfe conditions, or at least decreases enough."""
    low = 0.0
    high = np.inf
    length = 1.0
    found = None
    for _ in range(40):
        step = length * direction
        new_value, gradient = objective(W + step)
        if not new_value <= value + 1e-4 * length * slope:
            high = length
        else:
            found = step, new_value, gradient
            if np.vdot(gradient, direction) >= 0.9 * slope:
                break
            low = length
        length = (low + high) / 2 if np.isfinite(high) else 2 * length
    return found


# The model P = softmax(X W) that most baselines share, with its KL loss.
#
# Arrays here are label-major: D and P are (labels, rows) and W is (labels, features). With few
# labels and many rows, that makes both the matrix products and the softmax several times faster.

# A further term of the loss: P in; its value and its derivative in P out.
Term = Callable[[Array], tuple[float, Array]]

_MOST_FEATURES_TO_WHITEN = 1000


class Softmax(NamedTuple):
    """Predicted distributions, one to a column, with their logarithms."""

    p: Array
    log_p: Array


def softmax(scores: Array) -> Softmax:
    """P and log P, normalised down each column."""
    log_p = scores - scores.max(axis=0)
    p = np.exp(log_p)
    total = p.sum(axis=0)
    p /= total
    log_p -= np.log(total)
    return Softmax(p, log_p)


class SoftmaxProblem:
    """Training rows, and the objective KL(D, P) + ridge |W|^2 on them, summed over rows."""

    def __init__(self, X: Array, D: Array, intercept: float) -> None:
        """`intercept` is the value of a constant feature to append; 0 appends none."""
        self.X = np.hstack([X, np.full((len(X), 1), float(intercept))]) if intercept else X
        self.features = self.X[:, : X.shape[1]]
        self._compact = compact(self.X)
        self._last_weights: Array | None = None
        self.set_targets(np.ascontiguousarray(D.T))

    def set_targets(self, D: Array) -> None:
        """Replace the distributions, which have the shape (labels, rows)."""
        self.D = D
        self._negative_entropy = float(xlogy(D, D).sum())

    def zeros(self) -> Array:
        """Return the weights at which every method starts."""
        return np.zeros((len(self.D), self.X.shape[1]))

    def predict(self, W: Array) -> Softmax:
        """P and log P.

        Alternating methods ask for the same W several times, so the last is kept.
        """
        if self._last_weights is None or not np.array_equal(W, self._last_weights):
            self._last_weights = W.copy()
            self._last_prediction = softmax(W @ self._compact.T)
        return self._last_prediction

    def kl(self, log_p: Array) -> float:
        """Return KL(D, P), summed over the rows."""
        return self._negative_entropy - float(np.vdot(self.D, log_p))

    def objective(self, ridge: float, term: Term | None = None) -> Objective:
        """Return the function that gives KL + ridge |W|^2 + term, and its gradient in W."""

        def value_and_gradient(W: Array) -> tuple[float, Array]:
            P, log_p = self.predict(W)
            value = self.kl(log_p) + ridge * float(np.vdot(W, W))
            in_scores = P - self.D
            if term is not None:
                extra, in_p = term(P)
                value += extra
                in_p -= np.einsum("ji,ji->i", P, in_p)  # through the softmax's Jacobian
                in_p *= P
                in_scores += in_p
            return value, in_scores @ self._compact + 2 * ridge * W

        return value_and_gradient

    def preconditioner(self, ridge: float, term_hessian: Array | None = None) -> Preconditioner:
        """Invert the Hessian that the objective would have if every row predicted the mean of D.

        It is a Kronecker product of a feature and a label matrix, so two small eigenproblems
        suffice. `term_hessian` is the further term's second derivative in one row's P.
        """
        mean = 0.99 * self.D.mean(axis=1) + 0.01 / len(self.D)
        in_scores = np.diag(mean) - np.outer(mean, mean)
        if term_hessian is not None:
            in_scores = in_scores + in_scores @ term_hessian @ in_scores
        # Adding one vector to all labels' weights changes no prediction: keep steps that way short.
        label_values, labels = np.linalg.eigh(in_scores + 1 / len(mean) ** 2)
        feature_values, features = self._feature_spectrum
        curvature = np.outer(label_values, feature_values) + 2 * ridge
        curvature = np.maximum(curvature, 1e-12 * curvature.max() + 1e-300)
        if features is None:
            return lambda G: labels @ (labels.T @ G / curvature)
        return lambda G: labels @ (labels.T @ G @ features / curvature) @ features.T

    @cached_property
    def _feature_spectrum(self) -> tuple[Array, Array | None]:
        if self.X.shape[1] > _MOST_FEATURES_TO_WHITEN:
            squares = np.einsum("ik,ik->k", self.X, self.X)
            # Unequal steps would leave the row space, and with it the shortest of many solutions.
            return (
                squares if len(self.X) > len(squares) else np.full_like(squares, squares.mean())
            ), None
        return _gram_spectrum(self.X)


@remembering
def _gram_spectrum(X: Array) -> tuple[Array, Array]:
    return np.linalg.eigh(X.T @ X)


def solve(
    objective: Objective,
    W: Array,
    precondition: Preconditioner,
    max_iter: int,
    history: History | None = None,
) -> float:
    """Run L-BFGS on W in place, as one step of an outer method, and return the value reached."""
    *_, last_value = islice(descend(objective, W, precondition, history), max_iter + 1)
    return last_value


class SoftmaxEstimator(IterativeEstimator):
    """A method that learns W. Subclasses supply the rounds of their own optimiser.

    The intercept is the weight of a constant feature of value `intercept_scaling`, as in
    scikit-learn's LinearSVC. A large value all but frees it from the penalty.
    """

    _rules: ClassVar[dict[str, Rule]] = {
        "max_iter": whole(1),
        "scaling": SCALING,
        "fit_intercept": FLAG,
    }
    _penalised_rules: ClassVar[dict[str, Rule]] = _rules | {"intercept_scaling": POSITIVE}
    # Where the published method stops after a fixed number of rounds, reaching that many is no
    # cause for a warning.
    _enough_rounds: ClassVar[float] = np.inf
    abilities = Abilities(resumes=True)
    max_iter: int
    fit_intercept: bool
    intercept_scaling: float = 1.0

    def _fit(self, X: Array, D: Array) -> None:
        super()._fit(X, D)
        n_steps = len(self.loss_curve_) - 1  # the curve begins with the loss at the start
        self.n_iter_ = max(1, n_steps)  # finding that the start is optimal counts as an iteration
        if n_steps == self.max_iter and self.max_iter < self._enough_rounds:
            message = (
                f"{type(self).__name__} stopped at max_iter={self.max_iter}, before it had "
                "converged."
            )
            warnings.warn(message, ConvergenceWarning, stacklevel=4)

    def _rounds(self, problem: SoftmaxProblem, W: Array) -> Iterator[float]:
        """Improve W in place. Yield the objective at the start and after each round."""
        raise NotImplementedError

    def _start(self, X: Array, D: Array) -> Iterator[float]:
        constant = self.intercept_scaling if self.fit_intercept else 0
        problem = SoftmaxProblem(X, D, constant)
        W = problem.zeros()
        self.coef_ = W[:, : X.shape[1]]
        self.intercept_ = np.zeros(len(W))

        def rounds() -> Iterator[float]:
            for loss in self._rounds(problem, W):
                if constant:
                    self.intercept_ = constant * W[:, -1]
                yield loss

        return rounds()

    def _predict(self, X: Array) -> Array:
        scores = self.coef_ @ X.T + self.intercept_[:, None]
        return np.ascontiguousarray(softmax(scores).p.T)
