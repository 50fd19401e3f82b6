"""Observe a fit: its curves, its time and its warnings."""

import math
import os
import sys
import time
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from cdlearn.notes import Note, as_note

Curve = list[tuple[int, float]]  # steps and values


class Trial(NamedTuple):
    """One candidate of a search, and its KL on the validation rows."""

    chosen: dict[str, Any]
    validation_kl: float
    criterion: float | None = None  # the value of the search's own metric, if that is not KL

    def in_words(self, metric: str | None) -> str:
        """Say how it did. `metric` is the title of the search's own."""
        own = "" if self.criterion is None else f"{metric} {self.criterion:.6g} and "
        settings = ", ".join(f"{name}={value}" for name, value in self.chosen.items())
        return f"validation {own}KL {self.validation_kl:.6f} with {settings}"


@dataclass
class Trace:
    """One fit, tuning included. Times are seconds since the epoch."""

    started: float = field(default_factory=time.time)
    ended: float | None = None
    cpu_at_start: float = field(default_factory=time.process_time)
    cpu_at_end: float | None = None
    reported: dict[str, Curve] = field(default_factory=dict)
    estimator: Any = None
    trials: list[Trial] = field(default_factory=list)

    def add_trial(self, trial: Trial) -> None:
        """Note a trial of the search."""
        self.trials.append(trial)

    def add(self, step: int, values: Mapping[str, float]) -> None:
        """Add a point to each of some curves."""
        for name, value in values.items():
            self.reported.setdefault(name, []).append((step, float(value)))

    def end(self) -> None:
        """Let go of the model, or a job would hold those of all its splits."""
        self.reported = self.curves()
        self.estimator = None
        self.cpu_at_end = time.process_time()
        self.ended = time.time()

    def curves(self) -> dict[str, Curve]:
        """A model that reports no loss may keep it in `loss_curve_`.

        Another thread may call this during the fit.
        """
        curves = {name: list(curve) for name, curve in dict(self.reported).items()}
        if "loss" not in curves and len(losses := getattr(self.estimator, "loss_curve_", ())):
            curves["loss"] = [(step, float(loss)) for step, loss in enumerate(list(losses))]
        return curves


def thinned(curve: Curve, most: int) -> Curve:
    """Return at most this many evenly spaced points of a curve, with its first and its last."""
    if len(curve) <= most:
        return curve
    return [curve[math.floor(place * (len(curve) - 1) / (most - 1) + 0.5)] for place in range(most)]


@dataclass
class Timing:
    """How long a block took, by the "cpu" clock or by the "wall" clock."""

    seconds: float = 0.0
    clock: str = "cpu"


@contextmanager
def timed() -> Iterator[Timing]:
    """CPU time, which other work on the machine does not add to.

    A GPU's work shows in wall time only.
    """
    timing = Timing()
    cpu_start = _cpu_seconds()
    wall_start = time.perf_counter()
    yield timing
    torch = sys.modules.get("torch")
    if torch and torch.cuda.is_initialized():
        timing.seconds = time.perf_counter() - wall_start
        timing.clock = "wall"
    else:
        timing.seconds = _cpu_seconds() - cpu_start


def _cpu_seconds() -> float:
    """Return the CPU time of all threads, and of the child programs that have ended."""
    times = os.times()
    return time.process_time() + times.children_user + times.children_system


@contextmanager
def collected(category: type[Warning]) -> Iterator[list[Note]]:
    """Yield a list that afterwards holds the block's distinct warnings of this category.

    Others pass through.
    """
    messages: list[Note] = []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", category)
        yield messages
    messages += sorted(
        {as_note(warning.message) for warning in caught if warning.category is category}
    )
    for warning in caught:
        if warning.category is not category:
            warnings.warn_explicit(
                warning.message, warning.category, warning.filename, warning.lineno
            )
