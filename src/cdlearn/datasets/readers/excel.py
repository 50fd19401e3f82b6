"""Excel workbooks."""

import warnings
from contextlib import closing
from pathlib import Path
from typing import Any

from cdlearn.datasets.readers.grid import Row, filled_rows, to_table
from cdlearn.datasets.readers.limits import check_zip
from cdlearn.datasets.readers.numbers import looks_numeric
from cdlearn.datasets.readers.table import FileTable, Hints, name_key
from cdlearn.errors import InputError, listing


def read(path: Path, hints: Hints) -> FileTable:
    from openpyxl import load_workbook

    check_zip(path)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")  # about styles and extensions
        with closing(load_workbook(path, read_only=True, data_only=True)) as book:
            titles = [sheet.title for sheet in book.worksheets]
            wanted = [title for title in titles if hints.sheet is None or name_key(title) == name_key(hints.sheet)]
            if not wanted:
                raise InputError(f"{path}: no sheet is named '{hints.sheet}'. The sheets are {listing(titles)}.")
            sheets = {title: _rows(path, book[title]) for title in wanted}
    with_data = [title for title, rows in sheets.items() if _holds_table(rows)] or wanted[:1]
    if len(with_data) > 1:
        raise InputError(
            f"{path}: the sheets are {listing(titles)}, and data is in {listing(with_data)}. Choose one with --sheet."
        )
    notes = [f"Sheet '{with_data[0]}' was read, out of {listing(titles)}."] if len(titles) > 1 else []
    return to_table(path, sheets[with_data[0]], hints, notes)


def _rows(path: Path, sheet: Any) -> list[Row]:
    sheet.reset_dimensions()  # some programs store wrong ones
    return filled_rows(path, enumerate(sheet.iter_rows(values_only=True), start=1))


def _holds_table(rows: list[Row]) -> bool:
    return any(sum(map(looks_numeric, row.cells)) > 1 for row in rows[:200])
