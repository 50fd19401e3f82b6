"""Tune and fit a method on training views, and keep how that went."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from cdlearn._utils.importing import locate
from cdlearn._utils.progress import listening
from cdlearn._utils.seeding import seeded
from cdlearn.errors import BackgroundWarning
from cdlearn.methods.base import DistributionEstimator
from cdlearn.methods.foreign import can_stack, fit_together
from cdlearn.methods.iterative import IterativeEstimator, uses_lightning, warm_up_lightning
from cdlearn.selection import calls
from cdlearn.selection.observing import Trace, collected, timed
from cdlearn.selection.specification import Recipe
from cdlearn.selection.tuning import tune
from cdlearn.selection.visibility import TrainingView


@dataclass
class Fit:
    model: Any
    seconds: float
    clock: str
    chosen: dict[str, Any]
    tuning_seconds: float
    remarks: list[str]
    trace: Trace


def fit_all(
    recipe: Recipe, views: Callable[[int], TrainingView], seeds: Sequence[int], traces: dict[int, Trace] | None = None
) -> Iterator[Fit]:
    """One fit a seed, in order. Models that can train side by side do, and share the time equally.

    Each fit's trace is put in `traces` as it starts, for whoever follows the training.
    """
    traces = {} if traces is None else traces
    if recipe.grid or not can_stack(recipe.build(seeds[0])):
        yield from (fit_one(recipe, views(seed), seed, traces.setdefault(seed, Trace())) for seed in seeds)
        return
    models = [recipe.build(seed) for seed in seeds]
    trace_of = {id(model): traces.setdefault(seed, Trace()) for seed, model in zip(seeds, models, strict=True)}
    with (
        timed() as timing,
        collected(BackgroundWarning) as warned,
        listening(lambda step, values, model: trace_of[id(model)].add(step, values)),
    ):
        fit_together(models, ((view.X, view.D) for view in map(views, seeds)))
    for trace in trace_of.values():
        trace.end()
    remarks = warned if views(seeds[0]).has_background else []
    for model in models:
        yield Fit(model, timing.seconds / len(models), timing.clock, {}, 0.0, remarks, trace_of[id(model)])


def fit_one(recipe: Recipe, view: TrainingView, seed: int, trace: Trace | None = None) -> Fit:
    trace = trace or Trace()
    locate(recipe.settings({})["_target_"])  # if it loads PyTorch, that is then seeded too
    with timed() as tuning, collected(BackgroundWarning), seeded(seed):
        chosen = tune(recipe, view, seed)
    with seeded(seed):
        model = trace.model = recipe.build(seed, chosen)
        if isinstance(model, IterativeEstimator) and uses_lightning.get():
            warm_up_lightning()
        # A foreign class may train several of our models, whose curves would be mixed up.
        is_ours = isinstance(model, DistributionEstimator)
        listener = (lambda step, values, _: trace.add(step, values)) if is_ours else None
        with timed() as timing, collected(BackgroundWarning) as warned, listening(listener):
            calls.fit(model, view)
    trace.end()
    return Fit(
        model, timing.seconds, timing.clock, chosen, tuning.seconds, warned if view.has_background else [], trace
    )
