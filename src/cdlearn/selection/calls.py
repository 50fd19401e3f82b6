"""Get checked predictions from any method: ours, any object with `fit` and `predict`, or files made elsewhere."""

import gc
import inspect
from typing import Any

from cdlearn._utils.types import Array
from cdlearn.methods.foreign import checked_distributions, fit_offering
from cdlearn.selection.visibility import TrainingView

_COLLECT_ABOVE_BYTES = 10e6


def fit(model: Any, view: TrainingView) -> None:
    """Pass anchors and groups to a `fit` that names them. Copies, as foreign code may write to its input."""
    view = view.with_blank_rows() if reads_anchors(model) else view
    if view.X.nbytes > _COLLECT_ABOVE_BYTES:
        gc.collect()  # a Trainer and its module refer to each other, so earlier fits' copies of the data pile up
    fit_offering(model, view.X.copy(), view.D.copy(), background=view.background.copy(), groups=view.groups)


def reads_anchors(model: Any) -> bool:
    return "background" in inspect.signature(model.fit).parameters and getattr(model, "with_background", True)


def predict(model: Any, X: Array, n_labels: int, wants_background: bool = True) -> Array:
    """Concentration distributions if they are wanted and the model has them, else label distributions."""
    has_background = wants_background and hasattr(model, "predict_concentration")
    outputs = model.predict_concentration(X) if has_background else model.predict(X)
    return checked_distributions(model, outputs, (len(X), n_labels + has_background))
