"""What MkDocs needs to build the manual from pages that are written for the repository.

The site has the layout of the repository, so one relative link works in both. The reference
pages each hold a comment, which is replaced by text that comes from the code.
"""

import inspect
import json
import posixpath
import re
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import Any

import typer
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

import cdlearn
from cdlearn.cli import app
from cdlearn.io.options import definitions, topics

ROOT = Path(__file__).parents[1]
RELATIVE_LINK = re.compile(r"""(?:\]\(|src=")(?!https?:)([^)"#]+)""")
# A page on a disk may not load a worker's file, but may make one from text. And the search would
# take the dashes of an option for "not".
SEARCH_FROM_DISK = """window.Worker = class extends Worker {
  constructor() { super(URL.createObjectURL(new Blob([SOURCE]))); }
  postMessage(message) {
    if (typeof message.data === "string") message.data = message.data.replace(/-+/g, " ").trim();
    super.postMessage(message);
  }
};"""


def on_files(files: Files, config: MkDocsConfig) -> Files:
    """Return the theme's files, every page, and each file that a page links to."""
    of_theme = [file for file in files if file.src_dir != config.docs_dir]
    ours = [File(path, str(ROOT), config.site_dir, False) for path in sorted(linked_files())]
    worker = next(file for file in of_theme if re.search(r"workers/search.*js$", file.src_uri))
    script = SEARCH_FROM_DISK.replace("SOURCE", json.dumps(worker.content_string))
    search = File.generated(config, "assets/iframe-worker.js", content=script)
    return Files([*of_theme, *ours, search])


def linked_files() -> set[str]:
    """Return the pages and all that they lead to, as paths from the repository's root."""
    pending = ["README.md", *(f"docs/{page.name}" for page in ROOT.glob("docs/*.md"))]
    found = set()
    while pending:
        path = pending.pop()
        if path in found or not (ROOT / path).is_file():  # MkDocs reports a broken link
            continue
        found.add(path)
        if path.endswith(".md"):
            for link in RELATIVE_LINK.findall((ROOT / path).read_text(encoding="utf-8")):
                pending.append(posixpath.normpath(posixpath.join(posixpath.dirname(path), link)))
    return found


def on_page_markdown(markdown: str, **context: Any) -> str:
    """Fill in the parts of the reference that come from the code."""
    for what, make in (("command", commands), ("name", names), ("option", options)):
        comment = f"<!-- each {what} -->"
        if comment in markdown:
            markdown = markdown.replace(comment, "\n\n".join(make()))
    return markdown


def commands() -> Iterator[str]:
    """Yield a heading and the help of each command."""
    group: Any = typer.main.get_command(app)
    for name, command in group.commands.items():
        context = typer.Context(command, info_name=f"cdlearn {name}", terminal_width=84)
        yield f"### cdlearn {name}"
        yield f"```text\n{command.get_help(context)}\n```"


def options() -> Iterator[str]:
    """Yield a table for each group of reading options."""
    for title, names in groupby(definitions().items(), lambda pair: topics()[pair[0]]):
        rows = [
            f"| <code>--{name.replace('_', '-')} {one.placeholder}</code> | {one.help} |"
            for name, one in names
        ]
        rows = [re.sub(r"(?<=\w)\|(?=\w)", "&#124;", row) for row in rows]
        yield "\n".join([f"| {title} | |", "|---|---|", *rows])


def names() -> Iterator[str]:
    """Yield a directive of mkdocstrings for each public function and class."""
    for module in (cdlearn, cdlearn.datasets, cdlearn.metrics, cdlearn.methods.references):
        for name in sorted(module.__all__, key=str.lower):
            public = getattr(module, name)
            if not inspect.ismodule(public):
                yield directive(public, f"{module.__name__}.{name}")
    yield directive(cdlearn.methods.pyldl.PyLDL, "cdlearn.methods.pyldl.PyLDL")


def directive(public: Any, title: str) -> str:
    """Return the directive that documents an object under the name that users import."""
    settings: dict[str, Any] = {"heading": title, "toc_label": title.removeprefix("cdlearn.")}
    if inspect.isclass(public) and issubclass(public, cdlearn.DistributionEstimator):
        settings["inherited_members"] = ["fit", "predict"]
    return f"::: {public.__module__}.{public.__qualname__}\n    options: {settings}"
