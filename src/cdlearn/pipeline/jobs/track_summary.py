import json
from pathlib import Path

from cdlearn._files import write_text
from cdlearn.evaluation.results import Results
from cdlearn.layout import Layout
from cdlearn.reporting.tracking import TrackingError, track_summary, where_to_look


def run(layout: Layout) -> list[Path]:
    results, run_id = Results.open(layout.name), None
    problem = max(layout.tracked(dataset).read_text(encoding="utf-8") for dataset in results.config["datasets"])
    if not problem:
        try:
            run_id = track_summary(results)
        except TrackingError as error:
            problem = str(error)
    message = f"{problem} The results are complete, and the next run will log them." if problem else where_to_look()
    return [write_text(layout.root / "tracking.json", json.dumps({"summary_run": run_id, "message": message}))]
