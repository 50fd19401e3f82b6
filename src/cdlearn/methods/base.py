"""The scikit-learn interface that every method shares."""

import warnings
from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any, ClassVar, Self, TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from cdlearn._utils.arrays import Array, output_names, smoothed_mean
from cdlearn._utils.compat import output_format, set_output_format
from cdlearn._utils.distances import kl
from cdlearn.errors import InputError, counted, listing
from cdlearn.features.scaling import (
    dead_features,
    far_cells,
    feature_range,
    fit_scaling,
    refuse_huge,
)
from cdlearn.features.schema import LabelSchema
from cdlearn.methods._checks import Rule, check_distributions, check_settings
from cdlearn.methods.abilities import Abilities
from cdlearn.notes import warning

FitMethod = TypeVar("FitMethod", bound=Callable[..., Any])


def accepts_y(fit: FitMethod) -> FitMethod:
    """Let `fit` take D under scikit-learn's name for the targets too, as in `fit(X=X, y=D)`."""

    @wraps(fit)
    def fit_with_either_name(self: Any, *arguments: Any, **keywords: Any) -> Any:
        if "y" in keywords and "D" not in keywords:
            keywords["D"] = keywords.pop("y")
        return fit(self, *arguments, **keywords)

    return cast(FitMethod, fit_with_either_name)


class DistributionEstimator(RegressorMixin, BaseEstimator):
    """The base of every method: a scikit-learn estimator that maps features to label distributions.

    It checks and scales the input, and names the output. Your own method need not derive from it,
    since any class with `fit` and `predict` will do, but it then gets all of that.

    A subclass must do three things:

    1. Have an `__init__` that only stores its keyword arguments, each under its own name.
    2. Implement `_fit(X, D)`. X is a finite array of 64-bit floats of shape (rows, features), and D
       has shape (rows, labels) and rows that sum to 1. X may be the caller's own array, so `_fit`
       neither changes it nor keeps it. What it learns goes into attributes that end in an
       underscore, and it sets all of them anew in each call.
    3. Implement `_predict(X)`, which returns an array of shape (rows, labels) whose rows sum to 1.

    It may also do any of these:

    - Take the argument `scaling`. With "standard" or "common", `_fit` and `_predict` get scaled
      features.
    - Take the argument `random_state`, and draw from `numpy.random.default_rng(self._seed())`.
      Experiments give it the split's seed. It must leave the global generators alone.
    - Override `fit` to take `background` or `groups`, and start it with `X, D =
      self._training_arrays(X, D)`.
    - Add `predict_concentration(X)`, which returns `self._output(values, X)` for values that it has
      computed from `self._scaled(X)`. They have shape (rows, labels + 1), with the background last.
    - Say which of the last two it does, as in `abilities = Abilities(takes_groups=True)`. Otherwise
      that is read from the names of its methods and arguments.
    - Keep a `loss_curve_`, which MLflow then shows.

    To become a method of cdlearn itself, a subclass needs a line in `cdlearn/__init__.pyi` and a
    file in conf/method. It can then be saved, provided that its settings and what it learns are
    arrays, plain values, lists or mappings of them. It lists what each setting accepts in `_rules`.

    Attributes
    ----------
    abilities : Abilities
        What it takes and gives.
    n_features_in_ : int
        The number of features that `fit` saw.
    feature_names_in_ : ndarray of shape (features,)
        Their names, if X had any.
    n_labels_ : int
        The number of labels.
    label_names_ : list of str or None
        Their names, if D had any.

    Examples
    --------
    >>> import cdlearn, numpy as np
    >>> class MeanDistribution(cdlearn.DistributionEstimator):
    ...     def _fit(self, X, D):
    ...         self.mean_ = D.mean(axis=0)
    ...
    ...     def _predict(self, X):
    ...         return np.tile(self.mean_, (len(X), 1))
    >>> MeanDistribution().fit([[0], [1]], [[1.0, 0.0], [0.5, 0.5]]).predict([[2]])
    array([[0.75, 0.25]])
    """

    _rules: ClassVar[dict[str, Rule]] = {}
    _fewest_labels: ClassVar[int] = 2  # one is enough for a method that learns its background

    _units: LabelSchema | None = None  # of a `Model` that has handed out this estimator
    _training_mean: Array | None = None  # the floor of predictions that have to be projected

    @property
    def abilities(self) -> Abilities:
        """What it takes and gives, beyond `fit(X, D)` and `predict(X)`."""
        return Abilities()

    @accepts_y
    def fit(self, X: ArrayLike, D: ArrayLike) -> Self:
        """Learn to predict label distributions.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (rows, features)
            The features.
        D : array-like of shape (rows, labels)
            The label distributions, each of which sums to 1. It may be passed as `y` too.

        Returns
        -------
        self
            The fitted estimator.
        """
        self._fit(*self._training_arrays(X, D))
        return self

    def predict(self, X: ArrayLike) -> Any:
        """Predict label distributions.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (rows, features)
            The features. A table with categories, gaps or texts goes to a `Model`.

        Returns
        -------
        ndarray of shape (rows, labels)
            Each row sums to 1.
        """
        return self._output(self._predict(self._scaled(X)), X)

    def score(self, X: ArrayLike, y: ArrayLike) -> float:
        """Return minus the mean KL divergence from the truth, so that higher is better.

        Parameters
        ----------
        X : array-like of shape (rows, features)
            The features.
        y : array-like of shape (rows, labels)
            The true label distributions.

        Returns
        -------
        float
            At most 0.
        """
        predicted = self._predict(self._scaled(X))
        if self.label_names_ and hasattr(y, "columns"):  # so that the labels are paired by name
            predicted = self._frame(predicted, X)
        return -kl(y, predicted)

    def set_output(self, *, transform: str | None = None) -> Self:
        """Choose whether predictions are arrays or DataFrames.

        Parameters
        ----------
        transform : {"default", "pandas"} or None, default=None
            With "pandas", predictions have the labels' names and X's index. None changes nothing.

        Returns
        -------
        self
            The estimator.
        """
        if transform not in (None, "default", "pandas"):
            raise InputError(f"transform must be 'default' or 'pandas'; got {transform!r}.")
        if transform is not None:
            set_output_format(self, transform)
        return self

    def _fit(self, X: Array, D: Array) -> None:
        raise NotImplementedError

    def _predict(self, X: Array) -> Array:
        raise NotImplementedError

    def _check_settings(self) -> None:
        check_settings(self, self._rules)

    def _seed(self) -> int | None:
        """Return `random_state` as a number. A RandomState is drawn from, as in scikit-learn."""
        state = getattr(self, "random_state", None)
        if isinstance(state, np.random.RandomState):
            return int(state.randint(2**31))
        return state

    def _training_arrays(self, X: ArrayLike, D: ArrayLike) -> tuple[Array, Array]:
        """Check the settings and data, and return the scaled features with the degrees."""
        self._check_settings()
        features = self._checked_features(X, reset=True)
        degrees = self._training_degrees(D, len(features))
        self.feature_range_ = feature_range(features)
        self.dead_features_ = np.flatnonzero(dead_features(self.feature_range_))
        features = self._without_dead_features(features)
        self.offset_, self.divisor_ = fit_scaling(features, getattr(self, "scaling", "none"))
        return self._rescale(features), degrees

    def _training_degrees(self, D: ArrayLike, n_rows: int) -> Array:
        degrees = check_distributions(D, n_rows, self._fewest_labels)
        self.n_labels_ = degrees.shape[1]
        self._units = None  # they were true of an earlier fit
        self._training_mean = smoothed_mean(degrees)
        self.label_names_ = [str(name) for name in getattr(D, "columns", [])] or None
        return degrees

    def _scaled(self, X: ArrayLike) -> Array:
        """Return the rows to predict, in the form in which `_fit` got the training rows."""
        check_is_fitted(self, "offset_")
        return self._rescale(self._without_dead_features(refuse_huge(self._features(X))))

    def _features(self, X: Any) -> Array:
        try:
            return self._checked_features(X, reset=False)
        except ValueError as error:
            error.add_note(
                "An estimator takes the features that it was fitted on. A table with categories, "
                "gaps or texts goes to a Model, as from cdlearn.fit or cdlearn.Model.load."
            )
            raise

    def _checked_features(self, X: Any, reset: bool) -> Array:
        dense = X.toarray() if sparse.issparse(X) else X
        # scikit-learn's search for what else the input might be outlasts a small fit.
        is_plain = (
            type(dense) is np.ndarray
            and dense.dtype == np.float64
            and dense.ndim == 2
            and dense.size > 0
        )
        is_ready = is_plain and dense.flags.c_contiguous and np.isfinite(dense).all()
        return validate_data(
            self, dense, reset=reset, skip_check_array=is_ready, dtype=np.float64, order="C"
        )

    def _without_dead_features(self, features: Array) -> Array:
        if len(self.dead_features_):
            return np.ascontiguousarray(np.delete(features, self.dead_features_, axis=1))
        return features

    def _rescale(self, features: Array) -> Array:
        if not self.offset_.any() and (self.divisor_ == 1).all():
            return features
        scaled = features - self.offset_
        scaled /= self.divisor_
        return scaled

    def _output(self, values: Array, X: Any, columns: Sequence[str] | None = None) -> Any:
        """Return predictions in the form that `set_output` asked for."""
        if output_format(self) == "pandas":
            return self._frame(values, X, columns)
        return values

    def _frame(self, values: Array, X: Any, columns: Sequence[str] | None = None) -> Any:
        import pandas as pd

        names = columns or output_names(self.label_names_, self.n_labels_)[: values.shape[1]]
        return pd.DataFrame(values, X.index if isinstance(X, pd.DataFrame) else None, names)

    def _warn_if_far(self, X: ArrayLike) -> None:
        if not hasattr(self, "feature_range_"):  # texts and pictures have no range
            return
        with warnings.catch_warnings(action="ignore"):  # predicting has warned of the names already
            is_far = far_cells(self._features(X), self.feature_range_)
        rows = np.flatnonzero(is_far.any(axis=1))
        if rows.size:
            warnings.warn(
                warning(
                    "far-rows",
                    f"Features lie far outside the training range in {counted(rows.size, 'row')}, "
                    f"whose ratings are guesses: {listing(rows)}.",
                    rows,
                ),
                stacklevel=3,
            )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.target_tags.multi_output = True
        tags.target_tags.single_output = False
        return tags
