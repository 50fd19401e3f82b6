"""Exact recovery of rounded ratings from the distributions they were normalised to.

Ratings lie on a grid. Each possible value of a row's strongest rating implies all the others, so it
is enough to try those values, snap to the grid, normalise, and see whether the stored row comes
back.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from cdlearn._utils.arrays import Array, Scale
from cdlearn.datasets.ratings import check_scale
from cdlearn.errors import InputError

_MOST_GRID_POINTS = 200_000
_MOST_CHANCE_MATCHES = 0.01


@dataclass(frozen=True, eq=False)
class Recovery:
    """What `recover` found for each row.

    Attributes
    ----------
    ratings : ndarray of shape (rows, labels)
        The smallest solution if there are several, and NaN if there is none.
    n_solutions : ndarray of shape (rows,)
        How many points of the grid give the row.
    raters : ndarray of shape (rows,) or None
        The number of raters that was used for each row, if raters were given.
    """

    ratings: Array
    n_solutions: Array
    raters: Array | None = None

    @property
    def status(self) -> Array:
        """For each row, whether it is "unique", "ambiguous" or "unsolved"."""
        return np.array(["unsolved", "unique", "ambiguous"])[np.minimum(self.n_solutions, 2)]


def recover(
    D: ArrayLike,
    scale: Scale,
    *,
    decimals: int | None = None,
    raters: int | Sequence[int] | None = None,
    tolerance: float = 1e-12,
) -> Recovery:
    """Find the ratings that normalise to each distribution, where ratings lie on a grid.

    Parameters
    ----------
    D : array-like of shape (rows, labels)
        The label distributions, each of which sums to 1.
    scale : (float, float)
        The lowest and the highest possible rating.
    decimals : int or None, default=None
        Ratings were rounded half up to this many decimals.
    raters : int, sequence of int or None, default=None
        Ratings are means of this many whole scores. Of several numbers, each row gets one, and the
        number is taken to change as seldom as possible from row to row. Give `decimals`, `raters`
        or both.
    tolerance : float, default=1e-12
        How exactly a solution must give the stored row.

    Returns
    -------
    Recovery
        The ratings, and how many solutions each row has.

    Examples
    --------
    >>> import cdlearn
    >>> cdlearn.datasets.recover([[0.2, 0.8]], scale=(1, 5), decimals=0).ratings
    array([[1., 4.]])
    """
    scale = check_scale(scale)
    degrees = np.asarray(D, dtype=float)
    if (
        degrees.ndim != 2
        or degrees.shape[1] < 2
        or not (np.isfinite(degrees).all() and (degrees >= 0).all())
    ):
        raise InputError(
            "D must have shape (rows, labels), with two labels or more and no missing or "
            "negative value."
        )
    if decimals is not None and not 0 <= decimals <= 12:
        raise InputError(f"decimals must lie between 0 and 12; got {decimals}.")
    if not tolerance > 0:
        raise InputError(f"tolerance must be above 0; got {tolerance}.")
    if raters is None:
        if decimals is None:
            raise InputError("Say what grid the ratings lie on: give decimals, raters or both.")
        return Recovery(*_search(degrees, _grid(scale, 10**decimals, None), tolerance))

    counts = np.atleast_1d(raters)
    if counts.size == 0 or counts.dtype.kind not in "iu" or counts.min() < 1:
        raise InputError(f"raters must be one or more whole numbers above 0; got {raters}.")
    counts = np.unique(counts)
    searches = [_search(degrees, _grid(scale, int(count), decimals), tolerance) for count in counts]
    ratings, n_solutions = (np.stack(part, axis=1) for part in zip(*searches, strict=True))
    rows = np.arange(len(degrees))
    choice = _fewest_changes(n_solutions > 0)
    return Recovery(ratings[rows, choice], n_solutions[rows, choice], counts[choice])


def _grid(scale: Scale, divisions: int, decimals: int | None) -> Array:
    first = int(np.ceil(scale[0] * divisions - 1e-9))
    last = int(np.floor(scale[1] * divisions + 1e-9))
    if not 1 <= last - first <= _MOST_GRID_POINTS:
        raise InputError(
            f"That grid has {last - first + 1} points on the scale; 2 to {_MOST_GRID_POINTS} can "
            "be searched."
        )
    sums = np.arange(first, last + 1)
    if decimals is None:
        return sums / divisions
    return np.unique((2 * sums * 10**decimals + divisions) // (2 * divisions)) / 10**decimals


def _search(D: Array, grid: Array, tolerance: float) -> tuple[Array, Array]:
    n_labels = D.shape[1]
    tops = grid[grid > 0]
    chance = len(tops) * min(1, 2 * tolerance * n_labels * len(grid)) ** (n_labels - 1)
    if chance > _MOST_CHANCE_MATCHES:
        raise InputError(
            f"At tolerance {tolerance:g}, a grid of {len(grid)} points would match rows by chance. "
            "Recovery needs distributions stored with more digits, or a coarser grid."
        )
    ratings = np.full(D.shape, np.nan)
    n_solutions = np.zeros(len(D), dtype=int)
    borders = (grid[1:] + grid[:-1]) / 2
    block = max(1, 1_000_000 // (len(tops) * n_labels))
    for start in range(0, len(D), block):
        rows = D[start : start + block, None, :]
        implied = tops[:, None] * rows / np.maximum(rows.max(axis=2, keepdims=True), 1e-300)
        snapped = grid[np.searchsorted(borders, implied)]
        totals = snapped.sum(axis=2, keepdims=True)
        matches = (np.abs(snapped - rows * totals) < tolerance * totals).all(axis=2)
        solved = np.flatnonzero(matches.any(axis=1))
        ratings[start + solved] = snapped[solved, matches[solved].argmax(axis=1)]
        n_solutions[start : start + block] = matches.sum(axis=1)
    return ratings, n_solutions


def _fewest_changes(fits: Array) -> Array:
    """A column of `fits` for each row. Keeping one for as long as any can be kept is optimal."""
    choice = np.zeros(len(fits), dtype=int)
    start = 0
    still_fitting = np.ones(fits.shape[1], dtype=bool)
    for row in np.flatnonzero(fits.any(axis=1)).tolist():
        if not (still_fitting & fits[row]).any():
            choice[start:row] = still_fitting.argmax()
            start = row
            still_fitting = np.ones_like(still_fitting)
        still_fitting &= fits[row]
    choice[start:] = still_fitting.argmax()
    return choice
