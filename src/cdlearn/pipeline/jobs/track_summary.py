import json
from pathlib import Path

from cdlearn._files import write_text
from cdlearn.evaluation.results import Results
from cdlearn.layout import Layout
from cdlearn.reporting.tracking import TrackingError, track, where_to_look


def run(layout: Layout) -> list[Path]:
    try:
        status = {"summary_run": track(Results.open(layout.name)), "message": where_to_look()}
    except TrackingError as error:
        status = {
            "summary_run": None,
            "message": f"{error} The results are complete, and the next run will log them.",
        }
    print(status["message"])
    return [write_text(layout.root / "tracking.json", json.dumps(status))]
