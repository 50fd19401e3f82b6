"""JSON and JSON Lines: a record for each row."""

import json
from pathlib import Path
from typing import Any

import pandas as pd

from cdlearn.errors import InputError
from cdlearn.io.dataframes import from_frame
from cdlearn.io.file_table import FileTable, Hints
from cdlearn.io.limits import check_cells


def read(path: Path, hints: Hints) -> FileTable:
    """Read a list of records, or one record a line. A row's number is its record's."""
    text = path.read_text(hints.options.encoding or "utf-8-sig")
    records = _lines(path, text) if path.suffix.lower() != ".json" else _parsed(path, text)
    if not (isinstance(records, list) and all(isinstance(record, dict) for record in records)):
        raise InputError(
            f"{path}: this is no list of records. Write one object for each row, as pandas does "
            'with orient="records".'
        )
    rows = list(map(_flat, records))
    n_columns = len({name for row in rows for name in row})
    check_cells(path, len(rows) * n_columns, n_columns)
    # As objects, long ids keep all their digits beside a gap.
    frame = pd.DataFrame(rows, dtype=object)
    return from_frame(path, frame, hints.options.decimal, first_row=1)


def _lines(path: Path, text: str) -> list[Any]:
    lines = enumerate(text.split("\n"))
    return [_parsed(path, line, lines_before=number) for number, line in lines if line.strip()]


def _parsed(path: Path, text: str, lines_before: int = 0) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        advice = " With a record on each line, name it .jsonl." if "Extra" in error.msg else ""
        raise InputError(
            f"{path}, line {lines_before + error.lineno}: this is not JSON ({error.msg}).{advice}"
        ) from None


def _flat(record: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """Give an inner object's fields names such as example.premise. Counts by label stay whole."""
    fields: dict[str, Any] = {}
    for name, value in record.items():
        is_record = isinstance(value, dict) and not all(
            isinstance(inner, int | float) for inner in value.values()
        )
        fields |= _flat(value, f"{prefix}{name}.") if is_record else {prefix + name: value}
    return fields
