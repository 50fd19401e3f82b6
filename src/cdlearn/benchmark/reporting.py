"""Put an experiment's tables and figures together: the report, and the experiments section."""

import textwrap
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from cdlearn._utils.files import write_text
from cdlearn.benchmark.contents import INFERRED, STATED
from cdlearn.benchmark.targets import Targets
from cdlearn.comparison.contents import Exhibit
from cdlearn.comparison.report import findings, incomplete, write_page
from cdlearn.comparison.scores import equal_scores_note
from cdlearn.comparison.tables import headline
from cdlearn.experiment.exhibits import backgrounds
from cdlearn.experiment.exhibits.section import draft
from cdlearn.experiment.facts import Facts, stored_comparison
from cdlearn.experiment.results import Results
from cdlearn.paper import audit, tables
from cdlearn.render.page import caption_in


def assemble_report(results: Results, fragments: Mapping[Exhibit, str]) -> list[Path]:
    """Write report.html, all_tables.tex and the headline, given each exhibit's HTML."""
    experiment = results.experiment
    layout = results.layout
    targets = Targets(experiment, layout)
    facts = Facts.stored(layout)
    comparison = stored_comparison(results)
    found = findings(comparison)
    if ("table", "gain") in targets.exhibits:
        found = [*backgrounds.findings(experiment, comparison), *found]
    if experiment.protocol.name == "fair" and ("table", "gain") not in targets.exhibits:
        found = [*backgrounds.on_the_background(comparison), *found]
    if ("table", "bound") in targets.exhibits:
        found = [*audit.findings(layout), *found]
    of_the_paper: dict[str, Any] = {}
    if STATED in targets.sections:
        found = [*tables.verdict(results), *found]
        of_the_paper["source"] = tables.SOURCE
        of_the_paper["opens_with"] = _papers_own(targets.sections[STATED], fragments)
    if targets.inferred and all(path.exists() for path in targets.inferred):
        of_the_paper["set_apart"] = {INFERRED: tables.on_the_inferred_protocol(results)}
    titles = {name: results.titles.method(name) for name in results.design.methods}
    equal = equal_scores_note(comparison.scores, titles)
    warning = " ".join(filter(None, [incomplete(experiment.missing), *facts.projections, equal]))
    sections = {
        title: [item for item in items if item in fragments]
        for title, items in targets.sections.items()
    }
    written = write_page(
        layout.root,
        sections,
        fragments,
        found,
        title=experiment.title,
        about=f"{experiment.about} {facts.what_methods_saw}",
        warning=warning,
        footer=f"Fitted with {facts.fitted_with}.",
        **of_the_paper,
    )
    notes = textwrap.fill(f"{facts.what_methods_saw} {warning}", 100)
    return [*written, write_text(layout.headline, f"{headline(comparison).text()}{notes}\n")]


def _papers_own(stated: list[Exhibit], fragments: Mapping[Exhibit, str]) -> list[Exhibit]:
    """Return the paper's tables and, after the scores and ranks, its diagrams."""
    diagrams = [one for one in fragments if one.kind == "figure" and one.name.startswith("cd_")]
    return [one for one in (*stated[:2], *diagrams, *stated[2:]) if one in fragments]


def assemble_section(results: Results, fragments: Mapping[Exhibit, str]) -> list[Path]:
    """Write the experiments section, its appendix and its references, if it gets any."""
    paths = Targets(results.experiment, results.layout).section
    if not paths:
        return []
    captions = {
        exhibit.name: ". ".join(caption_in(html))
        for exhibit, html in fragments.items()
        if exhibit.kind == "figure"
    }
    return list(map(write_text, paths, draft(results, stored_comparison(results), captions)))
