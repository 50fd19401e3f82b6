"""Nearest neighbours in blocks of queries, so that no rows x rows array is built.

scikit-learn's search leaves ties to chance, and 0/1 features are full of them.
"""

import numpy as np

from cdlearn._types import Array

_BLOCK_ROWS = 128


def nearest(queries: Array, points: Array, k: int) -> tuple[Array, Array]:
    """Indices and squared distances of each query's k nearest points. Ties go to the earlier point."""
    half_squares = np.einsum("ik,ik->i", points, points) / 2
    n_groups = min(len(points), 16 * k)
    grouped = len(points) - len(points) % n_groups
    indices, distances = np.empty((len(queries), k), dtype=np.intp), np.empty((len(queries), k))
    for start in range(0, len(queries), _BLOCK_ROWS):
        block = slice(start, start + _BLOCK_ROWS)
        remoteness = queries[block] @ points.T
        np.subtract(half_squares, remoteness, out=remoteness)
        # The k-th least of some groups' minima is no nearer than the k-th neighbour, so few points need sorting.
        minima = remoteness[:, :grouped].reshape(len(remoteness), -1, n_groups).min(axis=1)
        limit = np.partition(minima, k - 1, axis=1)[:, k - 1 : k]
        rows, columns = np.divmod(np.flatnonzero(remoteness <= limit), len(points))
        values = remoteness[rows, columns]
        firsts = np.searchsorted(rows, np.arange(len(remoteness)))
        chosen = np.lexsort((values, rows))[firsts[:, None] + np.arange(k)]
        indices[block], distances[block] = columns[chosen], 2 * values[chosen]
    distances += np.einsum("ik,ik->i", queries, queries)[:, None]
    return indices, np.maximum(distances, 0)
