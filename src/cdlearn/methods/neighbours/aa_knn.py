"""AA-kNN (Geng 2016)."""

from typing import ClassVar

from cdlearn._utils.types import Array
from cdlearn.methods._checks import SCALING, Rule, whole
from cdlearn.methods.base import DistributionEstimator
from cdlearn.methods.neighbours.nearest import nearest


class AAKNN(DistributionEstimator):
    """Predict the mean distribution of the `n_neighbors` nearest training rows."""

    _rules: ClassVar[dict[str, Rule]] = {"n_neighbors": whole(1), "scaling": SCALING}

    def __init__(self, *, n_neighbors: int = 5, scaling: str = "standard") -> None:
        self.n_neighbors = n_neighbors
        self.scaling = scaling

    def _fit(self, X: Array, D: Array) -> None:
        self.points_, self.distributions_ = X.copy(), D

    def _predict(self, X: Array) -> Array:
        neighbours, _ = nearest(X, self.points_, min(self.n_neighbors, len(self.points_)))
        return self.distributions_[neighbours].mean(axis=1)
