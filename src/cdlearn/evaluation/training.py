"""Fit any object with `fit` and `predict` on a training view, tuning it on an inner split."""

import inspect
import time
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from cdlearn import metrics
from cdlearn._types import Array
from cdlearn.errors import BackgroundWarning, InputError
from cdlearn.evaluation.protocol import TrainingView, onto_simplex
from cdlearn.evaluation.splits import holdout
from cdlearn.methods.base import with_background
from cdlearn.methods.references import mean_background

Build = Callable[..., Any]  # settings in, an unfitted model out
Grid = Mapping[str, Sequence[Any]]


@dataclass
class Fit:
    model: Any
    seconds: float
    chosen: dict[str, Any] = field(default_factory=dict)
    tuning_seconds: float = 0.0
    remarks: list[str] = field(default_factory=list)


def fit_all(build: Build, grid: Grid, views: Callable[[int], TrainingView], seeds: Sequence[int]) -> Iterator[Fit]:
    """One fit a seed, in order. Models that can train side by side do, and share the time equally."""
    if grid or not hasattr(build(seed=seeds[0]), "_fit_stack"):
        yield from (fit_one(build, grid, views(seed), seed) for seed in seeds)
        return
    models = [build(seed=seed) for seed in seeds]
    with _observed() as observed:
        models[0]._fit_stack(models, ((view.X, view.D) for view in map(views, seeds)))
    yield from (replace(observed, model=model, seconds=observed.seconds / len(models)) for model in models)


def fit_one(build: Build, grid: Grid, view: TrainingView, seed: int) -> Fit:
    with _observed() as tuning:
        chosen = tune(build, grid, view, seed)
    model = build(seed=seed, **chosen)
    with _observed() as fit:
        _call_fit(model, view)
    return replace(fit, model=model, chosen=chosen, tuning_seconds=tuning.seconds)


def tune(build: Build, grid: Grid, view: TrainingView, seed: int) -> dict[str, Any]:
    """Choose settings by KL on a fifth of the training rows (or groups).

    One setting is searched at a time, in the grid's order, and its values are tried in their order until
    one is no better than the last. So list them from the most regularised to the least.
    """
    best = {name: values[0] for name, values in grid.items()}
    if not grid or len(view.X) < 10:
        return best
    groups = view.groups if view.groups is not None and len(np.unique(view.groups)) > 1 else None
    rows, held = holdout(len(view.X), seed, groups=groups)
    inner = TrainingView(view.X[rows], view.D[rows], view.background[rows], None, view.scale)

    def loss(settings: dict[str, Any]) -> float:
        model = build(seed=seed, **settings)
        _call_fit(model, inner)
        target, prediction = view.D[held], predict(model, view.X[held], view.D.shape[1])
        if prediction.shape != target.shape:  # it predicts a background: aim that at the anchors' mean
            target = with_background(target, mean_background(view.background, view.D.shape[1]))
        return metrics.kl(target, prediction)

    least = loss(best)
    for name, values in grid.items():
        for value in values[1:]:
            candidate = best | {name: value}
            if (found := loss(candidate)) >= least:
                break
            best, least = candidate, found
    return best


def predict(model: Any, X: Array, n_labels: int) -> Array:
    """Concentration distributions if the model has them, else label distributions."""
    has_background = hasattr(model, "predict_concentration")
    outputs = np.asarray(model.predict_concentration(X) if has_background else model.predict(X), dtype=float)
    if outputs.shape != (expected := (len(X), n_labels + has_background)):
        raise InputError(f"{type(model).__name__} predicted an array of shape {outputs.shape}, not {expected}.")
    if not np.isfinite(outputs).all():
        raise InputError(f"{type(model).__name__} predicted NaN or infinity.")
    return onto_simplex(outputs)


def _call_fit(model: Any, view: TrainingView) -> None:
    """Pass anchors and groups to a `fit` that names them. Copies, as foreign code may write to its input."""
    accepted = inspect.signature(model.fit).parameters
    extras = {"background": view.background.copy(), "groups": view.groups}
    model.fit(view.X.copy(), view.D.copy(), **{name: value for name, value in extras.items() if name in accepted})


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
