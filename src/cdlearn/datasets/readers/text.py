"""CSV and TSV, in whatever encoding and with whatever separator."""

import codecs
import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from cdlearn.datasets.readers.grid import filled_rows, to_table
from cdlearn.datasets.readers.limits import check_cells
from cdlearn.datasets.readers.table import FileTable, Hints
from cdlearn.errors import InputError

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_END = "\uffff"
_CODE_PAGES = (
    "cp1252",
    "cp1250",
    "cp1251",
    "cp1253",
    "cp1254",
    "gb18030",
    "cp932",
    "cp949",
    "big5",
    "mac_roman",
)


def read(path: Path, hints: Hints) -> FileTable:
    notes: list[str] = []
    text = decode(path, hints, notes)
    text = re.sub(r"(?m)^```\w*(?=\r?$)", "", text) if text.startswith("```") else text  # pasted from Markdown
    if declared := re.match(r'"?sep=(.)"?(?=[\r\n])', text):
        separator, text = declared[1], text[declared.end() :]
    else:
        separator = _separator(text)
    check_cells(path, text.count(separator) + text.count("\n"))
    return to_table(path, filled_rows(path, _records(path, text, separator)), hints, notes)


def decode(path: Path, hints: Hints, notes: list[str]) -> str:
    raw = path.read_bytes()
    encoding = hints.encoding or next((name for mark, name in _MARKS if raw.startswith(mark)), None)
    if encoding is None and 4 * raw[:4000].count(0) > len(raw[:4000]):
        encoding = "utf-16-le" if raw[1:4000:2].count(0) > raw[:4000:2].count(0) else "utf-16-be"
    try:
        text = raw.decode(encoding or "utf-8")
    except LookupError:
        raise InputError(f"'{encoding}' is not a known encoding.") from None
    except UnicodeError as error:
        if encoding:
            raise InputError(f"{path}: the file is not valid {encoding} ({error}).") from None
        encoding = _code_page(raw, hints)
        text = raw.decode(encoding)
        notes.append(f"The file is not UTF-8 and was read as {encoding}. If names look wrong, give --encoding.")
    if "\0" in text:
        raise InputError(f"{path}: this is a binary file, not text. Does it have the right extension?")
    return text.removeprefix("\ufeff").removesuffix("\x1a")


def _code_page(raw: bytes, hints: Hints) -> str:
    """The code page in which most of the expected names appear."""
    found = {}
    for page in _CODE_PAGES:
        try:
            top = raw.decode(page)[:1_000_000].casefold()
        except UnicodeError:
            continue
        found[page] = sum(name.casefold() in top for name in hints.names[:100])
    return max(found, key=lambda page: found[page])


def _separator(text: str) -> str:
    """The one that gives most lines the same number of fields. A comma loses ties: it may be a decimal mark."""
    lines = [line for line in islice(io.StringIO(text[:5_000_000], newline=""), 200) if line.strip()]

    def agreement(separator: str) -> int:
        try:
            widths = Counter(len(row) for row in csv.reader(lines, delimiter=separator, skipinitialspace=True))
        except csv.Error:
            return 0
        return max((count for width, count in widths.items() if width > 1), default=0)

    best = max("\t;|,", key=agreement)
    return best if agreement(best) or not agreement(" ") else " "


def _records(path: Path, text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(f"{text}\n{_END}", newline=""), delimiter=separator, skipinitialspace=True)
    number = 1
    try:
        for cells in reader:
            # An unclosed quote swallows the rest of the file, and with it the line put after the end.
            if cells and cells[-1].endswith(_END):
                if cells == [_END]:
                    return
                raise csv.Error("a quotation mark is never closed")
            yield number, cells
            number = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{path}, row {number}: {error}.") from None
