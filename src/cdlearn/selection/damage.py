"""Damage to the training data, for studies of robustness. Test rows are never touched."""

import math
from dataclasses import dataclass, replace

import numpy as np

from cdlearn._utils.simplex import normalise, onto_simplex
from cdlearn.selection.splits import Split
from cdlearn.selection.visibility import TrainingView

# Each use of a seed has its own random stream. The anchors and the paper's noise have 1 and 2.
_NOISE_STREAM = 3
_MISSING_STREAM = 4
_FRACTION_STREAM = 5


@dataclass(frozen=True)
class Damage:
    """What is done to a split's training rows before any method, or its tuning, sees them.

    It depends on the split's number alone, so all methods get the same damaged rows. A higher
    level holds all the damage of a lower one.
    """

    noise: float = 0.0  # the standard deviation of the Gaussian noise on each degree
    missing: float = 0.0  # the chance that a degree is hidden
    fraction: float = 1.0  # the share of the rows that is kept

    @property
    def changes_labels(self) -> bool:
        """Whether the degrees that a method sees differ from the true ones."""
        return bool(self.noise or self.missing)

    def thinned(self, split: Split, seed: int) -> Split:
        """Return the split with a random share of its training rows, and all its test rows."""
        if self.fraction == 1:
            return split
        shuffled = np.random.default_rng([seed, _FRACTION_STREAM]).permutation(split.train)
        count = math.ceil(round(self.fraction * len(shuffled), 6))
        return Split(np.sort(shuffled[:count]), split.test)

    def applied_to(self, view: TrainingView, seed: int) -> TrainingView:
        """Return the view with noisy or incomplete degrees."""
        if not self.changes_labels:
            return view
        D = view.D
        incomplete = None
        if self.noise:
            noise = np.random.default_rng([seed, _NOISE_STREAM]).standard_normal(D.shape)
            D = onto_simplex(D + self.noise * noise)
        if self.missing:
            draws = np.random.default_rng([seed, _MISSING_STREAM]).random(D.shape)
            incomplete = np.where(draws < self.missing, np.nan, D)
            D = normalise(np.nan_to_num(incomplete))[0]
        # Votes would give the clean degrees away, and damaged ones need not fit the scale.
        return replace(view, D=D, incomplete=incomplete, votes=None, scale=None)
