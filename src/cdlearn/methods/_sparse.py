"""Fast products with features such as word counts, which are sparse but for their centring."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from cdlearn._utils.arrays import Array

_MOST_DENSITY = 0.05
_LEAST_FEATURES = 100  # with fewer, a dense product costs little more than SciPy's overhead
_SAMPLED_ROWS = 31


@dataclass(frozen=True, eq=False)
class ShiftedSparse:
    """The matrix `departures + outer(left, right)`, for use on the right of `@`."""

    departures: sparse.sparray
    left: Array
    right: Array

    __array_ufunc__ = None  # NumPy then leaves `array @ self` to __rmatmul__

    @cached_property
    def T(self) -> "ShiftedSparse":
        """The transpose."""
        return ShiftedSparse(self.departures.T, self.right, self.left)

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of rows and columns."""
        return len(self.left), len(self.right)

    def __len__(self) -> int:
        return len(self.left)

    def __rmatmul__(self, other: Array) -> Array:
        product = np.outer(other @ self.left, self.right)
        product += (self.T.departures @ other.T).T
        return product


def compact(X: Array) -> Array | ShiftedSparse:
    """X as each feature's usual value (`right`) and the departures from it, if those are few.

    Otherwise X itself.
    """
    if X.shape[1] < _LEAST_FEATURES:
        return X
    sample = X[:: math.ceil(len(X) / _SAMPLED_ROWS)]
    is_sparse = (sample != 0).mean() <= _MOST_DENSITY / 2
    usual = np.zeros_like(X[0]) if is_sparse else np.sort(sample, axis=0)[len(sample) // 2]
    if (sample != usual).mean() > _MOST_DENSITY:
        return X
    unusual = usual != X
    if np.count_nonzero(unusual) > _MOST_DENSITY * X.size:
        return X
    rows, columns = np.divmod(np.flatnonzero(unusual), X.shape[1])
    departures = sparse.csr_array((X[rows, columns] - usual[columns], (rows, columns)), X.shape)
    return ShiftedSparse(departures, np.ones(len(X), X.dtype), usual)
