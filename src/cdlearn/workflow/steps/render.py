"""The command of the rules `table` and `figure`."""

from pathlib import Path

from cdlearn._utils.files import exhibit_files, write_text
from cdlearn.comparison.contents import Reads
from cdlearn.comparison.report_files import write_exhibit
from cdlearn.errors import InputError, suggestion
from cdlearn.experiment.facts import stored_comparison
from cdlearn.experiment.results import Results
from cdlearn.workflow.targets import Targets


def run(kind: str, name: str, settings: Path) -> list[Path]:
    """Write one table or figure (KIND) in each of its formats, and as a piece of the report."""
    results = Results.described_by(settings)
    layout = results.layout
    exhibits = Targets(results.experiment).exhibits
    if (exhibit := exhibits.get((kind, name))) is None:
        known = [" ".join(key) for key in exhibits]
        raise InputError(
            f"This experiment has no {kind} {name}. {suggestion(f'{kind} {name}', known)}"
        )
    subject = stored_comparison(results) if exhibit.reads is Reads.RANKS else results
    html = write_exhibit(exhibit, subject, layout.root, results.design, results.experiment.missing)
    return [*exhibit_files(layout.root, kind, name), write_text(layout.fragment(kind, name), html)]
