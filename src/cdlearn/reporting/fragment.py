"""Write a table or figure in each of its formats, and set it as a piece of the report."""

import base64
from collections.abc import Mapping
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from cdlearn._files import write_text
from cdlearn.evaluation.design import Design
from cdlearn.layout import exhibit_files
from cdlearn.reporting.catalogue import Exhibit
from cdlearn.reporting.figure import Figure, styled
from cdlearn.reporting.latex import latex
from cdlearn.reporting.table import Best, Table

_MEDIA_TYPES = {".csv": "text/csv", ".tex": "text/plain", ".pdf": "application/pdf", ".png": "image/png"}
TEMPLATES = Environment(
    loader=FileSystemLoader(Path(__file__).parent),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
TEMPLATES.tests["best"] = lambda cell: isinstance(cell, Best)


def incomplete(missing: list[str]) -> str:
    return f"Incomplete: missing {', '.join(missing)}." if missing else ""


def write_exhibit(exhibit: Exhibit, subject: object, folder: Path, design: Design, missing: list[str]) -> str:
    """Every file names the `missing` data sets. Returns the HTML, which a table without rows does not get."""
    with styled():
        item = exhibit.make(subject)
        item.caption = f"{item.caption} {incomplete(missing)}".strip()
        if isinstance(item, Table) and missing:
            data = item.data if len(item.data) else item.data.reindex([0])
            item.data = data.assign(missing="; ".join(missing))
        titles = design.titles.all
        marked = {titles[name]: text for name, text in design.style.latex_titles.items() if name in titles}
        return write_item(item, exhibit.name, folder, marked, design.style.bare, footnote=incomplete(missing))


def write_item(
    item: Table | Figure,
    name: str,
    folder: Path,
    latex_titles: Mapping[str, str] | None = None,
    bare: bool = False,
    footnote: str = "",
) -> str:
    kind = "table" if isinstance(item, Table) else "figure"
    paths = exhibit_files(folder, kind, name)
    if isinstance(item, Table):
        forms = item.csv(), item.markdown(), latex(item, name, latex_titles or {}, bare)
        for path, text in zip(paths, forms, strict=True):
            write_text(path, text)
        if not item.rows:
            return ""
    else:
        item.save(paths, footnote)
    return TEMPLATES.get_template("fragment.html").render(
        item=item,
        kind=kind,
        anchor=f"{kind}-{name}",
        picture=_embedded(paths[0]) if kind == "figure" else None,
        downloads={path.name: _embedded(path) for path in paths if path.suffix in (".csv", ".tex", ".pdf")},
    )


def _embedded(path: Path) -> str:
    """As an address that holds the file itself, so that the page works wherever it is sent."""
    return f"data:{_MEDIA_TYPES[path.suffix]};base64,{base64.b64encode(path.read_bytes()).decode()}"
