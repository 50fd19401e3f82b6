"""The steps that log to MLflow."""

import os
import time
from pathlib import Path
from typing import Annotated

from typer import Option

from cdlearn._utils.files import write_text
from cdlearn._utils.processes import STARTED
from cdlearn.benchmark.targets import Targets
from cdlearn.experiment.layout import Layout
from cdlearn.experiment.results import Results
from cdlearn.tracking import updates
from cdlearn.tracking.store import TrackingError


def track_fits(
    dataset: str,
    settings: Path,
    code: Annotated[
        str, Option(help="A digest of the code. Without it, no run is taken to be up to date.")
    ] = "",
) -> list[Path]:
    """Log the MLflow runs of one data set.

    It scores the fits itself, so as not to wait for the other sets.
    """
    results = Results.described_by(settings)
    if not (problem := _problem_so_far(results.layout)):
        try:
            methods = results.experiment.tracked_methods(dataset)
            updates.track_fits(results, dataset, methods, code=code or str(time.time()))
        except TrackingError as error:  # a store that is down must not fail the run
            problem = str(error)
    return [write_text(results.layout.tracked(dataset), problem)]


def _problem_so_far(layout: Layout) -> str:
    """Return how the store has failed in this run, if it has, so that no job waits for it again."""
    since = float(os.environ.get(STARTED, "inf"))
    notes = [
        path
        for path in layout.tracked("any").parent.glob("*.logged")
        if path.stat().st_mtime > since
    ]
    messages = (path.read_text(encoding="utf-8") for path in notes)
    return next(filter(None, messages), "")


def track(settings: Path) -> list[Path]:
    """Log the report, tables and figures as the artifacts of a summary run."""
    experiment = Results.described_by(settings).experiment
    targets = Targets(experiment)
    messages = (path.read_text(encoding="utf-8") for path in targets.tracked_fits)
    problem = next(filter(None, messages), "")
    if not problem:
        try:
            updates.track_summary(experiment, targets.for_readers)
        except TrackingError as error:  # a store that is down must not fail the run
            problem = str(error)
    return [write_text(experiment.layout.tracked(), problem)]
