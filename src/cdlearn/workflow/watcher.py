"""Show long fits in MLflow while they run, and log a failed run, which no rule can.

It is a process beside Snakemake, so fits neither import MLflow nor write to it, on a cluster
either. Most runs have no long fit, so it imports MLflow only once there is one.
"""

import json
import queue
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from cdlearn.errors import InputError
from cdlearn.experiment.layout import Layout
from cdlearn.experiment.progress_file import read_progress

_SECONDS_BETWEEN_LOOKS = 2
_SHARE_OF_A_CORE = 0.03  # the most that its looks may take from the fits
FitJob = tuple[str, str]  # data set and method


class Watcher:
    """Snakemake's handle on the watching process."""

    def __init__(self, config: Mapping[str, Any], fits: Sequence[FitJob]) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-Pm", __name__], stdin=subprocess.PIPE, text=True
        )
        self._send([config, fits, time.time()])

    def finish(self, left: Mapping[str, Sequence[str]]) -> None:
        """Tell the process that the run has ended, and wait for it.

        `left` names, for each data set with a failed fit, the methods whose outcome is to be
        logged.
        """
        self._send(left)
        self._process.communicate()

    def _send(self, message: object) -> None:
        with suppress(BrokenPipeError):
            print(json.dumps(message), file=self._process.stdin, flush=True)


def _watch(
    config: dict[str, Any], fits: list[FitJob], since: float, last_message: "queue.Queue[str]"
) -> None:
    layout = Layout(config["name"])
    shown = set()
    message = None
    pause: float = _SECONDS_BETWEEN_LOOKS
    while message is None:
        with suppress(queue.Empty):
            message = last_message.get(timeout=pause)
        has_imported_mlflow = "mlflow" in sys.modules
        start = time.process_time()
        shown |= {fit for fit in fits if _is_long(layout, fit, since)}
        with suppress(InputError, OSError):  # the rule `track` will say so if the store is down
            for fit in sorted(shown):
                if not _show(config, fit):
                    shown.remove(fit)
                    fits.remove(fit)
        if has_imported_mlflow:
            pause = max(_SECONDS_BETWEEN_LOOKS, (time.process_time() - start) / _SHARE_OF_A_CORE)
    if (left := json.loads(message or "{}")) or shown:
        _log_the_end(config, left)


def _is_long(layout: Layout, fit: FitJob, since: float) -> bool:
    return any(
        seed.is_long and seed.started > since for seed in read_progress(layout.progress(*fit))
    )


def _show(config: dict[str, Any], fit: FitJob) -> bool:
    """Return whether it is still under way."""
    from cdlearn.experiment.results import Results
    from cdlearn.experiment.settings import Experiment
    from cdlearn.tracking.updates import has_failed, track_fits

    results = Results(Experiment.from_config(config))
    is_under_way = results.layout.progress(*fit).exists() and not has_failed(results.layout, *fit)
    dataset, method = fit
    track_fits(results, dataset, [method], is_live=True)
    return is_under_way


def _log_the_end(config: dict[str, Any], left: Mapping[str, Sequence[str]]) -> None:
    from cdlearn.experiment.results import Results
    from cdlearn.experiment.settings import Experiment
    from cdlearn.tracking.updates import mark_as_killed, track_fits

    results = Results(Experiment.from_config(config))
    try:
        for dataset, methods in left.items():
            track_fits(results, dataset, methods)
        mark_as_killed(results.experiment)
    except InputError as error:
        if left:
            print(error, file=sys.stderr)


if __name__ == "__main__":
    # Snakemake answers Ctrl-C, and then closes our input.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    config, fits, since = json.loads(sys.stdin.readline())
    messages: "queue.Queue[str]" = queue.Queue()
    threading.Thread(target=lambda: messages.put(sys.stdin.readline()), daemon=True).start()
    _watch(config, [(dataset, method) for dataset, method in fits], since, messages)
