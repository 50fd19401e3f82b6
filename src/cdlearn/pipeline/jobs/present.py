from pathlib import Path

from cdlearn._files import write_text
from cdlearn.evaluation.results import Results
from cdlearn.layout import Layout
from cdlearn.reporting.experiment import experiment_report


def run(layout: Layout) -> list[Path]:
    report, headline = experiment_report(Results.open(layout.name))
    return [*report.write(layout.root), write_text(layout.root / "headline.txt", headline)]
