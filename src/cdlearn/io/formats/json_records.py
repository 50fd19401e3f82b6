"""JSON and JSON Lines: a record for each row."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from cdlearn.errors import InputError
from cdlearn.io.dataframes import from_frame
from cdlearn.io.file_table import FileTable, Hints, name_key
from cdlearn.io.limits import check_cells

_NOT_A_SPACE = re.compile(r"\S")


def read(path: Path, hints: Hints) -> FileTable:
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
