"""What the methods share that learn a background from anchors, a rating scale or a prior."""

import warnings
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from cdlearn._utils.types import Array, Scale
from cdlearn.errors import BackgroundWarning, InputError
from cdlearn.features.schema import LabelSchema
from cdlearn.methods import _checks as checks
from cdlearn.methods.anchored._targets import Imputation, ItemEstimates, from_shares, from_votes
from cdlearn.methods.base import DistributionEstimator
from cdlearn.methods.gp.gaussian_process import GaussianProcessLDL
from cdlearn.notes import warning


class AnchoredEstimator(DistributionEstimator):
    """The base of the methods that impute backgrounds.

    A subclass implements `fit` and `_concentration`.
    """

    scale: Scale | None
    prior: float | None
    accelerator: str

    # The training items' own estimates. They are not saved.
    _items: ItemEstimates | None = None
    _fewest_labels = 1
    _rules: ClassVar[dict[str, checks.Rule]] = {
        "scale": checks.optional(checks.SCALE),
        "prior": checks.optional(
            checks.Rule("between 0 and 1", lambda p: checks.is_number(p) and 0 < p < 1)
        ),
        "accelerator": checks.ACCELERATOR,
        "random_state": checks.SEED,
    }

    @property
    def units(self) -> LabelSchema:
        """What its ratings are measured in."""
        scale = None if self.scale is None else (float(self.scale[0]), float(self.scale[1]))
        return self._units or LabelSchema(scale=scale)

    def predict_concentration(self, X: ArrayLike) -> Any:
        """Predict the labels b and the background μ.

        Parameters
        ----------
        X : array-like of shape (rows, features)
            The features.

        Returns
        -------
        ndarray of shape (rows, labels + 1)
            [b, μ]. Each row sums to 1.
        """
        return self._output(self._concentration(self._scaled(X)), X)

    def predict_evidence(self, X: ArrayLike) -> Any:
        """Predict the evidence e that CDL-LD would need for the same [b, μ].

        Parameters
        ----------
        X : array-like of shape (rows, features)
            The features.

        Returns
        -------
        ndarray of shape (rows, labels)
            With S = Σe + c for c labels, b = e / S and μ = c / S.
        """
        concentration = self._concentration(self._scaled(X))
        return self._output(
            self.n_labels_ * concentration[:, :-1] / concentration[:, -1:].clip(1e-300), X
        )

    def predict_ratings(self, X: ArrayLike) -> Any:
        """Predict absolute ratings. It warns of rows that lie far outside the training range.

        Parameters
        ----------
        X : array-like of shape (rows, features)
            The features.

        Returns
        -------
        ndarray of shape (rows, labels)
            On the model's scale, and never off it.
        """
        ratings = self._in_units(self._concentration(self._scaled(X))[:, :-1])
        self._warn_if_far(X)
        return self._output(ratings, X)

    def _concentration(self, X: Array) -> Array:
        raise NotImplementedError

    def _predict(self, X: Array) -> Array:
        labels = np.maximum(self._concentration(X)[:, :-1], 1e-300)  # a row may be all background
        return labels / labels.sum(axis=1, keepdims=True)

    def _in_units(self, labels: Array) -> Array:
        if not self.units.has_units:
            raise InputError(
                f"Ratings need their scale: fit {type(self).__name__}(scale=(low, high))."
            )
        return self.units.in_units(labels)

    def _take_anchors(self, background: ArrayLike | None, n_rows: int) -> Array:
        anchors = checks.check_background(background, n_rows)
        if self.n_labels_ == 1 and np.isnan(anchors).all():
            raise InputError(
                "D has one label, so all that can be learned is in the backgrounds, and there are "
                "none. Give them, or give two labels or more."
            )
        self._check_against_scale(anchors)
        self.n_anchors_ = int((~np.isnan(anchors)).sum())
        self.background_source_ = self._background_source(informed=bool((anchors < 1).any()))
        return anchors

    def _imputation(
        self, X: Array, D: Array, anchors: Array, votes: ArrayLike | None, groups: Array | None
    ) -> Imputation:
        if votes is None:
            return from_shares(X, D, anchors, self.scale, self.prior)
        counts = checks.check_votes(votes, D.shape)
        return from_votes(
            X, D, anchors, counts, groups, self._new_process(), self.scale, self.prior
        )

    def _new_process(self) -> GaussianProcessLDL:
        return GaussianProcessLDL(
            n_steps=30, accelerator=self.accelerator, random_state=self._seed()
        )

    def _check_against_scale(self, anchors: Array) -> None:
        if self.scale is None:
            return
        most = 1 - self.scale[0] / self.scale[1]
        limit = "ratings from {:g} to {:g} leave a background of at most {:.3g}".format(
            *self.scale, most
        )
        if (above := anchors > most + 0.01).any():  # the slack allows for rounding
            raise InputError(
                f"The background of row {above.argmax()} is {anchors[above][0]:g}, but {limit}."
            )
        if self.prior is not None and self.prior > most + 1e-9:
            raise InputError(f"The prior is {self.prior:g}, but {limit}.")

    def _background_source(self, informed: bool) -> str:
        if informed:
            return "anchors"
        if self.prior is not None:
            return "prior"
        if self.scale is not None:
            source = "scale"
            doubt = (
                "With no anchors and no prior, the background's level rests only on what the scale "
                "allows, and may be far off. Give some rows' backgrounds, or a prior."
            )
        else:
            source = "assumption"
            doubt = (
                "With no scale, anchors or prior the background cannot be learned. "
                "Its level, 1 / (labels + 1), is an assumption."
            )
        warnings.warn(warning("no-level", doubt, option="anchors"), BackgroundWarning, stacklevel=5)
        return source


def item_estimates_of(estimator: Any) -> ItemEstimates | None:
    """Return what a freshly fitted estimator made of its own training rows, if it imputes them."""
    return estimator._items if isinstance(estimator, AnchoredEstimator) else None
