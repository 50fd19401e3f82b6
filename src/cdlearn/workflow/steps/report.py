"""The command of the rule `report`."""

import textwrap
from pathlib import Path

from cdlearn._utils.files import write_text
from cdlearn.comparison.exhibits.findings import findings
from cdlearn.comparison.exhibits.score_tables import headline
from cdlearn.comparison.report_files import incomplete, write_page
from cdlearn.experiment.exhibits import gain
from cdlearn.experiment.exhibits.paper_section import experiments_section
from cdlearn.experiment.facts import Facts, stored_comparison
from cdlearn.experiment.results import Results
from cdlearn.papers.reproduction import agreement
from cdlearn.workflow.guards import checksums
from cdlearn.workflow.targets import Targets


def run(settings: Path) -> list[Path]:
    """Put the tables and figures on one page, report.html, and draft the experiments section if
    wins are counted.
    """
    results = Results.described_by(settings)
    experiment = results.experiment
    layout = results.layout
    targets = Targets(results.experiment)
    fragments = {
        item: layout.fragment(*key).read_text(encoding="utf-8")
        for key, item in targets.exhibits.items()
    }
    facts = Facts.stored(layout)
    warning = incomplete(experiment.missing)
    texts = {
        "title": experiment.title,
        "about": f"{experiment.about} {facts.what_methods_saw}",
        "footer": f"Fitted with {facts.fitted_with}.",
    }
    comparison = stored_comparison(results)
    found = findings(comparison)
    if ("table", "gain") in targets.exhibits:
        found = [*gain.findings(experiment, comparison), *found]
    if targets.inferred:
        found = [
            *agreement.findings(results),
            f"All else here is under the stated protocol, unless marked. {' '.join(found)}",
        ]
    warning = " ".join(filter(None, [warning, *facts.projections]))
    written = write_page(layout.root, targets.sections, fragments, found, warning=warning, **texts)
    written += [
        write_text(path, experiments_section(experiment, comparison)) for path in targets.section
    ]
    notes = textwrap.fill(f"{facts.what_methods_saw} {warning}", 100)
    _remove_outdated(targets)
    return [*written, write_text(layout.headline, f"{headline(comparison).text()}{notes}\n")]


def _remove_outdated(targets: Targets) -> None:
    """Tables and figures of earlier settings would pass for current.

    Any that we did not write, as they are, stay.
    """
    current = set(targets.outputs)
    for pattern in ("tables/*", "figures/*", "fragments/*/*", targets.layout.section.name):
        for path in targets.layout.root.glob(pattern):
            if path not in current and checksums.is_intact(path):
                path.unlink()
