"""Write a table or figure in each of its formats, and set it as a piece of the report."""

import base64
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from cdlearn._files import write_text
from cdlearn.layout import exhibit_files
from cdlearn.reporting.catalogue import Exhibit
from cdlearn.reporting.figure import styled
from cdlearn.reporting.table import Best, Table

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


def write_exhibit(exhibit: Exhibit, subject: object, folder: Path, missing: list[str]) -> str:
    """Every file names the `missing` data sets. Returns the HTML, which a table without rows does not get."""
    paths, picture = exhibit_files(folder, exhibit.kind, exhibit.name), None
    with styled():
        item = exhibit.make(subject)
        item.caption = f"{item.caption} {incomplete(missing)}".strip()
        if isinstance(item, Table):
            if missing:
                data = item.data if len(item.data) else item.data.reindex([0])
                item.data = data.assign(missing="; ".join(missing))
            for path, text in zip(paths, (item.csv(), item.markdown(), item.latex()), strict=True):
                write_text(path, text)
            if not item.rows:
                return ""
        else:
            item.save(paths, footnote=incomplete(missing))
            picture = base64.b64encode(paths[0].read_bytes()).decode()
    return TEMPLATES.get_template("fragment.html").render(item=item, name=exhibit.name, picture=picture)
