"""All works that reports and sections cite. Their entries are in bibliography.bib.

An entry has only the fields that could be checked against a source. Each field is on one line.
"""

import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path


def cite(*keys: str | None) -> str:
    """Return the LaTeX citation of these works, or nothing if there are none."""
    known = list(dict.fromkeys(filter(None, keys)))
    return rf"~\cite{{{','.join(known)}}}" if known else ""


def bibtex(texts: Iterable[str]) -> str:
    """Return the BibTeX entries of all that these pieces of LaTeX cite."""
    cited = set(",".join(re.findall(r"\\cite\{([\w,]+)\}", " ".join(texts))).split(","))
    kept = [entry for key, entry in _entries().items() if key in cited]
    return "\n\n".join(["% Fields that could not be checked are left out.", *kept]) + "\n"


def in_text(key: str) -> str:
    """Return a citation for running text, such as "Tang & Jia, 2025"."""
    fields = _fields(key)
    names = [author.partition(",")[0] for author in fields["author"].split(" and ")]
    authors = (
        " & ".join(names) if len(names) < 3 and "others" not in names else f"{names[0]} et al."
    )
    return f"{authors}, {fields['year']}"


def references(text: str) -> list[str]:
    """Return the full reference of each work that the text cites, in alphabetical order."""
    dated = [key for key in _entries() if "year" in _fields(key)]
    return sorted(_reference(key) for key in dated if f"{in_text(key)})" in text)


def _reference(key: str) -> str:
    fields = _fields(key)
    *authors, last = fields["author"].split(" and ")
    last = "et al." if last == "others" else f"& {last}" if authors else last
    place = next(fields[name] for name in ("journal", "booktitle", "publisher") if name in fields)
    volume = fields.get("volume", "") + (f"({fields['number']})" if "number" in fields else "")
    source = ", ".join(filter(None, [place, volume, fields.get("pages", "").replace("--", "–")]))
    doi = f" https://doi.org/{fields['doi']}" if "doi" in fields else ""
    return f"{', '.join([*authors, last])} ({fields['year']}). {fields['title']}. {source}.{doi}"


@cache
def _entries() -> dict[str, str]:
    entries = Path(__file__).with_suffix(".bib").read_text(encoding="utf-8").strip().split("\n\n")
    return {re.split("[{,]", entry)[1]: entry for entry in entries}


def _fields(key: str) -> dict[str, str]:
    found = re.findall(r"^ +(\w+) = \{(.*)\},?$", _entries()[key], re.MULTILINE)
    return {name: re.sub("[{}]", "", value) for name, value in found}
