"""A self-contained HTML page of findings, tables and figures, each of which is also a file."""

import base64
import html
import re
from collections.abc import Mapping, Sequence
from html import escape
from pathlib import Path
from typing import NamedTuple

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup
from PIL import Image

from cdlearn._utils.files import exhibit_files, write_text
from cdlearn.render.figure import Figure
from cdlearn.render.table import Best, Table, latex

# Write a table or figure in each of its formats, and set it as a piece of the report.

_MEDIA_TYPES = {
    ".csv": "text/csv",
    ".tex": "text/plain",
    ".pdf": "application/pdf",
    ".png": "image/png",
}
TEMPLATES = Environment(
    loader=FileSystemLoader(Path(__file__).parent),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
TEMPLATES.tests["best"] = lambda cell: isinstance(cell, Best)
# In a narrow column, a score's spread may go on a line of its own.
TEMPLATES.filters["breakable"] = lambda cell: Markup("<wbr>±").join(cell.split("±"))


class Caption(NamedTuple):
    """The words that go with a figure."""

    title: str
    caption: str


def write_item(
    item: Table | Figure,
    name: str,
    folder: Path,
    latex_titles: Mapping[str, str] | None = None,
    bare: bool = False,
    footnote: str = "",
) -> str:
    """Write a table or figure in each of its formats, and return its HTML.

    A table without rows has none.
    """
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
    return fragment_of(item, kind, name, folder)


def fragment_of(item: Table | Figure | Caption, kind: str, name: str, folder: Path) -> str:
    """Return the HTML of a table or figure whose files are in the folder."""
    paths = exhibit_files(folder, kind, name)
    width = None
    if kind == "figure":
        with Image.open(paths[0]) as picture:
            width = picture.width
    return TEMPLATES.get_template("page.fragment.html").render(
        item=item,
        kind=kind,
        anchor=f"{kind}-{name}",
        picture=_embedded(paths[0]) if kind == "figure" else None,
        width=width,
        downloads={
            path.name: _embedded(path) for path in paths if path.suffix in (".csv", ".tex", ".pdf")
        },
    )


def caption_in(fragment: str) -> Caption:
    """Read the title and the caption back from the HTML that `write_item` returned."""
    texts = re.findall(r'(?:<summary>|<p class="caption">)([^<]*)', fragment)
    return Caption(*map(html.unescape, texts))


def _embedded(path: Path) -> str:
    """Return an address that holds the file itself, so that the page works wherever it is sent."""
    return f"data:{_MEDIA_TYPES[path.suffix]};base64,{base64.b64encode(path.read_bytes()).decode()}"


class SourceLink(NamedTuple):
    """A line under a page's title, with a link in it."""

    before: str
    link: str
    address: str
    after: str


def render_page(
    findings: Sequence[str],
    main_figure: str,
    sections: Mapping[str, str],
    source: SourceLink | None = None,
    set_apart: Mapping[str, Sequence[str]] | None = None,
    **texts: str,
) -> str:
    """Fill in page.html. The first finding is set as the answer to the page's question.

    `sections` has each title's HTML, and `set_apart` the opening paragraphs of those that are to
    stand apart. `texts` are the title, about, warning and footer.
    """
    return TEMPLATES.get_template("page.html").render(
        findings=findings,
        main_figure=main_figure,
        sections=sections,
        source=source,
        set_apart=set_apart or {},
        **texts,
    )


def render_paragraphs(texts: Sequence[str]) -> str:
    """Return the HTML of plain paragraphs."""
    return "".join(f"<p>{escape(text)}</p>\n" for text in texts if text)


def unfolded(fragment: str) -> str:
    """The HTML of a table or figure, set so that it shows without a click."""
    return fragment.replace("<details ", "<details open ", 1)
