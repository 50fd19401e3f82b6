"""SA-BFGS and SA-IIS (Geng 2016): one maximum-entropy model, with two solvers."""

from collections.abc import Iterator

import numpy as np

from cdlearn._utils.arrays import Array
from cdlearn.methods._checks import NON_NEGATIVE
from cdlearn.methods._sparse import compact
from cdlearn.methods.baselines._softmax import SoftmaxEstimator, SoftmaxProblem, descend, softmax

# SA-BFGS (Geng 2016).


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


# SA-IIS (Geng 2016).

_LARGEST_STEP = 30.0  # some equations have no finite root
_NEWTON_STEPS = 40
_SERIES_ERROR = 1e-6
_MOST_TERMS = 20


class SAIIS(SoftmaxEstimator):
    """SA-IIS: the maximum-entropy model P = softmax(X W), fitted by improved iterative scaling.

    It minimises KL(D, P), summed over the rows. There is no penalty, so stopping early is its only
    regulariser.

    Parameters
    ----------
    max_iter : int, default=50
        The most iterations. Stopping at fewer than 50 raises a ConvergenceWarning.
    tol : float, default=1e-7
        Training stops once the loss changes by less than this.
    scaling : {"standard", "common", "none"}, default="standard"
        "standard" gives each feature unit variance. "common" centres them and divides all by one
        factor.
    fit_intercept : bool, default=True
        Whether to add a constant feature, whose weight is the intercept.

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
    >>> estimator = cdlearn.SAIIS()
    >>> estimator.fit(data.X, data.D).predict(data.X[:2]).shape
    (2, 5)
    """

    _enough_rounds = 50
    _rules = SoftmaxEstimator._rules | {"tol": NON_NEGATIVE}

    def __init__(
        self,
        *,
        max_iter: int = 50,
        tol: float = 1e-7,
        scaling: str = "standard",
        fit_intercept: bool = True,
    ) -> None:
        self.max_iter = max_iter
        self.tol = tol
        self.scaling = scaling
        self.fit_intercept = fit_intercept

    def _rounds(self, problem: SoftmaxProblem, W: Array) -> Iterator[float]:
        equations = ScalingEquations(problem.X, problem.D)
        previous = np.inf
        scores = np.zeros_like(problem.D)
        while True:
            P, log_p = softmax(scores)
            loss = problem.kl(log_p)
            yield loss
            if abs(previous - loss) < self.tol:
                return
            previous = loss
            step = equations.solve(P)
            W += step
            scores += equations.change_in_scores(step)


class ScalingEquations:
    """The equations that one step of iterative scaling solves.

    For each label j and feature k, the u with sum_i P_ji X_ik exp(u sign(X_ik) s_i) = sum_i D_ji
    X_ik.

    Here s_i = sum_k |X_ik|; internally u is measured in units of 1 / max(s). Newton's method on the
    sums costs rows x features x labels exponentials a step. The power series in u needs only a few
    matrix products, so the sums are used just for roots beyond the series' reach.
    """

    def __init__(self, X: Array, D: Array) -> None:
        self.X = X
        self.D = D
        self.target = D @ X
        sizes = np.abs(X).sum(axis=1)
        self.unit = sizes.max() or 1.0
        self.sizes = sizes / self.unit
        # The products are bound by memory, and 32 bits suffice: P - D is formed before it is
        # rounded.
        signed = (X / self.unit).astype(np.float32)
        self.signed = compact(signed)
        self.magnitudes = compact(np.abs(signed))
        factorials = np.cumprod(np.r_[1.0, 1 : _MOST_TERMS + 1])
        powers = self.sizes ** np.arange(_MOST_TERMS)[:, None] / factorials[:-1, None]
        # Subnormal numbers are slow.
        self.powers = np.where(powers > 1e-20, powers, 0).astype(np.float32)
        # A series of n terms serves up to the u at which the next term, averaged over rows, becomes
        # too large.
        lengths = np.arange(2, _MOST_TERMS + 1)
        next_terms = (self.sizes ** lengths[:, None]).mean(axis=1) / factorials[2:]
        self.reaches = (_SERIES_ERROR / np.maximum(next_terms, 1e-30)) ** (1 / lengths)
        self.expected_step = 0.5

    def solve(self, P: Array) -> Array:
        """Return the step in W, given the present predictions."""
        reaches = self.reaches
        choice = min(int(np.searchsorted(reaches, 1.5 * self.expected_step)), len(reaches) - 1)
        u = self._series_roots(P, n_terms=choice + 2, reach=reaches[choice])
        for label, beyond in enumerate(np.abs(u) >= reaches[choice]):
            if beyond.any():
                u[label, beyond] = self._exact_roots(P[label], self.target[label, beyond], beyond)
        self.expected_step = np.abs(u).max()
        return u / self.unit

    def change_in_scores(self, step: Array) -> Array:
        """step X'. A step is small beside the weights, so 32 bits lose little."""
        small = (step * self.unit).astype(np.float32)
        # BLAS is half as fast again with the long side of a dense product first.
        if isinstance(self.signed, np.ndarray):
            return (self.signed @ small.T).T
        return small @ self.signed.T

    def _series_roots(self, P: Array, n_terms: int, reach: float) -> Array:
        coefficients = np.empty((n_terms, *self.target.shape))
        rounded = P.astype(np.float32)
        for parity, features in enumerate((self.signed, self.magnitudes)):
            weighted = self.powers[parity:n_terms:2, None, :] * rounded
            if parity == 0:
                weighted[0] = P - self.D
            products = weighted.reshape(-1, len(features)) @ features
            coefficients[parity::2] = products.reshape(-1, *self.target.shape)
        # The first step, from zero.
        u = _newton_step(coefficients[0], coefficients[1]).clip(-reach, reach)
        for _ in range(_NEWTON_STEPS - 1):
            u, previous = (
                (u + _newton_step(*_value_and_slope(coefficients, u))).clip(-reach, reach),
                u,
            )
            # Newton's error is below the square of its last step.
            if np.abs(u - previous).max() ** 2 < _SERIES_ERROR:
                break
        return u

    def _exact_roots(self, p: Array, target: Array, columns: Array) -> Array:
        features = self.X[:, columns]
        rates = np.sign(features) * self.sizes[:, None]
        u = np.zeros_like(target)
        for _ in range(_NEWTON_STEPS):
            terms = features * np.exp(rates * u)
            step = _newton_step(p @ terms - target, p @ (terms * rates))
            u, previous = np.clip(u + step, -_LARGEST_STEP, _LARGEST_STEP), u
            if np.abs(u - previous).max() < 1e-6:
                break
        return u


def _value_and_slope(coefficients: Array, u: Array) -> tuple[Array, Array]:
    """Evaluate a polynomial and its derivative by Horner's rule."""
    value = coefficients[-1] * u + coefficients[-2]
    slope = coefficients[-1].copy()
    for coefficient in coefficients[-3::-1]:
        slope *= u
        slope += value
        value *= u
        value += coefficient
    return value, slope


def _newton_step(value: Array, slope: Array) -> Array:
    """Return Newton's step, cut to at most 1 in size.

    It is 0 for a feature that is zero everywhere.
    """
    return -value / np.maximum(np.maximum(slope, np.abs(value)), 1e-300)
