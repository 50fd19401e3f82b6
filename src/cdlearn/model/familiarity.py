"""What the training items were like, so that new ones can be told from them and matched to them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from sklearn.metrics import pairwise_distances_argmin
from sklearn.utils.extmath import randomized_svd

from cdlearn._utils.arrays import Array
from cdlearn.datasets.dataset import Dataset, item_names, item_numbers
from cdlearn.features.scaling import standardisation
from cdlearn.features.schema import RawColumn

_DIRECTIONS = 64
_MOST_ROWS = 2000
_FOLDS = 5
_FEWEST_ITEMS = 10
_ORDINARY_SHARE = 0.99  # of the training items, each when it is held out
_ENCODERS_NOISE = 1e-2
_ROUNDING = 2e-7  # of the points, which are stored in 32 bits
_SLACK = 1.02  # a small sample's largest residual is often passed by a little


class Subspace(NamedTuple):
    """The main directions in which some of the features vary."""

    start: int  # the first of those features
    centre: Array
    factors: Array
    directions: Array  # (directions, features)
    limit: float = 0.0  # of the residuals of ordinary items, if they were measured

    @classmethod
    def of(
        cls, X: Array, start: int, n_directions: int, factors: Array | None = None
    ) -> "Subspace":
        """Find it for rows that hold only those features."""
        centre, own_factors = standardisation(X)
        factors = own_factors if factors is None else factors
        directions = randomized_svd((X - centre) * factors, n_directions, n_iter=2, random_state=0)[
            2
        ]
        return cls(start, centre, factors, directions.astype(np.float32))

    def coordinates(self, X: Array) -> Array:
        """Return each row's place along the directions."""
        return self._standardised(X) @ self.directions.T

    def residuals(self, X: Array) -> Array:
        """Return each row's distance from the subspace."""
        values = self._standardised(X)
        return np.linalg.norm(values - values @ self.directions.T @ self.directions, axis=1)

    def _standardised(self, X: Array) -> Array:
        return (X[:, self.start : self.start + len(self.centre)] - self.centre) * self.factors


class Familiarity(NamedTuple):
    """A summary of the training items.

    Texts of one kind vary in few directions of an encoder's space, and gibberish or another
    language lies far off those. That tells them apart better than the distance to the nearest item
    does.
    """

    of_raw_columns: Sequence[Subspace]
    of_all: Subspace
    points: Array  # each training item's coordinates in `of_all`
    names: Sequence[str]
    rows: Array | None = None  # their numbers in the table. Format 3 lacks them

    @classmethod
    def of(cls, data: Dataset, groups: Array) -> "Familiarity":
        """Summarise a data set. `groups` numbers its groups."""
        sample = np.random.default_rng(0).permutation(len(data.X))[:_MOST_ROWS]
        X = data.X[sample]
        factors = standardisation(data.X)[1]
        subspaces = []
        start = X.shape[1] - sum(column.width for column in data.raw_columns)
        for column in data.raw_columns:
            factors[start : start + column.width] /= np.sqrt(column.width)  # so it counts as one
            if len(np.unique(groups[sample])) >= _FEWEST_ITEMS:
                subspaces.append(_subspace_of_column(X, column, start, groups[sample]))
            start += column.width
        of_all = Subspace.of(X, 0, min(2 * _DIRECTIONS, *X.shape), factors)
        points = of_all.coordinates(data.X).astype(np.float32)
        return cls(subspaces, of_all, points, item_names(data), item_numbers(data))

    def without_names(self) -> "Familiarity":
        """Return it with each item called by its number."""
        if self.rows is None:
            return self._replace(names=[f"item {place + 1}" for place in range(len(self.names))])
        return self._replace(names=[f"row {number}" for number in self.rows])

    def is_seen(self, X: Array) -> Array:
        """Mark the rows that were training items, which is told by their features.

        If training items share their features, new ones will too, so none is marked.
        """
        if not self.of_raw_columns and 2 * len(np.unique(self.points, axis=0)) <= len(self.points):
            return np.zeros(len(X), dtype=bool)
        points = self.points.astype(float)
        coordinates = self.of_all.coordinates(X)
        nearest = points[pairwise_distances_argmin(coordinates, points)]
        distances = np.linalg.norm(coordinates - nearest, axis=1)
        # An encoder's last digits differ between computers.
        tolerance = _ENCODERS_NOISE if self.of_raw_columns else _ROUNDING
        return distances <= tolerance * np.linalg.norm(nearest, axis=1)

    def is_unusual(self, X: Array) -> Array:
        """Mark the rows whose text or picture is unlike those in training."""
        marks = np.zeros(len(X), dtype=bool)
        for subspace in self.of_raw_columns:
            marks |= subspace.residuals(X) > subspace.limit
        return marks

    def nearest_names(self, X: Array) -> list[str]:
        """Name the training item that is most like each row."""
        places = pairwise_distances_argmin(self.of_all.coordinates(X), self.points.astype(float))
        return [self.names[place] for place in places]

    @classmethod
    def from_stored(cls, stored: Sequence[Any]) -> "Familiarity":
        """Make one from the plain tuples that a file holds."""
        of_raw_columns, of_all, *rest = stored
        return cls([Subspace(*fields) for fields in of_raw_columns], Subspace(*of_all), *rest)


def _subspace_of_column(X: Array, column: RawColumn, start: int, groups: Array) -> Subspace:
    """Inner layers keep the spelling, and so show gibberish best."""
    width = column.n_added if column.n_added and not column.pooling else column.width
    vectors = X[:, start : start + width]
    n_directions = max(1, min(_DIRECTIONS, len(np.unique(groups)) // 4, width // 4))
    folds = np.unique(groups, return_inverse=True)[1] % _FOLDS
    residuals = np.empty(len(X))
    for fold in range(_FOLDS):
        others = Subspace.of(vectors[folds != fold], start, n_directions)
        residuals[folds == fold] = others.residuals(X[folds == fold])
    limit = _SLACK * np.quantile(residuals, _ORDINARY_SHARE, method="higher") + 1e-3
    return Subspace.of(vectors, start, n_directions)._replace(limit=float(limit))
