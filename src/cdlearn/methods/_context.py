"""What surrounds a fit: who listens to its progress, its checkpoints, and the global generators."""

import hashlib
import math
import random
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

# Methods say here how their training goes, and need not know who listens.

Listener = Callable[[int, Mapping[str, float], object], None]

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


def report(step: int, values: Mapping[str, float], model: object = None) -> None:
    """A point on each of some curves. `model` is needed only where several train at once."""
    if listener := _listener.get():
        listener(step, values, model)


def reported(losses: Iterator[float]) -> Iterator[float]:
    """Pass on a solver's loss after each round, as long as it is finite."""
    for done, loss in enumerate(losses):
        report(done, {"loss": loss})
        if not math.isfinite(loss):
            raise FloatingPointError(
                f"The loss became {loss} in round {done + 1}. Try scaling='standard'."
            )
        yield float(loss)


@contextmanager
def listening(listener: Listener | None) -> Iterator[None]:
    """Send what is reported within this block to the listener."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


@dataclass
class Checkpoints:
    """Where a network's training is saved, so that it can go on after a kill."""

    last: Path
    before_saving: Callable[[], object]
    users_folder: Path | None = None  # for the files of the user's own callbacks
    seconds_before: float = 0.0  # what the training had taken, if it has gone on from `last`

    def of(self, chosen: Mapping[str, object], is_final: bool = False) -> Self:
        """Return those of one of a split's fits: a trial of its search, or the final one."""
        checksum = hashlib.sha256(repr(chosen).encode()).hexdigest()[:16]
        last = self.last.with_name(f"{'final' if is_final else 'trial'}-{checksum}.ckpt")
        return replace(self, last=last, users_folder=self.users_folder if is_final else None)


_checkpoints: ContextVar[Checkpoints | None] = ContextVar("checkpoints", default=None)
current_checkpoints = _checkpoints.get


@contextmanager
def keeping(checkpoints: Checkpoints | None) -> Iterator[None]:
    """Have the network that is trained within this block use these checkpoints."""
    token = _checkpoints.set(checkpoints)
    try:
        yield
    finally:
        _checkpoints.reset(token)


# Seed code that draws from the global generators, and leave them as they were.


@contextmanager
def seeded(seed: int, device: str | None = None) -> Iterator[None]:
    """Seed Python, NumPy and, if it is loaded, PyTorch. This never starts CUDA.

    With the `device` "cpu", CUDA's generators are left alone. Otherwise they are seeded now, or
    when CUDA starts.
    """
    with ExitStack() as restore:
        restore.callback(random.setstate, random.getstate())
        restore.callback(np.random.set_state, np.random.get_state())  # noqa: NPY002
        random.seed(seed)
        np.random.seed(seed)  # noqa: NPY002
        if torch := sys.modules.get("torch"):  # code that has not loaded it should not pay for that
            restore.callback(torch.set_rng_state, torch.get_rng_state())
            torch.default_generator.manual_seed(seed)
            if device != "cpu":
                if torch.cuda.is_initialized():
                    restore.callback(torch.cuda.set_rng_state_all, torch.cuda.get_rng_state_all())
                torch.cuda.manual_seed_all(seed)
        yield
