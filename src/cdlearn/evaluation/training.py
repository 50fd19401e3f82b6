"""Tune and fit a method on training views, and keep how that went."""

import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

from cdlearn._importing import locate
from cdlearn.errors import BackgroundWarning
from cdlearn.evaluation import adapter
from cdlearn.evaluation.curves import Trace
from cdlearn.evaluation.recipe import Recipe
from cdlearn.evaluation.tuning import tune
from cdlearn.evaluation.views import TrainingView
from cdlearn.methods._iterative import IterativeEstimator, warm_up_lightning
from cdlearn.methods._progress import listening
from cdlearn.methods._seeding import seeded
from cdlearn.methods.base import DistributionEstimator


@dataclass
class Fit:
    model: Any
    seconds: float
    chosen: dict[str, Any] = field(default_factory=dict)
    tuning_seconds: float = 0.0
    remarks: list[str] = field(default_factory=list)
    trace: Trace = field(default_factory=Trace)


def fit_all(
    recipe: Recipe, views: Callable[[int], TrainingView], seeds: Sequence[int], traces: dict[int, Trace] | None = None
) -> Iterator[Fit]:
    """One fit a seed, in order. Models that can train side by side do, and share the time equally.

    Each fit's trace is put in `traces` as it starts, for whoever follows the training.
    """
    traces = {} if traces is None else traces
    if recipe.grid or not hasattr(recipe.build(seeds[0]), "_fit_stack"):
        yield from (fit_one(recipe, views(seed), seed, traces.setdefault(seed, Trace())) for seed in seeds)
        return
    models = [recipe.build(seed) for seed in seeds]
    trace_of = {id(model): traces.setdefault(seed, Trace()) for seed, model in zip(seeds, models, strict=True)}
    with _observed() as observed, listening(lambda step, values, model: trace_of[id(model)].add(step, values)):
        models[0]._fit_stack(models, ((view.X, view.D) for view in map(views, seeds)))
    for trace in trace_of.values():
        trace.end()
    if not views(seeds[0]).has_background:
        observed.remarks = []
    for model in models:
        yield replace(observed, model=model, seconds=observed.seconds / len(models), trace=trace_of[id(model)])


def fit_one(recipe: Recipe, view: TrainingView, seed: int, trace: Trace | None = None) -> Fit:
    trace = trace or Trace()
    locate(recipe.settings({})["_target_"])  # if it loads PyTorch, that is then seeded too
    with _observed() as tuning, seeded(seed):
        chosen = tune(recipe, view, seed)
    with seeded(seed):
        model = trace.model = recipe.build(seed, chosen)
        if isinstance(model, IterativeEstimator):
            warm_up_lightning()
        # A foreign class may train several of our models, whose curves would be mixed up.
        is_ours = isinstance(model, DistributionEstimator)
        with _observed() as fit, listening((lambda step, values, _: trace.add(step, values)) if is_ours else None):
            adapter.fit(model, view)
    trace.end()
    remarks = fit.remarks if view.has_background else []
    return replace(fit, model=model, chosen=chosen, tuning_seconds=tuning.seconds, remarks=remarks, trace=trace)


@contextmanager
def _observed() -> Iterator[Fit]:
    """Time a block, and keep what it warns about the background. Other warnings pass through."""
    fit, start = Fit(None, 0.0), time.perf_counter()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", BackgroundWarning)
        yield fit
    fit.seconds = time.perf_counter() - start
    fit.remarks = sorted({str(w.message) for w in caught if w.category is BackgroundWarning})
    for warning in caught:
        if warning.category is not BackgroundWarning:
            warnings.warn_explicit(warning.message, warning.category, warning.filename, warning.lineno)
