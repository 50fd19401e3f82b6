"""The steps from scores to ranks, tables, figures and the report."""

from pathlib import Path

from cdlearn._utils.files import exhibit_files, write_text
from cdlearn.benchmark import checksums
from cdlearn.benchmark.reporting import assemble_report, assemble_section
from cdlearn.benchmark.targets import Targets
from cdlearn.comparison.contents import Reads
from cdlearn.comparison.report import write_exhibit
from cdlearn.comparison.scores import summarise
from cdlearn.errors import InputError, suggestion
from cdlearn.experiment.facts import stored_comparison
from cdlearn.experiment.results import Results


def rank(settings: Path) -> list[Path]:
    """Average scores.csv over seeds, and rank the methods on each data set, into ranks.csv."""
    results = Results.described_by(settings)
    return [
        write_text(
            results.layout.ranks, summarise(results.scores, results.design).to_csv(index=False)
        )
    ]


def render(kind: str, name: str, settings: Path) -> list[Path]:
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


def report(settings: Path) -> list[Path]:
    """Write report.html and, if wins are counted, draft the experiments section."""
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
