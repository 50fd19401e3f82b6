"""Tune and fit a method on training views, and keep how that went."""

import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from cdlearn._utils.arrays import Array, Scale, normalise
from cdlearn._utils.splitting import Split
from cdlearn.datasets.dataset import (
    Dataset,
    blank_marks,
    feature_schema,
    filled_from,
    labels_filled_from,
    raw_inputs,
)
from cdlearn.errors import BackgroundWarning, InputError
from cdlearn.methods._context import Checkpoints, listening, seeded
from cdlearn.methods.abilities import Estimator
from cdlearn.methods.adapters.foreign import adapted, fit_together
from cdlearn.methods.anchored.suggestion import choose_anchors
from cdlearn.methods.base import DistributionEstimator
from cdlearn.methods.iterative import uses_lightning, warm_up_lightning
from cdlearn.notes import Note
from cdlearn.training.observing import Trace, collected, timed
from cdlearn.training.specification import Anchors, MethodSpec
from cdlearn.training.tuning import fit_on, tune
from cdlearn.training.views import TrainingView

# A data set as one method takes it, where that is not simply features with random anchors.


def as_taken_by(spec: MethodSpec, data: Dataset, split: Split) -> Dataset:
    """Return the data set in the form that this method is given."""
    if spec.choose_anchors:
        data = hide_unchosen_anchors(data, split, spec.anchors)
    if spec.abilities.takes_raw_inputs:
        data = use_raw_inputs(data, split)
    return data


def hide_unchosen_anchors(data: Dataset, split: Split, count: Anchors) -> Dataset:
    """Hide the background of all training rows but those that `suggest_anchors` picks."""
    if count == "all" or data.background is None:
        return data
    rows = split.train
    data = labels_filled_from(data, rows)
    background = np.array(data.background)
    is_blank = blank_marks(data)[rows]
    available = ~np.isnan(background[rows]) & ~is_blank
    X = filled_from(data, rows).X[rows]
    known = np.where(is_blank, 1, np.nan)
    shares, scale = shares_to_choose_by(data)
    chosen = choose_anchors(X, shares[rows], known, available, min(count, available.sum()), scale)
    background[np.setdiff1d(rows[~is_blank], rows[chosen])] = np.nan
    return replace(data, background=background)


def shares_to_choose_by(data: Dataset) -> tuple[Array, Scale | None]:
    """Return the shares by which items are chosen to be rated, and the scale that bounds them."""
    if data.votes is None:
        return data.D, data.scale
    # One more vote, spread evenly, keeps an item with few from looking like an extreme one.
    are_counts = not (data.votes % 1).any()
    return normalise(data.votes + are_counts / data.votes.shape[1])[0], None


def use_raw_inputs(data: Dataset, split: Split) -> Dataset:
    """X has the texts or pictures themselves, in place of their features."""
    if data.raw is None or len(data.raw_columns) != 1:
        raise InputError(
            "This method reads the items themselves, so it needs exactly one column of texts or "
            "of pictures."
        )
    names = replace(feature_schema(data), categories={}).input_names
    X = raw_inputs(filled_from(data, split.train))
    return replace(data, X=X, feature_names=tuple(names), gaps=None)


@dataclass
class Fit:
    """A fitted estimator, and what fitting it took."""

    estimator: Estimator  # adapted, so `unwrapped` gives a foreign object back
    seconds: float
    clock: str  # cpu or wall
    chosen: dict[str, Any]  # by tuning
    tuning_seconds: float
    remarks: list[Note]  # its warnings about the background
    trace: Trace


def fit_all(
    spec: MethodSpec,
    views: Callable[[int], TrainingView],
    seeds: Sequence[int],
    traces: dict[int, Trace] | None = None,
    checkpoints: Callable[[int], Checkpoints | None] = lambda seed: None,
) -> Iterator[Fit]:
    """Yield one fit for each seed, in order.

    Estimators that can train side by side do, and share the time equally.

    Each fit's trace is put in `traces` as it starts, for whoever follows the training.
    """
    if traces is None:
        traces = {}
    if not seeds or spec.grid or not spec.abilities.stacks:
        for seed in seeds:
            trace = traces.setdefault(seed, Trace())
            yield fit_one(spec, views(seed), seed, trace, checkpoints(seed))
        return
    if uses_lightning.get():
        warm_up_lightning()
    estimators = [spec.build(seed) for seed in seeds]
    trace_of = {
        id(one): traces.setdefault(seed, Trace())
        for seed, one in zip(seeds, estimators, strict=True)
    }

    def listener(step: int, values: Mapping[str, float], estimator: object) -> None:
        trace_of[id(estimator)].add(step, values)

    with timed() as timing, collected(BackgroundWarning) as warned, listening(listener):
        fit_together(estimators, ((view.X, view.D) for view in map(views, seeds)))
    for trace in trace_of.values():
        trace.end()
    for estimator in estimators:
        yield Fit(
            estimator,
            seconds=timing.seconds / len(estimators),
            clock=timing.clock,
            chosen={},
            tuning_seconds=0.0,
            remarks=warned if views(seeds[0]).has_background else [],
            trace=trace_of[id(estimator)],
        )


def fit_one(
    spec: MethodSpec,
    view: TrainingView,
    seed: int,
    trace: Trace | None = None,
    checkpoints: Checkpoints | None = None,
) -> Fit:
    """Tune the method on the view, and then fit it on all of the view's rows."""
    trace = trace or Trace()
    # Asking imports the class. If that loads PyTorch, `seeded` then seeds it too.
    runs_in_rounds = spec.abilities.resumes
    with timed() as tuning, collected(BackgroundWarning), seeded(seed), warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        chosen = tune(spec, view, seed, trace, checkpoints)
    final = checkpoints and checkpoints.of(chosen, is_final=True)
    if runs_in_rounds and uses_lightning.get():
        warm_up_lightning()

    def listener(step: int, values: Mapping[str, float], estimator: object) -> None:
        trace.add(step, values)

    with seeded(seed):
        trace.estimator = spec.build(seed, chosen)
        estimator = adapted(trace.estimator, to_recover=view.is_logical)
        # A foreign class may train several of our estimators, whose curves would be mixed up.
        is_ours = isinstance(trace.estimator, DistributionEstimator)
        with (
            timed() as timing,
            collected(BackgroundWarning) as warned,
            listening(listener if is_ours else None),
        ):
            if any(name.endswith("max_iter") for name in chosen):  # then it stops early by choice
                warnings.simplefilter("ignore", ConvergenceWarning)
            fit_on(estimator, view, final)
    trace.end()
    remarks = warned if view.has_background else []
    seconds = timing.seconds + (final.seconds_before if final else 0)
    return Fit(estimator, seconds, timing.clock, chosen, tuning.seconds, remarks, trace)
