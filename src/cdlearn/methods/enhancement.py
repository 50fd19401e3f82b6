"""Label enhancement: recover distributions from labels of 0 or 1, and the rows' features.

Each class has `fit_transform(X, Y)`, and so must a method of your own. None predicts new rows.
"""

from collections.abc import Callable
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import softmax
from sklearn.base import BaseEstimator
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.utils import check_X_y

from cdlearn._utils.arrays import Array, normalise
from cdlearn.errors import InputError
from cdlearn.methods import _checks as checks
from cdlearn.methods.baselines.neighbours import nearest

__all__ = ["GLLE", "LabelPropagation", "LogicalLabels"]

_MOST_ROWS = 20_000  # a table of all pairs of them takes 3.2 GB


class Enhancer(BaseEstimator):
    """The base of the methods here. A subclass implements `_recover`."""

    _rules: ClassVar[dict[str, checks.Rule]] = {}

    def fit_transform(self, X: ArrayLike, Y: ArrayLike) -> Array:
        """Recover the distributions of these rows.

        Parameters
        ----------
        X : array-like of shape (rows, features)
            The features, which are taken as they are.
        Y : array-like of shape (rows, labels)
            Labels of 0 or 1.

        Returns
        -------
        ndarray of shape (rows, labels)
            Each row sums to 1.
        """
        self._check_settings()
        labels = checks.check_logical_labels(Y)
        return self._recover(*check_X_y(X, labels, dtype=np.float64, multi_output=True))

    def _recover(self, X: Array, Y: Array) -> Array:
        raise NotImplementedError

    def _check_settings(self) -> None:
        checks.check_settings(self, self._rules)


class LogicalLabels(Enhancer):
    """The yardstick: equal shares for the labels that are on."""

    def _recover(self, X: Array, Y: Array) -> Array:
        return normalise(Y)[0]


class LabelPropagation(Enhancer):
    """Label propagation: the softmax of the F that solves F = α P F + (1 − α) Y.

    P is the symmetrically normalised graph of all pairs of rows, with weights exp(−|x − x'|² / 2).

    Parameters
    ----------
    alpha : float, default=0.5
        How much a row takes from the others, from 0 to below 1.

    References
    ----------
    Xu, Tao and Geng (2018), "Label enhancement for label distribution learning", IJCAI.

    Examples
    --------
    >>> from cdlearn.methods.enhancement import LabelPropagation
    >>> LabelPropagation().fit_transform([[0], [0]], [[1, 0], [0, 1]]).round(3)
    array([[0.622, 0.378],
           [0.378, 0.622]])
    """

    _rules: ClassVar[dict[str, checks.Rule]] = {"alpha": checks.FRACTION}

    def __init__(self, alpha: float = 0.5) -> None:
        self.alpha = alpha

    def _recover(self, X: Array, Y: Array) -> Array:
        graph = _gaussian(_squared_distances(X), width=1.0)
        factors = graph.sum(axis=1, keepdims=True) ** -0.5
        F = Y
        change = np.inf
        while change > 1e-10:  # each round shrinks the error by the factor alpha
            earlier = F
            F = self.alpha * factors * (graph @ (factors * F)) + (1 - self.alpha) * Y
            change = np.abs(F - earlier).max()
        return softmax(F, axis=1)


class GLLE(Enhancer):
    """Graph Laplacian label enhancement: the softmax of F = K W, for a Gaussian kernel K.

    By L-BFGS from W = 0, it minimises |Y − F|² + λ tr(F' G F). G is the Laplacian of each row's
    c + 1 nearest neighbours, for c labels. The kernel's width is the mean distance between rows.

    Parameters
    ----------
    smoothness : float, default=0.01
        The weight λ, which gives neighbours similar degrees.
    bandwidth : float, default=1.0
        The width of the Gaussian that weights the graph's links.
    max_iter : int, default=50
        The iterations of L-BFGS. They regularise it: at the optimum, F is all but Y.

    References
    ----------
    Xu, Tao and Geng (2018), "Label enhancement for label distribution learning", IJCAI.
    """

    _rules: ClassVar[dict[str, checks.Rule]] = {
        "smoothness": checks.NON_NEGATIVE,
        "bandwidth": checks.POSITIVE,
        "max_iter": checks.whole(1),
    }

    def __init__(
        self, smoothness: float = 0.01, bandwidth: float = 1.0, max_iter: int = 50
    ) -> None:
        self.smoothness = smoothness
        self.bandwidth = bandwidth
        self.max_iter = max_iter

    def _recover(self, X: Array, Y: Array) -> Array:
        kernel = mean_distance_kernel(X)
        found = minimize(
            self._objective(X, Y, kernel),
            np.zeros(Y.size),
            jac=True,
            method="L-BFGS-B",
            options={"maxiter": self.max_iter, "maxcor": 100, "ftol": 0, "gtol": 0},
        )
        return softmax(kernel @ found.x.reshape(Y.shape), axis=1)

    def _objective(
        self, X: Array, Y: Array, kernel: Array
    ) -> Callable[[Array], tuple[float, Array]]:
        laplacian = self._laplacian(X, n_neighbors=Y.shape[1] + 1)

        def objective(weights: Array) -> tuple[float, Array]:
            F = kernel @ weights.reshape(Y.shape)
            pull = self.smoothness * (laplacian @ F)
            value = np.square(F - Y).sum() + np.vdot(F, pull)
            return value, 2 * (kernel @ (F - Y + pull)).ravel()

        return objective

    def _laplacian(self, X: Array, n_neighbors: int) -> sparse.csr_array:
        """Links go one way, so this is the symmetric part of G, which has the same trace."""
        n_rows = len(X)
        k = min(n_neighbors + 1, n_rows)  # a row is among its own, and that link cancels
        neighbours, squared = nearest(X, X, k)
        weights = _gaussian(squared, self.bandwidth).ravel()
        starts = np.arange(n_rows + 1) * k
        links = sparse.csr_array((weights, neighbours.ravel(), starts), (n_rows, n_rows))
        return sparse.csr_array(sparse.diags_array(links.sum(axis=1)) - (links + links.T) / 2)


def mean_distance_kernel(X: Array) -> Array:
    """Return the Gaussian kernel whose width is the mean distance between two rows."""
    squared = _squared_distances(X)
    total = sum(np.sqrt(row).sum() for row in squared)  # by rows, to spare a second table
    return _gaussian(squared, width=total / max(len(X) * (len(X) - 1), 1) or 1.0)


def _squared_distances(X: Array) -> Array:
    if len(X) > _MOST_ROWS:
        raise InputError(f"It compares all pairs of rows, and so takes at most {_MOST_ROWS:,}.")
    return euclidean_distances(X, squared=True)


def _gaussian(squared_distances: Array, width: float) -> Array:
    """Return the weights, in place of the distances."""
    squared_distances /= -2 * width**2
    return np.exp(squared_distances, out=squared_distances)
