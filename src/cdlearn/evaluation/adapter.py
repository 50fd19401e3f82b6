"""Get checked predictions from any method: ours, any object with `fit` and `predict`, or files made elsewhere."""

import gc
import inspect
import re
from pathlib import Path
from typing import Any

import numpy as np

from cdlearn._types import Array
from cdlearn.errors import InputError
from cdlearn.evaluation.views import TrainingView
from cdlearn.methods._foreign import checked_distributions, fit_offering, projected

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


def read_predictions(path: Path, n_rows: int, n_labels: int, wants_background: bool = True) -> Array:
    """Plain numbers, as MATLAB's writematrix and NumPy's savetxt write them, under an optional header."""
    try:
        lines = path.read_text(encoding="utf-8-sig").strip().splitlines()
        has_header = len(lines) == n_rows + 1 and re.search(r"[a-df-z]|^0,1(,\d+)*$", lines[0], re.IGNORECASE)
        values = np.loadtxt([line.replace(",", " ") for line in (lines[1:] if has_header else lines)], ndmin=2)
    except ValueError as error:
        raise InputError(f"{path} must hold numbers separated by commas: {error}") from None
    if values.shape not in ((n_rows, n_labels), (n_rows, n_labels + wants_background)):
        raise InputError(
            f"{path} has {values.shape[0]} rows and {values.shape[1]} columns, but the split has {n_rows} test rows "
            f"and {n_labels} labels{' (a further column may hold the background)' if wants_background else ''}."
        )
    if not np.isfinite(values).all():
        raise InputError(f"{path} holds NaN or infinity.")
    return projected(values)
