"""Bend features towards a normal distribution, so that a long tail does not swamp the differences
among most rows.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from cdlearn._utils.types import Array

_KNOTS = 64


class Bends(NamedTuple):
    """What to add to some features, as piecewise linear functions.

    Beyond the training range they keep their slope.
    """

    features: Array
    knots: Array  # (features, knots)
    shifts: Array

    @classmethod
    def to_normal(cls, X: Array) -> "Bends":
        """Find the bends.

        Each feature keeps its mean and spread, and one with two values has nothing to bend.
        """
        features = np.flatnonzero(
            (np.greater(X, X.min(axis=0)) & np.less(X, X.max(axis=0))).any(axis=0)
        )
        places = np.linspace(0, len(X) - 1, min(_KNOTS, len(X))).round().astype(int)
        knots, shifts = np.empty((2, len(features), len(places)))
        for number, feature in enumerate(features):
            values = np.sort(X[:, feature])
            ranks = (values.searchsorted(values, "left") + values.searchsorted(values, "right")) / 2
            scores = ndtri(ranks / len(values))
            bent = values.mean() + values.std() * (scores - scores.mean()) / scores.std()
            knots[number] = values[places]
            shifts[number] = (bent - values)[places]
        return cls(features, knots, shifts)

    def at(self, X: Array) -> Array:
        """The shift of every cell."""
        result = np.zeros_like(X)
        for feature, knots, shifts in zip(*self, strict=True):
            result[:, feature] = np.interp(X[:, feature], knots, shifts)
        return result
