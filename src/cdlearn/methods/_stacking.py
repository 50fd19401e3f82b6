"""Train several models side by side, where their class can."""

from collections.abc import Iterable, Sequence
from typing import Any

from cdlearn._types import Array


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
