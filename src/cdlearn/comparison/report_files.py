"""Write a comparison's tables and figures, the page that holds them all, and one LaTeX document of
the tables.
"""

from collections.abc import Mapping
from pathlib import Path

from cdlearn._utils.files import write_text
from cdlearn.comparison.contents import Exhibit, Sections
from cdlearn.comparison.design import Design
from cdlearn.render.figure import styled
from cdlearn.render.fragment import write_item
from cdlearn.render.page import render_page, unfolded
from cdlearn.render.table import Table

_PREAMBLE = [
    r"\documentclass[twocolumn]{article}",
    r"\usepackage[textwidth=6.75in,textheight=9in,columnsep=0.25in]{geometry}",
    r"\usepackage{booktabs,graphicx}",
]
# The first of these that a report has stands under its findings.
_MAIN_FIGURES = ("sweep", "agreement", "background_sweep", "average_ranks", "background")


def write_page(
    folder: Path,
    sections: Sections,
    fragments: Mapping[Exhibit, str],
    findings: list[str],
    **texts: str,
) -> list[Path]:
    """Write report.html and all_tables.tex.

    `texts` are the page's title, about, warning and footer.
    """
    tables = [
        exhibit.name for exhibit, html in fragments.items() if exhibit.kind == "table" and html
    ]
    inputs = [rf"\input{{{name}}}\clearpage" for name in tables]
    document = "\n".join([*_PREAMBLE, r"\begin{document}", *inputs, r"\end{document}", ""])
    figures = {exhibit.name: exhibit for exhibit in fragments if exhibit.kind == "figure"}
    main = next((figures[name] for name in _MAIN_FIGURES if name in figures), None)
    bodies = {
        title: "".join(fragments[item] for item in items if item != main)
        for title, items in sections.items()
    }
    page = render_page(
        findings=findings,
        main_figure=unfolded(fragments[main]) if main else "",
        sections=bodies,
        **texts,
    )
    return [
        write_text(folder / "tables/all_tables.tex", document),
        write_text(folder / "report.html", page),
    ]


def incomplete(missing: list[str]) -> str:
    """Return the sentence that names the missing data sets, or nothing if there are none."""
    return f"Incomplete: missing {', '.join(missing)}." if missing else ""


def latex_titles(design: Design) -> dict[str, str]:
    """Return the LaTeX of the titles that were given as LaTeX, by their plain titles."""
    titles = design.titles.all
    given = design.style.latex_titles
    return {titles[name]: text for name, text in given.items() if name in titles}


def write_exhibit(
    exhibit: Exhibit, subject: object, folder: Path, design: Design, missing: list[str]
) -> str:
    """Every file names the `missing` data sets.

    Returns the HTML, which a table without rows does not get.
    """
    with styled():
        item = exhibit.make(subject)
        item.caption = f"{item.caption} {incomplete(missing)}".strip()
        if isinstance(item, Table) and missing:
            data = item.data if len(item.data) else item.data.reindex([0])
            item.data = data.assign(missing="; ".join(missing))
        return write_item(
            item,
            exhibit.name,
            folder,
            latex_titles(design),
            design.style.bare,
            footnote=incomplete(missing),
        )
