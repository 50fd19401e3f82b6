"""The command of the rule `report`."""

from pathlib import Path

from cdlearn.experiment.results import Results
from cdlearn.workflow.guards import checksums
from cdlearn.workflow.reporting import assemble_report, assemble_section
from cdlearn.workflow.targets import Targets


def run(settings: Path) -> list[Path]:
    """Put the tables and figures on one page, report.html, and draft the experiments section if
    wins are counted.
    """
    results = Results.described_by(settings)
    targets = Targets(results.experiment)
    fragments = {
        item: results.layout.fragment(*key).read_text(encoding="utf-8")
        for key, item in targets.exhibits.items()
    }
    written = [*assemble_report(results, fragments), *assemble_section(results, fragments)]
    _remove_outdated(targets)
    return written


def _remove_outdated(targets: Targets) -> None:
    """Tables and figures of earlier settings would pass for current.

    Any that we did not write, as they are, stay.
    """
    current = set(targets.outputs)
    for pattern in ("tables/*", "figures/*", "fragments/*/*", "studies/*", "*.tex", "*.bib"):
        for path in targets.layout.root.glob(pattern):
            if path not in current and checksums.is_intact(path):
                path.unlink()
