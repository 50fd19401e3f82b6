"""Kernel ridge regression on any number of rows, with exact held-out predictions."""

import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import cholesky, get_lapack_funcs

from cdlearn._utils.arrays import Array

# Kernel ridge regression with exact held-out predictions: leave one row out, or one group.

_TILE_SIDE = 256


class KernelShape(NamedTuple):
    """Gaussian + powered exponential + linear.

    Each field is a number, or a tensor while it is learned.
    """

    smooth_height: Any
    smooth_rate: Any
    rough_height: Any
    rough_rate: Any
    linear_weight: Any
    noise: Any
    rough_power: Any = 1.0  # of the distance. Models of format 1 do not store it


class RidgeFit(NamedTuple):
    """A ridge regression, with its exact cross-validation."""

    weights: Array  # for a kernel, the dual ones
    held_out_residuals: Array  # of each row, when it or its whole group is left out


def covariance(A: Array, B: Array, shape: Array, dtype: type = np.float64) -> Array:
    """Between the rows of A and those of B, without the noise.

    The distances are found in 64 bits in any case.
    """
    kernel = KernelShape(*map(float, shape))
    result: Array = np.empty((len(A), len(B)), dtype)
    lengths = np.einsum("ik,ik->i", B, B)
    block = max(64, 50_000 // len(B))
    for start in range(0, len(A), block):
        stop = start + block
        # The rest of a symmetric matrix is its mirror image.
        end = min(stop, len(B)) if A is B else len(B)
        rows = A[start:stop]
        products = rows @ B[:end].T
        squared = np.einsum("ik,ik->i", rows, rows)[:, None] + lengths[:end]
        squared -= 2 * products
        total = _stationary_part(squared.astype(dtype, copy=False), kernel)
        total += kernel.linear_weight * products.astype(dtype, copy=False)
        result[start:stop, :end] = total
        if A is B:
            result[:start, start:stop] = result[start:stop, :start].T
    return result


def posterior_means(
    A: Array, B: Array, dual: Array, shape: Array, dtype: type
) -> tuple[Array, Array]:
    """Return `covariance(A, B) @ dual`, and each row's squared distance to the nearest of B.

    It works on tiles that fit in the processor's cache, and so never holds the covariances.
    """
    kernel = KernelShape(*map(float, shape))
    means = A @ (kernel.linear_weight * (B.T @ dual))
    nearest = np.full(len(A), np.inf)
    lengths = np.einsum("ik,ik->i", B, B)
    weights: Array = dual.astype(dtype)
    for start in range(0, len(A), _TILE_SIDE):
        rows = slice(start, start + _TILE_SIDE)
        own_lengths = np.einsum("ik,ik->i", A[rows], A[rows])[:, None]
        doubled = -2 * A[rows]
        for other_start in range(0, len(B), _TILE_SIDE):
            others = slice(other_start, other_start + _TILE_SIDE)
            exact = doubled @ B[others].T
            exact += own_lengths
            exact += lengths[others]
            squared = exact.astype(dtype, copy=False)
            nearest[rows] = np.minimum(nearest[rows], squared.min(axis=1))
            means[rows] += _stationary_part(squared, kernel) @ weights[others]
    return means, np.maximum(nearest, 0)


def _stationary_part(squared: Array, kernel: KernelShape) -> Array:
    """Return the Gaussian and the powered exponential together. It overwrites `squared`."""
    np.maximum(squared, 1e-12, out=squared)
    rough = np.log(squared)  # with exp, it is faster than **
    rough *= kernel.rough_power / 2
    np.exp(rough, out=rough)
    rough *= -kernel.rough_rate
    np.exp(rough, out=rough)
    rough *= kernel.rough_height
    squared *= -kernel.smooth_rate
    np.exp(squared, out=squared)
    squared *= kernel.smooth_height
    squared += rough
    return squared


def precision_for(points: Array, shape: Array, noise: float) -> type:
    """Return 32 bits, which are twice as fast, where the noise allows it, and else 64."""
    kernel = KernelShape(*shape)
    trace = len(points) * (
        kernel.smooth_height + kernel.rough_height
    ) + kernel.linear_weight * np.vdot(points, points)
    return np.float32 if noise > 1e-5 * trace else np.float64


def fit_exact(K: Array, Y: Array, noise: float | Array, groups: Array | None) -> RidgeFit:
    """The dual weights, and each row's residual when it (or its whole group) is left out.

    It works in K's precision.
    """
    noisy = K.copy()
    np.fill_diagonal(noisy, K.diagonal() + noise)
    factor = cholesky(noisy.T, lower=True, overwrite_a=True, check_finite=False)
    root = get_lapack_funcs("trtri", [factor])(factor, lower=True, overwrite_c=True)[0].T
    dual = (root @ (root.T @ Y.astype(root.dtype))).astype(float)  # root root' is the inverse
    if groups is None:
        return RidgeFit(dual, dual / np.einsum("ij,ij->i", root, root)[:, None])
    held_out = np.empty_like(dual)
    for rows in _by_size(groups):
        own = root[rows]
        held_out[rows] = np.linalg.solve(own @ own.swapaxes(1, 2), dual[rows])
    return RidgeFit(dual, held_out)


def fit_on_basis(basis: Array, Y: Array, ridge: float, groups: Array | None) -> RidgeFit:
    """Fit a ridge regression on explicit features, with its exact held-out residuals."""
    projection = np.linalg.solve(basis.T @ basis + ridge * np.eye(basis.shape[1]), basis.T)
    weights = projection @ Y
    return RidgeFit(weights, held_out_residuals(basis, projection, Y - basis @ weights, groups))


def held_out_residuals(
    basis: Array, projection: Array, residuals: Array, groups: Array | None
) -> Array:
    """Return a linear fit's residuals as they would be with each row, or its group, left out.

    The fit's own predictions are `basis @ projection @ Y`.
    """
    if groups is None:
        leverages = np.einsum("ik,ki->i", basis, projection)
        return residuals / (1 - leverages)[:, None]
    held_out = np.empty_like(residuals)
    for rows in _by_size(groups):
        own = basis[rows]
        lever = projection.T[rows].swapaxes(1, 2)
        if rows.shape[1] <= basis.shape[1]:
            held_out[rows] = np.linalg.solve(np.eye(rows.shape[1]) - own @ lever, residuals[rows])
        else:  # the same inverse in its other form, which is smaller for a large group
            refit = np.linalg.solve(np.eye(basis.shape[1]) - lever @ own, lever @ residuals[rows])
            held_out[rows] = residuals[rows] + own @ refit
    return held_out


def _by_size(groups: Array) -> Iterator[Array]:
    """The rows (groups, size) of all groups of one size, so that they can be solved for at once."""
    order = np.argsort(groups, kind="stable")
    _, starts, sizes = np.unique(groups[order], return_index=True, return_counts=True)
    return (order[starts[sizes == size, None] + np.arange(size)] for size in np.unique(sizes))


def nearest_distances(A: Array, B: Array, excluded: Array | None = None) -> Array:
    """The squared distance from each row of A to the nearest of B, leaving out the marked pairs."""
    partial = np.einsum("ik,ik->i", B, B) - 2 * (A @ B.T)
    least = partial.min(axis=1, where=True if excluded is None else ~excluded, initial=np.inf)
    return np.maximum(
        np.where(np.isfinite(least), least, partial.max(axis=1)) + np.einsum("ik,ik->i", A, A), 0
    )


def novelty(squared: Array, shape: Array, noise: float) -> Array:
    """Return how far targets at this squared distance are expected to differ, up to a factor."""
    kernel = KernelShape(*shape)
    smooth = kernel.smooth_height * -np.expm1(-kernel.smooth_rate * squared)
    rough = kernel.rough_height * -np.expm1(
        -kernel.rough_rate * squared ** (kernel.rough_power / 2)
    )
    return np.sqrt(noise + smooth + rough + kernel.linear_weight * squared / 2)


# A Gaussian process for any number of rows.
#
# Up to 3,000 rows it is exact. More are dealt into blocks, whose predictions are averaged, so
# fitting takes linear time. Beyond eight blocks the space is cut into regions, each with its own
# blocks, so a prediction's cost stops growing.

_BLOCK_ROWS = 3000
_REGION_BLOCKS = 8


class Regions(NamedTuple):
    """A k-d tree. Node n has the children 2n + 1 and 2n + 2, and the regions are its leaves."""

    axes: Array
    thresholds: Array
    of_points: Array

    @classmethod
    def cut(cls, points: Array) -> "Regions":
        """Halve the points along their widest axis until each region is small enough."""
        depth = max(0, math.ceil(math.log2(len(points) / (_BLOCK_ROWS * _REGION_BLOCKS))))
        axes = np.zeros(2**depth - 1, dtype=int)
        thresholds = np.zeros(2**depth - 1)
        nodes = np.zeros(len(points), dtype=int)
        for node in range(len(axes)):
            rows = np.flatnonzero(nodes == node)
            axes[node] = points[rows].var(axis=0).argmax()
            lower, upper = np.array_split(
                rows[np.argsort(points[rows, axes[node]], kind="stable")], 2
            )
            thresholds[node] = points[lower[-1], axes[node]]
            nodes[lower] = 2 * node + 1
            nodes[upper] = 2 * node + 2
        return cls(axes, thresholds, nodes)

    def locate(self, points: Array) -> Array:
        """Return the region of each point."""
        nodes = np.zeros(len(points), dtype=int)
        while nodes[0] < len(self.axes):
            nodes = (
                2 * nodes
                + 1
                + (points[np.arange(len(points)), self.axes[nodes]] > self.thresholds[nodes])
            )
        return nodes

    def blocks(self, rng: np.random.Generator) -> Iterator[tuple[Array, int]]:
        """The rows of each block, and how many blocks its region has."""
        for region in np.unique(self.of_points):
            rows = np.flatnonzero(self.of_points == region)
            count = math.ceil(len(rows) / _BLOCK_ROWS)
            yield from (
                (block, count) for block in np.array_split(rows[rng.permutation(len(rows))], count)
            )


class BlockFit(NamedTuple):
    """The exact Gaussian process on one block of rows."""

    rows: Array
    # Divided by the number of blocks in the region, so that adding their predictions averages them.
    dual: Array
    held_out: Array  # each row's prediction when it is held out
    noise: float


class Process(NamedTuple):
    """A kernel with its training points, which are divided into regions."""

    points: Array
    shape: Array
    regions: Regions

    def fit(
        self,
        targets: Callable[[Array], Array],
        error: Callable[[Array], float],
        groups: Array | None,
        rng: np.random.Generator,
        noise_factors: Array | None = None,
    ) -> Iterator[BlockFit]:
        """Fit each block in turn.

        `targets` gives those of some rows. The first block chooses the noise, by the `error` of its
        residuals. With `noise_factors`, each row has its own multiple of that.
        """
        # Batches are sparser than the whole set and ignore groups, so the noise that they learned
        # is only a start.
        noises = KernelShape(*self.shape).noise * np.array([0.1, 1, 5, 25])
        for rows, n_blocks in self.regions.blocks(rng):
            points = self.points[rows]
            Y = targets(rows)
            factors = np.ones(len(rows)) if noise_factors is None else noise_factors[rows]
            K = np.empty(0, int)
            least_error = np.inf
            for noise in noises:
                precision = precision_for(points, self.shape, noise * factors.min())
                if K.dtype != precision:  # the noises rise, so the precision can only fall
                    if K.size:
                        K = K.astype(precision)
                    else:
                        K = covariance(points, points, self.shape, precision)
                noise_of_rows = noise if noise_factors is None else noise * factors
                own_groups = None if groups is None else groups[rows]
                dual, residuals = fit_exact(K, Y, noise_of_rows, own_groups)
                if (found := error(residuals / np.sqrt(factors)[:, None])) >= least_error:
                    break
                least_error = found
                best = BlockFit(rows, dual / n_blocks, Y - residuals, float(noise))
            noises = np.array([best.noise])
            yield best

    def predict(self, points: Array, dual: Array, noise: float) -> tuple[Array, Array]:
        """Return each point's posterior mean, and its squared distance to the nearest known one."""
        # A large process works in the precision that its blocks were fitted in.
        precision: type = np.float64
        if len(self.points) > _BLOCK_ROWS:
            precision = precision_for(self.points[:_BLOCK_ROWS], self.shape, noise)
        means = np.empty((len(points), dual.shape[1]))
        squared = np.empty(len(points))
        regions = self.regions.locate(points)
        for region in np.unique(regions):
            rows = regions == region
            # With one region, a slice spares copying the points.
            members = self.regions.of_points == region if len(self.regions.axes) else slice(None)
            means[rows], squared[rows] = posterior_means(
                points[rows], self.points[members], dual[members], self.shape, precision
            )
        return means, squared

    def held_out_distances(self, blocks: list[Array], groups: Array | None) -> Array:
        """Return each point's squared distance to the nearest of its block in another group."""
        units = np.arange(len(self.points)) if groups is None else groups
        squared = np.empty(len(self.points))
        for rows in blocks:
            points = self.points[rows]
            squared[rows] = nearest_distances(
                points, points, excluded=units[rows, None] == units[rows]
            )
        return squared
