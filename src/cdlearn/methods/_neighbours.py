"""Nearest neighbours in blocks of queries, so that no rows x rows array is built."""

import numpy as np

from cdlearn._types import Array

_BLOCK_CELLS = 500_000


def nearest(queries: Array, points: Array, k: int) -> tuple[Array, Array]:
    """Indices and squared distances of each query's k nearest points. Ties go to the earlier point."""
    half_squares = np.einsum("ik,ik->i", points, points) / 2
    block = max(64, _BLOCK_CELLS // len(points))
    indices, distances = np.empty((len(queries), k), dtype=np.intp), np.empty((len(queries), k))
    for start in range(0, len(queries), block):
        rows = slice(start, start + block)
        remoteness = queries[rows] @ points.T
        np.subtract(half_squares, remoteness, out=remoteness)
        limit = np.partition(remoteness, k - 1, axis=1)[:, k - 1 : k]
        chosen = remoteness <= limit
        for row in np.flatnonzero(np.count_nonzero(chosen, axis=1) > k):
            surplus = np.count_nonzero(chosen[row]) - k
            chosen[row, np.flatnonzero(remoteness[row] == limit[row])[-surplus:]] = False
        cells = np.flatnonzero(chosen).reshape(-1, k)
        indices[rows] = cells % len(points)
        distances[rows] = 2 * remoteness.ravel()[cells]
    distances += np.einsum("ik,ik->i", queries, queries)[:, None]
    return indices, np.maximum(distances, 0)
