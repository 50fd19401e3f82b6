"""Extremely randomised trees (Geurts, Ernst and Wehenkel 2006), grown by scikit-learn."""

from typing import ClassVar

import numpy as np
from scipy import sparse

from cdlearn._utils.arrays import Array, smoothed_mean
from cdlearn.methods import _checks as checks
from cdlearn.methods.base import DistributionEstimator

_SHARE = checks.Rule(
    "above 0 and at most 1", lambda value: checks.is_number(value) and 0 < value <= 1
)
_MOSTLY_ZEROS = 0.95  # from there on, scikit-learn's sparse splitter is the faster


class ExtraTreesLDL(DistributionEstimator):
    """Extremely randomised trees, which predict the mean distribution of a row's leaves.

    A little of the training mean is mixed in.

    Parameters
    ----------
    n_estimators : int, default=100
        The number of trees, which scikit-learn grows.
    min_samples_leaf : int, default=2
        The fewest rows in a leaf.
    max_features : float, default=0.3
        The share of the features that is tried at each node.
    smoothing : float, default=0.01
        The share of the training mean. A leaf can give a label exactly 0, which KL punishes without
        limit.
    random_state : int, RandomState or None, default=None
        Seeds the trees.

    References
    ----------
    Geurts, Ernst and Wehenkel (2006), "Extremely randomized trees", Machine Learning.

    Examples
    --------
    >>> import cdlearn
    >>> data = cdlearn.datasets.load("synthetic_faces")
    >>> estimator = cdlearn.ExtraTreesLDL(n_estimators=10, random_state=0)
    >>> estimator.fit(data.X, data.D).predict(data.X[:2]).shape
    (2, 5)
    """

    _rules: ClassVar[dict[str, checks.Rule]] = {
        "n_estimators": checks.whole(1),
        "min_samples_leaf": checks.whole(1),
        "max_features": _SHARE,
        "smoothing": _SHARE,
        "random_state": checks.SEED,
    }

    def __init__(
        self,
        *,
        n_estimators: int = 100,
        min_samples_leaf: int = 2,
        max_features: float = 0.3,
        smoothing: float = 0.01,
        random_state: int | None = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.min_samples_leaf = min_samples_leaf
        self.max_features = max_features
        self.smoothing = smoothing
        self.random_state = random_state

    def _fit(self, X: Array, D: Array) -> None:
        """The trees are kept as arrays, since scikit-learn's own can be saved only by pickle."""
        from sklearn.ensemble import ExtraTreesRegressor

        forest = ExtraTreesRegressor(
            self.n_estimators,
            min_samples_leaf=self.min_samples_leaf,
            max_features=float(self.max_features),
            random_state=int(np.random.default_rng(self._seed()).integers(2**32)),
        )
        self.sizes_ = np.where(X.any(axis=0), np.abs(X).max(axis=0), 1)
        forest.fit(
            sparse.csc_matrix(self._in_32_bits(X))
            if (X == 0).mean() > _MOSTLY_ZEROS
            else self._in_32_bits(X),
            D,
        )
        trees = [estimator.tree_ for estimator in forest.estimators_]
        self.splits_ = [
            np.column_stack([t.children_left, t.children_right, t.feature]).astype(np.int32)
            for t in trees
        ]
        self.thresholds_ = [tree.threshold.copy() for tree in trees]
        self.leaves_ = [tree.value[tree.children_left < 0, :, 0] for tree in trees]
        self.mean_ = smoothed_mean(D)

    def _in_32_bits(self, X: Array) -> Array:
        """Return the features as the trees compare them.

        scikit-learn takes a feature that spans under 1e-7 for constant, hence the scaling.
        """
        return (X / self.sizes_).clip(-2, 2).astype(np.float32)

    def _predict(self, X: Array) -> Array:
        features = self._in_32_bits(X)
        total = np.zeros((len(X), self.n_labels_))
        for splits, thresholds, leaves in zip(
            self.splits_, self.thresholds_, self.leaves_, strict=True
        ):
            left, right, feature = splits.T
            nodes = np.zeros(len(X), dtype=int)
            rows = np.arange(len(X))
            while (rows := rows[left[nodes[rows]] >= 0]).size:
                at = nodes[rows]
                nodes[rows] = np.where(
                    features[rows, feature[at]] <= thresholds[at], left[at], right[at]
                )
            total += leaves[np.cumsum(left < 0)[nodes] - 1]
        return (1 - self.smoothing) * total / len(self.leaves_) + self.smoothing * self.mean_
