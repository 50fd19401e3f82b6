"""A Gaussian process for any number of rows.

Up to 3,000 rows it is exact. More are dealt into blocks, whose predictions are averaged, so fitting
takes linear time. Beyond eight blocks the space is cut into regions, each with its own blocks, so a
prediction's cost stops growing.
"""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from cdlearn._utils.types import Array
from cdlearn.methods.gp.kernel_ridge import (
    KernelShape,
    covariance,
    fit_exact,
    nearest_distances,
    posterior_means,
    precision_for,
)

_BLOCK_ROWS = 3000
_REGION_BLOCKS = 8


class Regions(NamedTuple):
    """A k-d tree. Node n has the children 2n + 1 and 2n + 2, and the regions are its leaves."""

    axes: Array
    thresholds: Array
    of_points: Array

    @classmethod
    def cut(cls, points: Array) -> "Regions":
        """Halve the points along their widest axis, again and again, until each region is small
        enough.
        """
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
        """Return each training point's squared distance to the nearest of its block, outside its
        group.
        """
        units = np.arange(len(self.points)) if groups is None else groups
        squared = np.empty(len(self.points))
        for rows in blocks:
            points = self.points[rows]
            squared[rows] = nearest_distances(
                points, points, excluded=units[rows, None] == units[rows]
            )
        return squared
