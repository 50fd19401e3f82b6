"""Methods say here how their training goes, and need not know who listens."""

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar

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
