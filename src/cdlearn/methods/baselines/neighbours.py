"""AA-kNN (Geng 2016), and the search for neighbours that other baselines use too."""

from typing import ClassVar

import numpy as np

from cdlearn._utils.arrays import Array
from cdlearn.methods._checks import SCALING, Rule, whole
from cdlearn.methods.base import DistributionEstimator

# Nearest neighbours in blocks of queries, so that no rows x rows array is built.
#
# scikit-learn's search leaves ties to chance, and 0/1 features are full of them.

_BLOCK_ROWS = 256
_CACHED_VALUES = 15_000
# Picking out a larger share of the pairs costs more than computing them all.
_MOST_SHORTLISTED = 0.02


def nearest(queries: Array, points: Array, k: int) -> tuple[Array, Array]:
    """Find each query's k nearest points.

    It returns their indices and their squared distances. Ties go to the earlier point.

    A pass in 32 bits, which is twice as fast, shortlists every point that rounding could put among
    them.
    """
    query_squares, squares = (np.einsum("ik,ik->i", X, X) for X in (queries, points))
    in_range = squares.max() > 1e-20 and max(squares.max(), query_squares.max()) < 1e20
    rough = np.dtype("float32" if in_range and k < _MOST_SHORTLISTED * len(points) else "float64")
    rough_points = points.astype(rough, copy=False)
    half_squares = (squares / 2).astype(rough)
    # At least twice the worst rounding error of any remoteness.
    slack = (
        (points.shape[1] + 4)
        * np.finfo(rough).eps
        * (np.sqrt(query_squares * squares.max()) + squares.max())
    )
    indices = np.empty((len(queries), k), dtype=np.intp)
    distances = np.empty((len(queries), k))
    # Fresh memory is slow to touch.
    scratch = np.empty((min(len(queries), _BLOCK_ROWS), len(points)), rough)
    for start in range(0, len(queries), _BLOCK_ROWS):
        block = slice(start, start + _BLOCK_ROWS)
        remoteness = np.matmul(
            queries[block].astype(rough), rough_points.T, out=scratch[: len(queries) - start]
        )
        np.subtract(half_squares, remoteness, out=remoteness)
        rows, columns = _shortlist(remoteness, k, slack[block].astype(rough))
        if rough == np.float64:
            values = 2 * remoteness[rows, columns]
        else:
            values = squares[columns] - 2 * _products(queries[block], points, rows, columns)
        firsts = np.searchsorted(rows, np.arange(len(remoteness)))
        chosen = np.lexsort((values, rows))[firsts[:, None] + np.arange(k)]
        indices[block] = columns[chosen]
        distances[block] = values[chosen]
    return indices, np.maximum(distances + query_squares[:, None], 0)


def _shortlist(remoteness: Array, k: int, slack: Array) -> tuple[Array, Array]:
    """Find the k nearest points without sorting them all.

    The k-th least of some groups' minima is no nearer than the k-th neighbour, so few points are
    left to sort.
    """
    n_queries, n_points = remoteness.shape
    n_groups = min(n_points, 32 * k)
    minima = (
        remoteness[:, : n_points - n_points % n_groups].reshape(n_queries, -1, n_groups).min(axis=1)
    )
    limit = np.partition(minima, k - 1, axis=1)[:, k - 1] + slack
    return np.divmod(np.flatnonzero(remoteness <= limit[:, None]), n_points)


def _products(queries: Array, points: Array, rows: Array, columns: Array) -> Array:
    if len(rows) > _MOST_SHORTLISTED * len(queries) * len(points):
        return (queries @ points.T)[rows, columns]
    size = 1 + _CACHED_VALUES // points.shape[1]
    parts = [slice(start, start + size) for start in range(0, len(rows), size)]
    return np.concatenate(
        [np.einsum("ik,ik->i", queries[rows[part]], points[columns[part]]) for part in parts]
    )


# AA-kNN (Geng 2016).


class AAKNN(DistributionEstimator):
    """AA-kNN: the mean distribution of the k nearest training rows.

    Distances are Euclidean, and ties go to the earlier row. The fitted estimator holds all training
    rows.

    Parameters
    ----------
    n_neighbors : int, default=5
        The number k of neighbours.
    scaling : {"standard", "common", "none"}, default="standard"
        "standard" gives each feature unit variance. "common" centres them and divides all by one
        factor.

    References
    ----------
    Geng (2016), "Label distribution learning", IEEE TKDE.

    Examples
    --------
    >>> import cdlearn
    >>> data = cdlearn.datasets.load("synthetic_faces")
    >>> estimator = cdlearn.AAKNN()
    >>> estimator.fit(data.X, data.D).predict(data.X[:2]).shape
    (2, 5)
    """

    _rules: ClassVar[dict[str, Rule]] = {"n_neighbors": whole(1), "scaling": SCALING}

    def __init__(self, *, n_neighbors: int = 5, scaling: str = "standard") -> None:
        self.n_neighbors = n_neighbors
        self.scaling = scaling

    def _fit(self, X: Array, D: Array) -> None:
        self.points_ = X.copy()
        self.distributions_ = D

    def _predict(self, X: Array) -> Array:
        neighbours, _ = nearest(X, self.points_, min(self.n_neighbors, len(self.points_)))
        return self.distributions_[neighbours].mean(axis=1)
