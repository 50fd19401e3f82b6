"""AnchoredCDL: concentration distributions whose background rests on real information."""

import math
from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted

from cdlearn._utils.arrays import Array, Scale, output_names
from cdlearn.errors import InputError
from cdlearn.features.label_gaps import with_gaps_filled
from cdlearn.features.panels import Panels
from cdlearn.features.twins import twin_groups
from cdlearn.methods import _checks as checks
from cdlearn.methods.abilities import Abilities
from cdlearn.methods.adapters.foreign import (
    adapted,
    checked_distributions,
    fit_offering,
    is_method,
    ready_to_fit,
)
from cdlearn.methods.anchored import calibration
from cdlearn.methods.anchored.base import AnchoredEstimator, hide_each_fold
from cdlearn.methods.base import DistributionEstimator, accepts_y
from cdlearn.methods.gp.gaussian_process import GaussianProcessLDL, HeldOutFit, living_widths

_LEAST_GAIN_OF_HINTS = 0.15  # in the squared error of the observed ratings


class AnchoredCDL(AnchoredEstimator):
    """Predict labels b and a background μ whose level rests on anchors, a rating scale or a prior.

    First every training row gets a background, from the anchors (the rows whose background is
    known), the scale or the prior. Then a regressor learns [b, μ] from the features, as a
    distribution with one more label. The label distribution is p = b / (1 − μ). docs/background.md
    has the method and its trials.

    Parameters
    ----------
    scale : (float, float) or None, default=None
        The lowest and the highest rating, if D was normalised from ratings.
    prior : float or None, default=None
        The mean background. It sets the level when there are no anchors.
    regressor : estimator or None, default=None
        Any object with `fit` and `predict`. None stands for a `GaussianProcessLDL`, which alone
        gives intervals.
    n_steps : int, default=30
        The number of Adam steps in which that Gaussian process learns its kernel.
    refine : bool, default=True
        Whether that Gaussian process tries its second stage.
    n_with_units : int, default=0
        As in `GaussianProcessLDL`.
    encoder_widths : sequence of int, default=()
        As in `GaussianProcessLDL`.
    accelerator : {"cpu", "gpu", "auto"}, default="cpu"
        Where that Gaussian process learns its kernel.
    random_state : int, RandomState or None, default=None
        Seeds the regressor, unless that has a seed of its own.

    Attributes
    ----------
    background_source_ : {"anchors", "prior", "scale", "assumption"}
        What set the background's level.
    n_anchors_ : int
        How many training rows had a known background.
    regressor_ : estimator
        The fitted copy of the regressor.

    Warns
    -----
    BackgroundWarning
        If there are no anchors and no prior, so that the level may be far off.

    References
    ----------
    The problem, but not this method, is that of
    Tang and Jia (2025), "Concentration distribution learning from label distributions", ICML.

    Examples
    --------
    >>> import cdlearn, numpy as np
    >>> data = cdlearn.datasets.load("synthetic_faces")
    >>> twenty_anchors = np.where(np.arange(300) < 20, data.background, np.nan)
    >>> model = cdlearn.AnchoredCDL(scale=(1, 5), n_steps=5, random_state=0)
    >>> ratings = model.fit(data.X, data.D, twenty_anchors).predict_ratings(data.X)
    >>> ratings.shape, bool(1 <= ratings.min() and ratings.max() <= 5)
    ((300, 5), True)
    """

    abilities = Abilities(
        takes_backgrounds=True,
        takes_groups=True,
        takes_gaps=True,
        takes_votes=True,
        takes_panels=True,
        gives_background=True,
        gives_intervals=True,
    )
    _rules: ClassVar[dict[str, checks.Rule]] = AnchoredEstimator._rules | {
        "regressor": checks.optional(checks.Rule("an object with `fit` and `predict`", is_method)),
        "n_steps": checks.whole(0),
        "refine": checks.FLAG,
        "n_with_units": checks.whole(0),
        "encoder_widths": checks.WIDTHS,
    }

    def __init__(
        self,
        *,
        scale: Scale | None = None,
        prior: float | None = None,
        regressor: Any = None,
        n_steps: int = 30,
        refine: bool = True,
        n_with_units: int = 0,
        encoder_widths: Sequence[int] = (),
        accelerator: str = "cpu",
        random_state: int | None = None,
    ) -> None:
        self.scale = scale
        self.prior = prior
        self.regressor = regressor
        self.n_steps = n_steps
        self.refine = refine
        self.n_with_units = n_with_units
        self.encoder_widths = encoder_widths
        self.accelerator = accelerator
        self.random_state = random_state

    @accepts_y
    def fit(
        self,
        X: ArrayLike,
        D: ArrayLike,
        background: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        gaps: ArrayLike | None = None,
        votes: ArrayLike | None = None,
        panels: tuple[ArrayLike, ArrayLike] | None = None,
    ) -> Self:
        """Impute the unknown backgrounds, and fit the regressor.

        Parameters
        ----------
        X : array-like of shape (rows, features)
            The features.
        D : array-like of shape (rows, labels)
            The label distributions, each of which sums to 1.
        background : array-like of shape (rows,) or None, default=None
            The known backgrounds: NaN where a row is no anchor, and 1 where all its ratings are
            zero.
        groups : array-like of shape (rows,) or None, default=None
            What holds rows together, such as the person in each picture. Intervals then aim at new
            groups. With None, rows that have the same features are one group.
        gaps : array-like of shape (rows, labels) or None, default=None
            Marks the ratings that were missing, and that D and the background hold first estimates
            of. They are estimated again with the features' help, and calibrate no interval.
        votes : array-like of shape (rows, labels) or None, default=None
            Each row's votes, as counts or as shares, if D does not come from ratings. An anchor's
            row of D then has the shares of its ratings, and the link between the two is learned.
        panels : pair of array-likes, or None, default=None
            The number of raters behind each cell of D, and each label's variance between the raters
            of one item, in the units of b. Items with more raters then weigh more.

        Returns
        -------
        self
            The fitted estimator.
        """
        features, degrees = self._training_arrays(X, D)
        anchors = self._take_anchors(background, len(features))
        is_gap = checks.check_gaps(gaps, degrees.shape)
        if groups is None:
            groups = twin_groups(features)
        group_numbers = checks.check_groups(groups, len(features))
        imputation = self._imputation(features, degrees, anchors, votes, group_numbers)
        targets = imputation.impute(anchors)
        corrections, self._items = hide_each_fold(imputation, targets, anchors, group_numbers)
        raters = _checked_panels(panels, degrees.shape)
        noise = raters and raters.noise_factors(targets[:, :-1])
        self.regressor_ = self._new_regressor()
        # Unless every background is known, all-zero rows would be too many among the anchors.
        self.n_calibrating_ = int((anchors < 1).sum()) if np.isnan(anchors).any() else len(anchors)
        self.__dict__.pop("calibration_", None)  # of an earlier fit
        regressor = adapted(self.regressor_)
        if (
            regressor.abilities.gives_held_out_errors
            and self.n_calibrating_ >= calibration.FEWEST_ANCHORS
        ):
            held_out = self.regressor_._fit_held_out(
                features, targets, group_numbers, corrections, noise
            )
            if is_gap.any() and not corrections:
                held_out = self._refit_with_hints(
                    features, targets, is_gap, group_numbers, noise, held_out
                )
            errors = held_out.predictions - targets
            errors[np.column_stack([is_gap, is_gap.any(axis=1)])] = np.nan
            calibrated = calibration.calibrate(held_out, errors, anchors, group_numbers, raters)
            self.calibration_ = calibrated._asdict()
        else:
            fit_offering(regressor, features, targets, groups=group_numbers)
        self.loss_curve_ = np.asarray(getattr(self.regressor_, "loss_curve_", []), dtype=float)
        return self

    def predict_interval(self, X: ArrayLike, level: float = 0.9) -> Any:
        """Predict an interval for the background, from the anchors' held-out errors.

        Parameters
        ----------
        X : array-like of shape (rows, features)
            The features.
        level : float, default=0.9
            The share of rows whose truth should lie within. It takes 2 / (1 − level) anchors: 20
            for 0.9.

        Returns
        -------
        ndarray of shape (rows, 2)
            The lower and the upper limit.
        """
        return self._output(
            self.concentration_limits(X, level)[:, :, -1].T,
            X,
            ["background_low", "background_high"],
        )

    def predict_rating_interval(
        self, X: ArrayLike, level: float = 0.9, joint: bool = False
    ) -> tuple[Any, Any]:
        """Predict an interval for each rating, from the anchors' held-out errors.

        Parameters
        ----------
        X : array-like of shape (rows, features)
            The features.
        level : float, default=0.9
            The share of rows whose truth should lie within. It takes 2 / (1 − level) anchors: 20
            for 0.9.
        joint : bool, default=False
            Whether that share is to hold for all of a row's labels at once, and not for each.

        Returns
        -------
        low, high : ndarray of shape (rows, labels)
            The lower limits and the upper ones, on the model's scale.
        """
        limits = self._concentration_with_limits(X, level, of_labels=True, joint=joint)[1:]
        low, high = self._in_units(limits[:, :, :-1])
        self._warn_if_far(X)
        return self._output(low, X), self._output(high, X)

    def concentration_limits(
        self, X: ArrayLike, level: float, of_labels: bool = False, joint: bool = False
    ) -> Array:
        """Predict an interval for each part of [b, μ].

        Parameters
        ----------
        X : array-like of shape (rows, features)
            The features.
        level : float
            The share of rows whose truth should lie within. It takes 2 / (1 − level) anchors: 20
            for 0.9.
        of_labels : bool, default=False
            Whether the labels' limits are needed. A model of format 1 has only the background's.
        joint : bool, default=False
            Whether the labels' limits are to hold all of a row's labels at once.

        Returns
        -------
        ndarray of shape (2, rows, labels + 1)
            The lower limits, and then the upper ones.
        """
        return self._concentration_with_limits(X, level, of_labels, joint)[1:]

    @property
    def usual_raters(self) -> Array | None:
        """The size of panel that each label's intervals hold for, if `fit` was told of panels."""
        return getattr(self, "calibration_", {}).get("usual_raters")

    def _concentration_with_limits(
        self,
        X: ArrayLike,
        level: float,
        of_labels: bool = False,
        joint: bool = False,
        raters: Array | int | None = None,
    ) -> Array:
        """Return the prediction and its two limits, from one pass over the training rows.

        They are for the mean of so many `raters`, or else of the usual number.
        """
        check_is_fitted(self, "regressor_")
        if not adapted(self.regressor_).abilities.gives_held_out_errors:
            raise InputError(
                "Intervals need the exact held-out errors that GaussianProcessLDL gives; this "
                f"model's regressor is {type(self.regressor_).__name__}."
            )
        if not 0 < level < 1:
            raise InputError(f"level must lie between 0 and 1; got {level!r}.")
        needed = calibration.anchors_needed(level)
        held = getattr(self, "n_calibrating_", self.n_anchors_)
        if held < needed:
            raise InputError(
                f"A {level:.0%} interval needs at least {needed} anchors to calibrate it; this "
                "model has "
                f"{held}{', apart from all-zero rows' if held < self.n_anchors_ else ''}."
            )
        # A model of format 1 has one width, for the background alone.
        if not hasattr(self, "n_calibrating_"):
            if of_labels:
                raise InputError(
                    "This model was saved before labels had intervals. Fit it again to get them."
                )
            predicted = self._concentration(self._scaled(X))
            margin = calibration.quantiles(
                vars(self)["anchor_errors_"][:, None], np.ones(held), 1, level
            )
        else:
            calibrated = calibration.Calibration(**self.calibration_)
            self._refuse_sparse_labels(calibrated, level)
            _refuse_few_groups(calibrated.n_groups, level)
            predicted, uncertainty = self.regressor_._predict_with_uncertainty(self._scaled(X))
            margin = calibrated.margins(predicted, uncertainty, level, joint, raters)
        return np.clip([predicted, predicted - margin, predicted + margin], 0, 1)

    def _refit_with_hints(
        self,
        X: Array,
        targets: Array,
        is_gap: Array,
        groups: Array | None,
        noise: Array | None,
        first: HeldOutFit,
    ) -> HeldOutFit:
        """Estimate the missing ratings again from the first fit's predictions, and fit once more.

        That matters where the features say more than an item's other ratings do. But a row's own
        ratings then reach it through its neighbours' gaps, which flatters its held-out error a
        little. So the second regressor replaces the first only if it is clearly better.
        """
        refilled = with_gaps_filled(targets, is_gap, self.scale, hints=first.predictions[:, :-1])
        regressor = self._new_regressor()
        second = regressor._fit_held_out(X, refilled, groups, [], noise)
        first_error, second_error = (
            np.square(fit.predictions - targets)[:, :-1][~is_gap].sum() for fit in (first, second)
        )
        if second_error > (1 - _LEAST_GAIN_OF_HINTS) * first_error:
            return first
        self.regressor_ = regressor
        return second

    def _refuse_sparse_labels(self, calibrated: calibration.Calibration, level: float) -> None:
        counts = np.isfinite(calibrated.scores[:, :-1]).sum(axis=0)
        if counts.min() < (needed := calibration.anchors_needed(level)):
            name = output_names(self.label_names_, self.n_labels_)[counts.argmin()]
            raise InputError(
                f"A {level:.0%} interval needs at least {needed} observed ratings of each label; "
                f"'{name}' had {counts.min()}."
            )

    def _new_process(self) -> GaussianProcessLDL:
        return (
            super()
            ._new_process()
            .set_params(
                n_steps=self.n_steps,
                refine=self.refine,
                n_with_units=self.n_with_units,
                encoder_widths=living_widths(
                    self.encoder_widths, self.n_features_in_, self.dead_features_
                ),
            )
        )

    def _new_regressor(self) -> Any:
        if self.regressor is None:
            return self._new_process()
        return ready_to_fit(clone(self.regressor, safe=False), self._seed())

    def _check_settings(self) -> None:
        super()._check_settings()
        if isinstance(self.regressor, DistributionEstimator):
            self.regressor._check_settings()

    def _concentration(self, X: Array) -> Array:
        return checked_distributions(self, self.regressor_.predict(X), (len(X), self.n_labels_ + 1))


def _checked_panels(
    panels: tuple[ArrayLike, ArrayLike] | None, shape: tuple[int, ...]
) -> Panels | None:
    if panels is None:
        return None
    sizes, variances = (np.asarray(part, dtype=float) for part in panels)
    are_sound = all(np.isfinite(part).all() and part.min() >= 0 for part in (sizes, variances))
    if sizes.shape != shape or variances.shape != shape[1:] or not are_sound:
        raise InputError(
            f"panels needs counts of shape {shape} and variances of shape {shape[1:]}, all from 0."
        )
    return Panels(sizes, variances)


def _refuse_few_groups(n_groups: int, level: float) -> None:
    if 0 < n_groups < (needed := calibration.groups_needed(level)):
        raise InputError(
            f"A {level:.0%} interval for a new group needs rated items from at least {needed} "
            f"groups; this model has {n_groups}, which allow a level of "
            f"{math.floor(100 * n_groups / (n_groups + 1))}%. For new items of the known groups, "
            "fit without groups."
        )
