"""DLDL (Jia, Tang and Jiang 2024)."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from cdlearn._utils.arrays import Array, logical_labels, normalise
from cdlearn.methods._checks import NON_NEGATIVE, POSITIVE, check_logical_labels, one_of, whole
from cdlearn.methods.baselines._softmax import SoftmaxEstimator, SoftmaxProblem, softmax, solve
from cdlearn.methods.baselines.neighbours import nearest
from cdlearn.methods.iterative import remembering


class DLDL(SoftmaxEstimator):
    """DLDL: the model P = softmax(X W), learned from logical labels Y of 0 or 1 alone.

    Over W, and over distributions F with 0 ≤ F ≤ Y, it minimises KL(F, P) + α tr(F' G F) + β |F|² +
    γ |W|², where G is the Laplacian of a graph of nearest neighbours.

    Parameters
    ----------
    smoothness : float, default=0.1
        The weight α, which gives neighbours similar distributions.
    flatness : float, default=1e-3
        The weight β, which spreads each distribution out.
    ridge : float, default=0.01
        The weight γ of the penalty on W.
    binarise : {"threshold", "mass"}, default="threshold"
        How Y comes from D: as the authors' D > 0.01, or as the largest labels that hold half the
        mass.
    n_neighbors : int, default=20
        How many neighbours each row has in the graph.
    bandwidth : float, default=20.0
        The width of the Gaussian that weights the graph's links.
    max_iter : int, default=5
        How often W and F are updated in turn. Fewer than 5 raise a ConvergenceWarning.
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
    share_of_ones_ : float
        The mean of Y. Near 1, the method has been told almost nothing.

    References
    ----------
    Jia, Tang and Jiang (2024), "Label distribution learning from logical label", IJCAI.

    Examples
    --------
    >>> import cdlearn
    >>> data = cdlearn.datasets.load("synthetic_faces")
    >>> estimator = cdlearn.DLDL()
    >>> estimator.fit(data.X, data.D).predict(data.X[:2]).shape
    (2, 5)
    """

    _is_given_logical = False
    _enough_rounds = 5
    _rules = (
        SoftmaxEstimator._rules
        | dict.fromkeys(["smoothness", "flatness", "ridge"], NON_NEGATIVE)
        | {"binarise": one_of("threshold", "mass"), "n_neighbors": whole(1), "bandwidth": POSITIVE}
    )

    def __init__(
        self,
        *,
        smoothness: float = 0.1,
        flatness: float = 1e-3,
        ridge: float = 0.01,
        binarise: str = "threshold",
        n_neighbors: int = 20,
        bandwidth: float = 20.0,
        max_iter: int = 5,
        scaling: str = "standard",
        fit_intercept: bool = True,
    ) -> None:
        self.smoothness = smoothness
        self.flatness = flatness
        self.ridge = ridge
        self.binarise = binarise
        self.n_neighbors = n_neighbors
        self.bandwidth = bandwidth
        self.max_iter = max_iter
        self.scaling = scaling
        self.fit_intercept = fit_intercept

    def fit_transform(self, X: ArrayLike, Y: ArrayLike) -> Array:
        """Fit on logical labels, and return the distributions F that are recovered from them.

        Parameters
        ----------
        X : array-like of shape (rows, features)
            The features.
        Y : array-like of shape (rows, labels)
            Labels of 0 or 1, which are taken as they are.

        Returns
        -------
        ndarray of shape (rows, labels)
            Each row sums to 1, and is 0 where Y is.
        """
        self._is_given_logical = True
        try:
            self.fit(X, normalise(check_logical_labels(Y))[0])
        finally:
            del self._is_given_logical
        return self._recovered.T

    def _start(self, X: Array, D: Array) -> Iterator[float]:
        Y = D > 0 if self._is_given_logical else logical_labels(D, self.binarise)
        self.share_of_ones_ = float(Y.mean())
        return super()._start(X, Y / Y.sum(axis=1, keepdims=True))

    def _rounds(self, problem: SoftmaxProblem, W: Array) -> Iterator[float]:
        allowed = problem.D > 0
        self._recovered = problem.D
        if allowed.all():  # uniform F and W = 0 are then optimal, whatever the graph
            yield self.flatness * float(np.vdot(problem.D, problem.D))
            return
        laplacian = graph_laplacian(problem.features, self.n_neighbors, self.bandwidth)
        curvature = 2 * (
            self.smoothness * laplacian + self.flatness * sparse.eye_array(len(problem.X))
        )
        precondition = problem.preconditioner(self.ridge)
        while True:
            F = self._recovered = problem.D
            value = solve(problem.objective(self.ridge), W, precondition, max_iter=50)
            yield value + float(np.vdot(F, (curvature @ F.T).T)) / 2
            problem.set_targets(
                recover_distributions(F, allowed, problem.predict(W).log_p, curvature)
            )


@remembering
def graph_laplacian(X: Array, n_neighbors: int, bandwidth: float) -> sparse.csr_array:
    """Return the Laplacian G of the graph of nearest neighbours.

    Each row counts among its own neighbours, and a link stays if either end chose it.
    """
    n_rows = len(X)
    k = min(n_neighbors, len(X))
    neighbours, squared = nearest(X, X, k)
    weights = np.exp(-squared / (2 * bandwidth**2)) * (neighbours != np.arange(n_rows)[:, None])
    links = sparse.csr_array(
        (weights.ravel(), neighbours.ravel(), np.arange(n_rows + 1) * k), (n_rows, n_rows)
    )
    links = links.maximum(links.T)
    return sparse.csr_array(sparse.diags_array(links.sum(axis=1)) - links)


def recover_distributions(
    F: Array, allowed: Array, log_p: Array, curvature: sparse.csr_array
) -> Array:
    """Mirror descent on F, with for each row the longest step that cannot raise the objective.

    Twice its diagonal bounds the curvature, and KL(F', F) >= |F' - F|^2 / (2 m) when m is 1/2 or
    bounds the entries of F and F'. Spread-out rows therefore take far longer steps than peaked
    ones.
    """
    stiffness = 2 * curvature.diagonal()
    log_f = np.log(np.maximum(F, 1e-300))
    # exp() of this is exactly 0, with no infinities.
    fixed = np.where(allowed, log_p, -1e4 * (1 + stiffness))
    largest = F.max(axis=0)
    for _ in range(200):
        pull = fixed - (curvature @ F.T).T
        previous = F
        ceiling = np.minimum(1.2 * largest, 0.5)
        while True:
            kappa = stiffness * ceiling
            F, new_log_f = softmax((kappa * log_f + pull) / (1 + kappa))
            largest = F.max(axis=0)
            overshot = (largest > ceiling) & (ceiling < 0.5)
            if not overshot.any():
                break
            ceiling[overshot] = 0.5
        log_f = new_log_f
        if np.abs(F - previous).max() < 1e-6:
            break
    return F
