"""Which items to have rated in absolute terms, so that few anchors go far."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.utils import check_array

from cdlearn._utils.arrays import Array, Scale
from cdlearn.errors import InputError, counted
from cdlearn.methods import _checks as checks
from cdlearn.methods.anchored.imputation import Imputer

_NOISE = 0.3  # the variance that no feature is expected to explain, over the features' own
_LEVEL_SPREAD = 10  # the mean background is all but unknown
_FIRST_ANCHORS = 10  # are all picked; of later ones, only a share is
_PICKED_SHARE = 0.25
_DECIMALS = 8  # of values near 1, in which rounding errors come far later


def suggest_anchors(
    X: ArrayLike,
    D: ArrayLike,
    count: int,
    scale: Scale | None = None,
    *,
    background: ArrayLike | None = None,
) -> Array:
    """Choose the rows to have rated in absolute terms, so that few anchors go far.

    The first ten, or a quarter if that is more, most lower the variance of the imputed backgrounds.
    The rest are drawn evenly, so that the anchors' errors stay typical and intervals keep their
    coverage.

    Parameters
    ----------
    X : array-like of shape (rows, features)
        The features.
    D : array-like of shape (rows, labels)
        The label distributions, each of which sums to 1.
    count : int
        How many rows to choose.
    scale : (float, float) or None, default=None
        The lowest and the highest rating, if D was normalised from ratings.
    background : array-like of shape (rows,) or None, default=None
        It marks the anchors that you hold already, as in `AnchoredCDL.fit`. Their values have no
        say.

    Returns
    -------
    ndarray of shape (count,)
        The rows' numbers, the most useful first.

    Examples
    --------
    >>> import cdlearn
    >>> data = cdlearn.datasets.load("synthetic_faces")
    >>> len(set(cdlearn.suggest_anchors(data.X, data.D, 10, scale=data.scale)))
    10
    """
    for name, value, rule in (
        ("count", count, checks.whole(1)),
        ("scale", scale, checks.optional(checks.SCALE)),
    ):
        if not rule.holds(value):
            raise InputError(f"{name} must be {rule.expects}; got {value!r}.")
    given: Any = X
    features = check_array(given.toarray() if sparse.issparse(given) else given, dtype=np.float64)
    degrees = checks.check_distributions(D, len(features))
    anchors = checks.check_background(background, len(features))
    if count > (n_unrated := np.isnan(anchors).sum()):
        raise InputError(
            f"Cannot suggest {counted(count, 'item')}: there are {n_unrated:,} without absolute "
            "ratings."
        )
    return choose_anchors(features, degrees, anchors, np.isnan(anchors), count, scale)


def choose_anchors(
    X: Array, D: Array, anchors: Array, available: Array, count: int, scale: Scale | None
) -> Array:
    """Return the numbers of `count` of the available rows.

    Some are picked for what they teach, and the rest are drawn evenly.

    Picked rows are unusual. Intervals take the anchors' errors for typical, so picking all would
    make them too narrow.
    """
    if count == 0:
        return np.empty(0, dtype=int)
    imputer = Imputer(X, D, anchors == 1, scale, None)
    rows = imputer.rows
    features = np.hstack(imputer.feature_blocks) / np.sqrt(len(imputer.feature_blocks))
    is_open = available[rows]
    is_held = ~np.isnan(anchors[rows])
    n_picked = min(count, max(_FIRST_ANCHORS - is_held.sum(), math.ceil(_PICKED_SHARE * count)))
    picked = _pick(features, is_held, is_open, n_picked)
    rng = np.random.default_rng(0)
    drawn = _draw_evenly(
        features, np.setdiff1d(np.flatnonzero(is_open), picked), count - n_picked, rng
    )
    return rows[[*picked, *rng.permutation(drawn)]]


def _pick(features: Array, is_held: Array, is_open: Array, count: int) -> list[int]:
    """Pick rows one by one, each to lower the imputation's total variance most."""
    design = np.column_stack([features, np.full(len(features), _LEVEL_SPREAD)])
    precision = np.eye(design.shape[1]) + design[is_held].T @ design[is_held] / _NOISE
    products = design.T @ design
    picked: list[int] = []
    for _ in range(count):
        covariances = design @ np.linalg.inv(precision)
        gains = ((covariances @ products) * covariances).sum(axis=1) / (
            (covariances * design).sum(axis=1) + _NOISE
        )
        gains[~is_open] = gains[picked] = -1
        best = int(_without_rounding_error(gains / gains.max()).argmax())
        picked.append(best)
        precision += np.outer(design[best], design[best]) / _NOISE
    return picked


def _draw_evenly(features: Array, rows: Array, count: int, rng: np.random.Generator) -> list[int]:
    """Draw one row from each of `count` equal parts, so that all have the same chance."""
    if count <= 1:
        return rng.choice(rows, count).tolist()
    widest = _without_rounding_error(features[rows].var(axis=0)).argmax()
    ordered = rows[np.argsort(_without_rounding_error(features[rows, widest]), kind="stable")]
    half = count // 2
    cut = len(rows) * half // count
    return _draw_evenly(features, ordered[:cut], half, rng) + _draw_evenly(
        features, ordered[cut:], count - half, rng
    )


def _without_rounding_error(values: Array) -> Array:
    """Make values equal that differ only in their last bits.

    Ratings in whole numbers give many ties, and those bits would break them differently on each
    kind of processor.
    """
    return values.round(_DECIMALS)
