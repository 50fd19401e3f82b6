"""One method on the splits of one data set: what it sees, and what is kept of each fit."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache, partial
from importlib.util import decode_source
from pathlib import Path

import numpy as np

from cdlearn._utils.arrays import Array, smoothed_mean
from cdlearn._utils.splitting import Split
from cdlearn.benchmark.code_digest import target_modules, user_sources
from cdlearn.benchmark.imports import refuse_if_edited
from cdlearn.datasets.dataset import Dataset, content_hash, n_with_units
from cdlearn.errors import InputError, ProjectionWarning
from cdlearn.experiment.records import FitRecord, graphics_card, project_commit, provenance
from cdlearn.methods.abilities import Estimator
from cdlearn.methods.adapters.foreign import projected, unwrapped
from cdlearn.methods.adapters.network import Network
from cdlearn.model.predictor import Predictor
from cdlearn.model.storage import Origin, model_output, write_model
from cdlearn.notes import Note
from cdlearn.training.fitting import Fit, as_taken_by
from cdlearn.training.observing import collected, thinned
from cdlearn.training.specification import MethodSpec
from cdlearn.training.tuning import predict_outputs
from cdlearn.training.views import Damage, TrainingView, features_to_predict

_STORED_POINTS = 1000
_NO_DAMAGE = Damage()


class MethodOnSplits:
    """One method on the splits of one data set. A split's number is its seed."""

    def __init__(
        self,
        spec: MethodSpec,
        data: Dataset,
        splits: list[Split],
        view: Callable[..., TrainingView],
        by_groups: bool,
        damage: Damage = _NO_DAMAGE,
    ) -> None:
        # Damaged degrees need not fit the rating scale.
        scale = None if damage.changes_labels else data.scale
        # A benchmark's numeric features stay as they were published.
        n_measures = n_with_units(data) if data.raw_columns else 0
        self.spec = spec.with_data(scale, data.raw_columns, n_measures)
        self.data = data
        self.splits = [damage.thinned(split, seed) for seed, split in enumerate(splits)]
        self._damage = damage
        self._training_view = partial(view, anchors=spec.anchors, by_groups=by_groups)
        self._taken = lru_cache(maxsize=1)(
            lambda seed: as_taken_by(self.spec, data, self.splits[seed])
        )
        self._sources = user_sources(*target_modules(spec.settings))
        self._provenance = (
            provenance()
            | project_commit(self._sources.values())
            | {"data_sha256": content_hash(data)}
        )

    def view(self, seed: int) -> TrainingView:
        """Return what the method may see of this split."""
        clean = self._training_view(self._taken(seed), self.splits[seed], seed)
        return self._damage.applied_to(clean, seed)

    def record_made_elsewhere(self, folder: Path, seed: int) -> FitRecord:
        """Read the predictions that somebody made for this split."""
        path = folder / f"seed{seed}.csv"
        has_background = self.data.background is not None
        with collected(ProjectionWarning) as warned:
            mean = smoothed_mean(self.view(seed).D)
            prediction = read_predictions(path, len(self.splits[seed].test), mean, has_background)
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
        return replace(
            self._record(seed, prediction, warned),
            interval=_background_interval(fit.estimator, X) if has_background else np.empty(0),
            loss_curve=np.asarray(getattr(original, "loss_curve_", []), dtype=float),
            seconds=fit.seconds,
            clock=fit.clock,
            tuning_seconds=fit.tuning_seconds,
            settings=self.spec.used(original, seed, fit.chosen),
            tuned=list(fit.chosen),
            summary=original.summary_ if isinstance(original, Network) else "",
            reads_anchors=fit.estimator.abilities.takes_backgrounds,
            share_of_ones=getattr(original, "share_of_ones_", None),
            remarks=[*fit.remarks, *warned],
            trials=list(fit.trace.trials),
            started=fit.trace.started,
            ended=fit.trace.ended,
            curves={
                name: thinned(curve, _STORED_POINTS) for name, curve in fit.trace.reported.items()
            },
        )

    def keep(self, fit: Fit, seed: int, path: Path) -> bool:
        """Save the fit as a model, and return whether its class allows that."""
        view = self.view(seed)
        predictor = Predictor.on_table(fit.estimator, self.data, self.splits[seed].train, view)
        try:
            write_model(
                predictor, Origin.of(fit.estimator, view, seed), model_output(path, force=True)
            )
        except InputError as error:
            print(f"The model is not kept. {error}")
            return False
        return True

    def _record(self, seed: int, prediction: Array, projection_warnings: list[Note]) -> FitRecord:
        sources = self._sources if seed == 0 else {}
        return FitRecord(
            prediction=prediction,
            projection=" ".join(projection_warnings),
            anchors=str(self.spec.anchors),
            anchor_mean=self.view(seed).mean_background(),
            provenance=self._provenance | graphics_card(),
            sources={name: decode_source(path.read_bytes()) for name, path in sources.items()},
        )


def _background_interval(estimator: Estimator, X: Array) -> Array:
    """Return each row's lower and upper 90% limit, or an empty array if there are none."""
    if estimator.abilities.gives_intervals:
        with suppress(InputError):  # it had too few anchors
            return unwrapped(estimator).predict_interval(X)
    return np.empty(0)


def read_predictions(
    path: Path, n_rows: int, training_mean: Array, wants_background: bool = True
) -> Array:
    """Read plain numbers under an optional header, as MATLAB and NumPy write them."""
    n_labels = len(training_mean)
    try:
        lines = path.read_text(encoding="utf-8-sig").strip().splitlines()
        has_header = len(lines) == n_rows + 1 and re.search(
            r"[a-df-z]|^0,1(,\d+)*$", lines[0], re.IGNORECASE
        )
        values = np.loadtxt(
            [line.replace(",", " ") for line in (lines[1:] if has_header else lines)], ndmin=2
        )
    except ValueError as error:
        raise InputError(f"{path} must hold numbers separated by commas: {error}") from None
    if values.shape not in ((n_rows, n_labels), (n_rows, n_labels + wants_background)):
        raise InputError(
            f"{path} has {values.shape[0]} rows and {values.shape[1]} columns, but the split has "
            f"{n_rows} test rows and {n_labels} "
            f"labels{' (a further column may hold the background)' if wants_background else ''}."
        )
    if not np.isfinite(values).all():
        raise InputError(f"{path} holds NaN or infinity.")
    return projected(values, training_mean)
