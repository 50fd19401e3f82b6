"""Tune and fit a method on training views, and keep how that went."""

import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

from cdlearn.errors import BackgroundWarning
from cdlearn.evaluation import adapter
from cdlearn.evaluation.recipe import Recipe
from cdlearn.evaluation.tuning import tune
from cdlearn.evaluation.views import TrainingView
from cdlearn.methods._iterative import IterativeEstimator, warm_up_lightning


@dataclass
class Fit:
    model: Any
    seconds: float
    chosen: dict[str, Any] = field(default_factory=dict)
    tuning_seconds: float = 0.0
    remarks: list[str] = field(default_factory=list)


def fit_all(recipe: Recipe, views: Callable[[int], TrainingView], seeds: Sequence[int]) -> Iterator[Fit]:
    """One fit a seed, in order. Models that can train side by side do, and share the time equally."""
    if recipe.grid or not hasattr(recipe.build(seeds[0]), "_fit_stack"):
        yield from (fit_one(recipe, views(seed), seed) for seed in seeds)
        return
    models = [recipe.build(seed) for seed in seeds]
    with _observed() as observed:
        models[0]._fit_stack(models, ((view.X, view.D) for view in map(views, seeds)))
    yield from (replace(observed, model=model, seconds=observed.seconds / len(models)) for model in models)


def fit_one(recipe: Recipe, view: TrainingView, seed: int) -> Fit:
    with _observed() as tuning:
        chosen = tune(recipe, view, seed)
    model = recipe.build(seed, chosen)
    if isinstance(model, IterativeEstimator):
        warm_up_lightning()
    with _observed() as fit:
        adapter.fit(model, view)
    return replace(fit, model=model, chosen=chosen, tuning_seconds=tuning.seconds)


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
