"""The command of the rule `fit`."""

import json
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
from cdlearn.methods.foreign import unwrapped
from cdlearn.methods.iterative import under_lightning
from cdlearn.model.linking import link_to_table, origin_of
from cdlearn.model.storage import write_model
from cdlearn.selection.calls import predict_outputs
from cdlearn.selection.inputs import as_taken_by
from cdlearn.selection.observing import collected, thinned
from cdlearn.selection.specification import Anchors, MethodSpec
from cdlearn.selection.splits import Split
from cdlearn.selection.training import Fit, fit_all
from cdlearn.selection.visibility import TrainingView, features_to_predict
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
    choose_anchors: Annotated[
        bool, Option("--choose-anchors", help="And do not draw them at random.")
    ] = False,
    model: Annotated[
        Path | None, Option(help="Where to save the first seed's model; the others go beside it.")
    ] = None,
    keep: Annotated[int, Option(help="How many seeds' models to save.")] = 0,
    progress: Annotated[
        Path | None, Option(help="A file that shows the curves while they grow.")
    ] = None,
) -> list[Path]:
    """Tune and train one method on every split of one data set, and store its predictions."""
    data = read_dataset(dataset)
    count: Anchors = "all" if anchors == "all" else int(anchors)
    spec = MethodSpec(json.loads(method), anchors=count, choose_anchors=choose_anchors)
    job = _Job(
        spec.with_data(data.scale, data.raw_columns),
        data,
        read_splits(splits_file),
        view,
        by_groups,
    )
    if model:
        _remove_earlier_models(model)
    if predictions:
        write_fits(
            [job.record_made_elsewhere(predictions, seed) for seed in range(len(job.splits))], out
        )
        return [out]
    records = []
    kept_models = []
    with showing_progress(progress) as traces, under_lightning():
        for seed, fit in enumerate(fit_all(job.spec, job.view, range(len(job.splits)), traces)):
            record = job.record_of(fit, seed)
            if model and seed < keep and job.keep(fit, seed, model_of_seed(model, seed)):
                kept_models.append(model_of_seed(model, seed))
                record = replace(record, model_sha256=sha256(kept_models[-1]))
            records.append(record)
            print(
                f"seed {seed}: {fit.seconds:.2f} s", fit.chosen or "", *record.remarks, flush=True
            )
        write_fits(records, out)
    return [out, *kept_models]


class _Job:
    """One method on the splits of one data set. A split's number is its seed."""

    def __init__(
        self, spec: MethodSpec, data: Dataset, splits: list[Split], view: str, by_groups: bool
    ) -> None:
        self.spec = spec
        self.data = data
        self.splits = splits
        self._training_view = partial(resolve_name(view), anchors=spec.anchors, by_groups=by_groups)
        self._taken = lru_cache(maxsize=1)(lambda seed: as_taken_by(spec, data, splits[seed]))
        self._sources = user_sources(*target_modules(spec.settings))
        self._provenance = (
            provenance()
            | project_commit(self._sources.values())
            | {"data_sha256": content_hash(data)}
        )

    def view(self, seed: int) -> TrainingView:
        """Return what the method may see of this split."""
        return self._training_view(self._taken(seed), self.splits[seed], seed)

    def record_made_elsewhere(self, folder: Path, seed: int) -> FitRecord:
        """Read the predictions that somebody made for this split."""
        path = folder / f"seed{seed}.csv"
        has_background = self.data.background is not None
        with collected(ProjectionWarning) as warned:
            prediction = read_predictions(
                path, len(self.splits[seed].test), self.data.D.shape[1], has_background
            )
        refuse_if_edited([path])
        return replace(
            self._record(seed, prediction, warned), settings={"predictions": str(folder.parent)}
        )

    def record_of(self, fit: Fit, seed: int) -> FitRecord:
        """Predict this split's test rows, and note how the fit went."""
        X = features_to_predict(self._taken(seed), self.splits[seed])
        has_background = self.data.background is not None
        with collected(ProjectionWarning) as warned:
            prediction = predict_outputs(fit.estimator, X, has_background)
        original = unwrapped(fit.estimator)
        used = self.spec.used(original, seed, fit.chosen)
        doubts = [
            f"Its class shows no sign of using the setting '{name}'." for name in used.swallowed
        ]
        return replace(
            self._record(seed, prediction, warned),
            interval=_background_interval(fit.estimator, X) if has_background else np.empty(0),
            loss_curve=np.asarray(getattr(original, "loss_curve_", []), dtype=float),
            seconds=fit.seconds,
            clock=fit.clock,
            tuning_seconds=fit.tuning_seconds,
            settings=used.values,
            tuned=[name for name in fit.chosen if name not in used.swallowed],
            reads_anchors=fit.estimator.abilities.takes_backgrounds,
            share_of_ones=getattr(original, "share_of_ones_", None),
            remarks=[*fit.remarks, *doubts, *warned],
            started=fit.trace.started,
            ended=fit.trace.ended,
            curves={
                name: thinned(curve, _STORED_POINTS) for name, curve in fit.trace.reported.items()
            },
        )

    def keep(self, fit: Fit, seed: int, path: Path) -> bool:
        """Save the fit as a model, and return whether its class allows that."""
        view = self.view(seed)
        link_to_table(fit.estimator, self.data, self.splits[seed].train, view)
        try:
            write_model(fit.estimator, origin_of(fit.estimator, view, seed), path)
        except InputError as error:
            print(f"The model is not kept. {error}")
            return False
        return True

    def _record(self, seed: int, prediction: Array, projection_warnings: list[str]) -> FitRecord:
        sources = self._sources if seed == 0 else {}
        return FitRecord(
            prediction=prediction,
            projection=" ".join(projection_warnings),
            anchors=str(self.spec.anchors),
            anchor_mean=self.view(seed).mean_background(),
            provenance=self._provenance,
            sources={name: decode_source(path.read_bytes()) for name, path in sources.items()},
        )


def _background_interval(estimator: Any, X: Array) -> Array:
    """Return the lower and the upper 90% limit for each row, or an empty array if there
    are none.
    """
    if estimator.abilities.gives_intervals:
        with suppress(InputError):  # it had too few anchors
            return unwrapped(estimator).predict_interval(X)
    return np.empty(0)


def _remove_earlier_models(first: Path) -> None:
    """Remove the models that an earlier job kept, which would pass for this one's."""
    for path in checksums.recorded(first.parent):
        if first_model(path) == first:
            checksums.forget(path)
