"""Rows that are one item again. Held out one by one, each would be predicted from its twin."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from cdlearn._utils.arrays import Array

MOST_LEVELS = 20  # a column with more values measures something, and is no category or count
FEWEST_ITEMS = 10  # fewer distinct rows or texts are kinds of item, and not items


def twin_groups(X: Array, embedding_widths: Sequence[int] = ()) -> Array | None:
    """Return a group for each row, or None if there are no twins.

    Twins have the same features, or the same text or picture. The embeddings of those are the last
    columns of X.
    """
    if not X.size:
        return None
    numbers = number_rows(X)
    numberings = [] if numbers.max() == len(X) - 1 or _repeat_by_chance(X, numbers) else [numbers]
    end = X.shape[1]
    for width in filter(None, reversed(embedding_widths)):
        numbers = number_rows(X[:, end - width : end])
        end -= width
        if FEWEST_ITEMS <= numbers.max() + 1 < len(X):
            numberings.append(numbers)
    return joined(numberings)


def joined(numberings: Sequence[Array]) -> Array | None:
    """Return groups that keep together the rows with one number in any of the numberings."""
    if not numberings:
        return None
    n_rows = len(numberings[0])
    rows = np.tile(np.arange(n_rows), len(numberings))
    first_twins = np.concatenate(
        [np.unique(numbers, return_index=True)[1][numbers] for numbers in numberings]
    )
    n_groups, groups = linked_groups(rows, first_twins, n_rows)
    return groups if n_groups > 1 else None


def linked_groups(rows: Array, partners: Array, n_rows: int) -> tuple[int, Array]:
    """Return the number of groups and each row's, if each of `rows` goes with its partner."""
    links = coo_array((np.ones(len(rows)), (rows, partners)), shape=(n_rows, n_rows))
    return connected_components(links, directed=False)


def number_rows(X: Array) -> Array:
    """Number the distinct rows from 0. Adding 0 turns -0.0 into 0.0."""
    numbers: dict[int, int] = {}
    return np.array([numbers.setdefault(hash((row + 0).tobytes()), len(numbers)) for row in X])


def _repeat_by_chance(X: Array, numbers: Array) -> bool:
    """Tell whether the features are a few categories or counts, which different items share.

    New items will share them too, so such rows say nothing false of the model.
    """
    chance = 1.0  # that two rows agree in every column, if the columns are independent
    for column in X.T:
        counts = np.unique(column, return_counts=True)[1]
        chance *= np.square(counts / len(X)).sum()
        if len(counts) > MOST_LEVELS or chance * math.comb(len(X), 2) < 1:
            return False
    sizes = np.bincount(numbers)
    observed = (sizes * (sizes - 1) / 2).sum() / math.comb(len(X), 2)
    # Columns of categories may depend on each other, and then agree more often than that.
    are_few_kinds = len(sizes) < FEWEST_ITEMS and not (X % 1).any()
    return are_few_kinds or observed < 3 * chance
