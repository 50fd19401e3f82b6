"""Seeded splits. Each depends on its own seed alone, so adding seeds changes no earlier one."""

from typing import NamedTuple

import numpy as np
from sklearn.model_selection import GroupShuffleSplit, ShuffleSplit

from cdlearn._types import Array
from cdlearn.errors import InputError


class Split(NamedTuple):
    train: Array
    test: Array

    @classmethod
    def from_mask(cls, is_test: Array) -> "Split":
        return cls(np.flatnonzero(~is_test), np.flatnonzero(is_test))


def holdout(n_rows: int, seed: int, test_fraction: float = 0.2, groups: Array | None = None) -> Split:
    """Hold out a share of the rows or, with `groups`, of the groups."""
    n_units, unit = (n_rows, "rows") if groups is None else (len(np.unique(groups)), "groups")
    if np.ceil(n_units * test_fraction) >= n_units:
        raise InputError(f"{n_units} {unit} are too few to hold out {test_fraction:.0%} of them.")
    splitter = (ShuffleSplit if groups is None else GroupShuffleSplit)(1, test_size=test_fraction, random_state=seed)
    train, test = next(splitter.split(np.empty(n_rows), groups=groups))
    return Split(np.sort(train), np.sort(test))
