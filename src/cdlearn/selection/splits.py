"""Seeded splits. Each depends on its own seed alone, so adding seeds changes no earlier one."""

from typing import NamedTuple

import numpy as np

from cdlearn._utils.types import Array
from cdlearn.datasets.dataset import Dataset, twins_among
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
    # Slow, and the Snakefile imports this module.
    from sklearn.model_selection import GroupShuffleSplit, ShuffleSplit

    n_units, unit = (n_rows, "rows") if groups is None else (len(np.unique(groups)), "groups")
    if np.ceil(n_units * test_fraction) >= n_units:
        raise InputError(f"{n_units} {unit} are too few to hold out {test_fraction:.0%} of them.")
    splitter = (ShuffleSplit if groups is None else GroupShuffleSplit)(
        1, test_size=test_fraction, random_state=seed
    )
    train, test = next(splitter.split(np.empty(n_rows), groups=groups))
    return Split(np.sort(train), np.sort(test))


def validation_split(n_rows: int, seed: int, groups: Array | None) -> Split:
    """Hold out a fifth of the groups or, if there are fewer than two, of the rows."""
    has_groups = groups is not None and len(np.unique(groups)) > 1
    return holdout(n_rows, seed, groups=groups if has_groups else None)


def k_fold(n_rows: int, seed: int, folds: int, groups: Array | None = None) -> list[Split]:
    """Deal the rows or, with `groups`, the groups into folds, and hold out each fold once."""
    from sklearn.model_selection import GroupKFold, KFold

    n_units, unit = (n_rows, "rows") if groups is None else (len(np.unique(groups)), "groups")
    if n_units < folds:
        raise InputError(f"{n_units} {unit} are too few for {folds} folds.")
    splitter = (KFold if groups is None else GroupKFold)(folds, shuffle=True, random_state=seed)
    return [Split(*rows) for rows in splitter.split(np.empty(n_rows), groups=groups)]


def twins_in_own_table(data: Dataset) -> Array | None:
    """Return the groups of twins, unless the set is a public one, which is split as in papers."""
    return None if data.reading is None else twins_among(data)


def seeded_splits(
    data: Dataset, seeds: int, test_fraction: float, by: str | None, folds: int | None = None
) -> list[Split]:
    """Return the splits that all methods share.

    Each seed gives one hold-out or, with `folds`, one cross-validation.

    `by` is rows, groups or given. By default, a file that came split keeps its split, and twins
    in a user's own table stay together.
    """
    if by == "groups" and data.groups is None:
        raise InputError("split is 'groups', but the data set has no group column.")
    if by == "given" and data.test_rows is None:
        raise InputError("split is 'given', but the data set has no split of its own.")
    if by in (None, "given") and data.test_rows is not None:
        return [Split.from_mask(data.test_rows)] * (seeds * (folds or 1))
    groups = data.groups if by == "groups" else None
    if by is None:
        groups = twins_in_own_table(data)
    if folds:
        return [
            split for seed in range(seeds) for split in k_fold(len(data.X), seed, folds, groups)
        ]
    return [holdout(len(data.X), seed, test_fraction, groups) for seed in range(seeds)]
