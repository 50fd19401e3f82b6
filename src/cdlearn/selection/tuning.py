"""Choose a method's settings on its training rows."""

from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np

from cdlearn._utils.distances import kl
from cdlearn._utils.simplex import with_background
from cdlearn.methods.foreign import can_stack, fit_together
from cdlearn.methods.iterative import IterativeEstimator, PausedFit
from cdlearn.methods.linear.remembering import one_search
from cdlearn.selection import calls
from cdlearn.selection.specification import Recipe
from cdlearn.selection.splits import holdout
from cdlearn.selection.visibility import TrainingView

_FEWEST_ROWS = 10


@one_search()
def tune(recipe: Recipe, view: TrainingView, seed: int) -> dict[str, Any]:
    """Choose by KL on a fifth of the training rows (or groups).

    Settings that are marked `jointly` come first, in every combination. The others are searched one at a time,
    in the grid's order, and their values are tried in order until one is no better than the last. So list them
    from the most regularised to the least.
    """
    best = {name: values[0] for name, values in recipe.grid.items()}
    if not best or len(view.X) < _FEWEST_ROWS:
        return best
    groups = view.groups if view.groups is not None and len(np.unique(view.groups)) > 1 else None
    rows, held = holdout(len(view.X), seed, groups=groups)
    inner = TrainingView(view.X[rows], view.D[rows], view.background[rows], None, view.scale, view.blank_X)
    n_labels = view.D.shape[1]

    def loss(model: Any) -> float:
        target, prediction = view.D[held], calls.predict(model, view.X[held], n_labels, view.has_background)
        if prediction.shape == target.shape:
            return kl(target, prediction)
        if not calls.reads_anchors(model):
            return kl(with_background(target, view.mean_background()), prediction)
        # A constant would punish it for learning the background, so where that is unknown only the labels count.
        known = view.background[held]
        return kl(with_background(target, np.where(np.isnan(known), prediction[:, -1], known)), prediction)

    def attempt(settings: dict[str, Any]) -> tuple[float, PausedFit | None]:
        model = recipe.build(seed, settings)
        # A user's subclass may do anything in its own `fit`.
        if isinstance(model, IterativeEstimator) and type(model).__module__.startswith("cdlearn."):
            paused = PausedFit(model, inner.X, inner.D)
            return loss(model), paused
        calls.fit(model, inner)
        return loss(model), None

    combinations = product(*(recipe.grid[name] for name in recipe.joint))
    starts = [best | dict(zip(recipe.joint, values, strict=True)) for values in combinations]
    if len(starts) > 1 and can_stack(recipe.build(seed)):
        outcomes: Iterator[tuple[float, PausedFit | None]] = (
            (loss(model), None) for model in _fit_side_by_side(recipe, starts, inner, seed)
        )
    else:
        outcomes = map(attempt, starts)
    (least, best_fit), best = min(zip(outcomes, starts, strict=True), key=lambda pair: pair[0][0])
    for name, values in recipe.grid.items():
        for value in [] if name in recipe.joint else values[1:]:
            if best_fit is not None and best_fit.carry_on(name, value):
                fit: PausedFit | None = best_fit
                found = loss(best_fit.model)
            else:
                found, fit = attempt(best | {name: value})
            if found >= least:
                break
            best, least, best_fit = best | {name: value}, found, fit
    return best


def _fit_side_by_side(recipe: Recipe, choices: list[dict[str, Any]], view: TrainingView, seed: int) -> list[Any]:
    """Models that differ only in their weight decay train as one stack."""
    models, stacks = [recipe.build(seed, choice) for choice in choices], dict[str, list[Any]]()
    for choice, model in zip(choices, models, strict=True):
        stacks.setdefault(repr(choice | {"weight_decay": None}), []).append(model)
    for stack in stacks.values():
        fit_together(stack, [(view.X, view.D)] * len(stack))
    return models
