"""DLDL (Jia, Tang and Jiang 2024)."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from cdlearn._utils.types import Array
from cdlearn.methods._checks import NON_NEGATIVE, POSITIVE, one_of, whole
from cdlearn.methods.linear._softmax import SoftmaxEstimator, SoftmaxProblem, softmax, solve
from cdlearn.methods.linear.remembering import remembering
from cdlearn.methods.neighbours.nearest import nearest


class DLDL(SoftmaxEstimator):
    """Learn from logical labels Y alone. Over W and distributions F with 0 <= F <= Y, minimise

        KL(F, P) + smoothness trace(F' G F) + flatness |F|^2 + ridge |W|^2,

    where G is the Laplacian of a nearest-neighbour graph. `binarise` derives Y from D: "threshold"
    is the authors' D > 0.01; "mass" switches on the largest labels until they hold half the mass.
    `share_of_ones_` is the mean of Y. Near 1, the method has been told almost nothing.
    """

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

    def _start(self, X: Array, D: Array) -> Iterator[float]:
        Y = logical_labels(D, self.binarise)
        self.share_of_ones_ = float(Y.mean())
        return super()._start(X, Y / Y.sum(axis=1, keepdims=True))

    def _rounds(self, problem: SoftmaxProblem, W: Array) -> Iterator[float]:
        allowed = problem.D > 0
        if allowed.all():  # uniform F and W = 0 are then optimal, whatever the graph
            yield self.flatness * float(np.vdot(problem.D, problem.D))
            return
        laplacian = graph_laplacian(problem.features, self.n_neighbors, self.bandwidth)
        curvature = 2 * (self.smoothness * laplacian + self.flatness * sparse.eye_array(len(problem.X)))
        precondition = problem.preconditioner(self.ridge)
        while True:
            F = problem.D
            value = solve(problem.objective(self.ridge), W, precondition, max_iter=50)
            yield value + float(np.vdot(F, (curvature @ F.T).T)) / 2
            problem.set_targets(recover_distributions(F, allowed, problem.predict(W)[1], curvature))


def logical_labels(D: Array, rule: str) -> Array:
    if rule == "threshold":
        Y = D > 0.01
    else:
        order = np.argsort(-D, axis=1, kind="stable")
        descending = np.take_along_axis(D, order, axis=1)
        Y = np.empty(D.shape, dtype=bool)
        np.put_along_axis(Y, order, descending.cumsum(axis=1) - descending < 0.5, axis=1)
    Y[np.arange(len(D)), D.argmax(axis=1)] = True
    return Y


@remembering
def graph_laplacian(X: Array, n_neighbors: int, bandwidth: float) -> sparse.csr_array:
    """Each row counts among its own neighbours, and a link stays if either end chose it."""
    n_rows, k = len(X), min(n_neighbors, len(X))
    neighbours, squared = nearest(X, X, k)
    weights = np.exp(-squared / (2 * bandwidth**2)) * (neighbours != np.arange(n_rows)[:, None])
    links = sparse.csr_array((weights.ravel(), neighbours.ravel(), np.arange(n_rows + 1) * k), (n_rows, n_rows))
    links = links.maximum(links.T)
    return sparse.csr_array(sparse.diags_array(links.sum(axis=1)) - links)


def recover_distributions(F: Array, allowed: Array, log_p: Array, curvature: sparse.csr_array) -> Array:
    """Mirror descent on F, with for each row the longest step that cannot raise the objective.

    Twice its diagonal bounds the curvature, and KL(F', F) >= |F' - F|^2 / (2 m) when m is 1/2 or
    bounds the entries of F and F'. Spread-out rows therefore take far longer steps than peaked ones.
    """
    stiffness = 2 * curvature.diagonal()
    log_f = np.log(np.maximum(F, 1e-300))
    fixed = np.where(allowed, log_p, -1e4 * (1 + stiffness))  # exp() of this is exactly 0, with no infinities
    largest = F.max(axis=0)
    for _ in range(200):
        pull, previous, ceiling = fixed - (curvature @ F.T).T, F, np.minimum(1.2 * largest, 0.5)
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
