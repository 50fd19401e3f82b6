"""Formats that name their own columns: JSON, Parquet, SPSS, Stata and ARFF."""

import codecs
import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cdlearn._utils.spelling import option
from cdlearn.errors import InputError, listing
from cdlearn.io.delimited import find_encoding
from cdlearn.io.grid import from_frame
from cdlearn.io.table import (
    MOST_BYTES,
    MOST_CELLS,
    FileTable,
    Hints,
    check_bytes,
    check_cells,
    name_key,
)
from cdlearn.notes import Note

# JSON and JSON Lines: a record for each row.

_NOT_A_SPACE = re.compile(r"\S")


def read_json(path: Path, hints: Hints) -> FileTable:
    """Read a list of records, records by their ids, or one a line. Rows count as records do."""
    options = hints.options
    records = _records(path, path.read_text(options.encoding or "utf-8-sig"))
    whole = set(map(name_key, [*options.labels, *options.votes, *options.ignore]))
    rows = [_flat(record, whole) for record in records]
    n_columns = len({name for row in rows for name in row})
    check_cells(path, len(rows) * n_columns, n_columns)
    # As objects, long ids keep all their digits beside a gap.
    frame = pd.DataFrame(rows, dtype=object)
    return from_frame(path, frame, hints.options.decimal, first_row=1)


def _records(path: Path, text: str) -> list[dict[str, Any]]:
    found = list(_values(path, text))
    if len(found) == 1 and isinstance(found[0], list):
        found = found[0]
    elif len(found) == 1 and _is_by_id(found[0]):
        found = [{"id": key} | record for key, record in found[0].items()]
    if not all(isinstance(record, dict) for record in found):
        raise InputError(
            f"{path}: this is no list of records. Write one object for each row, as pandas does "
            'with orient="records".'
        )
    return found


def _values(path: Path, text: str) -> Iterator[Any]:
    """Yield the file's one value, or each of those that follow each other."""
    decoder = json.JSONDecoder()
    end = 0
    while start := _NOT_A_SPACE.search(text, end):
        try:
            value, end = decoder.raw_decode(text, start.start())
        except json.JSONDecodeError as error:
            raise InputError(
                f"{path}, line {error.lineno}: this is not JSON ({error.msg})."
            ) from None
        yield value


def _is_by_id(value: Any) -> bool:
    is_object = isinstance(value, dict) and bool(value)
    return is_object and all(isinstance(record, dict) for record in value.values())


def _flat(record: dict[str, Any], whole: set[str], prefix: str = "") -> dict[str, Any]:
    """Give an inner object's fields names such as example.premise, unless it is to stay `whole`."""
    fields: dict[str, Any] = {}
    for name, value in record.items():
        if isinstance(value, dict) and name_key(prefix + name) not in whole:
            fields |= _flat(value, whole, f"{prefix}{name}.")
        else:
            fields[prefix + name] = value
    return fields


# Parquet.


def read_parquet(path: Path, hints: Hints) -> FileTable:
    """Read a Parquet file, once its metadata shows that it is within the limits."""
    from pyarrow.parquet import ParquetFile

    with ParquetFile(path) as file:
        about = file.metadata
        groups = [about.row_group(number) for number in range(about.num_row_groups)]
        cells = sum(
            group.column(column).num_values
            for group in groups
            for column in range(about.num_columns)
        )
        check_cells(path, cells, about.num_columns)
        check_bytes(path, sum(group.total_byte_size for group in groups), "unpacks to")
        # As objects, long ids keep all their digits beside a gap.
        frame = file.read().to_pandas(
            split_blocks=True, self_destruct=True, integer_object_nulls=True
        )
    return from_frame(path, frame, hints.options.decimal, first_row=1)


# The data files of SPSS and Stata.
#
# Their missing codes become gaps. A column of names, such as an id, a category or a vote, gets its
# value labels. Any other keeps its numbers.

_FOR_ICONV = {"mac-roman": "macintosh", "utf-8-sig": "utf-8"}


def read_statistics(path: Path, hints: Hints) -> FileTable:
    """Read a .sav, .zsav or .dta file, once its header shows that it is within the limits."""
    import pyreadstat

    reader: Any = pyreadstat.read_dta if path.suffix.lower() == ".dta" else pyreadstat.read_sav
    encoding = hints.options.encoding and codecs.lookup(hints.options.encoding).name
    if encoding:  # as iconv spells it
        encoding = _FOR_ICONV.get(encoding, encoding).replace("iso8859", "iso-8859")
    _, about = reader(path, metadataonly=True, encoding=encoding)
    check_cells(path, (about.number_rows or 0) * about.number_columns, about.number_columns)
    row_bytes = max(1, sum(about.variable_storage_width.values()))
    check_bytes(path, (about.number_rows or 0) * row_bytes, "unpacks to")
    # A header need not give the number of rows.
    most_rows = min(MOST_CELLS // max(about.number_columns, 1), MOST_BYTES // row_bytes) + 1
    frame, about = reader(path, row_limit=most_rows, encoding=encoding)
    check_cells(path, frame.size)
    check_bytes(path, len(frame) * row_bytes, "unpacks to")
    for name, kind in about.readstat_variable_types.items():
        if kind == "float":  # as it was typed: 99.9, and not 99.90000153
            frame[name] = frame[name].to_numpy("float32").astype(str).astype(float)
    labelled = about.variable_value_labels
    for name in filter(hints.is_text, labelled):
        frame[name] = _with_value_labels(frame[name], labelled[name])
    table = from_frame(path, frame, hints.options.decimal, first_row=1)
    if as_numbers := [name for name in labelled if not hints.is_text(name)]:
        table.notes.append(
            Note(
                "value-labels",
                f"Read as their numbers, though they have value labels: {listing(as_numbers)}. "
                f"Name any categories among them with {option('categorical')}, and any code for "
                f"no answer that the file does not declare with {option('na')}.",
                option="categorical",
            )
        )
    return table


def _with_value_labels(codes: pd.Series, labels: Mapping[Any, str]) -> pd.Series:
    return codes.astype(object).map(lambda code: labels.get(code, code))


# Weka's ARFF, dense or sparse. SciPy's reader refuses sparse rows and string attributes.

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(.*)", re.IGNORECASE)
_COMMENT = re.compile(rf"({_QUOTED})|(?<!\d)%.*|%\s*[^\s,].*")
_WEIGHT = re.compile(r"(?<=.)[,\s]\s*\{\s*[\d.]+\s*\}$")
_VALUE = re.compile(rf"(?:^|\s*[,\t])\s*((?:[^,\t'\"]*(?:{_QUOTED})(?=\s*(?:[,\t]|$))|[^,\t]*))")


def read_arff(path: Path, hints: Hints) -> FileTable:
    """Read an ARFF file."""
    notes: list[Note] = []
    text = (
        path.read_text(encoding=find_encoding(path, hints, notes))
        .lstrip("\ufeff")
        .removesuffix("\x1a")
    )
    bare = (_COMMENT.sub(r"\1", line) if "%" in line else line for line in text.split("\n"))
    lines = ((number, line.strip()) for number, line in enumerate(bare, start=1) if line.strip())
    names = []
    defaults = []
    for _, line in lines:
        if line.lower().startswith("@data"):
            break
        if attribute := _ATTRIBUTE.match(line):
            names.append(_unquoted(attribute[1]))
            # A sparse row leaves out zeros, and a nominal attribute's first value.
            is_nominal = attribute[2].startswith("{")
            defaults.append(
                _unquoted(_VALUE.findall(attribute[2].strip("{} "))[0]) if is_nominal else "0"
            )
    data = list(lines)
    if not names or not data:
        raise InputError(f"{path}: an ARFF file needs @attribute lines, then @data and rows.")
    check_cells(path, len(data) * len(names), len(names))
    if any(_WEIGHT.search(line) for _, line in data):
        notes.append(
            Note("weights-left-out", "The rows' weights were left out: every row counts once.")
        )
    rows = np.array(
        [_row(f"{path}, row {n}", _WEIGHT.sub("", line), defaults) for n, line in data],
        dtype=object,
    )
    return FileTable(
        path, names, list(rows.T), np.array([number for number, _ in data]), notes, "."
    )


def _row(where: str, line: str, defaults: list[str]) -> list[str]:
    if not line.startswith("{"):
        cells = _VALUE.findall(line)
        if len(cells) != len(defaults):
            raise InputError(
                f"{where}: there are {len(cells)} values but {len(defaults)} attributes."
            )
        return list(map(_unquoted, cells))
    cells = defaults.copy()
    for entry in re.findall(rf"(?:{_QUOTED}|[^,])+", line.strip("{} \t")):
        index, *value = entry.split(None, 1)
        if not (value and index.isdecimal() and int(index) < len(cells)):
            raise InputError(
                f"{where}: '{entry.strip()}' is not an attribute's number followed by a value."
            )
        cells[int(index)] = _unquoted(value[0])
    return cells


def _unquoted(cell: str) -> str:
    cell = cell.strip()
    if re.fullmatch(_QUOTED, cell):
        return re.sub(r"\\(.)", r"\1", cell[1:-1]).strip()
    return cell
