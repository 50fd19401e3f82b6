"""Ratings in and ratings out, as an ordinary scikit-learn regressor."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import check_array, check_consistent_length
from sklearn.utils.validation import check_is_fitted, validate_data

from cdlearn._utils.arrays import Array, Scale
from cdlearn.datasets.dataset import Dataset, labels_filled_from
from cdlearn.datasets.embedded import with_embeddings
from cdlearn.datasets.ratings import from_ratings, scale_of_each
from cdlearn.errors import InputError
from cdlearn.features.schema import for_own_texts, new_column
from cdlearn.methods.anchored.anchored_cdl import AnchoredCDL
from cdlearn.model.fitting import fit


class RatingRegressor(RegressorMixin, BaseEstimator):
    """Predict ratings from numbers or from texts, as `cdlearn fit` does with its default method.

    It works wherever a scikit-learn regressor does, as in `cross_val_predict` and `GridSearchCV`.
    Those choose their own folds, so give them groups if some items come more than once.

    Parameters
    ----------
    scale : (float, float), one such pair for each label, or None, default=None
        The lowest and the highest possible rating. No prediction lies beyond them. With None,
        predictions may pass the training range by half of its length.
    encoder : str or None, default=None
        For texts: a name on the Hugging Face Hub, or a folder. None stands for the usual one.
    n_steps : int, default=30
        The number of Adam steps in which the Gaussian process learns its kernel.
    refine : bool, default=True
        Whether the Gaussian process tries its second stage.
    accelerator : {"cpu", "gpu", "auto"}, default="cpu"
        Where the encoder runs and the kernel is learned.
    random_state : int, RandomState or None, default=0
        Seeds the Gaussian process.

    Attributes
    ----------
    model_ : Model
        The fitted model, which can be saved and can name unusual items.
    n_features_in_ : int
        The number of columns that `fit` saw, unless it saw texts.
    feature_names_in_ : ndarray of shape (features,)
        Their names, if X had any.

    Examples
    --------
    >>> import cdlearn, numpy as np
    >>> sugar = np.linspace(0, 1, 40)[:, None]
    >>> sweetness = 6 * sugar[:, 0] - 3
    >>> regressor = cdlearn.RatingRegressor(scale=(-3, 3)).fit(sugar, sweetness)
    >>> regressor.predict([[0.25], [0.75]]).round(1)
    array([-1.5,  1.5])
    """

    def __init__(
        self,
        scale: Scale | Sequence[Scale] | None = None,
        *,
        encoder: str | None = None,
        n_steps: int = 30,
        refine: bool = True,
        accelerator: str = "cpu",
        random_state: Any = 0,
    ) -> None:
        self.scale = scale
        self.encoder = encoder
        self.n_steps = n_steps
        self.refine = refine
        self.accelerator = accelerator
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Learn to predict the ratings.

        Parameters
        ----------
        X : array-like of shape (rows, features), or list of str
            The features, or one column of texts.
        y : array-like of shape (rows,) or (rows, labels)
            The ratings. NaN stands for a missing one, but each row and each label needs some.
        groups : array-like of shape (rows,) or None, default=None
            What holds rows together. Intervals then aim at new groups. With None, rows that have
            the same features are one group.

        Returns
        -------
        self
            The fitted regressor.
        """
        texts = _as_texts(X)
        if texts is None:
            features = validate_data(self, X, dtype=np.float64)
        else:
            features = np.empty((len(texts), 0))
            for name in ("n_features_in_", "feature_names_in_"):  # of an earlier fit
                self.__dict__.pop(name, None)
        data = self._rated(features, y)
        if texts is not None:
            column = new_column("text", "text", self.encoder)
            column = for_own_texts(column, list(texts), self.encoder)
            data = replace(data, raw=texts[:, None], raw_columns=(column,))
            data = with_embeddings(data, self.accelerator)
        elif hasattr(self, "feature_names_in_"):
            data = replace(data, feature_names=tuple(self.feature_names_in_))
        if groups is not None:
            check_consistent_length(features, groups)
            data = replace(data, groups=np.asarray(groups).astype(str))
        method = AnchoredCDL(n_steps=self.n_steps, refine=self.refine, accelerator=self.accelerator)
        self.model_ = fit(data, method, self._seed(), folds=0)
        return self

    def predict(self, X: ArrayLike) -> Array:
        """Predict ratings. It warns of items that are unlike those in training.

        Parameters
        ----------
        X : array-like of shape (rows, features), or list of str
            The features or the texts.

        Returns
        -------
        ndarray of shape (rows,) or (rows, labels)
            Shaped as `y` was.
        """
        features = self._features(X)
        return self._as_ratings(self.model_._predictor.concentrations(features))

    def predict_interval(
        self, X: ArrayLike, level: float = 0.9, joint: bool = False
    ) -> tuple[Array, Array]:
        """Predict an interval for each rating.

        Parameters
        ----------
        X : array-like of shape (rows, features), or list of str
            The features or the texts.
        level : float, default=0.9
            The share of rows whose truth should lie within. It takes 2 / (1 − level) training
            rows: 20 for 0.9.
        joint : bool, default=False
            Whether that share is to hold for all of a row's labels at once, and not for each.

        Returns
        -------
        low, high : ndarray of shape (rows,) or (rows, labels)
            The lower limits and the upper ones.
        """
        features = self._features(X)
        _, low, high = self.model_._predictor.with_limits(features, level, True, joint)
        return self._as_ratings(low), self._as_ratings(high)

    def _seed(self) -> int:
        if isinstance(self.random_state, Integral):
            return int(self.random_state)
        # Unlike scikit-learn's None, ours leaves NumPy's global generator alone.
        return int((self.random_state or np.random.RandomState()).randint(2**31))

    def _rated(self, features: Array, y: ArrayLike) -> Dataset:
        if y is None:
            raise InputError("This estimator requires y to be passed, but the target y is None.")
        ratings = check_array(
            y, ensure_2d=False, dtype=np.float64, ensure_all_finite="allow-nan", input_name="y"
        )
        check_consistent_length(features, ratings)
        self._is_flat = ratings.ndim == 1
        ratings = ratings.reshape(len(ratings), -1)
        gaps = np.isnan(ratings)
        if gaps.all(axis=0).any() or gaps.all(axis=1).any():
            raise InputError("Input y contains NaN throughout a row or a label. Leave that out.")
        if self.scale is None:
            lowest, highest = np.nanmin(ratings, axis=0), np.nanmax(ratings, axis=0)
            room = np.where(highest > lowest, highest - lowest, np.abs(lowest) + 1) / 2
            scales = tuple(zip(lowest - room, highest + room, strict=True))
        else:
            scales = scale_of_each(self.scale, ratings.shape[1])
        data = from_ratings(features, np.where(gaps, np.transpose(scales)[0], ratings), scales)
        if hasattr(y, "columns"):
            data = replace(data, label_names=tuple(map(str, y.columns)))
        if not gaps.any():
            return data
        return labels_filled_from(replace(data, label_gaps=gaps), np.arange(len(gaps)))

    def _features(self, X: Any) -> Array:
        """Return the features of new items, with a warning for each doubt about them."""
        check_is_fitted(self, "model_")
        if hasattr(self, "n_features_in_"):
            items = validate_data(self, X, dtype=np.float64, reset=False)
        elif (items := _as_texts(X)) is None:
            raise InputError("This regressor was fitted on texts, so it takes one column of texts.")
        new = self.model_._new_items(items, self.accelerator)
        for doubt in new.doubts:
            warnings.warn(doubt, stacklevel=3)
        return new.read.encoded.X

    def _as_ratings(self, concentrations: Array) -> Array:
        ratings = self.model_._predictor.labels.in_units(concentrations[:, :-1])
        return ratings[:, 0] if self._is_flat else ratings

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


def _as_texts(X: Any) -> Array | None:
    """Return X as one column of texts, or None if it holds no such thing."""
    if not isinstance(X, list | tuple | np.ndarray | pd.Series | pd.DataFrame):
        return None
    if np.ndim(X[:1]) == 2 and np.shape(X[:1])[1] != 1:
        return None
    cells = np.array(X, dtype=object).ravel()
    if not any(isinstance(cell, str) for cell in cells):
        return None
    texts = [cell.strip() if isinstance(cell, str) else "" for cell in cells]
    if "" in texts:
        raise InputError(f"Row {texts.index('')}: there is no text.")
    return np.array(texts, dtype=object)
