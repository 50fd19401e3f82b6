"""AA-kNN (Geng 2016)."""

from typing import ClassVar

from cdlearn._utils.types import Array
from cdlearn.methods._checks import SCALING, Rule, whole
from cdlearn.methods.base import DistributionEstimator
from cdlearn.methods.neighbours.nearest import nearest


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
