"""Predictors that ignore the features. A method that cannot beat them has learned nothing."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from cdlearn._concentration import usual_background, with_background
from cdlearn._types import Array
from cdlearn.methods._checks import check_background
from cdlearn.methods.base import DistributionEstimator


class _Constant(DistributionEstimator):
    concentration_: Array

    def _predict(self, X: Array) -> Array:
        labels = self.concentration_[:-1]
        return np.tile(labels / labels.sum(), (len(X), 1))

    def predict_concentration(self, X: ArrayLike) -> Any:
        return self._output(np.tile(self.concentration_, (len(self._scaled(X)), 1)), X)


class Uniform(_Constant):
    """1 / (c + 1) for every label and for the background."""

    def _fit(self, X: Array, D: Array) -> None:
        self.concentration_ = np.full(D.shape[1] + 1, 1 / (D.shape[1] + 1))


class Untrained(_Constant):
    """CDL-LD with all weights zero: every evidence is softplus(0) = ln 2, so the background is 0.5906."""

    def _fit(self, X: Array, D: Array) -> None:
        n_labels = D.shape[1]
        self.concentration_ = np.r_[np.full(n_labels, np.log(2)), n_labels] / (n_labels * (1 + np.log(2)))


class TrainMean(_Constant):
    """The mean of the training rows.

    Rows of unknown background get the mean of the known ones, or 1 / (c + 1) if none is known.
    """

    def fit(self, X: ArrayLike, D: ArrayLike, background: ArrayLike | None = None) -> Self:
        _, degrees = self._training_arrays(X, D)
        mu = check_background(background, len(degrees))
        mu[np.isnan(mu)] = usual_background(mu, degrees.shape[1])
        self.concentration_ = with_background(degrees, mu).mean(axis=0)
        self.mean_ = degrees[(mu < 1) | (mu == 1).all()].mean(axis=0)
        return self

    def _predict(self, X: Array) -> Array:
        return np.tile(self.mean_, (len(X), 1))
