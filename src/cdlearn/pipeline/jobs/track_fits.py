from pathlib import Path

from cdlearn.evaluation.results import Results
from cdlearn.layout import Layout
from cdlearn.reporting.tracking import TrackingError, track


def run(layout: Layout) -> list[Path]:
    """The slow part of tracking, done while the report is drawn. The summary job retries and reports a failure."""
    try:
        track(Results.open(layout.name), with_summary=False)
    except TrackingError as error:
        print(error)
    return []
