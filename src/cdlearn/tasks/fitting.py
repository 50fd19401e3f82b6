"""Fit one method on a user's data, show whether it learned anything, and save it."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cdlearn._types import Array
from cdlearn.datasets.dataset import Dataset
from cdlearn.errors import InputError, listing
from cdlearn.evaluation.protocol import TrainingView, training_view, truth
from cdlearn.evaluation.scoring import score
from cdlearn.evaluation.splits import Split, holdout
from cdlearn.evaluation.training import fit_one
from cdlearn.methods.references import TrainMean, mean_background
from cdlearn.metrics import DISTRIBUTION_METRICS, HIGHER_IS_BETTER, kl
from cdlearn.pipeline.building import Recipe
from cdlearn.pipeline.config import load_config
from cdlearn.pipeline.plan import method_settings
from cdlearn.reporting.names import metric_title
from cdlearn.reporting.table import Table, number
from cdlearn.storage import check_storable, save_model
from cdlearn.tasks.predicting import concentration

_LEAST_ROWS_TO_HOLD_OUT = 10


def fit_and_save(data: Dataset, method: str, prior: float | None, seed: int, out: Path) -> Iterator[str]:
    """Yields lines for the user as it goes."""
    if not method.replace("_", "").replace("-", "").isalnum():
        raise InputError(f"'{method}' is not the id of a method.")
    entry = load_config(["experiment=demo", f"methods=[{method}]", "references=[]", "anchor_curve.datasets=[]"])[
        "method"
    ][method]
    if "predictions" in entry:
        raise InputError(f"'{method}' is a folder of predictions, so it cannot be fitted.")
    recipe = Recipe(method_settings(entry, "default") | ({} if prior is None else {"prior": prior}), data.scale)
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

    def fitted(split: Split) -> tuple[Any, TrainingView, list[str]]:
        view = training_view(data, split, seed, entry.get("anchors", "all"), by_groups=True)
        fit = fit_one(recipe.build, recipe.grid, view, seed)
        if not hasattr(fit.model, "predict_concentration"):
            fit.model.mean_background_ = mean_background(view.background, view.D.shape[1])
        return fit.model, view, fit.remarks

    if len(data.X) < _LEAST_ROWS_TO_HOLD_OUT:
        yield f"With fewer than {_LEAST_ROWS_TO_HOLD_OUT} rows, none can be held out to check the model."
    else:
        groups = data.groups if data.groups is not None and len(np.unique(data.groups)) > 1 else None
        split = holdout(len(data.X), seed, groups=groups) if data.test_rows is None else Split.from_mask(data.test_rows)
        model, view, _ = fitted(split)
        mean = TrainMean().fit(view.X, view.D, view.background)
        yield from _held_out_report(data, split.test, entry["title"], (model, mean))

    model, view, remarks = fitted(Split(np.arange(len(data.X)), np.empty(0, dtype=int)))
    model.label_names_, model.feature_names_in_ = (
        list(data.label_names or ()),
        np.array(data.feature_names, dtype=object),
    )
    model.id_column_ = data.id_column
    save_model(model, out)
    yield from (f"Warning: {remark}" for remark in remarks)
    yield (
        f"Fitted {entry['title']} on {len(view.X)} rows, {(~np.isnan(view.background)).sum()} of them anchors, "
        f"and saved it as {out}."
    )


def _held_out_report(data: Dataset, test: Array, title: str, models: tuple[Any, TrainMean]) -> Iterator[str]:
    true = truth(data)
    anchors = test[~np.isnan(true[test, -1])]
    if len(anchors) == len(test):
        what, target = "labels and background", true[test]
        predictions = [concentration(model, data.X[test]) for model in models]
        scores = [score(target, prediction) for prediction in predictions]
    else:
        rows = test if data.blank is None else test[~data.blank[test]]
        what, target = "label distributions", data.D[rows]
        predictions = [model.predict(data.X[rows]) for model in models]
        scores = [{name: metric(target, P) for name, metric in DISTRIBUTION_METRICS.items()} for P in predictions]
        if len(anchors):
            what += f"; the background on {len(anchors)} anchors"
            for found, model in zip(scores, models, strict=True):
                found["background_mae"] = score(true[anchors], concentration(model, data.X[anchors]))["background_mae"]
    lines = [
        [metric_title(metric) + " (higher is better)" * HIGHER_IS_BETTER[metric], *(number(s[metric]) for s in scores)]
        for metric in scores[0]
    ]
    heading = f"\nScores on {len(target)} held-out rows ({what})"
    yield Table("", heading, "", pd.DataFrame(), ["Metric", title, "Training mean"], lines).text()
    gains = np.array(
        [kl(row, constant) - kl(row, ours) for row, ours, constant in zip(target, *predictions, strict=True)]
    )
    if gains.mean() > 2 * gains.std() / np.sqrt(len(gains)) + 1e-12:
        yield f"Its KL is {gains.mean() / scores[1]['kl']:.1%} below the training mean's."
    else:
        yield "Warning: within chance, it does no better than the training mean. It may have learned nothing."
