"""Fit one method on a user's data, show whether it learned anything, and save it."""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from cdlearn.conf import find_method
from cdlearn.datasets.dataset import Dataset, filled_from
from cdlearn.datasets.description import agreement_in_words
from cdlearn.errors import BackgroundWarning, InputError, listing
from cdlearn.io.writing import TABLE_SUFFIXES, free_path
from cdlearn.methods.references import TrainMean
from cdlearn.model import validation_tables
from cdlearn.model.storage import SavedModel, check_storable, is_model_file
from cdlearn.model.validation import HeldOut
from cdlearn.model.waiting import waiting
from cdlearn.selection import calls
from cdlearn.selection.inputs import as_taken
from cdlearn.selection.specification import Recipe
from cdlearn.selection.splits import Split, holdout
from cdlearn.selection.training import fit_one
from cdlearn.selection.visibility import TrainingView, training_view

_LEAST_ROWS_TO_HOLD_OUT = 10


def free_paths(out: Path, report: Path | None, inputs: list[Path | None]) -> tuple[Path, Path | None]:
    """For the model and the report."""
    model = free_path(out, inputs, is_model_file, "model")
    if out.suffix.lower() in (*TABLE_SUFFIXES, ".html"):
        raise InputError(f"A model is not a '{out.suffix}' file. Name it {out.with_suffix('.cdl')}, for instance.")
    if report is None:
        return model, None
    from cdlearn.model.report_page import TITLE

    if report.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"The report is a web page. Name it {report.with_suffix('.html')}, for instance.")
    return model, free_path(
        report, [*inputs, out], lambda path: f"<title>{TITLE} ".encode() in path.read_bytes(), "report"
    )


def fit_and_save(
    data: Dataset,
    method_id: str,
    prior: float | None,
    seed: int,
    out: Path,
    report: Path | None = None,
    accelerator: str = "cpu",
) -> Iterator[str]:
    """Yields lines for the user as it goes."""
    method = find_method(method_id, accelerator)
    if method.predictions:
        raise InputError(f"'{method_id}' is a folder of predictions, so it cannot be fitted.")
    recipe = Recipe(
        {**method.settings_on("default"), **({} if prior is None else {"prior": prior})}, data.scale, data.raw_columns
    )
    recipe.check()
    check_storable(recipe.build(seed))
    data, split = _with_backgrounds(data), _held_out_split(data, seed)
    if split is None and report:
        raise InputError(f"A report needs {_LEAST_ROWS_TO_HOLD_OUT} rows or more, so that some can be held out.")
    size = f"{len(data.X)} rows, {data.X.shape[1]} features and {data.D.shape[1]} labels"
    yield f"{size} ({listing(data.label_names or ())})."
    yield from (f"Features: {column.in_words()}." for column in data.raw_columns)
    yield from (f"Note: {note}" for note in data.notes)
    yield from agreement_in_words(data.label_names, data.agreement)

    def taken(split: Split) -> Dataset:
        return as_taken(data, split, method.protocol.anchors if method.choose_anchors else None, recipe.reads_raw)

    def fitted(split: Split, doing: str) -> tuple[SavedModel, TrainingView, list[str]]:
        view = training_view(taken(split), split, seed, method.protocol.anchors, by_groups=True)
        with waiting(doing) as trace:
            fit = fit_one(recipe, view, seed, trace)
        return SavedModel.of(fit.model, data, split.train, view.mean_background()), view, fit.remarks

    check, findings = None, []
    if split is None:
        yield "There are too few rows to hold any out and check the model."
    else:
        model, view, _ = fitted(split, "Fit 1 of 2, to check the model")
        calls.fit(mean := TrainMean(), view)
        shown = as_taken(filled_from(data, split.train), split, None, recipe.reads_raw)
        check = HeldOut(shown, split, model, replace(model, estimator=mean))
        findings = [*_interval_warnings(check), validation_tables.verdict(check)]
        yield f"\n{validation_tables.metrics_table(check, method.title).text()}"
        yield validation_tables.label_table(check).text()
        yield from findings

    model, view, remarks = fitted(Split(np.arange(len(data.X)), np.empty(0, dtype=int)), "Fitting on all rows")
    model.write(out)
    reads_anchors, n_anchors = calls.reads_anchors(model.estimator), int((view.background < 1).sum())
    closing = [f"Warning: {remark}" for remark in remarks]
    closing.append(validation_tables.background_level(model, data, n_anchors, reads_anchors))
    yield from closing
    seen = view.with_blank_rows() if reads_anchors else view
    anchors = f" {(~np.isnan(seen.background)).sum()} of them anchors," if reads_anchors else ""
    yield f"Fitted {method.title} on {len(seen.X)} rows,{anchors} and saved it as {out}."
    if report and check:
        from cdlearn.model.report_page import write_model_report

        about = (
            f"The data has {size}. All figures come from a model that was trained on {len(check.split.train)} of the "
            f"rows{'' if data.groups is None else ', with whole groups held out'}. The saved one is trained on all."
        )
        with waiting("Writing the report"):
            write_model_report(report, check, method.title, [*findings, *closing], about)
        yield f"Open {report}."


def _with_backgrounds(data: Dataset) -> Dataset:
    """NaN where it is unknown, and 1 for all-zero rows."""
    background = np.full(len(data.X), np.nan) if data.background is None else data.background
    if data.blank is not None and data.blank.all():
        raise InputError("Every row is zero, so there is no distribution to learn.")
    return replace(data, background=background if data.blank is None else np.where(data.blank, 1, background))


def _held_out_split(data: Dataset, seed: int) -> Split | None:
    if len(data.X) < _LEAST_ROWS_TO_HOLD_OUT:
        return None
    groups = data.groups if data.groups is not None and len(np.unique(data.groups)) > 1 else None
    split = holdout(len(data.X), seed, groups=groups) if data.test_rows is None else Split.from_mask(data.test_rows)
    has_distributions = all(len(rows) and (data.blank is None or not data.blank[rows].all()) for rows in split)
    return split if has_distributions else None


def _interval_warnings(check: HeldOut) -> list[str]:
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", BackgroundWarning)
        check.coverage()
    return [f"Warning: {warning.message}" for warning in caught]
