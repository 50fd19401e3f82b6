"""Turn a DataFrame into a `FileTable`: the user's own, or the cells under a file's header."""

import re
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd

from cdlearn._utils.spelling import option
from cdlearn._utils.types import Array
from cdlearn.errors import InputError, listing
from cdlearn.io.file_table import RECIPES, FileTable, Hints, cell_text, name_key
from cdlearn.io.header import Header, too_many_values
from cdlearn.notes import Note

_FOOTNOTE = re.compile(r"(```$|[#*]|(notes?|sources?)[.:] |\S+( \S+){4})", re.IGNORECASE)


def from_frame(path: Path, frame: pd.DataFrame, decimal: str | None, first_row: int) -> FileTable:
    """An index that is more than the rows' places names the items."""
    columns = [(str(name).strip(), values) for name, values in frame.items()]
    index = frame.index
    levels = [
        (str(name).strip(), index.get_level_values(name))
        for name in index.names
        if name is not None
    ]
    levels = [(name, values) for name, values in levels if name not in dict(columns)]
    if index.names == [None] and not index.equals(pd.RangeIndex(len(index))):
        levels = [("", index)]
    names = [name for name, _ in levels + columns]
    values = [_cells(cells) for _, cells in levels + columns]
    row_numbers = np.arange(len(frame)) + first_row
    return FileTable(
        path,
        names,
        values,
        row_numbers,
        decimal=decimal,
        index=[name for name, _ in levels if name],
    )


def to_table(
    path: Path,
    body: pd.DataFrame,
    header: Header,
    notes: list[Note],
    decimal: str | None,
    hints: Hints,
    is_grid: bool = False,
) -> FileTable:
    """Name the cells under a header, which are indexed by row number.

    Empty rows, footnotes and cells beside the table are left out. In a grid, such as a sheet, no
    stray separator can have pushed a cell out there.
    """
    if hints.options.data_rows:
        body = body.loc[: hints.options.data_rows[1]]
    columns = [_cells(values) for _, values in body.items()]
    width = len(header.names)
    beside = [_is_filled(cells) for cells in columns[width:]] if width else []
    # In a text file, only an empty column between them shows that the cells are no overflow.
    if np.any(beside) and (is_grid or not beside[0].any()):
        columns = columns[:width]
        rows_beside = body.index[np.any(beside, axis=0)]
        notes = [
            *notes,
            Note(
                "cells-beside",
                f"Left out the cells to the right of the header, in row {listing(rows_beside, 5)}.",
                rows=rows_beside,
            ),
        ]
    n_filled, row_length = np.zeros((2, len(body)), dtype=int)
    names: list[str] = []
    kept = []
    for place, cells in enumerate(columns):
        filled = _is_filled(cells)
        n_filled += filled
        if place >= len(header.names):
            row_length[filled] = place + 1
        name = header.names[place] if place < len(header.names) else ""
        is_spare = place in header.spreads or (hints.is_ignored(name) and name in names)
        if (name or filled.any()) and not is_spare:
            is_index = header.names and not names and name in ("", "Unnamed: 0")
            names.append("" if is_index else name or f"column{place + 1}")
            kept.append(cells)
    if header.names and (longer := np.flatnonzero(row_length > len(header.names))).size:
        raise too_many_values(path, body.index[longer[0]], row_length[longer[0]], len(header.names))

    table = FileTable(
        path, names, kept, body.index.to_numpy(), list(notes), decimal, ignored=hints.options.ignore
    )
    table.layout["header_row"] = header.row
    _refuse_a_second_table(table)
    if header.spreads:
        table.notes.append(
            Note(
                "spreads-left-out",
                "Left out, as they hold spreads: "
                f"{listing(header.names[c] for c in header.spreads)}.",
            )
        )
    rows = np.flatnonzero(n_filled).tolist()
    may_have_footnotes = len(names) > 2 and name_key(names[0]) not in map(name_key, hints.raw_names)
    may_have_footnotes &= not hints.options.data_rows
    while may_have_footnotes and len(rows) > 1 and n_filled[rows[-1]] == 1:
        if not _FOOTNOTE.match(text := cell_text(kept[0][rows[-1]])):
            break
        number = body.index[rows.pop()]
        table.notes.append(
            Note(
                "footnote",
                f"Row {number} was left out as a footnote: {text[:60]}",
                rows=[number],
                option="data_rows",
            )
        )
    return table.take(np.array(rows, dtype=int))


def _is_filled(cells: Array) -> Array:
    return cells != "" if cells.dtype == object else ~np.isnan(cells)


def _refuse_a_second_table(table: FileTable) -> None:
    named = [(name, cells) for name, cells in zip(table.names, table.columns, strict=True) if name]
    if len(named) < 2 or any(cells.dtype != object for _, cells in named):
        return
    repeats_the_header = np.all([cells == name for name, cells in named], axis=0)
    if repeats_the_header.any():
        raise InputError(
            f"{table.where(int(repeats_the_header.argmax()))}: a second table with the same header "
            f"starts here. Pick one with {option('data_rows')}, or {RECIPES}."
        )


def _cells(values: pd.Series | pd.Index) -> Array:
    """Numbers with NaN for gaps or, for any other column, objects with "" for gaps."""
    if isinstance(values.dtype, np.dtype) and values.dtype.kind in "iuf":
        return values.to_numpy()
    if values.dtype.kind in "bf":
        return values.to_numpy(dtype=float, na_value=np.nan)
    cells = values.astype(object).to_numpy(na_value="", copy=True)
    for row, cell in enumerate(cells):
        if isinstance(cell, str):
            cells[row] = cell.strip().removesuffix("\x1a")  # DOS ends a file with that sign
        elif isinstance(cell, int) and cell.bit_length() > 1000:  # beyond any float
            cells[row] = str(cell)
        elif isinstance(cell, Decimal):
            cells[row] = float(cell)
        elif isinstance(cell, np.ndarray):  # a list in a Parquet file
            cells[row] = str(cell.tolist())
        elif not isinstance(cell, int | float | np.number):
            cells[row] = str(cell)
    return cells
