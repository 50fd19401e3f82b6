"""Fit one method on a data set, and find out whether it learned anything."""

import warnings
from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from cdlearn import conf
from cdlearn._utils.spelling import option
from cdlearn.datasets.dataset import Dataset, blank_marks, filled_from, known_backgrounds
from cdlearn.datasets.description import introduction
from cdlearn.errors import BackgroundWarning, InputError
from cdlearn.features.schema import FeatureSchema
from cdlearn.methods.base import label_schema_of, remember_table
from cdlearn.methods.references import TrainMean
from cdlearn.model import validation_tables
from cdlearn.model.card import WARNING
from cdlearn.model.fitted import Model
from cdlearn.model.linking import link_to_table, origin_of
from cdlearn.model.validation import Validation
from cdlearn.model.waiting import waiting
from cdlearn.selection.inputs import as_taken_by, use_raw_inputs
from cdlearn.selection.observing import collected
from cdlearn.selection.specification import MethodSpec
from cdlearn.selection.splits import Split, validation_split
from cdlearn.selection.training import fit_one
from cdlearn.selection.visibility import TrainingView, training_view

_LEAST_ROWS_TO_HOLD_OUT = 10


def fit(
    data: Dataset,
    method: str | Mapping[str, Any] | Any = "anchored_all",
    seed: int = 0,
    *,
    prior: float | None = None,
    accelerator: str = "cpu",
    verbose: bool = False,
) -> Model:
    """Check a method on held-out rows, and then fit it on all rows, as `cdlearn fit` does.

    A fifth of the rows, or of the groups, is held out, unless the file came with a split of its
    own. Any search for settings sees the training rows only.

    Parameters
    ----------
    data : Dataset
        From `datasets.read`, `datasets.load` or `datasets.from_ratings`.
    method : str, mapping or estimator, default="anchored_all"
        The id of a file in conf/method, or what such a file would hold, or any object with `fit`
        and `predict`. An object is copied, and the copy gets the seed and the data's scale where it
        has none of its own.
    seed : int, default=0
        It decides the held-out rows and all that the method draws. It lies between 0 and 2**32 - 1.
    prior : float or None, default=None
        The mean background, for data with no anchors.
    accelerator : {"cpu", "gpu", "auto"}, default="cpu"
        Where a method that is given by its id or as a mapping trains.
    verbose : bool, default=False
        Whether to print the scores and the progress. Otherwise only doubts are raised, as warnings.

    Returns
    -------
    Model
        Fitted on all rows. Its `validation` has the held-out scores and predictions.

    Examples
    --------
    >>> import cdlearn
    >>> data = cdlearn.datasets.load("synthetic_faces")
    >>> model = cdlearn.fit(data, method=cdlearn.SABFGS(ridge=1.0))
    >>> scores = model.validation.scores.set_index("label")
    >>> bool(scores.at["label1", "error"] < scores.at["label1", "training_mean_error"])
    True
    >>> model.predict(data.X[:3], units="ratings").shape
    (3, 6)
    """
    if not isinstance(data, Dataset):
        raise InputError(
            f"data must be a Dataset, as from cdlearn.datasets.read; got a {type(data).__name__}."
        )
    if not (isinstance(seed, Integral) and 0 <= seed < 2**32):
        raise InputError(
            f"{option('seed')} must be a whole number from 0 to {2**32 - 1}; got {seed!r}."
        )
    if blank_marks(data).all():
        raise InputError("Every row is zero, so there is no distribution to learn.")
    spec = specify(method, prior, accelerator).with_data(data.scale, data.raw_columns)
    spec.check()
    data = replace(data, background=known_backgrounds(data))
    fitter = _Fitter(spec, data, int(seed), verbose)
    fitter.say(*introduction(data))

    split = _held_out_split(data, fitter.seed)
    if split is None:
        validation = None
        findings = ["There are too few rows to hold any out and check the model."]
    else:
        validation = fitter.validate(split)
        findings = [*_interval_warnings(validation), validation_tables.verdict(validation)]
        fitter.say("", validation_tables.metrics_table(validation, spec.title).text())
        fitter.say(validation_tables.label_table(validation).text())
    fitter.say(*findings)

    every_row = Split(train=np.arange(len(data.X)), test=np.empty(0, dtype=int))
    final = fitter.fit(every_row, "Fitting on all rows")
    closing = [WARNING + remark for remark in final.remarks]
    closing.append(
        validation_tables.background_level(
            final.estimator, data, int((final.view.background < 1).sum())
        )
    )
    fitter.say(*closing)
    findings += closing
    if not verbose:
        for finding in findings:
            if finding.startswith(WARNING):
                warnings.warn(finding.removeprefix(WARNING), stacklevel=2)
    origin = origin_of(final.estimator, final.view, fitter.seed, spec.title)
    return Model(final.estimator, replace(origin, findings=findings), validation)


def specify(method: Any, prior: float | None = None, accelerator: str = "cpu") -> MethodSpec:
    """Return the specification of a method that is given in any of the ways that `fit` accepts."""
    if isinstance(method, MethodSpec):
        spec = method
    elif isinstance(method, str | Mapping):
        entry = conf.lone_method_entry(method, accelerator)
        if "predictions" in entry:
            raise InputError(
                f"'{entry['title']}' is a folder of predictions, so it cannot be fitted."
            )
        spec = MethodSpec.from_entry(entry).on_dataset("default")
        spec.refuse_clashes(method if isinstance(method, str) else "method")
    else:
        spec = MethodSpec.from_estimator(method)
    if prior is None:
        return spec
    return replace(spec, settings={**spec.settings, "prior": prior})


class _Fitted(NamedTuple):
    """An estimator, with what it was shown and what it warned of."""

    estimator: Any
    view: TrainingView
    remarks: list[str]


@dataclass(frozen=True)
class _Fitter:
    """Fits one method on parts of one data set."""

    spec: MethodSpec
    data: Dataset
    seed: int
    verbose: bool

    def say(self, *lines: str) -> None:
        if self.verbose:
            print(*lines, sep="\n", flush=True)

    def fit(self, split: Split, doing: str) -> _Fitted:
        taken = as_taken_by(self.spec, self.data, split)
        view = training_view(taken, split, self.seed, self.spec.anchors, by_groups=True)
        with waiting(doing) if self.verbose else nullcontext() as trace:
            fit = fit_one(self.spec, view, self.seed, trace)
        link_to_table(fit.estimator, self.data, split.train, view)
        return _Fitted(fit.estimator, view, fit.remarks)

    def validate(self, split: Split) -> Validation:
        fitted = self.fit(split, "Fit 1 of 2, to check the model")
        shown = filled_from(self.data, split.train)
        if self.spec.abilities.takes_raw_inputs:
            shown = use_raw_inputs(shown, split)
        return Validation(shown, split, fitted.estimator, _training_mean(fitted))


def _training_mean(fitted: _Fitted) -> TrainMean:
    """Return the baseline that sees the same labels and anchors, and no features."""
    view = fitted.view.with_blank_rows()
    baseline = TrainMean().fit(np.zeros((len(view.D), 1)), view.D, view.background)
    remember_table(baseline, FeatureSchema(), label_schema_of(fitted.estimator))
    return baseline


def _held_out_split(data: Dataset, seed: int) -> Split | None:
    """Return None if there are too few rows, or if one side would have only all-zero rows."""
    if len(data.X) < _LEAST_ROWS_TO_HOLD_OUT:
        return None
    if data.test_rows is not None:
        split = Split.from_mask(data.test_rows)
    else:
        split = validation_split(len(data.X), seed, data.groups)
    is_blank = blank_marks(data)
    return None if any(is_blank[rows].all() for rows in split) else split


def _interval_warnings(validation: Validation) -> list[str]:
    with collected(BackgroundWarning) as warned:
        validation.coverage()
    return [WARNING + message for message in warned]
