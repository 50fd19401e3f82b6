"""Let a model that knows only an encoder's last layer take features that have inner layers too."""

from typing import Any

import numpy as np

_FEWEST_ADDED = 8


def without_added_features(X: Any, n_features: int) -> Any:
    """Return an array from `datasets.read` without the features that a model has never seen.

    An array has no names, but those features are known by their values: they are the first run of
    columns, of just the surplus width, that has length 1 in every row. Indicators have that too,
    but are whole numbers. Anything else is returned as it is.
    """
    if not (isinstance(X, np.ndarray) and X.ndim == 2 and X.dtype.kind == "f" and len(X)):
        return X
    surplus = X.shape[1] - n_features
    if surplus < _FEWEST_ADDED:
        return X
    # No part of a vector of length 1 is above 1, so large numbers need not spoil the sums.
    sums = np.square(X[:100].clip(-2, 2), dtype=float).cumsum(axis=1)
    sums = np.pad(sums, [(0, 0), (1, 0)])
    misfits = np.abs(sums[:, surplus:] - sums[:, :-surplus] - 1).max(axis=0)[:n_features]
    for start in np.flatnonzero(misfits < 1e-6):
        if X[:, start].any() and (X[:100, start : start + surplus] % 1).any():
            return np.delete(X, np.s_[start : start + surplus], axis=1)
    return X
