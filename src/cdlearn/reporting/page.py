"""Put all tables and figures on one self-contained page, and all tables in one LaTeX document."""

from collections.abc import Mapping
from pathlib import Path

from cdlearn._files import write_text
from cdlearn.reporting.catalogue import Exhibit, Sections
from cdlearn.reporting.fragment import TEMPLATES

_PREAMBLE = [
    r"\documentclass[twocolumn]{article}",
    r"\usepackage[textwidth=6.75in,textheight=9in,columnsep=0.25in]{geometry}",
    r"\usepackage{booktabs,graphicx}",
]
# The first of these that a report has stands under its findings.
_MAIN_FIGURES = ("sweep", "agreement", "background_sweep", "average_ranks", "background")


def write_page(
    folder: Path, sections: Sections, fragments: Mapping[Exhibit, str], findings: list[str], **texts: str
) -> list[Path]:
    """`texts` are the page's title, about, warning and footer."""
    tables = [exhibit.name for exhibit, html in fragments.items() if exhibit.kind == "table" and html]
    inputs = [rf"\input{{{name}}}\clearpage" for name in tables]
    document = "\n".join([*_PREAMBLE, r"\begin{document}", *inputs, r"\end{document}", ""])
    figures = {exhibit.name: exhibit for exhibit in fragments if exhibit.kind == "figure"}
    main = next((figures[name] for name in _MAIN_FIGURES if name in figures), None)
    bodies = {title: "".join(fragments[item] for item in items if item != main) for title, items in sections.items()}
    page = TEMPLATES.get_template("page.html").render(
        findings=findings,
        main_figure=fragments[main].replace("<details ", "<details open ", 1) if main else "",
        sections=bodies,
        **texts,
    )
    return [write_text(folder / "tables/all_tables.tex", document), write_text(folder / "report.html", page)]
