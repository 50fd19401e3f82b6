"""Methods that train in rounds, and what spares the trials of a search from repeating work."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, wraps
from itertools import islice
from typing import Any, ClassVar, NamedTuple, TypeVar

import numpy as np

from cdlearn._utils.arrays import Array
from cdlearn.methods import _context
from cdlearn.methods.abilities import Abilities
from cdlearn.methods.base import DistributionEstimator

# Methods that train in rounds, and can therefore be paused and continued.

uses_lightning = ContextVar("uses_lightning", default=False)


class IterativeEstimator(DistributionEstimator):
    """The base of the methods that train in rounds.

    A subclass implements `_start` and `_predict`.
    """

    abilities = Abilities(resumes=True)
    _length_setting: ClassVar[str] = "max_iter"  # the setting that says how long to train
    _steps_per_round: ClassVar[int] = 1

    def _start(self, X: Array, D: Array) -> Iterator[float]:
        """Set the learned arrays to their start.

        Return the rounds, which improve them in place and yield the loss.
        """
        raise NotImplementedError

    def _count_rounds(self) -> int:
        """The first round only yields the loss at the start."""
        return 1 + math.ceil(getattr(self, self._length_setting) / self._steps_per_round)

    def _fit(self, X: Array, D: Array) -> None:
        rounds = self._start(X, D)
        most = self._count_rounds()
        if uses_lightning.get():
            from cdlearn.methods._lightning import run_rounds

            self.loss_curve_ = run_rounds(rounds, most)
        else:
            self.loss_curve_ = np.array(list(_context.reported(islice(rounds, most))))


@contextmanager
def under_lightning() -> Iterator[None]:
    """Let Lightning drive the NumPy solvers, as it does every other fit of the pipeline.

    Elsewhere they run in a plain loop, which gives the same model and spares the seconds of
    importing PyTorch.
    """
    token = uses_lightning.set(True)
    try:
        yield
    finally:
        uses_lightning.reset(token)


@cache
def warm_up_lightning() -> None:
    """Import Lightning and make its first Trainer now, so that no timed fit pays for that."""
    from cdlearn.methods._lightning import run_rounds

    run_rounds(iter([0.0]), 1)


class PausedFit:
    """Make a trial fit, in which a longer training carries on from a shorter one.

    It does without Lightning, whose set-up outlasts most trials.
    """

    def __init__(self, estimator: IterativeEstimator, X: Array, D: Array) -> None:
        self.estimator = estimator
        self._rounds = estimator._start(*estimator._training_arrays(X, D))
        self._rounds_done = 0
        self._train()

    def carry_on(self, setting: str, value: Any) -> bool:
        """Train on until the estimator is one with this setting, if that is possible.

        Return whether it was.
        """
        trained = getattr(self.estimator, self.estimator._length_setting)
        ended_a_round = trained % self.estimator._steps_per_round == 0
        if setting != self.estimator._length_setting or value < trained or not ended_a_round:
            return False
        self.estimator.set_params(**{setting: value})._check_settings()
        self._train()
        return True

    def _train(self) -> None:
        for _ in islice(self._rounds, self.estimator._count_rounds() - self._rounds_done):
            self._rounds_done += 1


# The trials of a search ask the same costly questions of the same rows. Answer each once.

Answer = TypeVar("Answer")
_MOST_BYTES = 20e6  # larger arrays are not worth their memory


class _Call(NamedTuple):
    array: Array
    arguments: tuple[Any, ...]
    answer: Any


_last_calls: ContextVar[dict[object, _Call] | None] = ContextVar("last_calls", default=None)


@contextmanager
def one_search() -> Iterator[None]:
    """Keep answers within this block only, so that a timed fit does all of its own work."""
    token = _last_calls.set({})
    try:
        yield
    finally:
        _last_calls.reset(token)


def remembering(function: Callable[..., Answer]) -> Callable[..., Answer]:
    """Within a search, keep a function's answer for its last arguments.

    Callers must not change that answer.
    """

    @wraps(function)
    def remembered(array: Array, *arguments: Any) -> Answer:
        calls = _last_calls.get()
        if calls is None or array.nbytes > _MOST_BYTES:
            return function(array, *arguments)
        last = calls.get(function)
        if last is None or arguments != last.arguments or not np.array_equal(array, last.array):
            last = calls[function] = _Call(array.copy(), arguments, function(array, *arguments))
        return last.answer

    return remembered
