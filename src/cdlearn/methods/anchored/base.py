"""What the methods share that learn a background: their targets, and their predictions."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from cdlearn._utils.arrays import Array, Scale, normalise, with_background
from cdlearn.errors import BackgroundWarning, InputError
from cdlearn.features.schema import LabelSchema
from cdlearn.methods import _checks as checks
from cdlearn.methods.anchored import calibration
from cdlearn.methods.anchored.imputation import Imputer
from cdlearn.methods.anchored.votes import VoteLink, vote_shares, within_scale
from cdlearn.methods.base import DistributionEstimator
from cdlearn.methods.gp.gaussian_process import FoldCorrection, GaussianProcessLDL
from cdlearn.notes import warning

# The concentration distributions that the regressor is trained on, and how far they can be trusted.

FEWEST_TO_LINK = 4  # anchors with votes. With fewer, ratings are taken to be in proportion
_SAME_SHARE = 0.011  # allowing for shares that were rounded to two decimals


class Imputation(NamedTuple):
    """A way to give every training row its [b, mu]."""

    # From the anchors' backgrounds, with NaN for all other rows and for those that are hidden.
    impute: Callable[[Array], Array]
    link: str  # how votes became ratings: "learned", "exact" or "assumed". Empty without votes
    doubt: Array  # how unsure each row's shares are, from 0 to 1


class ItemEstimates(NamedTuple):
    """The training items' own concentration distributions."""

    values: Array
    held_out: Array  # an anchor's, when its fold of anchors is hidden. NaN for other rows
    is_known: Array
    link: str
    doubt: Array

    def margins(self, level: float) -> Array:
        """Half the width of each interval, from the anchors' held-out errors. Their own is 0."""
        rows = np.isfinite(self.held_out[:, 0])
        # Even an item with many votes has an error, since the link has one.
        widths = np.sqrt(self.doubt + self.doubt.mean() + 1e-9)[:, None]
        scores = (np.abs(self.held_out - self.values) / widths)[rows]
        weights = np.ones(len(scores))
        margins = widths * calibration.quantiles(scores, weights, 1, level)
        margins[:, :-1] *= calibration.by_level(
            self.values[:, :-1], self.held_out[rows, :-1], scores[:, :-1], weights, level
        )
        return np.where(self.is_known[:, None], 0, margins)


def from_shares(
    X: Array, D: Array, anchors: Array, scale: Scale | None, prior: float | None
) -> Imputation:
    """Impute only the background, for shares that are the ratings divided by their sum."""
    backgrounds = Imputer(X, D, anchors == 1, scale, prior)
    return Imputation(lambda given: with_background(D, backgrounds(given)), "", np.zeros(len(D)))


def from_votes(
    X: Array,
    D: Array,
    anchors: Array,
    votes: Array,
    groups: Array | None,
    process: GaussianProcessLDL,
    scale: Scale | None,
    prior: float | None,
) -> Imputation:
    """Impute whole ratings.

    For an anchor, D has the shares of its ratings, and not of its votes.
    """
    is_anchor = ~np.isnan(anchors)
    has_votes = votes.sum(axis=1) > 0
    is_linking = is_anchor & has_votes
    can_link = is_linking.sum() >= FEWEST_TO_LINK
    observed = normalise(votes)[0]
    is_exact = can_link and np.abs(observed - D)[is_linking].max() < _SAME_SHARE
    if is_exact and (has_votes | is_anchor).all():
        exact = np.where(is_anchor[:, None], D, within_scale(observed, scale))
        return from_shares(X, exact, anchors, scale, prior)._replace(link="exact")
    shares = vote_shares(X, votes, groups, process)
    if can_link:
        link = VoteLink(X, shares, scale)
        return Imputation(lambda given: link(with_background(D, given)), "learned", shares.doubt)
    assumed = np.where(is_anchor[:, None], D, within_scale(shares.smoothed, scale))
    return from_shares(X, assumed, anchors, scale, prior)._replace(
        link="assumed", doubt=shares.doubt
    )


def hide_each_fold(
    imputation: Imputation, targets: Array, anchors: Array, groups: Array | None
) -> tuple[list[FoldCorrection], ItemEstimates]:
    """Impute again without each fold of anchors.

    An anchor shapes the targets of all rows, so its own error is honest only once that is undone.
    """
    corrections = []
    held_out = np.full_like(targets, np.nan)
    is_known = ~np.isnan(anchors)
    if not is_known.all() and (anchors < 1).sum() >= calibration.FEWEST_ANCHORS:
        for fold in calibration.anchor_folds(anchors, groups):
            other_anchors = anchors.copy()
            other_anchors[fold] = np.nan
            again = imputation.impute(other_anchors)
            held_out[fold] = again[fold]
            corrections.append(FoldCorrection(fold, partial(np.take, again - targets, axis=0)))
    if imputation.link == "assumed":  # the anchors' shares are their ratings', so errors look small
        held_out[:] = np.nan
    return corrections, ItemEstimates(
        targets, held_out, is_known, imputation.link, imputation.doubt
    )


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


def item_estimates_of(estimator: object) -> ItemEstimates | None:
    """Return what a freshly fitted estimator made of its own training rows, if it imputes them."""
    return estimator._items if isinstance(estimator, AnchoredEstimator) else None
