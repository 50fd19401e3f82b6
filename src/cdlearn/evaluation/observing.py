"""Time a fit, and keep what it warns about."""

import os
import sys
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass


@dataclass
class Timing:
    """How long a block took, by the "cpu" clock or by the "wall" clock."""

    seconds: float = 0.0
    clock: str = "cpu"


@contextmanager
def timed() -> Iterator[Timing]:
    """CPU time, which other work on the machine does not add to. A GPU's work shows in wall time only."""
    timing, cpu_start, wall_start = Timing(), _cpu_seconds(), time.perf_counter()
    yield timing
    torch = sys.modules.get("torch")
    if torch and torch.cuda.is_initialized():
        timing.seconds, timing.clock = time.perf_counter() - wall_start, "wall"
    else:
        timing.seconds = _cpu_seconds() - cpu_start


def _cpu_seconds() -> float:
    """Of all threads, and of the programs that this process has started and waited for."""
    times = os.times()
    return time.process_time() + times.children_user + times.children_system


@contextmanager
def collected(category: type[Warning]) -> Iterator[list[str]]:
    """Yield a list that afterwards holds the block's distinct warnings of this category. Others pass through."""
    messages: list[str] = []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", category)
        yield messages
    messages += sorted({str(warning.message) for warning in caught if warning.category is category})
    for warning in caught:
        if warning.category is not category:
            warnings.warn_explicit(warning.message, warning.category, warning.filename, warning.lineno)
