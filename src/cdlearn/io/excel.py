"""Excel workbooks.

pandas' own reader hides merged cells, formulas and percent signs, so this one uses openpyxl.
"""

import re
import warnings
from contextlib import closing
from decimal import Decimal
from pathlib import Path
from typing import Any

import pandas as pd

from cdlearn._utils.compat import sheet_xml
from cdlearn._utils.spelling import option
from cdlearn.errors import InputError, listing
from cdlearn.io.grid import TOP_ROWS, find_header, to_table
from cdlearn.io.numbers import looks_numeric
from cdlearn.io.table import UNCALCULATED, FileTable, Hints, check_cells, check_zip, name_key
from cdlearn.notes import Note

Rows = dict[int, list[Any]]  # by row number
_ESCAPED = re.compile(r"_x(00[01][0-9A-F])_")  # how a control character is stored
_ORNAMENT = re.compile(r'"[^"]*"|[\\_*].')  # what a number's format shows as it stands


def read(path: Path, hints: Hints) -> FileTable:
    """Read the one sheet that holds data, or the one that was named."""
    from openpyxl import load_workbook

    check_zip(path)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")  # about styles and extensions
        with closing(load_workbook(path, read_only=True, data_only=True)) as book:
            titles = [sheet.title for sheet in book.worksheets]
            wanted = [
                title
                for title in titles
                if hints.options.sheet is None or name_key(title) == name_key(hints.options.sheet)
            ]
            if not wanted:
                raise InputError(
                    f"{path}: no sheet is named '{hints.options.sheet}'. The sheets are "
                    f"{listing(titles)}."
                )
            sheets = {
                title: _rows(path, book[title], hints.options.decimal or ".") for title in wanted
            }
            with_data = [title for title, rows in sheets.items() if _holds_table(rows)] or wanted[
                :1
            ]
            if len(with_data) > 1:
                raise InputError(
                    f"{path}: the sheets are {listing(titles)}, and data is in "
                    f"{listing(with_data)}. Choose one with {option('sheet')}."
                )
            rows = sheets[with_data[0]]
            xml = sheet_xml(book[with_data[0]])
    _mark_uncalculated(rows, xml)
    _fill_merged(rows, xml)
    notes = (
        [
            Note(
                "sheet",
                f"Sheet '{with_data[0]}' was read, out of {listing(titles)}.",
                option="sheet",
            )
        ]
        if len(titles) > 1
        else []
    )
    width = max(map(len, rows.values()), default=0)
    frame = pd.DataFrame(
        [cells + [None] * (width - len(cells)) for cells in rows.values()], list(rows), dtype=object
    )
    header = find_header(path, frame.head(TOP_ROWS), hints, notes)
    table = to_table(
        path,
        frame.loc[header.first_row :].infer_objects(),
        header,
        notes,
        hints.options.decimal,
        hints,
        is_grid=True,
    )
    table.found["sheet"] = with_data[0]
    return table


def _rows(path: Path, sheet: Any, mark: str) -> Rows:
    sheet.reset_dimensions()  # some programs store wrong ones
    rows = Rows()
    width = 0
    n_cells = 0
    for number, cells in enumerate(sheet.iter_rows(), start=1):
        width = max(width, len(cells))
        n_cells = n_cells + len(cells)
        check_cells(path, max(n_cells, width * len(rows)), width)
        if any(cell.value is not None for cell in cells):
            rows[number] = [_as_shown(cell, mark) for cell in cells]
    return rows


def _as_shown(cell: Any, mark: str) -> Any:
    """Return a cell's value, with the percent sign that its format shows.

    45% is stored as 0.45. A percent sign in quotes, or after a backslash, is only an ornament.
    """
    if isinstance(cell.value, str):
        return _ESCAPED.sub(lambda code: chr(int(code[1], 16)), cell.value)
    if type(cell.value) in (int, float) and "%" in _ORNAMENT.sub("", cell.number_format or ""):
        return f"{(Decimal(repr(cell.value)) * 100).normalize():f}%".replace(".", mark)
    return cell.value


def _holds_table(rows: Rows) -> bool:
    return any(sum(map(looks_numeric, cells)) > 1 for cells in list(rows.values())[:TOP_ROWS])


def _mark_uncalculated(rows: Rows, xml: bytes) -> None:
    from openpyxl.utils import coordinate_to_tuple

    for found in re.finditer(
        rb'<c r="(\w+)"(?![^>]*t="str")[^>]*><f\b[^<]*(?:</f>)?(?:<v ?/>|<v></v>)?</c>', xml
    ):
        row, column = coordinate_to_tuple(found[1].decode())
        if row in rows:
            rows[row][column - 1] = UNCALCULATED


def _fill_merged(rows: Rows, xml: bytes) -> None:
    """A cell that is merged downwards, such as a group's name, holds for each of its rows."""
    from openpyxl.utils import range_boundaries

    for found in re.finditer(rb'mergeCell ref="(\w+:\w+)"', xml):
        column, top, _, bottom = range_boundaries(found[1].decode())
        if column <= len(rows.get(top, ())):
            for number in range(top + 1, min(bottom, next(reversed(rows))) + 1):
                if cells := rows.get(number):
                    cells += [None] * (column - len(cells))
                    cells[column - 1] = rows[top][column - 1]
