"""Label distribution learning forests (Shen, Zhao, Guo and Yuille 2017), the shallow variant."""

import math
from collections.abc import Iterator
from functools import cache, cached_property, partial
from itertools import count
from typing import ClassVar, NamedTuple

import numpy as np

from cdlearn._utils.arrays import Array
from cdlearn.errors import InputError
from cdlearn.methods._checks import POSITIVE, SCALING, SEED, Rule, whole
from cdlearn.methods.iterative import IterativeEstimator

_STEPS_PER_ROUND = 100
_LEAF_UPDATES = 20
_FLOOR = 1e-30
_BLOCK_ROWS = 256  # a block's routing stays in the processor's cache


class LDLF(IterativeEstimator):
    """Label distribution learning forests, in their shallow variant.

    Soft trees share one linear map of the features, and have a distribution in every leaf. Each
    tree minimises its own cross-entropy. Rounds of 100 Adam steps on the map alternate with 20 of
    the paper's step-free updates of the leaves.

    Parameters
    ----------
    n_trees : int, default=5
        The number of trees.
    depth : int, default=7
        A tree has 2^(depth − 1) leaves.
    n_units : int, default=64
        The outputs of the linear map. Each split of a tree needs one of its own.
    n_steps : int, default=3000
        The number of Adam steps.
    batch_size : int, default=64
        The rows in a step.
    learning_rate : float, default=1e-3
        Adam's learning rate.
    scaling : {"standard", "common", "none"}, default="standard"
        "standard" gives each feature unit variance. "common" centres them and divides all by one
        factor.
    random_state : int, RandomState or None, default=None
        Seeds the initial map, the splits' units and the batches.

    Attributes
    ----------
    loss_curve_ : ndarray
        The mean cross-entropy after each round.

    References
    ----------
    Shen, Zhao, Guo and Yuille (2017), "Label distribution learning forests", NeurIPS.

    Examples
    --------
    >>> import cdlearn
    >>> data = cdlearn.datasets.load("synthetic_faces")
    >>> estimator = cdlearn.LDLF(n_steps=100, random_state=0)
    >>> estimator.fit(data.X, data.D).predict(data.X[:2]).shape
    (2, 5)
    """

    _length_setting = "n_steps"
    _steps_per_round = _STEPS_PER_ROUND
    _rules: ClassVar[dict[str, Rule]] = dict.fromkeys(
        ["n_trees", "n_units", "n_steps", "batch_size"], whole(1)
    ) | {
        "depth": whole(2),
        "learning_rate": POSITIVE,
        "scaling": SCALING,
        "random_state": SEED,
    }

    def __init__(
        self,
        *,
        n_trees: int = 5,
        depth: int = 7,
        n_units: int = 64,
        n_steps: int = 3000,
        batch_size: int = 64,
        learning_rate: float = 1e-3,
        scaling: str = "standard",
        random_state: int | None = None,
    ) -> None:
        self.n_trees = n_trees
        self.depth = depth
        self.n_units = n_units
        self.n_steps = n_steps
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.scaling = scaling
        self.random_state = random_state

    def _check_settings(self) -> None:
        super()._check_settings()
        if self.n_units < (n_splits := 2 ** (self.depth - 1) - 1):
            raise InputError(f"LDLF: depth {self.depth} needs n_units of at least {n_splits}.")

    def _start(self, X: Array, D: Array) -> Iterator[float]:
        rng = np.random.default_rng(self._seed())
        n_leaves = 2 ** (self.depth - 1)
        bound = np.sqrt(3 / X.shape[1])
        self.weights_ = rng.uniform(-bound, bound, (self.n_units, X.shape[1] + 1)).astype(
            np.float32
        )
        self.weights_[:, -1] = 0
        self.units_ = np.stack(
            [rng.permutation(self.n_units)[: n_leaves - 1] for _ in range(self.n_trees)], 1
        )
        self.leaves_ = np.full(
            (self.n_trees, D.shape[1], n_leaves), 1 / D.shape[1], dtype=np.float32
        )
        return self._rounds(
            _with_bias(X).astype(np.float32), np.ascontiguousarray(D.T, np.float32), rng
        )

    def _rounds(self, X: Array, D: Array, rng: np.random.Generator) -> Iterator[float]:
        forest = Forest(self.weights_, self.units_, self.leaves_)
        adam = _Adam(self.weights_, float(self.learning_rate))
        yield forest.update_leaves(X, D, _LEAF_UPDATES)  # uniform leaves would give no gradient
        for first in count(0, _STEPS_PER_ROUND):
            batches = rng.integers(
                len(X), size=(min(_STEPS_PER_ROUND, self.n_steps - first), self.batch_size)
            )
            for rows in batches:
                adam.step(forest.gradient(X.take(rows, axis=0), D.take(rows, axis=1)))
            yield forest.update_leaves(X, D, _LEAF_UPDATES)

    def _predict(self, X: Array) -> Array:
        forest = Forest(self.weights_, self.units_, self.leaves_)
        blocks = [(self.leaves_ @ reach).mean(axis=0) for reach in forest.leaf_reach(_with_bias(X))]
        P = np.ascontiguousarray(np.hstack(blocks).T)
        return P / P.sum(axis=1, keepdims=True)


class _Adam:
    """Adam with its usual constants.

    It works in place, since a step is too small to pay for new arrays.
    """

    def __init__(self, weights: Array, learning_rate: float) -> None:
        self.weights = weights
        self.learning_rate = learning_rate
        self.mean, self.square, self.change = np.zeros((3, *weights.shape), weights.dtype)
        self.steps = 0

    def step(self, gradient: Array) -> None:
        """This overwrites the gradient."""
        self.steps += 1
        change = np.subtract(gradient, self.mean, out=self.change)
        change *= 0.1
        self.mean += change
        gradient *= gradient
        gradient -= self.square
        gradient *= 0.001
        self.square += gradient
        correction = (1 - 0.999**self.steps) ** 0.5
        size = np.sqrt(self.square, out=gradient)
        size += 1e-8 * correction
        np.multiply(self.mean, self.learning_rate * correction / (1 - 0.9**self.steps), out=change)
        change /= size
        self.weights -= change


class _Level(NamedTuple):
    """Views of one level of splits. Each is (splits, trees, rows)."""

    chance_of_left: Array
    parents: Array
    left_children: Array
    right_children: Array


class _Nodes:
    """Room for a value at every node, tree and row, with a view for each level.

    Each level lists all left children and then all right ones, so that every operation runs on a
    contiguous block. Nodes draw their units at random, so this numbering changes nothing.
    """

    def __init__(self, n_splits: int, n_trees: int, n_rows: int, dtype: np.dtype) -> None:
        values = np.ones((2 * n_splits + 1, n_trees, n_rows), dtype)
        self.root = values[0]
        self.splits = values[:n_splits]
        self.leaves = values[n_splits:]
        self.spare = np.empty_like(self.leaves)
        # Its last row stays zero.
        self.padded_left = np.zeros((n_splits * n_trees + 1, n_rows), dtype)
        self.left = self.padded_left[:-1].reshape(self.splits.shape)
        self.levels = []
        for width in (2**level for level in range(n_splits.bit_length())):
            first = width - 1
            parents, left_children, right_children = np.split(values[first : first + 3 * width], 3)
            self.levels.append(
                _Level(self.left[first : first + width], parents, left_children, right_children)
            )


class Forest:
    """A forest's parameters, which training changes in place.

    Their shapes are weights (units, features), units (splits, trees) and leaves (trees, labels,
    leaves).
    """

    def __init__(self, weights: Array, units: Array, leaves: Array) -> None:
        self.weights = weights
        self.units = units
        self.leaves = leaves
        self._nodes = cache(partial(_Nodes, *units.shape))

    @cached_property
    def _users(self) -> Array:
        """The splits that use each unit, as (trees, units).

        Where a tree has none, it names the row of zeros.
        """
        users = np.full((self.units.shape[1], len(self.weights)), self.units.size)
        users[np.arange(len(users)), self.units] = np.arange(self.units.size).reshape(
            self.units.shape
        )
        return np.sort(users, axis=0)

    def route(self, X: Array) -> _Nodes:
        """The chance of going left at each split, and of reaching each node.

        The next call overwrites them.
        """
        chances = self.weights @ X.T
        chances *= 0.5
        np.tanh(chances, out=chances)  # the logistic function, in a form that cannot overflow
        chances *= 0.5
        chances += 0.5
        nodes = self._nodes(len(X), chances.dtype)
        # The default mode would copy twice.
        chances.take(self.units, axis=0, out=nodes.left, mode="clip")
        nodes.root.fill(1)
        for level in nodes.levels:
            np.multiply(level.parents, level.chance_of_left, level.left_children)
            np.subtract(level.parents, level.left_children, level.right_children)
        return nodes

    def leaf_reach(self, X: Array, size: int = _BLOCK_ROWS) -> Iterator[Array]:
        """Yield each block of rows' chances of reaching each leaf, as (trees, leaves, rows)."""
        for start in range(0, len(X), size):
            yield self.route(X[start : start + size]).leaves.transpose(1, 0, 2)

    def gradient(self, X: Array, D: Array) -> Array:
        """Return the gradient in the weights of the mean cross-entropy over trees and rows.

        D is (labels, rows).
        """
        nodes = self.route(X)
        outputs = np.maximum(self.leaves @ nodes.leaves.swapaxes(0, 1), _FLOOR)
        np.matmul(
            self.leaves.transpose(0, 2, 1),
            np.divide(D, outputs, out=outputs),
            out=nodes.spare.swapaxes(0, 1),
        )
        nodes.leaves *= nodes.spare
        # The leaves now hold their credit for the targets. That of a split is the sum of its
        # children's.
        for level in reversed(nodes.levels):
            np.add(level.right_children, level.left_children, level.parents)
        # From here on, the chances of going left give way to the splits' derivatives.
        nodes.left *= nodes.splits
        for level in nodes.levels:
            np.subtract(level.chance_of_left, level.left_children, level.chance_of_left)
        in_units = np.add.reduce(nodes.padded_left.take(self._users, axis=0))
        in_units /= len(X) * len(self.leaves)
        return in_units @ X

    def update_leaves(self, X: Array, D: Array, repeats: int) -> float:
        """Apply the paper's update, which cannot raise the loss, and return the loss after it."""
        # Equal blocks, padded with rows of no weight: BLAS is twice as fast on a stack of small
        # matrices.
        n_blocks = math.ceil(len(X) / _BLOCK_ROWS)
        size = math.ceil(len(X) / n_blocks)
        padded = np.pad(D, ((0, 0), (0, n_blocks * size - len(X))))
        targets = padded.reshape(len(D), n_blocks, size).swapaxes(0, 1).copy()
        reaches = np.zeros((len(self.leaves), n_blocks, self.leaves.shape[2], size), dtype=X.dtype)
        reaches[:, -1, 0] = 1  # the padding goes to one leaf, so that no prediction is zero
        for block, reach in enumerate(self.leaf_reach(X, size)):
            reaches[:, block, :, : reach.shape[2]] = reach
        loss = 0.0
        for leaves, reach in zip(self.leaves, reaches, strict=True):
            by_row = np.ascontiguousarray(reach.swapaxes(1, 2))
            for _ in range(repeats):
                ratios = leaves @ reach
                mass = leaves * (np.divide(targets, ratios, out=ratios) @ by_row).sum(axis=0)
                totals = mass.sum(axis=0)
                np.divide(mass, totals, out=leaves, where=totals > _FLOOR)
                np.maximum(leaves, 1e-12, out=leaves)  # subnormal numbers are many times slower
            loss -= float(np.vdot(targets, np.log(leaves @ reach)))
        return loss / (len(X) * len(self.leaves))


def _with_bias(X: Array) -> Array:
    return np.hstack([X, np.ones((len(X), 1))])
