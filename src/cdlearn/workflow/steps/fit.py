import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from pkgutil import resolve_name
from typing import Annotated, Any

import numpy as np
from typer import Option

from cdlearn._files import sha256
from cdlearn._types import Array
from cdlearn.datasets.dataset import Dataset, content_hash, read_dataset
from cdlearn.errors import InputError
from cdlearn.evaluation.adapter import predict, read_predictions, reads_anchors
from cdlearn.evaluation.curves import thinned
from cdlearn.evaluation.inputs import as_taken
from cdlearn.evaluation.progress import showing_progress
from cdlearn.evaluation.recipe import Recipe
from cdlearn.evaluation.records import FitRecord, read_splits, write_fits
from cdlearn.evaluation.splits import Split
from cdlearn.evaluation.training import Fit, fit_all
from cdlearn.evaluation.views import Anchors, TrainingView, features_to_predict
from cdlearn.experiment.provenance import provenance
from cdlearn.layout import first_model, model_of_seed
from cdlearn.methods.base import DistributionEstimator
from cdlearn.storage import SavedModel
from cdlearn.workflow import checksums
from cdlearn.workflow.edits import refuse_if_edited

_STORED_POINTS = 1000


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
    choose_anchors: Annotated[bool, Option("--choose-anchors", help="And do not draw them at random.")] = False,
    model: Annotated[Path | None, Option(help="Where to save the first seed's model; the others go beside it.")] = None,
    keep: Annotated[int, Option(help="How many seeds' models to save.")] = 0,
    progress: Annotated[Path | None, Option(help="A file that shows the curves while they grow.")] = None,
) -> list[Path]:
    """Tune and train one method on every split of one data set, and store its predictions."""
    data, splits = read_dataset(dataset), read_splits(splits_file)
    origin = provenance() | {"data_sha256": content_hash(data)}
    recipe, records, written = Recipe(json.loads(method), data.scale, data.raw_columns), [], []
    has_background = data.background is not None
    count: Anchors = "all" if anchors == "all" else int(anchors)

    @lru_cache(maxsize=1)
    def taken(seed: int) -> Dataset:
        return as_taken(data, splits[seed], count if choose_anchors else None, not predictions and recipe.reads_raw)

    def view_of(seed: int) -> TrainingView:
        return resolve_name(view)(taken(seed), splits[seed], seed, count, by_groups)

    def record_of(seed: int, prediction: Array) -> FitRecord:
        anchor_mean = view_of(seed).mean_background()
        return FitRecord(prediction=prediction, anchors=anchors, anchor_mean=anchor_mean, provenance=origin)

    if model:
        _remove_earlier_models(model)
    if predictions:
        settings = {"predictions": str(predictions.parent)}
        given = enumerate(_read_all(predictions, data, splits))
        write_fits([replace(record_of(seed, prediction), settings=settings) for seed, prediction in given], out)
        return [out]
    with showing_progress(progress) as traces:
        for seed, fit in enumerate(fit_all(recipe, view_of, range(len(splits)), traces)):
            X = features_to_predict(taken(seed), splits[seed])
            record = _with_fit(
                record_of(seed, predict(fit.model, X, data.D.shape[1], has_background)), fit, recipe, seed
            )
            if has_background:
                record = replace(record, interval=_interval(fit.model, X))
            if model and seed < keep:
                path = model_of_seed(model, seed)
                saved = SavedModel.of(fit.model, data, splits[seed].train, record.anchor_mean)
                if _saved(replace(saved, has_background=has_background), path):
                    written.append(path)
                    record = replace(record, model_sha256=sha256(path))
            records.append(record)
            print(f"seed {seed}: {fit.seconds:.2f} s", fit.chosen or "", *record.remarks, flush=True)
        write_fits(records, out)
    return [out, *written]


def _read_all(folder: Path, data: Dataset, splits: Sequence[Split]) -> Iterator[Array]:
    for seed, split in enumerate(splits):
        yield read_predictions(
            folder / f"seed{seed}.csv", len(split.test), data.D.shape[1], data.background is not None
        )
        refuse_if_edited([folder / f"seed{seed}.csv"])


def _with_fit(record: FitRecord, fit: Fit, recipe: Recipe, seed: int) -> FitRecord:
    settings, swallowed = recipe.used(fit.model, seed, fit.chosen)
    doubts = [f"Its class shows no sign of using the setting '{name}'." for name in swallowed]
    return replace(
        record,
        loss_curve=np.asarray(getattr(fit.model, "loss_curve_", []), dtype=float),
        seconds=fit.seconds,
        tuning_seconds=fit.tuning_seconds,
        settings=settings,
        tuned=[name for name in fit.chosen if name not in swallowed],
        reads_anchors=reads_anchors(fit.model),
        share_of_ones=getattr(fit.model, "share_of_ones_", None),
        remarks=[*fit.remarks, *doubts],
        started=fit.trace.started,
        ended=fit.trace.ended,
        curves={name: thinned(curve, _STORED_POINTS) for name, curve in fit.trace.reported.items()},
    )


def _interval(model: Any, X: Array) -> Array:
    if isinstance(model, DistributionEstimator) and hasattr(model, "predict_interval"):
        with suppress(InputError):  # too few anchors
            return model.predict_interval(X)
    return np.empty(0)


def _saved(model: SavedModel, path: Path) -> bool:
    try:
        model.write(path)
    except InputError as error:
        print(f"The model is not kept. {error}")
        return False
    return True


def _remove_earlier_models(first: Path) -> None:
    """They would pass for this fit's."""
    for path in checksums.recorded(first.parent):
        if first_model(path) == first:
            checksums.forget(path)
