"""Choose a method's settings on its training rows."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from cdlearn._utils.distances import kl
from cdlearn._utils.simplex import normalise, usual_background, with_background
from cdlearn._utils.types import Array
from cdlearn.methods.foreign import adapted, fit_together
from cdlearn.methods.iterative import PausedFit
from cdlearn.methods.linear.remembering import one_search
from cdlearn.selection.calls import fit_on, predict_outputs
from cdlearn.selection.observing import Trace, Trial
from cdlearn.selection.specification import MethodSpec
from cdlearn.selection.splits import validation_split
from cdlearn.selection.visibility import TrainingView

_FEWEST_ROWS = 10


class _Candidate(NamedTuple):
    """One candidate's settings, and how it did on the validation rows."""

    chosen: dict[str, Any]
    loss: float
    paused: PausedFit | None = None  # if a longer training can carry on from it


@one_search()
def tune(
    spec: MethodSpec, view: TrainingView, seed: int, trace: Trace | None = None
) -> dict[str, Any]:
    """Choose a value for each setting of the grid, by KL on a fifth of the training rows (or
    groups).

    Settings that are marked `jointly` come first, in every combination. The others are searched one
    at a time, in the grid's order. Every value is tried, unless the search is marked `stop_early`.
    Each trial is noted in `trace`.
    """
    first_values = {name: values[0] for name, values in spec.grid.items()}
    if not first_values or len(view.X) < _FEWEST_ROWS:
        return first_values
    rows, validation_rows = validation_split(len(view.X), seed, view.groups)
    search = _Search(spec, seed, view, view.of_rows(rows), validation_rows, trace or Trace())
    combinations = product(*(spec.grid[name] for name in spec.joint))
    starts = [first_values | dict(zip(spec.joint, values, strict=True)) for values in combinations]
    best = min(search.try_all(starts), key=lambda trial: trial.loss)
    for name, values in spec.grid.items():
        if name in spec.joint:
            continue
        for value in values[1:]:
            trial = search.try_another_value(best, name, value)
            if trial.loss < best.loss:
                best = trial
            elif name in spec.stopping_early:
                break
    return best.chosen


@dataclass(frozen=True)
class _Search:
    """Fits candidates on some of the training rows, and scores them on the others."""

    spec: MethodSpec
    seed: int
    view: TrainingView  # all training rows
    inner: TrainingView  # those that the candidates are fitted on
    validation_rows: Array
    trace: Trace

    def try_all(self, candidates: list[dict[str, Any]]) -> Iterator[_Candidate]:
        if len(candidates) > 1 and self.spec.abilities.stacks:
            return self._try_side_by_side(candidates)
        return map(self._try, candidates)

    def try_another_value(self, earlier: _Candidate, name: str, value: Any) -> _Candidate:
        chosen = earlier.chosen | {name: value}
        if earlier.paused is not None and earlier.paused.carry_on(name, value):
            return self._scored(chosen, earlier.paused.estimator, earlier.paused)
        return self._try(chosen)

    def _try(self, chosen: dict[str, Any]) -> _Candidate:
        estimator = adapted(self.spec.build(self.seed, chosen))
        if estimator.abilities.resumes:
            paused = PausedFit(estimator, self.inner.X, self.inner.D)
            return self._scored(chosen, estimator, paused)
        fit_on(estimator, self.inner)
        return self._scored(chosen, estimator)

    def _try_side_by_side(self, candidates: list[dict[str, Any]]) -> Iterator[_Candidate]:
        """Candidates that differ only in their weight decay train as one stack."""
        estimators = [self.spec.build(self.seed, chosen) for chosen in candidates]
        stacks = defaultdict(list)
        for chosen, estimator in zip(candidates, estimators, strict=True):
            stacks[repr(chosen | {"weight_decay": None})].append(estimator)
        for stack in stacks.values():
            fit_together(stack, [(self.inner.X, self.inner.D)] * len(stack))
        for chosen, estimator in zip(candidates, estimators, strict=True):
            yield self._scored(chosen, estimator)

    def _scored(
        self, chosen: dict[str, Any], estimator: Any, paused: PausedFit | None = None
    ) -> _Candidate:
        loss = self._loss(estimator)
        self.trace.add_trial(Trial(chosen, loss))
        return _Candidate(chosen, loss, paused)

    def _loss(self, estimator: Any) -> float:
        view = self.view
        rows = self.validation_rows
        truth = view.D[rows]
        prediction = predict_outputs(estimator, view.X[rows], view.has_background)
        if prediction.shape == truth.shape:
            return kl(truth, prediction)
        if not estimator.abilities.takes_backgrounds:
            return kl(with_background(truth, view.mean_background()), prediction)
        return _loss_with_anchors(truth, view.background[rows], prediction, view.background)


def _loss_with_anchors(D: Array, background: Array, prediction: Array, anchors: Array) -> float:
    """Estimate the KL from the true concentration distributions, where few backgrounds are known.

    That KL is the KL of the split between background and labels, plus the labels' KL weighted by
    their true share. Where the background is unknown, the anchors' mean gives that share, and the
    mean prediction is held to it. So a method gains nothing by calling everything background, and
    loses nothing by telling items apart.
    """
    is_known = ~np.isnan(background)
    loss = 0.0
    if is_known.any():
        truth = with_background(D[is_known], background[is_known])
        loss += is_known.mean() * kl(truth, prediction[is_known])
    if not is_known.all():
        usual = usual_background(anchors, D.shape[1])
        others = prediction[~is_known]
        level = others[:, -1].mean()
        of_level = kl([usual, 1 - usual], [level, 1 - level])
        of_labels = kl(D[~is_known], normalise(others[:, :-1])[0])
        loss += (1 - is_known.mean()) * (of_level + (1 - usual) * of_labels)
    return float(loss)
