"""Tune and fit a method on training views, and keep how that went."""

import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from sklearn.exceptions import ConvergenceWarning

from cdlearn._utils.progress import listening
from cdlearn._utils.seeding import seeded
from cdlearn.errors import BackgroundWarning
from cdlearn.methods.base import DistributionEstimator
from cdlearn.methods.foreign import adapted, fit_together
from cdlearn.methods.iterative import uses_lightning, warm_up_lightning
from cdlearn.notes import Note
from cdlearn.selection.calls import fit_on
from cdlearn.selection.observing import Trace, collected, timed
from cdlearn.selection.specification import MethodSpec
from cdlearn.selection.tuning import tune
from cdlearn.selection.visibility import TrainingView


@dataclass
class Fit:
    """A fitted estimator, and what fitting it took."""

    estimator: Any  # adapted, so `unwrapped` gives a foreign object back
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
) -> Iterator[Fit]:
    """Yield one fit for each seed, in order. Estimators that can train side by side do, and share
    the time equally.

    Each fit's trace is put in `traces` as it starts, for whoever follows the training.
    """
    if traces is None:
        traces = {}
    if not seeds or spec.grid or not spec.abilities.stacks:
        for seed in seeds:
            yield fit_one(spec, views(seed), seed, traces.setdefault(seed, Trace()))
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


def fit_one(spec: MethodSpec, view: TrainingView, seed: int, trace: Trace | None = None) -> Fit:
    """Tune the method on the view, and then fit it on all of the view's rows."""
    trace = trace or Trace()
    # Asking imports the class. If that loads PyTorch, `seeded` then seeds it too.
    runs_in_rounds = spec.abilities.resumes
    with timed() as tuning, collected(BackgroundWarning), seeded(seed), warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        chosen = tune(spec, view, seed, trace)
    if runs_in_rounds and uses_lightning.get():
        warm_up_lightning()

    def listener(step: int, values: Mapping[str, float], estimator: object) -> None:
        trace.add(step, values)

    with seeded(seed):
        trace.estimator = spec.build(seed, chosen)
        estimator = adapted(trace.estimator)
        # A foreign class may train several of our estimators, whose curves would be mixed up.
        is_ours = isinstance(trace.estimator, DistributionEstimator)
        with (
            timed() as timing,
            collected(BackgroundWarning) as warned,
            listening(listener if is_ours else None),
        ):
            if any(name.endswith("max_iter") for name in chosen):  # then it stops early by choice
                warnings.simplefilter("ignore", ConvergenceWarning)
            fit_on(estimator, view)
    trace.end()
    remarks = warned if view.has_background else []
    return Fit(estimator, timing.seconds, timing.clock, chosen, tuning.seconds, remarks, trace)
