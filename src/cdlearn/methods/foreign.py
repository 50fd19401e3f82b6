"""Methods that need not be ours: any object with `fit` and `predict`."""

import inspect
import warnings
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from cdlearn._utils.simplex import onto_simplex
from cdlearn._utils.types import Array
from cdlearn.errors import InputError, ProjectionWarning

_FAR_FROM_DISTRIBUTIONS = 0.2  # the mean change of a row, summed over its labels. A regression's overshoot is less


def is_method(model: Any) -> bool:
    return not isinstance(model, type) and hasattr(model, "fit") and hasattr(model, "predict")


def ready_to_fit(model: Any, seed: int | None) -> Any:
    """Seed the parts that have no seed. A scikit-learn regressor with one output is fitted once for each label."""
    from sklearn.multioutput import MultiOutputRegressor
    from sklearn.utils import get_tags

    settings = model.get_params() if hasattr(model, "set_params") else {}
    if unseeded := [key for key, value in settings.items() if key.split("__")[-1] == "random_state" and value is None]:
        model.set_params(**dict.fromkeys(unseeded, seed))
    has_one_output = type(model).__module__.startswith("sklearn.") and not get_tags(model).target_tags.multi_output
    return MultiOutputRegressor(model) if has_one_output else model


def fit_offering(model: Any, X: Array, D: Array, **extras: Any) -> None:
    """Pass those of the extras that the model's `fit` names."""
    accepted = inspect.signature(model.fit).parameters
    model.fit(X, D, **{name: value for name, value in extras.items() if name in accepted})


def checked_distributions(model: Any, outputs: Any, shape: tuple[int, int]) -> Array:
    """What `model` predicted, projected onto the simplex."""
    values = np.asarray(outputs, dtype=float)
    if values.shape != shape:
        raise InputError(f"{type(model).__name__} predicted an array of shape {values.shape}, not {shape}.")
    if not np.isfinite(values).all():
        raise InputError(f"{type(model).__name__} predicted NaN or infinity.")
    return projected(values)


def projected(values: Array) -> Array:
    """The nearest distribution to each row, with a warning if that is more than a small repair."""
    distributions = onto_simplex(values)
    if np.abs(distributions - values).sum(axis=1).mean() > _FAR_FROM_DISTRIBUTIONS:
        are_logarithms = values.max() <= 0 and np.allclose(np.exp(values).sum(axis=1), 1, atol=0.01)
        what = "look like log-probabilities" if are_logarithms else "are far from shares that sum to 1"
        message = f"Its predictions {what}. They were replaced by the nearest distributions, which may be far worse."
        warnings.warn(message, ProjectionWarning, stacklevel=2)
    return distributions


def can_stack(model: Any) -> bool:
    """Inheriting `_fit_stack` is not enough: it would pass over whatever a subclass does in its own `fit`."""
    return "_fit_stack" in vars(type(model))


def fit_together(models: Sequence[Any], data: Iterable[tuple[Array, Array]]) -> None:
    """Fit each model on its own (X, D). They are of one class, and differ only in seed and weight decay."""
    if can_stack(models[0]):
        models[0]._fit_stack(models, data)
        return
    for model, (X, D) in zip(models, data, strict=True):
        model.fit(X.copy(), D.copy())
