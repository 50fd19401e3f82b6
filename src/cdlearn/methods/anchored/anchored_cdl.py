"""AnchoredCDL: concentration distributions whose background rests on real information."""

import warnings
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted

from cdlearn._utils.simplex import as_ratings, with_background
from cdlearn._utils.types import Array, Scale
from cdlearn.errors import BackgroundWarning, InputError
from cdlearn.methods import _checks as checks
from cdlearn.methods.anchored import calibration
from cdlearn.methods.anchored._anchoring import AnchoredEstimator
from cdlearn.methods.anchored._imputation import Imputer
from cdlearn.methods.base import DistributionEstimator
from cdlearn.methods.foreign import checked_distributions, fit_offering, is_method, ready_to_fit
from cdlearn.methods.gp.gaussian_process import GaussianProcessLDL, Revision


class AnchoredCDL(AnchoredEstimator):
    """Predict labels b and a background mu, linked to the label distribution by p = b / (1 - mu).

    First every training row gets a background, from the anchors (rows whose background is known), the
    rating scale or a prior. Then a regressor learns [b, mu] from the features, as a distribution
    with one more label.

    Parameters
    ----------
    scale : (low, high) of the ratings that D was normalised from, if it was.
    prior : the mean background. It sets the level when there are no anchors.
    regressor : any method with `fit` and `predict`. By default a GaussianProcessLDL, which alone gives intervals.
    n_steps, refine, accelerator : the settings of that default.

    Attributes
    ----------
    background_source_ : "anchors", "prior", "scale" or "assumption": what set the level.
    n_anchors_ : how many training rows had a known background.
    regressor_ : the fitted copy of the regressor.
    """

    _rules: ClassVar[dict[str, checks.Rule]] = AnchoredEstimator._rules | {
        "regressor": checks.optional(checks.Rule("an object with `fit` and `predict`", is_method)),
        "n_steps": checks.whole(0),
        "refine": checks.FLAG,
    }

    def __init__(
        self,
        *,
        scale: Scale | None = None,
        prior: float | None = None,
        regressor: Any = None,
        n_steps: int = 30,
        refine: bool = True,
        accelerator: str = "cpu",
        random_state: int | None = None,
    ) -> None:
        self.scale = scale
        self.prior = prior
        self.regressor = regressor
        self.n_steps = n_steps
        self.refine = refine
        self.accelerator = accelerator
        self.random_state = random_state

    def fit(
        self, X: ArrayLike, D: ArrayLike, background: ArrayLike | None = None, groups: ArrayLike | None = None
    ) -> Self:
        """Learn from features X and distributions D.

        `background` has one value a row, NaN where unknown, and 1 where all ratings are zero. With `groups`
        (say, the person in each picture), tuning and intervals aim at groups that were not seen.
        """
        features, degrees = self._training_arrays(X, D)
        anchors = self._take_anchors(background, len(features))
        group_numbers = checks.check_groups(groups, len(features))
        impute = Imputer(features, degrees, anchors == 1, self.scale, self.prior)
        imputed = impute(anchors)
        targets = with_background(degrees, imputed)
        self.regressor_ = self._new_regressor()
        self.n_calibrating_ = int((anchors < 1).sum()) if np.isnan(anchors).any() else len(anchors)
        if _has_exact_errors(self.regressor_) and self.n_calibrating_ >= calibration.FEWEST_ANCHORS:
            revisions = _without_each_fold(impute, imputed, degrees, anchors, group_numbers)
            held_out, uncertainty = self.regressor_._fit_held_out(features, targets, group_numbers, revisions)
            self.calibration_ = calibration.calibrate(
                uncertainty(), held_out - targets, anchors, group_numbers
            )._asdict()
        else:
            fit_offering(self.regressor_, features, targets, groups=group_numbers)
        self.loss_curve_ = np.asarray(getattr(self.regressor_, "loss_curve_", []), dtype=float)
        return self

    def predict_interval(self, X: ArrayLike, level: float = 0.9) -> Any:
        """Lower and upper limits (rows, 2) that hold the true background for a share `level` of rows.

        They come from the anchors' held-out errors, and need 2 / (1 - level) anchors: 20 for 90%.
        """
        return self._output(self.concentration_limits(X, level)[:, :, -1].T, X, ["background_low", "background_high"])

    def predict_rating_interval(self, X: ArrayLike, level: float = 0.9) -> tuple[Any, Any]:
        """The same for each rating: the lower limits (rows, labels), and the upper ones."""
        low, high = as_ratings(self.concentration_limits(X, level, of_labels=True)[:, :, :-1], self._rating_scale())
        self._warn_if_far(X)
        return self._output(low, X), self._output(high, X)

    def concentration_limits(self, X: ArrayLike, level: float, of_labels: bool = False) -> Array:
        """The lower and the upper limits of [b, mu], of shape (2, rows, labels + 1)."""
        check_is_fitted(self, "regressor_")
        if not _has_exact_errors(self.regressor_):
            raise InputError(
                "Intervals need the exact held-out errors that GaussianProcessLDL gives; this model's regressor is "
                f"{type(self.regressor_).__name__}."
            )
        if not 0 < level < 1:
            raise InputError(f"level must lie between 0 and 1; got {level!r}.")
        needed, held = calibration.anchors_needed(level), getattr(self, "n_calibrating_", self.n_anchors_)
        if held < needed:
            raise InputError(
                f"A {level:.0%} interval needs at least {needed} anchors to calibrate it; this model has {held}"
                f"{', apart from all-zero rows' if held < self.n_anchors_ else ''}."
            )
        if not hasattr(self, "n_calibrating_"):  # a model of format 1 has one width, for the background alone
            if of_labels:
                raise InputError("This model was saved before labels had intervals. Fit it again to get them.")
            predicted = self._concentration(self._scaled(X))
            margin = calibration.quantiles(vars(self)["anchor_errors_"][:, None], np.ones(held), 1, level)
        else:
            calibrated = calibration.Calibration(**self.calibration_)
            _warn_if_few(calibrated.n_groups)
            predicted, uncertainty = self.regressor_._predict_with_uncertainty(self._scaled(X))
            margin = calibrated.margins(uncertainty, level)
        return np.clip([predicted - margin, predicted + margin], 0, 1)

    def _new_regressor(self) -> Any:
        if self.regressor is None:
            settings = {name: getattr(self, name) for name in ("n_steps", "refine", "accelerator", "random_state")}
            return GaussianProcessLDL(**settings)
        return ready_to_fit(clone(self.regressor, safe=False), self.random_state)

    def _check_settings(self) -> None:
        super()._check_settings()
        if isinstance(self.regressor, DistributionEstimator):
            self.regressor._check_settings()

    def _concentration(self, X: Array) -> Array:
        return checked_distributions(self.regressor_, self.regressor_.predict(X), (len(X), self.n_labels_ + 1))


def _has_exact_errors(regressor: Any) -> bool:
    """A subclass with its own `fit` or `predict` is another method, of which the process's errors say nothing."""
    return all(getattr(type(regressor), name, None) is getattr(GaussianProcessLDL, name) for name in ("fit", "predict"))


def _without_each_fold(
    impute: Imputer, imputed: Array, D: Array, anchors: Array, groups: Array | None
) -> list[Revision]:
    """An anchor shapes the imputed backgrounds of all rows. Its own error is honest only once that is undone."""

    def in_targets(change: Array, rows: Array) -> Array:
        return change[rows, None] * np.column_stack([-D[rows], np.ones(len(rows))])

    revisions = []
    for fold in calibration.anchor_folds(anchors, groups) if np.isnan(anchors).any() else []:
        others = anchors.copy()
        others[fold] = np.nan
        revisions.append(Revision(fold, partial(in_targets, impute(others) - imputed)))
    return revisions


def _warn_if_few(n_groups: int) -> None:
    if 0 < n_groups < calibration.FEWEST_GROUPS:
        warnings.warn(
            f"The intervals rest on only {n_groups} groups, so for a new group they may cover much less than they "
            f"say. They need about {calibration.FEWEST_GROUPS} groups.",
            BackgroundWarning,
            stacklevel=4,
        )
