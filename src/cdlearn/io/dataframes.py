"""Turn a DataFrame into a `FileTable`: the user's own, or the cells under a file's header."""

import re
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd

from cdlearn._utils.types import Array
from cdlearn.errors import listing
from cdlearn.io.file_table import FileTable, Hints, cell_text, name_key
from cdlearn.io.header import Header, too_many_values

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
    notes: list[str],
    decimal: str | None,
    hints: Hints,
) -> FileTable:
    """Name the cells under a header, which are indexed by row number.

    Empty rows and footnotes are left out.
    """
    columns = [_cells(values) for _, values in body.items()]
    n_filled, row_length = np.zeros((2, len(body)), dtype=int)
    names: list[str] = []
    kept = []
    for place, cells in enumerate(columns):
        filled = cells != "" if cells.dtype == object else ~np.isnan(cells)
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
    if header.spreads:
        table.notes.append(
            f"Left out, as they hold spreads: {listing(header.names[c] for c in header.spreads)}."
        )
    rows = np.flatnonzero(n_filled).tolist()
    may_have_footnotes = len(names) > 2 and name_key(names[0]) not in map(name_key, hints.raw_names)
    while may_have_footnotes and len(rows) > 1 and n_filled[rows[-1]] == 1:
        if not _FOOTNOTE.match(text := cell_text(kept[0][rows[-1]])):
            break
        table.notes.append(f"Row {body.index[rows.pop()]} was left out as a footnote: {text[:60]}")
    return table.take(np.array(rows, dtype=int))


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
        elif isinstance(cell, Decimal):
            cells[row] = float(cell)
        elif isinstance(cell, np.ndarray):  # a list in a Parquet file
            cells[row] = str(cell.tolist())
        elif not isinstance(cell, int | float | np.number):
            cells[row] = str(cell)
    return cells
