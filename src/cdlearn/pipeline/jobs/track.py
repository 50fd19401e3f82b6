from pathlib import Path
from typing import Any

from cdlearn._files import write_text
from cdlearn.evaluation.results import Results
from cdlearn.layout import Layout
from cdlearn.reporting.tracking import TrackingError, track_fits


def run(layout: Layout, dataset: str, config: dict[str, Any]) -> list[Path]:
    """Writes what went wrong, if anything: a store that is down must not fail the run."""
    problem = ""
    try:
        track_fits(Results(config), dataset)
    except TrackingError as error:
        problem = str(error)
    return [write_text(layout.tracked(dataset), problem)]
