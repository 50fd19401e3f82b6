"""Show that a long fit is alive, and how far it is."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from cdlearn.selection.observing import Trace

_QUIET_SECONDS = 4
_LOG_SECONDS = 15


@contextmanager
def waiting(doing: str) -> Iterator[Trace]:
    """Show the time and the latest loss: on a terminal in one line that changes, and in a log now
    and then.
    """
    trace = Trace()
    finished = threading.Event()
    on_terminal = sys.stderr.isatty()

    def keep_showing() -> None:
        pause: float = _QUIET_SECONDS
        while not finished.wait(pause):
            latest = "".join(
                f", step {step}, loss {loss:.4g}"
                for step, loss in trace.curves().get("loss", [])[-1:]
            )
            line = f"{doing}: {time.time() - trace.started:.0f} s{latest}"
            print(
                f"\r{line}\x1b[K" if on_terminal else f"{line}\n",
                end="",
                file=sys.stderr,
                flush=True,
            )
            pause = 0.5 if on_terminal else _LOG_SECONDS

    shower = threading.Thread(target=keep_showing, daemon=True)
    shower.start()
    try:
        yield trace
    finally:
        finished.set()
        shower.join()
        if on_terminal:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)
