"""Fit one method on a user's data, show whether it learned anything, and save it."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from cdlearn._concentration import mean_background
from cdlearn._types import Array
from cdlearn.datasets.dataset import Dataset
from cdlearn.errors import InputError, listing
from cdlearn.evaluation.recipe import Recipe
from cdlearn.evaluation.scoring import score
from cdlearn.evaluation.splits import Split, holdout
from cdlearn.evaluation.training import fit_one
from cdlearn.evaluation.views import TrainingView, training_view, truth
from cdlearn.experiment.entries import find_method
from cdlearn.methods.references import TrainMean
from cdlearn.metrics import DISTRIBUTION_METRICS, METRICS, background_mae, kl
from cdlearn.reporting.table import Table, number
from cdlearn.storage import SavedModel, check_storable

_LEAST_ROWS_TO_HOLD_OUT = 10


def fit_and_save(data: Dataset, method_id: str, prior: float | None, seed: int, out: Path) -> Iterator[str]:
    """Yields lines for the user as it goes."""
    method = find_method(method_id)
    if method.predictions:
        raise InputError(f"'{method_id}' is a folder of predictions, so it cannot be fitted.")
    recipe = Recipe({**method.settings_on("default"), **({} if prior is None else {"prior": prior})}, data.scale)
    recipe.check()
    check_storable(type(recipe.build(seed)))
    if data.blank is not None and data.blank.all():
        raise InputError("Every row is zero, so there is no distribution to learn.")
    if data.background is None:
        data = replace(data, background=np.full(len(data.X), np.nan))
    yield (
        f"{len(data.X)} rows, {data.X.shape[1]} features and {data.D.shape[1]} labels "
        f"({listing(data.label_names or ())})."
    )
    yield from (f"Note: {note}" for note in data.notes)

    def fitted(split: Split) -> tuple[SavedModel, TrainingView, list[str]]:
        view = training_view(data, split, seed, method.protocol.anchors, by_groups=True)
        fit = fit_one(recipe, view, seed)
        background = mean_background(view.background, view.D.shape[1])
        model = SavedModel(fit.model, data.feature_names or (), data.label_names or (), data.id_column, background)
        return model, view, fit.remarks

    if len(data.X) < _LEAST_ROWS_TO_HOLD_OUT:
        yield f"With fewer than {_LEAST_ROWS_TO_HOLD_OUT} rows, none can be held out to check the model."
    else:
        groups = data.groups if data.groups is not None and len(np.unique(data.groups)) > 1 else None
        split = holdout(len(data.X), seed, groups=groups) if data.test_rows is None else Split.from_mask(data.test_rows)
        model, view, _ = fitted(split)
        mean = SavedModel(TrainMean().fit(view.X, view.D, view.background))
        yield from _held_out_report(data, split.test, method.title, (model, mean))

    model, view, remarks = fitted(Split(np.arange(len(data.X)), np.empty(0, dtype=int)))
    model.write(out)
    yield from (f"Warning: {remark}" for remark in remarks)
    yield (
        f"Fitted {method.title} on {len(view.X)} rows, {(~np.isnan(view.background)).sum()} of them anchors, "
        f"and saved it as {out}."
    )


def _held_out_report(data: Dataset, test: Array, title: str, models: tuple[SavedModel, SavedModel]) -> Iterator[str]:
    true = truth(data)
    anchors = test[~np.isnan(true[test, -1])]
    if len(anchors) == len(test):
        what, target = "labels and background", true[test]
        predictions = [model.concentration(data.X[test]) for model in models]
        scores = [score(target, prediction) for prediction in predictions]
    else:
        rows = test if data.blank is None else test[~data.blank[test]]
        what, target = "label distributions", data.D[rows]
        predictions = [model.estimator.predict(data.X[rows]) for model in models]
        scores = [score(target, prediction, DISTRIBUTION_METRICS) for prediction in predictions]
        if len(anchors):
            what += f"; the background on {len(anchors)} anchors"
            for found, model in zip(scores, models, strict=True):
                found["background_mae"] = background_mae(true[anchors], model.concentration(data.X[anchors]))
    lines = []
    for name in scores[0]:
        hint = " (higher is better)" if METRICS[name].higher_is_better else ""
        lines.append([METRICS[name].title + hint, *(number(side[name]) for side in scores)])
    heading = f"\nScores on {len(target)} held-out rows ({what})"
    yield Table(heading, "", pd.DataFrame(), ["Metric", title, "Training mean"], lines).text()
    gains = np.array(
        [kl(row, constant) - kl(row, ours) for row, ours, constant in zip(target, *predictions, strict=True)]
    )
    if gains.mean() > 2 * gains.std() / np.sqrt(len(gains)) + 1e-12:
        yield f"Its KL is {gains.mean() / scores[1]['kl']:.1%} below the training mean's."
    else:
        yield "Warning: within chance, it does no better than the training mean. It may have learned nothing."
