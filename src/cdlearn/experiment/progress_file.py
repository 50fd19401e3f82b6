"""The file in which a fit job shows how far it has come.

The job never talks to MLflow: a watcher reads this.
"""

import json
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from cdlearn._utils.files import write_text
from cdlearn.training.observing import Curve, Trace, thinned

_SECONDS_BETWEEN_WRITES = 1
_POINTS = 100
# On a busy machine every fit takes long by the clock, just when no time can be spared to show it.
_LONG_CPU_SECONDS = 4
_LONG_SECONDS = 20


class Progress(NamedTuple):
    """How far the fit on one split has come."""

    seed: int
    started: float
    seconds: float
    has_ended: bool
    curves: dict[str, Curve]
    cpu_seconds: float = 0.0

    @property
    def is_long(self) -> bool:
        """Whether it is worth showing before its job has finished."""
        return self.cpu_seconds > _LONG_CPU_SECONDS or self.seconds > _LONG_SECONDS


@contextmanager
def showing_progress(path: Path | None) -> Iterator[dict[int, Trace]]:
    """Yield a place for the traces, by seed, and keep the file current.

    It outlasts the block only if that fails.
    """
    traces: dict[int, Trace] = {}
    if path is None:
        yield traces
        return
    finished = threading.Event()

    def write() -> None:
        # Neither a full disk nor an odd `loss_curve_` is news here.
        with suppress(OSError, TypeError, ValueError):
            write_text(
                path, json.dumps([_progress(seed, trace) for seed, trace in dict(traces).items()])
            )

    def keep_writing() -> None:
        while not finished.wait(_SECONDS_BETWEEN_WRITES):
            write()

    path.unlink(missing_ok=True)
    writer = threading.Thread(target=keep_writing, daemon=True)
    writer.start()
    try:
        yield traces
    finally:
        finished.set()
        writer.join()
        if sys.exception():
            write()
    path.unlink(missing_ok=True)


def read_progress(path: Path) -> list[Progress]:
    """Return the progress of each seed that has started, or nothing if the job is not running."""
    try:
        return [Progress(*fit) for fit in json.loads(path.read_bytes())]
    except FileNotFoundError:
        return []


def _progress(seed: int, trace: Trace) -> Progress:
    curves = {name: thinned(curve, _POINTS) for name, curve in trace.curves().items()}
    seconds = (trace.ended or time.time()) - trace.started
    cpu_seconds = (trace.cpu_at_end or time.process_time()) - trace.cpu_at_start
    return Progress(seed, trace.started, seconds, bool(trace.ended), curves, cpu_seconds)
