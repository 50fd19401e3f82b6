"""Fill the gaps in features with means that only training rows have a say in."""

from dataclasses import replace

import numpy as np

from cdlearn._types import Array
from cdlearn.datasets.dataset import Dataset


def known_means(X: Array, gaps: Array | None) -> Array:
    """The mean of each column outside its gaps, or 0 if it has nothing else."""
    return X.mean(axis=0) if gaps is None else X.sum(axis=0, where=~gaps) / np.maximum((~gaps).sum(axis=0), 1)


def training_means(data: Dataset, rows: Array) -> Array:
    return known_means(data.X[rows], None if data.gaps is None else data.gaps[rows])


def filled_from(data: Dataset, rows: Array) -> Dataset:
    """Fill the gaps again, from these rows alone."""
    return data if data.gaps is None else replace(data, X=np.where(data.gaps, training_means(data, rows), data.X))
