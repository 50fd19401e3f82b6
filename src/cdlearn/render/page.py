"""A self-contained HTML page of findings, tables and figures."""

from collections.abc import Mapping, Sequence
from html import escape

from cdlearn.render.fragment import TEMPLATES


def render_page(
    findings: Sequence[str], main_figure: str, sections: Mapping[str, str], **texts: str
) -> str:
    """Fill in page.html.

    `sections` has each title's HTML, and `texts` are the title, about, warning and footer.
    """
    template = TEMPLATES.get_template("page.html")
    return template.render(findings=findings, main_figure=main_figure, sections=sections, **texts)


def render_paragraphs(texts: Sequence[str]) -> str:
    """Return the HTML of plain paragraphs."""
    return "".join(f"<p>{escape(text)}</p>\n" for text in texts if text)


def unfolded(fragment: str) -> str:
    """The HTML of a table or figure, set so that it shows without a click."""
    return fragment.replace("<details ", "<details open ", 1)
