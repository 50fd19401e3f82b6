"""The background of each training row, from its distribution p and whatever else is known.

Ratings s with total T give p = s / T and mu = 1 - T / (c high). Only p is observed, so T has to come
from the rating scale, from anchors, or from a prior.
"""

import math
from functools import cached_property

import numpy as np
from scipy.special import comb, entr, logsumexp, softmax
from sklearn.utils.extmath import randomized_svd

from cdlearn._types import Array, Scale
from cdlearn.errors import InputError
from cdlearn.methods.base import fit_scaling

_GRID = 16  # candidate totals a row
_BASIS = 8  # the rating density is kept this smooth, so that it cannot lock on to a rounding grid
_EM_STEPS = 30
_EM_ROWS = 1000
_COMPONENTS = 30


class Imputer:
    """What the features, the distributions and the scale say, ready to be corrected by any set of anchors."""

    def __init__(self, X: Array, D: Array, is_blank: Array, scale: Scale | None, prior: float | None) -> None:
        self.rows = np.flatnonzero(~is_blank)  # a row that is all background has no distribution to learn from
        self.X, self.D = (X[self.rows], D[self.rows]) if is_blank.any() else (X, D)
        self.scale = scale
        self.prior = prior

    def __call__(self, anchors: Array) -> Array:
        """A background for every row. `anchors` holds the known ones, which are kept, and NaN."""
        given, result = anchors[self.rows], anchors.copy()
        known = ~np.isnan(given)
        if known.all():
            return result
        rules = self._rules
        if known.any():
            guess = self._learn_from_anchors(known, given[known])
        else:
            guess = rules[:, 0] if self.prior is None else rules[:, 0] + self.prior - rules[:, 0].mean()
        bounded = guess if self.scale is None else np.clip(guess, rules[:, 2], rules[:, 1])
        result[self.rows] = np.where(known, given, bounded.clip(0, 1))
        return result

    @cached_property
    def _rules(self) -> Array:
        """Rules of thumb, a column each. A scale gives the likely background, the greatest and the least."""
        D, scale = self.D, self.scale
        if scale is None:
            return np.full((len(D), 1), 1 / (D.shape[1] + 1))
        return 1 - np.column_stack([_likely_totals(D, scale), *total_bounds(D, scale)]) / (D.shape[1] * scale[1])

    @cached_property
    def _clues(self) -> tuple[Array, Array]:
        """From p, and from the features."""
        X, D = self.X, self.D
        shape = np.column_stack([D, D.min(axis=1), D.max(axis=1), entr(D).sum(axis=1)])
        offset, spread = fit_scaling(X, "standard")
        left, singular, _ = randomized_svd((X - offset) / spread, min(_COMPONENTS, *X.shape), random_state=0)
        from_p = np.hstack([self._rules, 0.02 * shape / np.maximum(shape.std(axis=0), 1e-9)])
        return from_p, left * singular / np.sqrt(X.size)

    def _learn_from_anchors(self, rows: Array, values: Array) -> Array:
        """Correct a rule of thumb by a linear function of the rules, the shape of p and the features.

        Ten anchors are too few to cross-validate which rule to start from and how much to trust the
        features, so all choices are averaged, weighted by their Bayesian evidence.
        """
        from_p, components = self._clues
        guesses, log_evidence = [], []
        for trust in (0, 0.1, 0.5):
            clues = np.hstack([from_p, trust * components])
            clues -= clues[rows].mean(axis=0)
            for number, rule in enumerate(self._rules.T):
                errors = values - rule[rows]
                weights, evidence = _averaged_ridge(clues[rows], errors - errors.mean())
                guesses.append(rule + errors.mean() + clues @ weights)
                log_evidence.append(evidence + (np.log(10) if number == 0 else 0))  # the bounds are long shots
        return softmax(log_evidence) @ np.array(guesses)


def total_bounds(D: Array, scale: Scale) -> tuple[Array, Array]:
    """low / min(p) <= T <= high / max(p), since every rating lies on the scale."""
    low, high = scale
    smallest, largest = low / np.maximum(D.min(axis=1), 1e-300), high / D.max(axis=1)
    impossible = np.flatnonzero(smallest > 1.1 * largest)  # the slack allows for rounded degrees
    if impossible.size:
        row = D[impossible[0]]
        raise InputError(
            f"Row {impossible[0]} of D cannot come from ratings between {low:g} and {high:g}: its degrees run "
            f"from {row.min():.4g} to {row.max():.4g}. Correct the scale or leave it out."
        )
    return np.minimum(smallest, largest), largest


def _likely_totals(D: Array, scale: Scale) -> Array:
    """The posterior mean of T, if all ratings are drawn from one smooth density on the scale.

    That density is a mixture of Bernstein polynomials, fitted by EM to the distributions alone. It
    finds out whether ratings crowd the floor, the ceiling or neither, which no fixed rule can.
    """
    totals, basis = _candidates(D[:: math.ceil(len(D) / _EM_ROWS)], scale)
    # From a flat start, EM can miss a density that crowds the floor.
    fits = [_fit_density(totals, basis, start) for start in (np.ones(_BASIS), 0.3 ** np.arange(_BASIS))]
    weights = max(fits, key=lambda weights: logsumexp(_log_joint(totals, basis, weights)[0], axis=1).sum())
    means = []
    for start in range(0, len(D), _EM_ROWS):
        totals, basis = _candidates(D[start : start + _EM_ROWS], scale)
        means.append((softmax(_log_joint(totals, basis, weights)[0], axis=1) * totals).sum(axis=1))
    return np.concatenate(means)


def _candidates(D: Array, scale: Scale) -> tuple[Array, Array]:
    """Totals (rows, grid), and each basis polynomial at the ratings they imply (rows, grid, labels, basis)."""
    smallest, largest = total_bounds(D, scale)
    totals = smallest[:, None] + (largest - smallest)[:, None] * (np.arange(_GRID) + 0.5) / _GRID
    position = ((totals[:, :, None] * D[:, None, :] - scale[0]) / (scale[1] - scale[0])).clip(1e-3, 1 - 1e-3)
    k = np.arange(_BASIS)
    return totals, comb(_BASIS - 1, k) * position[..., None] ** k * (1 - position[..., None]) ** k[::-1]


def _fit_density(totals: Array, basis: Array, weights: Array) -> Array:
    for _ in range(_EM_STEPS):
        log_joint, density = _log_joint(totals, basis, weights)
        weights = weights * np.tensordot(softmax(log_joint, axis=1)[:, :, None] / density, basis, axes=3)
        weights /= weights.sum()
    return weights


def _log_joint(totals: Array, basis: Array, weights: Array) -> tuple[Array, Array]:
    """The log density of each row with each candidate total, and the density of each rating."""
    density = np.tensordot(basis, weights, axes=1)
    jacobian = (basis.shape[2] - 1) * np.log(totals)  # of the change from ratings to (p, T)
    return np.log(density).sum(axis=2) + jacobian, density


def _averaged_ridge(A: Array, y: Array) -> tuple[Array, float]:
    """Regression weights for centred data, averaged over noise levels and prior widths, and the log evidence."""
    left, singular, right = np.linalg.svd(A, full_matrices=False)
    projected = left.T @ y
    unreachable = y @ y - projected @ projected
    noise, width = (
        grid.reshape(-1, 1) for grid in np.meshgrid(np.geomspace(1e-3, 0.5, 20), (0.02, 0.06, 0.2, 0.6, 1.5))
    )
    variance = noise**2 + (width * singular) ** 2
    beyond = 2 * (len(y) - 1 - len(singular)) * np.log(noise) + unreachable / noise**2
    log_evidence = -((np.log(variance) + projected**2 / variance).sum(axis=1) + beyond[:, 0]) / 2
    return softmax(log_evidence) @ (width**2 * singular * projected / variance) @ right, float(logsumexp(log_evidence))
