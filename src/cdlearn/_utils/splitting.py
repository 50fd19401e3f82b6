"""Hold out rows, or whole groups of them. Each split depends on its own seed alone.

scikit-learn is imported late, since the Snakefile imports this module.
"""

from typing import NamedTuple

import numpy as np

from cdlearn._utils.arrays import Array
from cdlearn.errors import InputError


class Split(NamedTuple):
    """The numbers of the training rows and of the test rows."""

    train: Array
    test: Array

    @classmethod
    def from_mask(cls, is_test: Array) -> "Split":
        """Make one from marks for the test rows."""
        return cls(np.flatnonzero(~is_test), np.flatnonzero(is_test))


def holdout(
    n_rows: int, seed: int, test_fraction: float = 0.2, groups: Array | None = None
) -> Split:
    """Hold out a share of the rows or, with `groups`, of the groups."""
    count, things = _count(n_rows, groups)
    if np.ceil(count * test_fraction) >= count:
        raise InputError(f"{count} {things} are too few to hold out {test_fraction:.0%} of them.")
    return Split(*map(np.sort, _shuffled(n_rows, seed, test_fraction, groups)))


def validation_split(n_rows: int, seed: int, groups: Array | None) -> Split:
    """Hold out a fifth of the groups or, if there are fewer than two, of the rows."""
    has_groups = groups is not None and len(np.unique(groups)) > 1
    return holdout(n_rows, seed, groups=groups if has_groups else None)


def k_fold(n_rows: int, seed: int, folds: int, groups: Array | None = None) -> list[Split]:
    """Deal the rows or, with `groups`, the groups into folds, and hold out each fold once."""
    from sklearn.model_selection import GroupKFold, KFold

    count, things = _count(n_rows, groups)
    if count < folds:
        raise InputError(f"{count} {things} are too few for {folds} folds.")
    splitter = (KFold if groups is None else GroupKFold)(folds, shuffle=True, random_state=seed)
    return [Split(*rows) for rows in splitter.split(np.empty(n_rows), groups=groups)]


def training_and_validation_rows(
    n_rows: int, fraction: float, groups: Array | None, seed: int
) -> Split:
    """Return a network's training rows and, if any can be spared, its validation rows."""
    n_groups = _count(n_rows, groups)[0]
    n_held = min(int(np.ceil(fraction * n_groups)), n_groups - 1)
    if not n_held:
        return Split(np.arange(n_rows), np.arange(0))
    return Split(*_shuffled(n_rows, seed, n_held, groups))


def _shuffled(n_rows: int, seed: int, size: float, groups: Array | None) -> list[Array]:
    from sklearn.model_selection import GroupShuffleSplit, ShuffleSplit

    kind = ShuffleSplit if groups is None else GroupShuffleSplit
    return list(
        next(kind(1, test_size=size, random_state=seed).split(np.empty(n_rows), None, groups))
    )


def _count(n_rows: int, groups: Array | None) -> tuple[int, str]:
    """Return how many things there are to hold out, and what they are."""
    return (n_rows, "rows") if groups is None else (len(np.unique(groups)), "groups")
