import inspect
import re
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

import numpy as np

from cdlearn._types import Array
from cdlearn.datasets.dataset import content_hash, read_dataset
from cdlearn.errors import InputError
from cdlearn.evaluation.protocol import TrainingView, onto_simplex, training_view
from cdlearn.evaluation.records import FitRecord, read_splits, write_fits
from cdlearn.evaluation.training import Fit, fit_all, predict
from cdlearn.layout import Layout
from cdlearn.methods.base import DistributionEstimator
from cdlearn.methods.references import mean_background
from cdlearn.pipeline.building import Recipe
from cdlearn.pipeline.provenance import provenance


def run(
    layout: Layout,
    dataset: str,
    method: str,
    settings: dict[str, Any],
    anchors: int | Literal["all"],
    by_groups: bool,
) -> list[Path]:
    data, splits = read_dataset(layout.dataset(dataset)), read_splits(layout.splits(dataset))
    n_labels, seeds, recipe = data.D.shape[1], range(len(splits)), Recipe(settings, data.scale)
    origin = provenance() | {"data_sha256": content_hash(data)}
    is_external = "predictions" in settings

    def view(seed: int) -> TrainingView:
        return training_view(data, splits[seed], seed, anchors, by_groups)

    fits = (Fit(None, 0) for _ in seeds) if is_external else fit_all(recipe.build, recipe.grid, view, seeds)
    records = []
    for seed, fit in enumerate(fits):
        X = data.X[splits[seed].test]
        is_ours = isinstance(fit.model, DistributionEstimator)
        if is_external:
            prediction = _read_predictions(Path(settings["predictions"], dataset, f"seed{seed}.csv"), len(X), n_labels)
        else:
            prediction = predict(fit.model, X, n_labels)
        records.append(
            FitRecord(
                prediction=prediction,
                loss_curve=np.asarray(getattr(fit.model, "loss_curve_", []), dtype=float),
                interval=_interval(fit.model, X) if is_ours else np.empty(0),
                seconds=None if is_external else fit.seconds,
                tuning_seconds=fit.tuning_seconds,
                settings=(fit.model.get_params(deep=False) if is_ours else {}) | recipe.fixed | fit.chosen,
                tuned=list(fit.chosen),
                anchor_mean=mean_background(view(seed).background, n_labels),
                reads_anchors=is_external or "background" in inspect.signature(fit.model.fit).parameters,
                share_of_ones=getattr(fit.model, "share_of_ones_", None),
                remarks=fit.remarks,
                provenance=origin,
            )
        )
        print(f"seed {seed}: {fit.seconds:.2f} s", fit.chosen or "", *fit.remarks, flush=True)
    write_fits(records, layout.predictions(dataset, method))
    return [layout.predictions(dataset, method)]


def _interval(model: Any, X: Array) -> Array:
    if hasattr(model, "predict_interval"):
        with suppress(InputError):  # too few anchors
            return model.predict_interval(X)
    return np.empty(0)


def _read_predictions(path: Path, n_rows: int, n_labels: int) -> Array:
    """Plain numbers, as MATLAB's writematrix and NumPy's savetxt write them, under an optional header."""
    try:
        lines = path.read_text(encoding="utf-8-sig").strip().splitlines()
        has_header = len(lines) == n_rows + 1 and re.search(r"[a-df-z]|^0,1(,\d+)*$", lines[0], re.IGNORECASE)
        values = np.loadtxt([line.replace(",", " ") for line in lines[bool(has_header) :]], ndmin=2)
    except ValueError as error:
        raise InputError(f"{path} must hold numbers separated by commas: {error}") from None
    if values.shape not in ((n_rows, n_labels), (n_rows, n_labels + 1)):
        raise InputError(
            f"{path} has {values.shape[0]} rows and {values.shape[1]} columns, but the split has {n_rows} test rows "
            f"and {n_labels} labels (a further column may hold the background)."
        )
    if not np.isfinite(values).all():
        raise InputError(f"{path} holds NaN or infinity.")
    return onto_simplex(values)
