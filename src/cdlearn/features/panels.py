"""How far a mean rating can be trusted, given its number of raters.

A prediction misses a panel's mean for two reasons: the features do not say everything, and the
raters disagree. Only the second part shrinks as the panel grows.
"""

from typing import NamedTuple

import numpy as np

from cdlearn._utils.arrays import Array

_USUALLY_UNEXPLAINED = 0.3  # of the items' true variance, before any fit has shown how much
_LEAST_UNEXPLAINED = 0.1  # of the squared error that a large panel leaves
_ROUNDS = 3


class Panels(NamedTuple):
    """The raters behind some items' mean ratings."""

    sizes: Array  # (items, labels), with 0 for a gap
    variances: Array  # (labels,): between the raters of one item, in the units of the means

    @classmethod
    def of(cls, sizes: Array, spreads: Array) -> "Panels":
        """Pool the items' standard deviations. Where no item has two raters, the variance is 0."""
        freedom = np.maximum(sizes - 1, 0)
        squares = (freedom * np.nan_to_num(spreads) ** 2).sum(axis=0)
        return cls(sizes, squares / np.maximum(freedom.sum(axis=0), 1))

    @property
    def usual_sizes(self) -> Array:
        """Each label's median number of raters, as a whole number that some item has."""
        rated = (np.sort(column[column > 0]) for column in self.sizes.T)
        return np.array([sizes[(len(sizes) - 1) // 2] if len(sizes) else 1 for sizes in rated])

    @property
    def noise(self) -> Array:
        """The variance of each mean. A gap's estimate counts as one rater's answer."""
        return self.variances / np.maximum(self.sizes, 1)

    def noise_factors(self, means: Array) -> Array | None:
        """Return how noisy each item is beside a usual one, or None if all are alike."""
        if not np.ptp(self.noise, axis=0).any():
            return None
        unexplained = _USUALLY_UNEXPLAINED * self.unexplained(means - means.mean(axis=0))
        variances = (unexplained + self.noise).sum(axis=1)
        return variances * np.mean(1 / variances)

    def unexplained(self, errors: Array) -> Array:
        """Return each label's mean squared error against an endless panel. NaN marks a gap."""
        is_known = np.isfinite(errors)
        squares = np.nan_to_num(errors) ** 2
        weights = is_known.astype(float)
        for _ in range(_ROUNDS):  # an item with few raters says little about it
            total = np.maximum(weights.sum(axis=0), 1e-300)
            squared_error = (weights * squares).sum(axis=0) / total
            of_raters = (weights * self.noise).sum(axis=0) / total
            rest = np.maximum(squared_error - of_raters, _LEAST_UNEXPLAINED * squared_error) + 1e-20
            weights = is_known / (1 + self.noise / rest) ** 2
        return rest
