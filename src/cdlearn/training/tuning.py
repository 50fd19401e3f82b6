"""Call an estimator whatever it takes, and choose its settings on its training rows."""

import gc
import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from cdlearn._utils.arrays import Array, normalise, usual_background, with_background
from cdlearn._utils.distances import kl
from cdlearn._utils.splitting import validation_split
from cdlearn.errors import InputError
from cdlearn.methods._context import Checkpoints, keeping
from cdlearn.methods.abilities import Estimator
from cdlearn.methods.adapters.foreign import (
    adapted,
    checked_distributions,
    fit_offering,
    fit_together,
    unwrapped,
)
from cdlearn.methods.iterative import PausedFit, one_search
from cdlearn.training.criterion import Criterion
from cdlearn.training.observing import Trace, Trial
from cdlearn.training.specification import MethodSpec
from cdlearn.training.views import TrainingView

# Call an adapted estimator in the same way, whatever it takes and gives.

_COLLECT_ABOVE_BYTES = 10e6


def fit_on(
    estimator: Estimator, view: TrainingView, checkpoints: Checkpoints | None = None
) -> None:
    """Fit it on what it takes of the view.

    It gets copies, since foreign code may write to its input.
    """
    if estimator.abilities.takes_backgrounds:
        view = view.with_blank_rows()
    if view.X.nbytes > _COLLECT_ABOVE_BYTES:
        # A Trainer and its module refer to each other, so earlier fits' copies of the data pile up.
        gc.collect()
    D = view.D.copy()
    mask = None
    if view.incomplete is not None and estimator.abilities.takes_mask:
        D = np.nan_to_num(view.incomplete)
        mask = np.isnan(view.incomplete)
    with keeping(checkpoints if estimator.abilities.keeps_checkpoints else None):
        fit_offering(
            estimator,
            view.X.copy(),
            D,
            background=view.background.copy(),
            groups=view.groups,
            gaps=view.gaps,
            votes=view.votes,
            mask=mask,
            panels=view.panels,
        )


def predict_outputs(estimator: Estimator, X: Array, wants_background: bool = True) -> Array:
    """Return concentration distributions if they are wanted and given, and else shares."""
    has_background = wants_background and estimator.abilities.gives_background
    outputs = estimator.predict_concentration(X) if has_background else estimator.predict(X)
    return checked_distributions(estimator, outputs, (len(X), estimator.n_labels_ + has_background))


# Choose a method's settings on its training rows.

_FEWEST_ROWS = 10


class _Candidate(NamedTuple):
    """One candidate's settings, and how it did on the validation rows."""

    chosen: dict[str, Any]
    loss: float
    paused: PausedFit | None = None  # if a longer training can carry on from it


@one_search()
def tune(
    spec: MethodSpec,
    view: TrainingView,
    seed: int,
    trace: Trace | None = None,
    checkpoints: Checkpoints | None = None,
) -> dict[str, Any]:
    """Choose each setting of the grid, on a fifth of the training rows or groups.

    If any is a range, Optuna searches them all. Otherwise those marked `jointly` come first, in
    every combination. The others are searched one at a time, in the grid's order, and every value
    is tried unless the search is marked `stop_early`. Each trial is noted in `trace`.
    """
    first_values = {name: values[0] for name, values in spec.grid.items()}
    if not first_values or len(view.X) < _FEWEST_ROWS:
        return first_values
    rows, validation_rows = validation_split(len(view.X), seed, view.groups)
    inner = view.of_rows(rows)
    search = _Search(spec, seed, view, inner, validation_rows, trace or Trace(), checkpoints)
    if spec.ranges:
        return _by_optuna(search)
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


def _by_optuna(search: "_Search") -> dict[str, Any]:
    """Try what Optuna's TPE sampler proposes. A trial that diverges counts as the worst."""
    import optuna

    spec = search.spec
    # By default the first ten are drawn at random, which would be all of a short search.
    n_random = min(10, max(spec.most_trials // 3, 3))
    sampler = optuna.samplers.TPESampler(seed=search.seed, n_startup_trials=n_random)
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study(sampler=sampler)
    optuna.logging.set_verbosity(verbosity)
    tried = []
    for _ in range(spec.most_trials):
        trial = study.ask()
        chosen = {name: _proposed(trial, name, spec) for name in spec.grid}
        try:
            loss = search.try_one(chosen).loss
        except FloatingPointError:
            search.trace.add_trial(Trial(chosen, math.inf))
            loss = math.inf
        study.tell(trial, loss)
        tried.append(_Candidate(chosen, loss))
    return min(tried, key=lambda candidate: candidate.loss).chosen


def _proposed(trial: Any, name: str, spec: MethodSpec) -> Any:
    if asked := spec.ranges.get(name):
        suggest = trial.suggest_int if asked.is_whole else trial.suggest_float
        return suggest(name, asked.low, asked.high, log=asked.log)
    # By its place, since Optuna takes no lists or mappings as choices.
    values = spec.grid[name]
    return values[trial.suggest_categorical(name, list(range(len(values))))]


@dataclass(frozen=True)
class _Search:
    """Fits candidates on some of the training rows, and scores them on the others."""

    spec: MethodSpec
    seed: int
    view: TrainingView  # all training rows
    inner: TrainingView  # those that the candidates are fitted on
    validation_rows: Array
    trace: Trace
    checkpoints: Checkpoints | None

    def try_all(self, candidates: list[dict[str, Any]]) -> Iterator[_Candidate]:
        if len(candidates) > 1 and self.spec.abilities.stacks:
            return self._try_side_by_side(candidates)
        return map(self.try_one, candidates)

    def try_another_value(self, earlier: _Candidate, name: str, value: Any) -> _Candidate:
        chosen = earlier.chosen | {name: value}
        if earlier.paused is not None and earlier.paused.carry_on(name, value):
            return self._scored(chosen, earlier.paused.estimator, earlier.paused)
        return self.try_one(chosen)

    def try_one(self, chosen: dict[str, Any]) -> _Candidate:
        estimator = adapted(self.spec.build(self.seed, chosen))
        if estimator.abilities.resumes:
            paused = PausedFit(unwrapped(estimator), self.inner.X, self.inner.D)
            return self._scored(chosen, estimator, paused)
        fit_on(estimator, self.inner, self.checkpoints and self.checkpoints.of(chosen))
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
        self, chosen: dict[str, Any], estimator: Estimator, paused: PausedFit | None = None
    ) -> _Candidate:
        X = self.view.X[self.validation_rows]
        prediction = predict_outputs(estimator, X, self.view.has_background)
        divergence = self._kl(estimator, prediction)
        if (criterion := self.spec.criterion) is None:
            self.trace.add_trial(Trial(chosen, divergence))
            return _Candidate(chosen, divergence, paused)
        value = self._value_of(criterion, prediction)
        self.trace.add_trial(Trial(chosen, divergence, value))
        return _Candidate(chosen, -value if criterion.higher_is_better else value, paused)

    def _value_of(self, criterion: Criterion, prediction: Array) -> float:
        """Score the columns that the test rows will have. An unknown background is the mean one."""
        view = self.view
        truth = view.D[self.validation_rows]
        if not view.has_background:
            return criterion.function(truth, prediction)
        if prediction.shape == truth.shape:
            prediction = with_background(prediction, view.mean_background())
        background = view.background[self.validation_rows]
        is_known = ~np.isnan(background)
        truth = with_background(truth, np.where(is_known, background, view.mean_background()))
        if not criterion.needs_background:
            return criterion.function(truth, prediction)
        if is_known.sum() < 2:
            raise InputError(
                f"A search by {criterion.title} needs anchors among its validation rows. Show "
                "more anchors, or choose another tuning_metric."
            )
        return criterion.function(truth[is_known], prediction[is_known])

    def _kl(self, estimator: Estimator, prediction: Array) -> float:
        view = self.view
        rows = self.validation_rows
        truth = view.D[rows]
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
