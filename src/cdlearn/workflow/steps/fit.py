import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache, partial
from importlib.util import decode_source
from pathlib import Path
from pkgutil import resolve_name
from typing import Annotated, Any

import numpy as np
from typer import Option

from cdlearn._utils.files import sha256
from cdlearn._utils.types import Array
from cdlearn.datasets.dataset import Dataset, content_hash, read_dataset
from cdlearn.errors import InputError, ProjectionWarning
from cdlearn.experiment.fit_records import FitRecord, read_predictions, read_splits, write_fits
from cdlearn.experiment.layout import first_model, model_of_seed
from cdlearn.experiment.progress_file import showing_progress
from cdlearn.experiment.provenance import project_commit, provenance
from cdlearn.methods.base import DistributionEstimator
from cdlearn.methods.iterative import under_lightning
from cdlearn.model.storage import SavedModel
from cdlearn.selection.calls import predict, reads_anchors
from cdlearn.selection.inputs import as_taken
from cdlearn.selection.observing import collected, thinned
from cdlearn.selection.specification import Recipe
from cdlearn.selection.splits import Split
from cdlearn.selection.training import Fit, fit_all
from cdlearn.selection.visibility import Anchors, TrainingView, features_to_predict
from cdlearn.workflow.guards import checksums
from cdlearn.workflow.guards.code_digest import target_modules, user_sources
from cdlearn.workflow.guards.edits import refuse_if_edited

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
    sources = user_sources(*target_modules(json.loads(method)))
    origin = provenance() | project_commit(sources.values()) | {"data_sha256": content_hash(data)}
    recipe, records, written = Recipe(json.loads(method), data.scale, data.raw_columns), [], []
    has_background = data.background is not None
    count: Anchors = "all" if anchors == "all" else int(anchors)

    @lru_cache(maxsize=1)
    def taken(seed: int) -> Dataset:
        return as_taken(data, splits[seed], count if choose_anchors else None, not predictions and recipe.reads_raw)

    def view_of(seed: int) -> TrainingView:
        return resolve_name(view)(taken(seed), splits[seed], seed, count, by_groups)

    def record_of(seed: int, get_prediction: Callable[[], Array]) -> FitRecord:
        with collected(ProjectionWarning) as warned:
            prediction = get_prediction()
        return FitRecord(
            prediction=prediction,
            projection=" ".join(warned),
            anchors=anchors,
            anchor_mean=view_of(seed).mean_background(),
            provenance=origin,
            sources={name: decode_source(path.read_bytes()) for name, path in sources.items() if seed == 0},
        )

    if model:
        _remove_earlier_models(model)
    if predictions:
        for seed, split in enumerate(splits):
            record = record_of(seed, partial(_made_elsewhere, predictions / f"seed{seed}.csv", data, split))
            records.append(replace(record, settings={"predictions": str(predictions.parent)}))
        write_fits(records, out)
        return [out]
    with showing_progress(progress) as traces, under_lightning():
        for seed, fit in enumerate(fit_all(recipe, view_of, range(len(splits)), traces)):
            X = features_to_predict(taken(seed), splits[seed])
            record = record_of(seed, partial(predict, fit.model, X, data.D.shape[1], has_background))
            record = _with_fit(record, fit, recipe, seed)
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


def _made_elsewhere(path: Path, data: Dataset, split: Split) -> Array:
    prediction = read_predictions(path, len(split.test), data.D.shape[1], data.background is not None)
    refuse_if_edited([path])
    return prediction


def _with_fit(record: FitRecord, fit: Fit, recipe: Recipe, seed: int) -> FitRecord:
    settings, swallowed = recipe.used(fit.model, seed, fit.chosen)
    doubts = [f"Its class shows no sign of using the setting '{name}'." for name in swallowed]
    return replace(
        record,
        loss_curve=np.asarray(getattr(fit.model, "loss_curve_", []), dtype=float),
        seconds=fit.seconds,
        clock=fit.clock,
        tuning_seconds=fit.tuning_seconds,
        settings=settings,
        tuned=[name for name in fit.chosen if name not in swallowed],
        reads_anchors=reads_anchors(fit.model),
        share_of_ones=getattr(fit.model, "share_of_ones_", None),
        remarks=[*fit.remarks, *doubts, *filter(None, [record.projection])],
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
