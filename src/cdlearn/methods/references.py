"""Yardsticks. A method that cannot beat the constant ones has learned nothing."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from cdlearn._utils.arrays import Array, usual_background, with_background
from cdlearn._utils.distances import kl
from cdlearn.features.scaling import standardisation
from cdlearn.methods._checks import check_background, check_groups
from cdlearn.methods.abilities import Abilities
from cdlearn.methods.base import DistributionEstimator, accepts_y
from cdlearn.methods.gp.kernel_ridge import fit_on_basis, held_out_residuals

# Saved models name these, so never remove one.
__all__ = ["Ridge", "TrainMean", "Uniform", "Untrained"]

_FLOORS = (1e-3, 0.01, 0.03, 0.1, 0.2)


class _Constant(DistributionEstimator):
    """A prediction that ignores the features."""

    abilities = Abilities(gives_background=True)
    concentration_: Array

    def _predict(self, X: Array) -> Array:
        labels = self.concentration_[:-1]
        return np.tile(labels / labels.sum(), (len(X), 1))

    def predict_concentration(self, X: ArrayLike) -> Any:
        """Predict the same labels b and background μ for every row.

        Parameters
        ----------
        X : array-like of shape (rows, features)
            The features.

        Returns
        -------
        ndarray of shape (rows, labels + 1)
            [b, μ]. Each row sums to 1.
        """
        return self._output(np.tile(self.concentration_, (len(self._scaled(X)), 1)), X)


class Uniform(_Constant):
    """Predict 1 / (c + 1) for each of the c labels and for the background."""

    def _fit(self, X: Array, D: Array) -> None:
        self.concentration_ = np.full(D.shape[1] + 1, 1 / (D.shape[1] + 1))


class Untrained(_Constant):
    """CDL-LD with all weights zero. Each evidence is ln 2, so the background is 0.5906."""

    def _fit(self, X: Array, D: Array) -> None:
        n_labels = D.shape[1]
        self.concentration_ = np.r_[np.full(n_labels, np.log(2)), n_labels] / (
            n_labels * (1 + np.log(2))
        )


class TrainMean(_Constant):
    """The mean of the training rows.

    Rows of unknown background get the mean of the known ones, or 1 / (c + 1) if none is known.
    """

    abilities = Abilities(takes_backgrounds=True, gives_background=True)
    _fewest_labels = 1

    @accepts_y
    def fit(self, X: ArrayLike, D: ArrayLike, background: ArrayLike | None = None) -> Self:
        """Take the mean of the training rows.

        Parameters
        ----------
        X : array-like of shape (rows, features)
            The features.
        D : array-like of shape (rows, labels)
            The label distributions, each of which sums to 1.
        background : array-like of shape (rows,) or None, default=None
            The known backgrounds: NaN where a row is no anchor, and 1 where all its ratings are
            zero.

        Returns
        -------
        self
            The fitted estimator.
        """
        _, degrees = self._training_arrays(X, D)
        mu = check_background(background, len(degrees))
        mu[np.isnan(mu)] = usual_background(mu, degrees.shape[1])
        self.concentration_ = with_background(degrees, mu).mean(axis=0)
        self.mean_ = degrees[(mu < 1) | (mu == 1).all()].mean(axis=0)
        return self

    def _predict(self, X: Array) -> Array:
        return np.tile(self.mean_, (len(X), 1))


class Ridge(DistributionEstimator):
    """Linear regression on standardised features.

    Exact held-out predictions choose its penalty and its floor, the least degree as a share of its
    label's mean.
    """

    abilities = Abilities(takes_groups=True)
    scaling = "standard"

    @accepts_y
    def fit(self, X: ArrayLike, D: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Choose the penalty and the floor, and fit.

        Parameters
        ----------
        X : array-like of shape (rows, features)
            The features.
        D : array-like of shape (rows, labels)
            The label distributions, each of which sums to 1.
        groups : array-like of shape (rows,) or None, default=None
            What holds rows together, such as the person in each picture. Whole groups are then held
            out.

        Returns
        -------
        self
            The fitted estimator.
        """
        features, degrees = self._training_arrays(X, D)
        group_numbers = check_groups(groups, len(features))
        self.mean_ = degrees.mean(axis=0)
        least = np.inf
        for penalty in np.geomspace(0.1, 1e5, 13):
            weights, residuals = fit_on_basis(
                _with_intercept(features), degrees - self.mean_, penalty, group_numbers
            )
            for floor in _FLOORS:
                if (loss := kl(degrees, self._floored(degrees - residuals, floor))) < least:
                    least = loss
                    self.weights_ = weights
                    self.floor_ = floor
        return self

    def _predict(self, X: Array) -> Array:
        return self._floored(self.mean_ + _with_intercept(X) @ self.weights_, self.floor_)

    def _floored(self, degrees: Array, floor: float) -> Array:
        masses = np.maximum(degrees, floor * self.mean_ + 1e-12)
        return masses / masses.sum(axis=1, keepdims=True)


def _with_intercept(X: Array) -> Array:
    """Return X with a column for the intercept, in place of centring it.

    A held-out row must not be in the mean: with more features than rows, the others would then give
    it away.
    """
    # So large that it is all but free of the penalty.
    return np.column_stack([X, np.full(len(X), 1e3)])


# Ridge regression straight on the ratings: the yardstick that most papers on norms use.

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
