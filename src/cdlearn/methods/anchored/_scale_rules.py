"""What the rating scale alone says about the background of a row with the distribution p.

Ratings s with total T give p = s / T and mu = 1 - T / (c high).
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import comb, logsumexp, softmax

from cdlearn._utils.types import Array, Scale
from cdlearn.errors import InputError

_GRID = 16  # candidate totals a row
_BASIS = 8  # the rating density is kept this smooth, so that it cannot lock on to a rounding grid
_EM_STEPS = 30
_EM_ROWS = 1000


class BackgroundGuesses(NamedTuple):
    """Each row's background as far as the scale tells. Without a scale there are no bounds."""

    likely: Array
    upper: Array | None = None
    lower: Array | None = None

    def as_columns(self) -> Array:
        """Return those that there are, side by side."""
        return np.column_stack([guess for guess in self if guess is not None])


def guesses_from_scale(D: Array, scale: Scale | None) -> BackgroundGuesses:
    """Return the likely background and its bounds.

    Without a scale, the background is taken for one more label.
    """
    n_rows, n_labels = D.shape
    if scale is None:
        return BackgroundGuesses(np.full(n_rows, 1 / (n_labels + 1)))
    highest_possible = n_labels * scale[1]
    smallest_total, largest_total = total_bounds(D, scale)
    return BackgroundGuesses(
        likely=1 - _likely_totals(D, scale) / highest_possible,
        upper=1 - smallest_total / highest_possible,
        lower=1 - largest_total / highest_possible,
    )


def total_bounds(D: Array, scale: Scale) -> tuple[Array, Array]:
    """low / min(p) <= T <= high / max(p), since every rating lies on the scale."""
    low, high = scale
    smallest = low / np.maximum(D.min(axis=1), 1e-300)
    largest = high / D.max(axis=1)
    impossible = np.flatnonzero(smallest > 1.1 * largest)  # the slack allows for rounded degrees
    if impossible.size:
        row = D[impossible[0]]
        raise InputError(
            f"Row {impossible[0]} of D cannot come from ratings between {low:g} and {high:g}: its "
            f"degrees run from {row.min():.4g} to {row.max():.4g}. Correct the scale or leave it "
            "out."
        )
    return np.minimum(smallest, largest), largest


def _likely_totals(D: Array, scale: Scale) -> Array:
    """The posterior mean of T, if all ratings are drawn from one smooth density on the scale.

    That density is a mixture of Bernstein polynomials, fitted by EM to the distributions alone. It
    finds out whether ratings crowd the floor, the ceiling or neither, which no fixed rule can.
    """
    totals, basis = _candidates(D[:: math.ceil(len(D) / _EM_ROWS)], scale)
    # From a flat start, EM can miss a density that crowds the floor.
    fits = [
        _fit_density(totals, basis, start) for start in (np.ones(_BASIS), 0.3 ** np.arange(_BASIS))
    ]
    weights = max(
        fits, key=lambda weights: logsumexp(_log_joint(totals, basis, weights)[0], axis=1).sum()
    )
    means = []
    for start in range(0, len(D), _EM_ROWS):
        totals, basis = _candidates(D[start : start + _EM_ROWS], scale)
        means.append((softmax(_log_joint(totals, basis, weights)[0], axis=1) * totals).sum(axis=1))
    return np.concatenate(means)


def _candidates(D: Array, scale: Scale) -> tuple[Array, Array]:
    """Totals (rows, grid), and each basis polynomial at the ratings they imply (rows, grid, labels,
    basis).
    """
    smallest, largest = total_bounds(D, scale)
    totals = smallest[:, None] + (largest - smallest)[:, None] * (np.arange(_GRID) + 0.5) / _GRID
    position = ((totals[:, :, None] * D[:, None, :] - scale[0]) / (scale[1] - scale[0])).clip(
        1e-3, 1 - 1e-3
    )
    k = np.arange(_BASIS)
    return totals, comb(_BASIS - 1, k) * position[..., None] ** k * (1 - position[..., None]) ** k[
        ::-1
    ]


def _fit_density(totals: Array, basis: Array, weights: Array) -> Array:
    for _ in range(_EM_STEPS):
        log_joint, density = _log_joint(totals, basis, weights)
        weights = weights * np.tensordot(
            softmax(log_joint, axis=1)[:, :, None] / density, basis, axes=3
        )
        weights /= weights.sum()
    return weights


def _log_joint(totals: Array, basis: Array, weights: Array) -> tuple[Array, Array]:
    """The log density of each row with each candidate total, and the density of each rating."""
    density = np.tensordot(basis, weights, axes=1)
    jacobian = (basis.shape[2] - 1) * np.log(totals)  # of the change from ratings to (p, T)
    return np.log(density).sum(axis=2) + jacobian, density
