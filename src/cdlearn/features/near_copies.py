"""Rows that are all but one item, such as a post and its repost.

They are known by a gap: a row's copies lie much nearer to it than its next neighbour does.
"""

from collections.abc import Sequence

import numpy as np
from sklearn.neighbors import NearestNeighbors

from cdlearn._utils.types import Array
from cdlearn.features.sizes import standardised
from cdlearn.features.twins import FEWEST_ITEMS, MOST_LEVELS, linked_groups, number_rows

_MOST_COPIES = 100  # of one item
_ROWS_TRIED = 300
_TELLING_SHARE = 0.1  # of the rows. Fewer copies hardly move a score
_BY_CHANCE = 0.01
# The last copy's distance, over the next neighbour's. In an encoder's many dimensions, unrelated
# items are all about equally far apart, so a smaller gap tells.
_GAP_OF_NUMBERS = 0.25
_GAP_OF_EMBEDDINGS = 0.7


def near_copies(X: Array, embedding_widths: Sequence[int] = ()) -> list[Array]:
    """Number the rows, with one number for near copies, in each way in which many have some.

    The embeddings are the last columns of X, and each is one way. Without any, the columns that
    measure something are taken together.
    """
    if embedding_widths:
        starts = X.shape[1] - np.cumsum(embedding_widths[::-1])[::-1]
        found = [_copies(block, _GAP_OF_EMBEDDINGS) for block in np.hsplit(X, starts)[1:]]
    else:
        measures = [len(np.unique(column)) > MOST_LEVELS for column in X.T]
        found = [_copies(standardised(X[:, measures]), _GAP_OF_NUMBERS)] if any(measures) else []
    return [numbers for numbers in found if numbers is not None]


def _copies(X: Array, widest_gap: float) -> Array | None:
    numbers = number_rows(X)
    points = X[np.unique(numbers, return_index=True)[1]]
    most = min(_MOST_COPIES, len(points) // FEWEST_ITEMS)
    if most < 2:
        return None
    # Among points that are scattered in d dimensions, the m-th neighbour lies within t times the
    # distance of the next with a probability of t^(m d).
    gaps = np.minimum(widest_gap, _BY_CHANCE ** (1 / (np.arange(1, most + 1) * X.shape[1])))
    search = NearestNeighbors(n_neighbors=most + 2).fit(points)

    def links(rows: Array) -> tuple[Array, Array]:
        distances, neighbours = (found[:, 1:] for found in search.kneighbors(points[rows]))
        is_gap = distances[:, :-1] < gaps * distances[:, 1:]
        is_before_a_gap = np.logical_or.accumulate(is_gap[:, ::-1], axis=1)[:, ::-1]
        return rows[is_before_a_gap.nonzero()[0]], neighbours[:, :-1][is_before_a_gap]

    tried = np.random.default_rng(0).permutation(len(points))[:_ROWS_TRIED]
    if len(np.unique(links(tried)[0])) < _TELLING_SHARE * len(tried):
        return None
    rows, copies = links(np.arange(len(points)))
    n_items, items = linked_groups(rows, copies, len(points))
    return items[numbers] if n_items >= FEWEST_ITEMS else None
