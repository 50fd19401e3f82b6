"""Put all tables and figures on one self-contained page, and all tables in one LaTeX document."""

from collections.abc import Mapping
from pathlib import Path

from cdlearn._files import write_text
from cdlearn.reporting.catalogue import Exhibit, Sections
from cdlearn.reporting.fragment import TEMPLATES

_PREAMBLE = [r"\documentclass{article}", r"\usepackage[margin=15mm]{geometry}", r"\usepackage{booktabs,graphicx}"]


def write_page(folder: Path, sections: Sections, fragments: Mapping[Exhibit, str], **texts: str) -> list[Path]:
    """`texts` are the page's title, about, warning and footer."""
    tables = [exhibit.name for exhibit, html in fragments.items() if exhibit.kind == "table" and html]
    inputs = [rf"\input{{{name}}}\clearpage" for name in tables]
    document = "\n".join([*_PREAMBLE, r"\begin{document}", *inputs, r"\end{document}", ""])
    bodies = {title: "".join(fragments[exhibit] for exhibit in exhibits) for title, exhibits in sections.items()}
    page = TEMPLATES.get_template("page.html").render(sections=bodies, **texts)
    return [write_text(folder / "tables/all_tables.tex", document), write_text(folder / "report.html", page)]
