"""Any method of PyLDL, where the user has installed it. cdlearn does not depend on it."""

import os
from collections.abc import Mapping
from importlib import import_module
from importlib.util import find_spec
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.metaestimators import available_if

from cdlearn._utils.arrays import Array, normalise
from cdlearn.errors import InputError, suggestion
from cdlearn.methods import _checks as checks
from cdlearn.methods._context import seeded
from cdlearn.methods.abilities import Abilities
from cdlearn.methods.adapters.foreign import checked_distributions
from cdlearn.methods.base import DistributionEstimator


class PyLDL(DistributionEstimator):
    """Seed and fit one class of `pyldl.algorithms`, where PyLDL is installed. It cannot be saved.

    A class of label enhancement, such as "LEVI", has `fit_transform` in place of `predict`.

    Parameters
    ----------
    algorithm : str
        The name of the class, such as "LDSVR".
    arguments : mapping or None, default=None
        The arguments of its constructor.
    fit_arguments : mapping or None, default=None
        The arguments of its `fit`.
    scaling : {"none", "standard", "common"}, default="none"
        The last two centre the features, which ruins those of PyLDL's methods that have no
        intercept.
    random_state : int, RandomState or None, default=None
        Seeds the class and the global generators, which are restored afterwards.
    """

    _rules: ClassVar[dict[str, checks.Rule]] = {
        "algorithm": checks.Rule("the name of a class", lambda name: isinstance(name, str)),
        "arguments": checks.MAPPING,
        "fit_arguments": checks.MAPPING,
        "scaling": checks.SCALING,
        "random_state": checks.SEED,
    }

    def __init__(
        self,
        algorithm: str,
        *,
        arguments: Mapping[str, Any] | None = None,
        fit_arguments: Mapping[str, Any] | None = None,
        scaling: str = "none",
        random_state: int | None = None,
    ) -> None:
        self.algorithm = algorithm
        self.arguments = arguments
        self.fit_arguments = fit_arguments
        self.scaling = scaling
        self.random_state = random_state

    @property
    def _enhances(self) -> bool:
        try:
            return hasattr(self._algorithm_class(), "fit_transform")
        except InputError:  # checking the settings says why
            return False

    predict = available_if(lambda self: not self._enhances)(DistributionEstimator.predict)
    abilities = Abilities()

    @available_if(lambda self: self._enhances)
    def fit_transform(self, X: ArrayLike, Y: ArrayLike) -> Array:
        """Recover the distributions of these rows.

        Parameters
        ----------
        X : array-like of shape (rows, features)
            The features.
        Y : array-like of shape (rows, labels)
            Labels of 0 or 1.

        Returns
        -------
        ndarray of shape (rows, labels)
            What PyLDL's class gives.
        """
        labels = checks.check_logical_labels(Y)
        features, _ = self._training_arrays(X, normalise(labels)[0])
        self._fit(features, labels.copy())
        with seeded(0):
            return np.asarray(self.model_.transform(features.copy(), labels))

    def _fit(self, X: Array, D: Array) -> None:
        seed = int(np.random.default_rng(self._seed()).integers(2**31))
        kind = self._algorithm_class()
        with seeded(seed):
            self.model_ = kind(**{"random_state": seed, **(self.arguments or {})})
            self.model_.fit(X.copy(), D, **(self.fit_arguments or {}))

    def _predict(self, X: Array) -> Array:
        # A classifier's `predict` gives the top label.
        predict = getattr(self.model_, "predict_proba", self.model_.predict)
        with seeded(0):
            return checked_distributions(self, predict(X.copy()), (len(X), self.n_labels_))

    def _algorithm_class(self) -> Any:
        if not find_spec("tensorflow"):
            os.environ.setdefault("KERAS_BACKEND", "torch")  # Keras would look for TensorFlow
        try:
            algorithms = import_module("pyldl.algorithms")
            kind = getattr(algorithms, self.algorithm, None)
        except ImportError as error:
            raise InputError(
                f"Cannot import PyLDL's {self.algorithm}: {error}. PyLDL comes with `pip install "
                "python-ldl keras`, but its tree methods need a build from its source."
            ) from error
        if not (hasattr(kind, "predict") or hasattr(kind, "fit_transform")):
            known = [name for name in getattr(algorithms, "__all__", ()) if name != self.algorithm]
            raise InputError(
                f"PyLDL has no method '{self.algorithm}' that predicts or enhances. "
                f"{suggestion(self.algorithm, known)}"
            )
        return kind

    def _check_settings(self) -> None:
        super()._check_settings()
        self._algorithm_class()
