from pathlib import Path

from cdlearn._files import write_text
from cdlearn.experiment.results import Results
from cdlearn.tracking.runs import track_fits
from cdlearn.tracking.store import TrackingError


def run(dataset: str, settings: Path) -> list[Path]:
    """Log an MLflow run for each fit on one data set. It scores them itself, so as not to wait for the other sets."""
    results, problem = Results.described_by(settings), ""
    try:
        track_fits(results, dataset, results.score([dataset], results.design.methods))
    except TrackingError as error:  # a store that is down must not fail the run
        problem = str(error)
    return [write_text(results.layout.tracked(dataset), problem)]
