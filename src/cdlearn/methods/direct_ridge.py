"""Ridge regression straight on the ratings: the yardstick that most papers on norms use."""

import numpy as np

from cdlearn._utils.types import Array
from cdlearn.features.sizes import standardisation
from cdlearn.methods._checks import check_groups
from cdlearn.methods.gp.kernel_ridge import held_out_residuals

_PENALTIES = np.geomspace(1e-2, 1e6, 17)


def ridge_predictions(X: Array, Y: Array, groups: Array | None, new_rows: Array) -> Array:
    """Regress each column of Y on the standardised features, and predict the new rows.

    Each column gets the penalty with the least squared error when every row, or every group, is
    left out in turn. A NaN in Y leaves that row out for its column.
    """
    predictions = np.full((len(new_rows), Y.shape[1]), np.nan)
    patterns, pattern_of_column = np.unique(np.isfinite(Y.T), axis=0, return_inverse=True)
    for number, rows in enumerate(patterns):
        columns = pattern_of_column.ravel() == number
        if rows.sum() > 1:
            own_groups = None if groups is None else check_groups(groups[rows], rows.sum())
            predictions[:, columns] = _tuned(X[rows], Y[rows][:, columns], own_groups, new_rows)
    return predictions


def _tuned(X: Array, Y: Array, groups: Array | None, new_rows: Array) -> Array:
    centre, factors = standardisation(X)
    features = (X - centre) * factors
    directions, variances = _principal_directions(features)
    # The intercept is one more direction, which no penalty shrinks.
    basis = np.column_stack([directions, np.full(len(X), len(X) ** -0.5)])
    along = basis.T @ Y
    errors = []
    for penalty in _PENALTIES:
        kept = np.r_[variances / (variances + penalty), 1][:, None]
        residuals = held_out_residuals(basis, kept * basis.T, Y - basis @ (kept * along), groups)
        errors.append(np.square(residuals).sum(axis=0))
    penalties = _PENALTIES[np.argmin(errors, axis=0)]
    weights = features.T @ (directions @ (along[:-1] / (variances[:, None] + penalties)))
    return Y.mean(axis=0) + ((new_rows - centre) * factors) @ weights


def _principal_directions(centred: Array) -> tuple[Array, Array]:
    """Return the left singular vectors and the squared singular values, sooner than an SVD does."""
    is_wide = centred.shape[1] > len(centred)
    variances, vectors = np.linalg.eigh(centred @ centred.T if is_wide else centred.T @ centred)
    is_real = variances > 1e-10 * max(variances.max(), 1)
    variances, vectors = variances[is_real], vectors[:, is_real]
    return (vectors if is_wide else centred @ vectors / np.sqrt(variances)), variances
