"""Features whose size would defeat the arithmetic, or that lie far from what training saw."""

from collections.abc import Sequence

import numpy as np

from cdlearn._utils.arrays import Array
from cdlearn.errors import InputError

_LARGEST = 1e100  # squares and their sums must stay within floating point
_NEGLIGIBLE = 1e-18
_FAR = 0.5  # beyond the training range, as a share of it


def feature_range(X: Array, names: Sequence[str] = ()) -> Array:
    """The least and the greatest value of each column, (2, features)."""
    extremes = np.array([X.min(axis=0), X.max(axis=0)])
    sizes = np.abs(extremes).max(axis=0)
    if (odd := (sizes > _LARGEST) | ((sizes > 0) & (sizes < 1 / _LARGEST))).any():
        which = f"'{names[odd.argmax()]}'" if names else f"in column {odd.argmax()}"
        raise InputError(
            f"The feature {which} reaches {sizes[odd][0]:.3g}. Sizes from {1 / _LARGEST:g} to "
            f"{_LARGEST:g} can be computed with: change its unit, or take its logarithm."
        )
    return extremes


def refuse_huge(X: Array) -> Array:
    """Return the rows to predict, unless a value is too large. Tiny ones do no harm there."""
    if max(X.max(), -X.min()) > _LARGEST:
        raise InputError(
            f"A feature is beyond {_LARGEST:g}, which cannot be computed with. Is it in the right "
            "unit?"
        )
    return X


def dead_features(extremes: Array) -> Array:
    """Mark the columns of rounding dust, as embeddings have. Standardised, they would be noise."""
    sizes = np.abs(extremes).max(axis=0)
    return (sizes > 0) & (sizes < min(_NEGLIGIBLE, 1e-12 * sizes.max(initial=0)))


def fit_scaling(X: Array, scaling: str) -> tuple[Array, Array]:
    """Return the offset and the divisor of each feature. A constant one is only centred.

    `standard` gives every feature unit variance. `common` centres them and divides all by one
    factor: their relative sizes stay as stored, while a penalty means the same as under `standard`.
    """
    if scaling == "none":
        return np.zeros(X.shape[1]), np.ones(X.shape[1])
    centre, spread, varies = _moments(X)
    if scaling == "common":
        spread = np.full_like(spread, np.sqrt(np.mean(spread**2)))
    return centre, np.where(varies, spread, 1.0)


def standardisation(X: Array) -> tuple[Array, Array]:
    """Return each column's mean and a factor that gives it unit variance.

    The factor is 0 for a constant column, and for one of rounding dust.
    """
    centre, spread, varies = _moments(X)
    varies &= ~dead_features(np.array([X.min(axis=0), X.max(axis=0)]))
    return centre, 1 / np.where(varies, spread, np.inf)


def _moments(X: Array) -> tuple[Array, Array, Array]:
    """Return each column's mean and standard deviation, and whether it varies beyond rounding."""
    centre, spread = X.mean(axis=0), X.std(axis=0)
    return centre, spread, spread > 1e-12 * np.abs(centre)


def standardised(X: Array) -> Array:
    """Return the columns with mean 0 and variance 1, or as zeros if they do not vary."""
    centre, factors = standardisation(X)
    return (X - centre) * factors


def far_cells(X: Array, extremes: Array) -> Array:
    """Mark the values that lie far outside their column's training range."""
    low, high = extremes
    margin = np.where((high > low) & ~dead_features(extremes), _FAR * (high - low), np.inf)
    return (low - margin > X) | (high + margin < X)
