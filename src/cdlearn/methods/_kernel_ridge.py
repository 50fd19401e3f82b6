"""Kernel ridge regression with exact held-out predictions: leave one row out, or one group."""

import numpy as np
from scipy.linalg import cholesky, get_lapack_funcs

from cdlearn._types import Array


def covariance(A: Array, B: Array, shape: Array) -> Array:
    """Gaussian + exponential + linear. `shape` holds two heights and rates, then the linear weight."""
    result = np.empty((len(A), len(B)))
    lengths, block = np.einsum("ik,ik->i", B, B), max(32, 100_000 // len(B))
    for start in range(0, len(A), block):
        rows = A[start : start + block]
        products = rows @ B.T
        squared = np.maximum(np.einsum("ik,ik->i", rows, rows)[:, None] + lengths - 2 * products, 1e-12)
        smooth, rough = np.exp(-shape[1] * squared), np.exp(-shape[3] * np.sqrt(squared))
        result[start : start + block] = shape[0] * smooth + shape[2] * rough + shape[4] * products
    return result


def fit_exact(K: Array, Y: Array, noise: float, groups: Array | None) -> tuple[Array, Array]:
    """The dual weights, and each row's residual when it (or its whole group) is left out."""
    # Where the noise keeps the matrix well conditioned, 32 bits are enough and twice as fast.
    noisy = K.astype(np.float32 if noise > 1e-5 * np.trace(K) else np.float64)
    np.fill_diagonal(noisy, K.diagonal() + noise)
    factor = cholesky(noisy.T, overwrite_a=True, check_finite=False)
    root = get_lapack_funcs("trtri", [factor])(factor, overwrite_c=True)[0]
    dual = (root @ (root.T @ Y.astype(root.dtype))).astype(float)  # root root' is the inverse
    if groups is None:
        return dual, dual / np.einsum("ij,ij->i", root, root)[:, None]
    held_out = np.empty_like(dual)
    for group in np.unique(groups):
        rows = groups == group
        own = root[rows]
        held_out[rows] = np.linalg.solve(own @ own.T, dual[rows])
    return dual, held_out


def fit_on_basis(basis: Array, Y: Array, ridge: float, groups: Array | None) -> tuple[Array, Array]:
    """The same for ridge regression on explicit features."""
    projection = np.linalg.solve(basis.T @ basis + ridge * np.eye(basis.shape[1]), basis.T)
    weights = projection @ Y
    residuals = Y - basis @ weights
    if groups is None:
        return weights, residuals / (1 - np.einsum("ik,ki->i", basis, projection))[:, None]
    held_out = np.empty_like(Y)
    for group in np.unique(groups):
        rows = groups == group
        own, lever = basis[rows], projection[:, rows]
        # The small form of (I - own lever)^-1: a group may have very many rows.
        refit = np.linalg.solve(np.eye(len(lever)) - lever @ own, lever @ residuals[rows])
        held_out[rows] = residuals[rows] + own @ refit
    return weights, held_out
