"""Adapt methods that are not ours: any object with `fit` and `predict`.

This is the one place that guesses abilities.
"""

import inspect
import warnings
from collections.abc import Iterable, Sequence
from typing import Any, Self, cast

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils import get_tags

from cdlearn._utils.arrays import Array, normalise, onto_simplex, smoothed_mean, with_background
from cdlearn.errors import InputError, ProjectionWarning
from cdlearn.methods.abilities import Abilities, Estimator, Method
from cdlearn.methods.base import DistributionEstimator
from cdlearn.notes import warning

# The mean change of a row, summed over its labels. A regression's overshoot is less.
_FAR_FROM_DISTRIBUTIONS = 0.2
_ROUNDING = 1e-3  # a row whose sum is this near to 1 was meant as a distribution
_FLOOR = 0.01  # the share of the training mean in a projected row, as in our extra trees
_PUBLIC_METHODS = {"fit", "predict", "predict_concentration"}


class ForeignEstimator(DistributionEstimator):
    """Any object with `fit` and `predict`, behind the interface of ours.

    It gets the features as they are, and its predictions are checked and projected onto the
    simplex.
    """

    def __init__(self, wrapped: Any) -> None:
        self.wrapped = wrapped

    @property
    def abilities(self) -> Abilities:
        """What the wrapped object declares, or else what its methods and arguments suggest."""
        declared = getattr(self.wrapped, "abilities", None)
        is_subclass = isinstance(self.wrapped, DistributionEstimator)
        if isinstance(declared, Abilities) and not is_subclass:
            return declared
        inherited = self.wrapped.abilities if is_subclass else Abilities()
        arguments = inspect.signature(self.wrapped.fit).parameters
        return Abilities(
            takes_backgrounds="background" in arguments
            and getattr(self.wrapped, "with_background", True),
            takes_groups="groups" in arguments,
            takes_gaps="gaps" in arguments,
            takes_votes="votes" in arguments,
            takes_mask="mask" in arguments,
            takes_raw_inputs=inherited.takes_raw_inputs,
            gives_background=hasattr(self.wrapped, "predict_concentration"),
            gives_intervals=inherited.gives_intervals,
        )

    def fit(self, X: ArrayLike, D: ArrayLike, **anchors_and_groups: Any) -> Self:
        """Fit the wrapped object, which is given the keywords as they are."""
        self.n_features_in_ = np.shape(X)[1]
        self.n_labels_ = np.shape(D)[1]
        self.label_names_ = None
        self._training_mean = smoothed_mean(np.asarray(D, dtype=float))
        self.wrapped.fit(X, D, **anchors_and_groups)
        return self

    def predict(self, X: ArrayLike) -> Array:
        """Return the wrapped object's predictions as label distributions."""
        rows = np.asarray(X)
        return checked_distributions(self, self.wrapped.predict(rows), (len(rows), self.n_labels_))

    def predict_concentration(self, X: ArrayLike) -> Array:
        """Return the wrapped object's predictions as concentration distributions."""
        rows = np.asarray(X)
        outputs = self.wrapped.predict_concentration(rows)
        return checked_distributions(self, outputs, (len(rows), self.n_labels_ + 1))

    def concentration_limits(self, X: ArrayLike, *arguments: Any) -> Array:
        """Return the limits that a subclass of `AnchoredCDL` gives."""
        return self.wrapped.concentration_limits(np.asarray(X), *arguments)

    def _concentration_with_limits(self, X: ArrayLike, *arguments: Any) -> Array:
        return np.array([self.predict_concentration(X), *self.concentration_limits(X, *arguments)])


class Recovering(ForeignEstimator):
    """A method of label enhancement: any object with `fit_transform(X, Y)`, for logical labels Y.

    Its only prediction is that of the rows that it was fitted on.
    """

    @property
    def abilities(self) -> Abilities:
        """It takes nothing but the features and the labels."""
        return Abilities(only_recovers=not hasattr(self.wrapped, "predict"))

    def fit(self, X: ArrayLike, D: ArrayLike, **anchors_and_groups: Any) -> Self:
        """Recover the distributions, from the labels whose degrees are above 0."""
        self._rows = np.array(X)
        degrees = np.asarray(D, dtype=float)
        self.n_features_in_ = self._rows.shape[1]
        self.n_labels_ = degrees.shape[1]
        self.label_names_ = None
        self._training_mean = smoothed_mean(degrees)
        self._recovered = self.wrapped.fit_transform(X, (degrees > 0).astype(float))
        return self

    def predict(self, X: ArrayLike) -> Array:
        """Return the recovered distributions."""
        if not np.array_equal(X, self._rows):
            raise InputError(
                f"{type(self.wrapped).__name__} recovers its own rows' distributions, and predicts "
                "no others. It belongs in experiment=enhancement."
            )
        return checked_distributions(self, self._recovered, (len(self._rows), self.n_labels_))


def adapted(estimator: Method, to_recover: bool = False) -> Estimator:
    """Return the estimator, in a `ForeignEstimator` unless its `abilities` can be trusted.

    One that can both predict and recover does the latter if it is `to_recover`.
    """
    if hasattr(estimator, "fit_transform") and (to_recover or not hasattr(estimator, "predict")):
        return cast(Estimator, Recovering(estimator))
    is_trusted = isinstance(estimator, ForeignEstimator) or _declaration_holds(estimator)
    return cast(Estimator, estimator if is_trusted else ForeignEstimator(estimator))


def unwrapped(estimator: Method | Estimator) -> Any:
    """Undo `adapted`."""
    return estimator.wrapped if isinstance(estimator, ForeignEstimator) else estimator


def _declaration_holds(estimator: object) -> bool:
    """Tell whether it is one of ours, with the very methods that its abilities speak of."""
    if not isinstance(estimator, DistributionEstimator):
        return False
    spoken_of = set(_PUBLIC_METHODS)
    # These shortcuts pass over `_fit`.
    if estimator.abilities.stacks or estimator.abilities.resumes:
        spoken_of.add("_fit")
    deciding = next(
        kind for kind in type(estimator).__mro__ if {"abilities", *spoken_of} & set(vars(kind))
    )
    return "abilities" in vars(deciding)


def is_method(estimator: object) -> bool:
    """Tell whether this is an object with `fit` and `predict`, or one of label enhancement."""
    if isinstance(estimator, type):
        return False
    predicts = hasattr(estimator, "fit") and hasattr(estimator, "predict")
    # A scaler or a projection has that method too.
    return predicts or (hasattr(estimator, "fit_transform") and not is_from_scikit_learn(estimator))


def is_from_scikit_learn(estimator: object) -> bool:
    """Tell whether the class is scikit-learn's own. Only their tags can be relied on."""
    return isinstance(estimator, BaseEstimator) and type(estimator).__module__.startswith(
        "sklearn."
    )


def ready_to_fit(estimator: Any, seed: int | None) -> Any:
    """Seed the parts that have no seed.

    A scikit-learn regressor with one output is fitted once for each label.
    """
    from sklearn.multioutput import MultiOutputRegressor

    settings = estimator.get_params() if hasattr(estimator, "set_params") else {}
    unseeded = [
        key
        for key, value in settings.items()
        if key.split("__")[-1] == "random_state" and value is None
    ]
    if unseeded:
        estimator.set_params(**dict.fromkeys(unseeded, seed))
    if not is_from_scikit_learn(estimator) or get_tags(estimator).target_tags.multi_output:
        return estimator
    # GridSearchCV and its like do not pass on the tags of the estimator that they hold.
    holds_one_of_ours = any(isinstance(value, DistributionEstimator) for value in settings.values())
    return estimator if holds_one_of_ours else MultiOutputRegressor(estimator)


def fit_offering(estimator: Estimator, X: Array, D: Array, **offered: Any) -> None:
    """Fit an adapted estimator, with those of the offered keywords that it takes."""
    is_taken = {
        "background": estimator.abilities.takes_backgrounds,
        "groups": estimator.abilities.takes_groups,
        "gaps": estimator.abilities.takes_gaps,
        "votes": estimator.abilities.takes_votes,
        "mask": estimator.abilities.takes_mask,
        "panels": estimator.abilities.takes_panels,
    }
    estimator.fit(X, D, **{name: value for name, value in offered.items() if is_taken[name]})


def fit_together(estimators: Sequence[Any], data: Iterable[tuple[Array, Array]]) -> None:
    """Fit each estimator on its own (X, D).

    They are of one class, and differ only in seed and weight decay.
    """
    if adapted(estimators[0]).abilities.stacks:
        estimators[0]._fit_stack(estimators, data)
        return
    for estimator, (X, D) in zip(estimators, data, strict=True):
        estimator.fit(X.copy(), D.copy())


def checked_distributions(
    estimator: Estimator | DistributionEstimator, outputs: Any, shape: tuple[int, int]
) -> Array:
    """Return what an adapted estimator predicted, as distributions."""
    name = type(unwrapped(estimator)).__name__
    values = np.asarray(outputs, dtype=float)
    if values.shape != shape:
        raise InputError(f"{name} predicted an array of shape {values.shape}, not {shape}.")
    if not np.isfinite(values).all():
        raise InputError(f"{name} predicted NaN or infinity.")
    return projected(values, estimator._training_mean)


def projected(values: Array, training_mean: Array | None = None) -> Array:
    """Replace each row that is no distribution by the nearest one, with a floor.

    The nearest often has exact zeros, which KL punishes without limit, so a little of the labels'
    `training_mean` is mixed in. It warns if the rows needed more than a small repair.
    """
    n_columns = values.shape[1]
    mean = np.full(n_columns, 1 / n_columns) if training_mean is None else training_mean
    if len(mean) < n_columns:
        mean = with_background(mean[None], 1 / n_columns)[0]
    error = np.abs(values.sum(axis=1) - 1)
    is_distribution = (values >= 0).all(axis=1) & (error < _ROUNDING)
    distributions = onto_simplex(values)
    change = np.abs(distributions - values).sum(axis=1).mean()
    distributions = (1 - _FLOOR) * distributions + _FLOOR * mean
    distributions[is_distribution] = values[is_distribution]
    is_rounded = is_distribution & (error > 1e-9)
    distributions[is_rounded] = normalise(values[is_rounded])[0]
    if change > _FAR_FROM_DISTRIBUTIONS:
        are_logarithms = values.max() <= 0 and np.allclose(np.exp(values).sum(axis=1), 1, atol=0.01)
        what = (
            "look like log-probabilities" if are_logarithms else "are far from shares that sum to 1"
        )
        message = (
            f"Its predictions {what}. They were replaced by the nearest distributions, which may "
            "be far worse."
        )
        warnings.warn(warning("projected", message), ProjectionWarning, stacklevel=2)
    return distributions
