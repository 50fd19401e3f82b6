import inspect
import json
from contextlib import suppress
from pathlib import Path
from pkgutil import resolve_name
from typing import Annotated, Any

import numpy as np
from typer import Option

from cdlearn._concentration import mean_background
from cdlearn._types import Array
from cdlearn.datasets.dataset import content_hash, read_dataset
from cdlearn.errors import InputError
from cdlearn.evaluation.adapter import predict, read_predictions
from cdlearn.evaluation.recipe import Recipe
from cdlearn.evaluation.records import FitRecord, read_splits, write_fits
from cdlearn.evaluation.training import Fit, fit_all
from cdlearn.evaluation.views import TrainingView
from cdlearn.experiment.provenance import provenance
from cdlearn.methods.base import DistributionEstimator
from cdlearn.workflow.edits import refuse_if_edited


def run(
    dataset: Path,
    splits_file: Path,
    view: Annotated[str, Option(help="The protocol's function that says what training sees.")],
    anchors: Annotated[str, Option(help="How many training backgrounds are shown, or all.")],
    out: Annotated[Path, Option()],
    method: Annotated[str, Option(help="The class and its settings, as JSON.")] = "{}",
    predictions: Annotated[
        Path | None, Option(help="Instead, a folder of seed0.csv and so on, made elsewhere.")
    ] = None,
    by_groups: Annotated[bool, Option("--by-groups", help="Show training the groups.")] = False,
) -> list[Path]:
    """Tune and train one method on every split of one data set, and store its predictions."""
    data, splits = read_dataset(dataset), read_splits(splits_file)
    n_labels, seeds = data.D.shape[1], range(len(splits))
    recipe = Recipe(json.loads(method), data.scale)
    origin = provenance() | {"data_sha256": content_hash(data)}

    def view_of(seed: int) -> TrainingView:
        return resolve_name(view)(data, splits[seed], seed, anchors if anchors == "all" else int(anchors), by_groups)

    records = []
    for seed, fit in enumerate([Fit(None, 0) for _ in seeds] if predictions else fit_all(recipe, view_of, seeds)):
        X = data.X[splits[seed].test]
        if predictions:
            prediction = read_predictions(predictions / f"seed{seed}.csv", len(X), n_labels)
            refuse_if_edited([predictions / f"seed{seed}.csv"])
            settings = {"predictions": str(predictions.parent)}
        else:
            prediction = predict(fit.model, X, n_labels)
            settings = recipe.settings(fit.chosen) | fit.chosen
        is_ours = isinstance(fit.model, DistributionEstimator)
        record = FitRecord(
            prediction=prediction,
            loss_curve=np.asarray(getattr(fit.model, "loss_curve_", []), dtype=float),
            interval=_interval(fit.model, X) if is_ours else np.empty(0),
            seconds=None if predictions else fit.seconds,
            tuning_seconds=fit.tuning_seconds,
            settings=(fit.model.get_params(deep=False) if is_ours else {}) | settings,
            tuned=list(fit.chosen),
            anchor_mean=mean_background(view_of(seed).background, n_labels),
            reads_anchors=bool(predictions) or "background" in inspect.signature(fit.model.fit).parameters,
            share_of_ones=getattr(fit.model, "share_of_ones_", None),
            remarks=fit.remarks,
            provenance=origin,
        )
        records.append(record)
        print(f"seed {seed}: {fit.seconds:.2f} s", fit.chosen or "", *fit.remarks, flush=True)
    write_fits(records, out)
    return [out]


def _interval(model: Any, X: Array) -> Array:
    if hasattr(model, "predict_interval"):
        with suppress(InputError):  # too few anchors
            return model.predict_interval(X)
    return np.empty(0)
