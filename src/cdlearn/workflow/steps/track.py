"""The command of the rule `track`."""

from pathlib import Path

from cdlearn._utils.files import write_text
from cdlearn.experiment.results import Results
from cdlearn.tracking.store import TrackingError
from cdlearn.tracking.updates import track_summary
from cdlearn.workflow.targets import Targets


def run(settings: Path) -> list[Path]:
    """Log the report, tables and figures as the artifacts of a summary run."""
    experiment = Results.described_by(settings).experiment
    targets = Targets(experiment)
    messages = (path.read_text(encoding="utf-8") for path in targets.tracked_fits)
    problem = next(filter(None, messages), "")
    if not problem:
        try:
            track_summary(experiment, targets.for_readers)
        except TrackingError as error:  # a store that is down must not fail the run
            problem = str(error)
    return [write_text(experiment.layout.tracked(), problem)]
