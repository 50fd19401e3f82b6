"""Nearest neighbours in blocks of queries, so that no rows x rows array is built.

scikit-learn's search leaves ties to chance, and 0/1 features are full of them.
"""

import numpy as np

from cdlearn._types import Array

_BLOCK_ROWS = 256
_CACHED_VALUES = 15_000


def nearest(queries: Array, points: Array, k: int) -> tuple[Array, Array]:
    """Indices and squared distances of each query's k nearest points. Ties go to the earlier point.

    A pass in 32 bits, which is twice as fast, shortlists every point that rounding could put among them.
    """
    query_squares, squares = (np.einsum("ik,ik->i", X, X) for X in (queries, points))
    in_range = squares.max() > 1e-20 and max(squares.max(), query_squares.max()) < 1e20
    rough = np.dtype("float32" if in_range else "float64")
    rough_points, half_squares = points.astype(rough), (squares / 2).astype(rough)
    # At least twice the worst rounding error of any remoteness.
    slack = (points.shape[1] + 4) * np.finfo(rough).eps * (np.sqrt(query_squares * squares.max()) + squares.max())
    indices, distances = np.empty((len(queries), k), dtype=np.intp), np.empty((len(queries), k))
    for start in range(0, len(queries), _BLOCK_ROWS):
        block = slice(start, start + _BLOCK_ROWS)
        remoteness = queries[block].astype(rough) @ rough_points.T
        np.subtract(half_squares, remoteness, out=remoteness)
        rows, columns = _shortlist(remoteness, k, slack[block].astype(rough))
        values = squares[columns] - 2 * _products(queries[block], points, rows, columns)
        firsts = np.searchsorted(rows, np.arange(len(remoteness)))
        chosen = np.lexsort((values, rows))[firsts[:, None] + np.arange(k)]
        indices[block], distances[block] = columns[chosen], values[chosen]
    return indices, np.maximum(distances + query_squares[:, None], 0)


def _shortlist(remoteness: Array, k: int, slack: Array) -> tuple[Array, Array]:
    """The k-th least of some groups' minima is no nearer than the k-th neighbour, so few points need sorting."""
    n_queries, n_points = remoteness.shape
    n_groups = min(n_points, 32 * k)
    minima = remoteness[:, : n_points - n_points % n_groups].reshape(n_queries, -1, n_groups).min(axis=1)
    limit = np.partition(minima, k - 1, axis=1)[:, k - 1] + slack
    return np.divmod(np.flatnonzero(remoteness <= limit[:, None]), n_points)


def _products(queries: Array, points: Array, rows: Array, columns: Array) -> Array:
    if len(rows) > len(queries) * len(points) / 50:  # picking out so many pairs would cost more than all of them
        return (queries @ points.T)[rows, columns]
    size = 1 + _CACHED_VALUES // points.shape[1]
    parts = [slice(start, start + size) for start in range(0, len(rows), size)]
    return np.concatenate([np.einsum("ik,ik->i", queries[rows[part]], points[columns[part]]) for part in parts])
