"""Warnings of held-out rows that have all but a copy of themselves among the training rows."""

import numpy as np
from sklearn.metrics.pairwise import euclidean_distances

from cdlearn._utils.spelling import option
from cdlearn._utils.types import Array
from cdlearn.datasets.dataset import Dataset, item_numbers, twins_among
from cdlearn.errors import WARNING
from cdlearn.features.sizes import standardised
from cdlearn.selection.folds import Grouping

_TELLING_SHARE = 0.15  # of the rows. Fewer twins hardly move a score
_ROWS_TRIED = 300
_NEIGHBOURS = 20  # more than an item is likely to have copies
_BY_CHANCE = 0.04  # the share of the rows that may seem near twins where there are none
_NEAREST_RATIO = 0.2


def leak_warnings(data: Dataset, grouping: Grouping) -> list[str]:
    """Warn of twins that the user's groups part, and of rows that are nearly the same."""
    if not data.X.shape[1]:
        return []
    units = grouping.units(len(data.X))
    twins = None if grouping.are_twins or grouping.groups is None else twins_among(data)
    if twins is not None:
        pairs = np.unique(np.column_stack([twins, units]), axis=0)
        share = np.mean(np.bincount(pairs[:, 0])[twins] > 1)
        if share > _TELLING_SHARE:
            return [
                f"{WARNING}{share:.0%} of the rows have the same features, text or picture as a "
                "row of another group. The scores and intervals will not hold for new items. "
                f"Without {option('group')}, such twins are held out together."
            ]
    tried = np.random.default_rng(0).permutation(len(units))[:_ROWS_TRIED]
    partners = _near_twins(standardised(data.X), units, tried)
    has_one = partners >= 0
    if has_one.mean() <= _TELLING_SHARE:
        return []
    first, second = sorted(item_numbers(data)[[tried[has_one][0], partners[has_one][0]]])
    return [
        f"{WARNING}About {has_one.mean():.0%} of the rows have a near twin, whose features are all "
        f"but the same, as rows {first} and {second} have. If those are one item, the scores are "
        f"too good and the intervals too narrow: name the items' column with {option('group')}."
    ]


def _near_twins(points: Array, units: Array, tried: Array) -> Array:
    """Return for each tried row one of another unit that is nearer than chance allows, or -1.

    Among points that are scattered in d dimensions, the nearest lies within t times the distance of
    the k-th with a probability of about k t^d. How fast the distances grow tells d.
    """
    distances = euclidean_distances(points[tried], points)
    # Equal rows that are not in one unit are equal by chance.
    distances[(units[tried, None] == units) | (distances < 1e-6)] = np.inf
    n_others = np.isfinite(distances).sum(axis=1).min()
    k = min(_NEIGHBOURS, n_others // 3)
    if k < 5:
        return np.full(len(tried), -1)
    places = [0, k - 1, 2 * k - 1]
    nearest, middle, far = np.partition(distances, places, axis=1)[:, places].T
    growth = np.median(np.log2(far / middle))  # 1 / d
    ratio = min(_NEAREST_RATIO, (_BY_CHANCE / k) ** growth)
    return np.where(nearest < ratio * middle, distances.argmin(axis=1), -1)
