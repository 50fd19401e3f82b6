"""CSV and TSV. The top of the file shows how it is laid out, and pandas reads the rest."""

import csv
import re
import warnings
from collections import Counter
from contextlib import nullcontext
from io import BytesIO
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from cdlearn._utils.spelling import option
from cdlearn.errors import InputError
from cdlearn.io import numbers
from cdlearn.io.grid import TOP_ROWS, Header, find_header, to_table, too_many_values
from cdlearn.io.options import SEPARATORS
from cdlearn.io.table import FileTable, Hints, check_cells, name_key
from cdlearn.notes import Note

# The encoding of a text file.

# Those that spreadsheets save. Among all that there are, short lists of words are often misread.
_ENCODINGS = [
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1252", "cp1250", "cp1251", "cp1253", "cp1254", "mac-roman"),
    *("gb18030", "cp932", "cp949", "big5"),
    "iso8859-9",  # without this subset of cp1254, Turkish is taken for Icelandic in cp1252
]


def _tells(text: bytes) -> bool:
    return not text.isascii() or b"\0" in text


def find_encoding(path: Path, hints: Hints, notes: list[Note]) -> str:
    """Return the user's choice, or else chardet's."""
    if hints.options.encoding:
        return hints.options.encoding
    import chardet

    # Lines of plain ASCII tell nothing, and would fill the part that chardet looks at.
    with path.open("rb") as file:
        blocks = filter(_tells, iter(lambda: file.read(2**18) + file.readline(), b""))
        telling = b"".join(line for block in blocks for line in BytesIO(block) if _tells(line))
    telling = re.sub(rb"[;,\t][-0-9.;,\t]+", b" ", telling)  # nor do cells of numbers
    encoding = chardet.detect(telling, include_encodings=_ENCODINGS, compat_names=False)["encoding"]
    if encoding is None:
        raise InputError(
            f"{path}: this is not text. Does it have the right extension? If so, give "
            f"{option('encoding')}."
        )
    if not encoding.startswith(("utf", "ascii")):
        notes.append(
            Note(
                "encoding",
                f"The file is not UTF-8 and was read as {encoding}. If names look wrong, give "
                f"{option('encoding')}.",
                option="encoding",
            )
        )
    return encoding


# CSV and TSV.


_USUAL_GAPS = ["", "NA", "NaN", "nan"]  # other spellings are understood too, more slowly
_TOP_CELLS = 20_000
# Before 3.1, pandas rounds the last digits unless it is asked not to.
_ROUNDS_FLOATS = tuple(map(int, pd.__version__.split(".")[:2])) < (3, 1)
EXACT_FLOATS = {"float_precision": "round_trip"} if _ROUNDS_FLOATS else {}


class _Dialect(NamedTuple):
    encoding: str
    separator: str
    width: int
    has_lone_returns: bool
    has_quotes: bool = False
    quoting: int = csv.QUOTE_MINIMAL


def read(path: Path, hints: Hints) -> FileTable:
    """Read a text file. Its content shows whatever the options do not say."""
    notes: list[Note] = []
    encoding = find_encoding(path, hints, notes)
    with path.open(encoding=encoding, newline="") as file:
        dialect = _find_dialect("".join(islice(file, TOP_ROWS)).lstrip("\ufeff"), encoding, hints)
    check_cells(path, 0, dialect.width)
    dialect = dialect._replace(has_quotes=_survey(path, dialect))
    if dialect.has_quotes and (row := _stray_quote(path, dialect)):
        if dialect.separator != "\t":
            raise InputError(
                f"{path}, row {row}: a quotation mark is never closed, so it swallows the rows "
                "below."
            )
        # Many programs write tabs and never quote.
        dialect = dialect._replace(quoting=csv.QUOTE_NONE)
        notes.append(
            Note(
                "plain-quotes",
                f"The quotation mark in row {row} encloses nothing, so all of them were read as "
                "plain text.",
                rows=[row],
            )
        )

    n_top = min(
        TOP_ROWS, max(_TOP_CELLS // dialect.width, 20, (hints.options.header_row or 0) + 10)
    )
    top = _read_csv(path, dialect, nrows=n_top, dtype=object, na_filter=False)
    header = find_header(path, top, hints, notes)
    below = top.loc[header.first_row :]
    ignored = [column for column, name in enumerate(header.names) if hints.is_ignored(name)]
    telling = below.drop(columns=ignored, errors="ignore")
    mark = hints.options.decimal or numbers.decimal_mark(telling.to_numpy().flat)
    # An id such as 007 or NA must stay as it is written. The first column may turn out to be one.
    texts = {column for column, name in enumerate(header.names) if not name or hints.is_text(name)}
    texts |= set() if all(map(numbers.looks_numeric, below[0])) else {0}
    table = to_table(
        path, _read_body(path, dialect, header, texts, mark), header, notes, mark, hints
    )
    if mark is None and table.mark == ",":  # only rows further down showed it
        table = to_table(
            path, _read_body(path, dialect, header, texts, ","), header, notes, ",", hints
        )
    table.found |= {"separator": dialect.separator, "encoding": encoding}
    return table


def _find_dialect(top: str, encoding: str, hints: Hints) -> _Dialect:
    """The separator is the one that gives most lines the same number of fields."""
    unquoted = re.sub(r'"(?<![^\r\n\t;|, ]")(?:[^"]|"")*+"', "text", top).replace("\r\n", "\n")
    lines = unquoted.replace("\r", "\n").split("\n")

    def widths(separator: str) -> list[int]:
        filled = filter(str.strip, lines)
        return [
            len(line.split()) if separator == " " else line.count(separator) + 1 for line in filled
        ]

    def agreement(separator: str) -> int:
        return max(
            (count for width, count in Counter(widths(separator)).items() if width > 1), default=0
        )

    first = re.split("[\r\n]", top.strip(), maxsplit=1)[0]
    if given := hints.options.separator:
        return _Dialect(encoding, given, max(widths(given), default=1), "\r" in unquoted)
    if [name_key(first)] == list(map(name_key, hints.names)) and hints.is_text(first):
        # The header is the one column that is needed, so commas and spaces below it belong to its
        # texts.
        return _Dialect(encoding, SEPARATORS["none"], 1, has_lone_returns="\r" in unquoted)
    declared = re.match(r'"?sep=(.)', top)
    # A comma loses ties: it may be a decimal mark.
    best = declared[1] if declared else max("\t;|,", key=agreement)
    if agreement(" ") > 2 * agreement(best):
        best = " "
    return _Dialect(encoding, best, max(widths(best), default=1), has_lone_returns="\r" in unquoted)


def _survey(path: Path, dialect: _Dialect) -> bool:
    """Count the lines before any memory is spent on them.

    Return whether there are quotation marks.
    """
    n_lines = 1
    has_quotes = False
    with path.open(encoding=dialect.encoding) as file:
        while text := file.read(2**17):
            if "\0" in text:  # pandas would end the cell there, silently
                raise InputError(
                    f"{path}: this is a binary or damaged file, not text. Is its extension right?"
                )
            n_lines += text.count("\n")
            has_quotes |= '"' in text
            check_cells(path, (n_lines - 2) * dialect.width)
    return has_quotes


def _stray_quote(path: Path, dialect: _Dialect) -> int | None:
    """Return the line of a quotation mark that is never closed, or only by accident."""
    separator = re.escape(dialect.separator)
    opening = re.compile(rf'(?:^|{separator}) *"(?:[^"]|"")*+(")?')
    closing = re.compile(rf'(?:[^"]|"")*+"( *(?:{separator}|$))?')
    number_cell = re.compile(rf"{separator} *-?\d")
    start = None
    enclosed: list[str] = []
    with path.open(encoding=dialect.encoding) as file:
        for number, line in enumerate(file, start=1):
            if start is not None:
                if not (end := closing.match(line)):
                    enclosed.append(line)
                    continue
                text = "".join([*enclosed, end[0]])
                n_breaks = number - start
                is_rows = text.count(dialect.separator) >= n_breaks * (dialect.width - 1)
                if end[1] is None or (is_rows and len(number_cell.findall(text)) >= 2 * n_breaks):
                    return start
                start = None
                line = line[end.start(1) :]
            if line.count('"') % 2 and (
                unclosed := [found for found in opening.finditer(line) if not found[1]]
            ):
                start = number
                enclosed = [unclosed[0][0].partition('"')[2]]
    return start


def _read_body(
    path: Path, dialect: _Dialect, header: Header, texts: set[int], mark: str | None
) -> pd.DataFrame:
    # pandas may cut a row that is too long without a word. With a column to spare, such a row
    # shows.
    dialect = dialect._replace(width=dialect.width + 1)
    return _read_csv(
        path,
        dialect,
        header.first_row,
        decimal=mark or ".",
        dtype=dict.fromkeys(texts, object),
        na_values={
            column: [""] if column in texts else _USUAL_GAPS for column in range(dialect.width)
        }
        if texts
        else _USUAL_GAPS,
        keep_default_na=False,
        **EXACT_FLOATS,
    )


def _read_csv(path: Path, dialect: _Dialect, first_row: int = 1, **options: Any) -> pd.DataFrame:
    """Read the rows from `first_row` on, indexed by their numbers as a spreadsheet shows them."""
    # pandas miscounts the rows to skip if they end in a lone carriage return, so Python translates
    # those.
    source = path.open(encoding=dialect.encoding) if dialect.has_lone_returns else nullcontext(path)
    with source as file, warnings.catch_warnings():
        # Cells that are not numbers are looked at later.
        warnings.simplefilter("ignore", pd.errors.DtypeWarning)
        warnings.simplefilter("error", pd.errors.ParserWarning)  # of values that would be cut off
        try:
            frame = pd.read_csv(
                file,
                encoding=dialect.encoding,
                sep=r"\s+" if dialect.separator == " " else dialect.separator,
                quoting=dialect.quoting,
                names=range(dialect.width),
                index_col=False,
                skiprows=first_row - 1,
                # It is slow, and matters only before a quotation mark.
                skipinitialspace=dialect.has_quotes,
                skip_blank_lines=False,
                **options,
            )
        except pd.errors.ParserError as error:
            if "out of memory" in str(error):
                raise MemoryError from error
            if counts := re.search(r"Expected (\d+) fields in line (\d+), saw (\d+)", str(error)):
                raise too_many_values(
                    path, int(counts[2]), int(counts[3]), int(counts[1]) - 1
                ) from None
            raise
    frame.index += first_row
    if dialect.quoting == csv.QUOTE_NONE:
        frame = frame.replace(r'^"([^"]*)"$', r"\1", regex=True)
    return frame
