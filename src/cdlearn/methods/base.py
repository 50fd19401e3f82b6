"""The scikit-learn interface that every method shares."""

import warnings
from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from cdlearn._utils.distances import kl
from cdlearn._utils.simplex import output_names
from cdlearn._utils.types import Array
from cdlearn.errors import InputError, counted, listing
from cdlearn.features.raw_columns import stored_columns
from cdlearn.features.sizes import dead_features, far_cells, feature_range, refuse_huge
from cdlearn.methods._checks import Rule, check_distributions


def fit_scaling(X: Array, scaling: str) -> tuple[Array, Array]:
    """The offset and divisor of each feature.

    `standard` gives every feature unit variance. `common` centres them and divides all by one
    factor: their relative sizes stay as stored, while a penalty means the same as under `standard`.
    """
    if scaling == "none":
        return np.zeros(X.shape[1]), np.ones(X.shape[1])
    offset, spread = X.mean(axis=0), X.std(axis=0)
    constant = spread <= 1e-12 * np.abs(offset)
    if scaling == "common":
        spread = np.full_like(spread, np.sqrt(np.mean(spread**2)))
    return offset, np.where(constant, 1.0, spread)


class DistributionEstimator(RegressorMixin, BaseEstimator):
    """Maps features to label distributions.

    Subclasses implement `_fit` and `_predict` on checked, scaled arrays. They keep what they learn
    in attributes that end in an underscore and hold arrays or plain values, so that it can be saved.
    X may be the caller's own array, so they neither change it nor keep it.
    """

    _rules: ClassVar[dict[str, Rule]] = {}

    def fit(self, X: ArrayLike, D: ArrayLike) -> Self:
        """Learn from features X (rows, features) and distributions D (rows, labels)."""
        self._fit(*self._training_arrays(X, D))
        return self

    def predict(self, X: ArrayLike) -> Any:
        """Label distributions, of shape (rows, labels)."""
        return self._output(self._predict(self._scaled(X)), X)

    def score(self, X: ArrayLike, y: ArrayLike) -> float:
        """Minus the mean KL divergence from the distributions y, so that higher is better."""
        predicted = self._predict(self._scaled(X))
        return -kl(y, self._frame(predicted, X) if self.label_names_ and hasattr(y, "columns") else predicted)

    def set_output(self, *, transform: str | None = None) -> Self:
        """With "pandas", predictions are DataFrames with the labels' names and X's index. "default" undoes that."""
        if transform not in (None, "default", "pandas"):
            raise InputError(f"transform must be 'default' or 'pandas'; got {transform!r}.")
        if transform is not None:
            self._sklearn_output_config = {"transform": transform}  # the name under which `clone` keeps it
        return self

    def _output(self, values: Array, X: Any, columns: Sequence[str] | None = None) -> Any:
        wants_frame = getattr(self, "_sklearn_output_config", {}).get("transform") == "pandas"
        return self._frame(values, X, columns) if wants_frame else values

    def _frame(self, values: Array, X: Any, columns: Sequence[str] | None = None) -> Any:
        import pandas as pd

        names = columns or output_names(self.label_names_, self.n_labels_)[: values.shape[1]]
        return pd.DataFrame(values, X.index if isinstance(X, pd.DataFrame) else None, names)

    def _far_cells(self, X: Array) -> Array:
        """An encoder's features are left out: of hundreds, some are always far."""
        n_others = X.shape[1] - sum(column.width for column in stored_columns(getattr(self, "raw_columns_", ())))
        return far_cells(X, self.feature_range_) & (np.arange(X.shape[1]) < n_others)

    def _warn_if_far(self, X: ArrayLike) -> None:
        if hasattr(self, "feature_range_"):  # models of format 1 do not have it
            rows = np.flatnonzero(self._far_cells(self._features(X, reset=False)).any(axis=1))
            if rows.size:
                warnings.warn(
                    f"Features lie far outside the training range in {counted(rows.size, 'row')}, whose ratings are "
                    f"guesses: {listing(rows)}.",
                    stacklevel=3,
                )

    def _fit(self, X: Array, D: Array) -> None:
        raise NotImplementedError

    def _predict(self, X: Array) -> Array:
        raise NotImplementedError

    def _check_settings(self) -> None:
        for name, rule in self._rules.items():
            value = getattr(self, name)
            if not rule.holds(value):
                raise InputError(f"{type(self).__name__}: {name} must be {rule.expects}; got {value!r}.")

    def _training_arrays(self, X: ArrayLike, D: ArrayLike) -> tuple[Array, Array]:
        self._check_settings()
        features = self._features(X, reset=True)
        degrees = self._training_degrees(D, len(features))
        self.feature_range_ = feature_range(features)
        self.dead_features_ = np.flatnonzero(dead_features(self.feature_range_))
        features = self._alive(features)
        self.offset_, self.divisor_ = fit_scaling(features, getattr(self, "scaling", "none"))
        return self._rescale(features), degrees

    def _training_degrees(self, D: ArrayLike, n_rows: int) -> Array:
        degrees = check_distributions(D, n_rows)
        self.n_labels_ = degrees.shape[1]
        self.label_names_ = [str(name) for name in getattr(D, "columns", [])] or None
        return degrees

    def _scaled(self, X: ArrayLike) -> Array:
        check_is_fitted(self, "offset_")
        return self._rescale(self._alive(refuse_huge(self._features(X, reset=False))))

    def _alive(self, features: Array) -> Array:
        dead = getattr(self, "dead_features_", ())
        return np.ascontiguousarray(np.delete(features, dead, axis=1)) if len(dead) else features

    def _rescale(self, features: Array) -> Array:
        if not self.offset_.any() and (self.divisor_ == 1).all():
            return features
        scaled = features - self.offset_
        scaled /= self.divisor_
        return scaled

    def _features(self, X: Any, reset: bool) -> Array:
        if reset:
            self._take_raw_columns(X)
        elif columns := stored_columns(getattr(self, "raw_columns_", ())):
            from cdlearn.features.encode_table import with_features

            X = with_features(X, columns, list(self.feature_names_in_))
        dense = X.toarray() if sparse.issparse(X) else X
        # scikit-learn's search for what else the input might be outlasts a small fit.
        is_plain = type(dense) is np.ndarray and dense.dtype == np.float64 and dense.ndim == 2 and dense.size > 0
        is_ready = is_plain and dense.flags.c_contiguous and np.isfinite(dense).all()
        return validate_data(self, dense, reset=reset, skip_check_array=is_ready, dtype=np.float64, order="C")

    def _take_raw_columns(self, X: Any) -> None:
        """`Dataset.frames` notes on X which encoders made its last columns. That holds while those are still there."""
        self.__dict__.pop("raw_columns_", None)
        columns = stored_columns(getattr(X, "attrs", {}).get("raw_columns"))
        names = [name for column in columns for name in column.feature_names]
        if columns and list(X.columns[-len(names) :]) == names:
            self.raw_columns_ = [column._asdict() for column in columns]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.target_tags.multi_output = True
        tags.target_tags.single_output = False
        return tags
