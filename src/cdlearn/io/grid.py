"""Find the table among a file's cells, which may also hold titles, units, totals and footnotes."""

import re
from collections import Counter
from collections.abc import Callable
from decimal import Decimal
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cdlearn._utils.arrays import Array
from cdlearn._utils.spelling import option
from cdlearn.errors import InputError, listing
from cdlearn.io.numbers import is_missing, looks_numeric, parse
from cdlearn.io.table import RECIPES, FileTable, Hints, cell_text, name_key
from cdlearn.notes import Note

# Find the header among the top rows, which may hold titles, units or no header at all.

TOP_ROWS = 300
_SEARCHED_ROWS = 100
_MOST_SUBHEADINGS = 3
_MARKUP = re.compile(r"```\w*|sep=.?")  # from Markdown, and for Excel
_SPREAD = re.compile(r"sd|s\.d\.|std|stdev|se|sem|var|variance|n", re.IGNORECASE)


class TopRow(NamedTuple):
    """One of the top rows that is not empty."""

    number: int
    cells: list[Any]  # "" where empty, and never at the end


class Header(NamedTuple):
    """The columns' names, and where the data starts."""

    names: list[str]  # none if the file has no header
    row: int  # 0 if there is none
    first_row: int  # of the data
    spreads: tuple[int, ...] = ()  # columns that only qualify the one before them


def find_header(path: Path, top: pd.DataFrame, hints: Hints, notes: list[Note]) -> Header:
    """Find the columns' names among the top rows, which are indexed by row number."""
    rows = _filled_rows(top)
    if not rows:
        raise InputError(f"{path}: there are no data rows.")
    sample = rows[-max(1, min(20, len(rows) // 2, 3 + 2000 // top.shape[1])) :]
    numeric = _columns_where(sample, looks_numeric)
    start, is_header = _find_start(
        path, rows, hints, _columns_where(sample, lambda cell: cell != ""), numeric
    )
    first_row = hints.options.data_rows[0] if hints.options.data_rows else None
    if start:
        notes.append(
            Note(
                "title",
                f"The table starts at row {rows[start].number}; the text above it was left out.",
                option="header_row",
            )
        )
    if not is_header:
        notes.append(
            Note(
                "no-header",
                "There is no header, so the columns are named column1, column2 and so on.",
                option="header_row",
            )
        )
        return Header([], 0, first_row or rows[start].number)
    names = [cell_text(cell) for cell in rows[start].cells]
    body = rows[start + 1 :]
    spreads: list[int] = []
    if not body:
        raise InputError(f"{path}: there are no data rows.")
    are_data = [
        not _is_words(row, numeric) or _holds_answers(row, numeric, hints)
        for row in body[: _MOST_SUBHEADINGS + 1]
    ]
    n_subheadings = are_data.index(True) if any(are_data) else 0
    if first_row is not None:
        if first_row <= rows[start].number:
            raise InputError(
                f"{path}: the header is row {rows[start].number}, so {option('data_rows')} must "
                f"start below it. For no header, give {option('header_row', 0)}."
            )
        n_subheadings = min(n_subheadings, sum(row.number < first_row for row in body))
    if n_subheadings:
        names, spreads = _with_subheadings(names, body[0].cells)
        left_out = [row.number for row in body[:n_subheadings]]
        body = body[n_subheadings:]
        notes.append(
            Note(
                "subheadings",
                "Left out, as units or comments under the header, with no numbers: row "
                f"{listing(left_out)}.",
                rows=left_out,
                option="data_rows",
            )
        )
    if _has_row_names(names, body):
        names = ["", *names]
    return Header(names, rows[start].number, first_row or body[0].number, tuple(spreads))


def too_many_values(path: Path, row: int, n_values: int, n_names: int) -> InputError:
    """Return the error for a row that is longer than the header."""
    return InputError(
        f"{path}, row {row}: there are {n_values} values but {n_names} column names. "
        "Look for a stray separator, an unquoted comma or a column with no name."
    )


def _filled_rows(top: pd.DataFrame) -> list[TopRow]:
    rows = []
    for number, raw in zip(
        top.index, top.to_numpy(dtype=object, na_value="").tolist(), strict=True
    ):
        cells = [cell.strip() if isinstance(cell, str) else cell for cell in raw]
        while cells and cells[-1] == "":
            cells.pop()
        if cells and not (len(cells) == 1 and _MARKUP.fullmatch(str(cells[0]))):
            rows.append(TopRow(number, cells))
    return rows


def _find_start(
    path: Path, rows: list[TopRow], hints: Hints, used: list[int], numeric: list[int]
) -> tuple[int, bool]:
    """Which row starts the table, and whether it is a header."""
    if hints.options.header_row == 0:
        return 0, False
    if hints.options.header_row is not None:
        for place, row in enumerate(rows):
            if row.number == hints.options.header_row:
                return place, True
        raise InputError(
            f"{path}: {option('header_row')} is {hints.options.header_row}, but that row is empty "
            "or too far down."
        )
    expected = {name_key(name) for name in hints.names}
    if not all(map(looks_numeric, expected)):
        for place, row in enumerate(rows[:_SEARCHED_ROWS]):
            if expected <= {name_key(cell_text(cell)) for cell in row.cells}:
                return place, True

    for place, row in enumerate(rows[:_SEARCHED_ROWS]):
        cells = {column: cell for column, cell in enumerate(row.cells) if cell != ""}
        values = [
            cells[column] for column in numeric if column in cells and not is_missing(cells[column])
        ]
        n_words = sum(not looks_numeric(cell) for cell in values)
        is_wide = (
            len(cells) >= min(2, len(used)) and len(set(used[1:]) - set(cells)) <= len(used) // 4
        )
        if is_wide and (not numeric or hints.is_text(cell_text(row.cells[0]))) and not n_words:
            return place, True
        if n_words == 0 and (is_wide or len(values) > 1):
            return place, _is_numbered_header(row, values, used)
        if is_wide and not _is_row_of_group_names(row, rows[place + 1 : place + 2], numeric):
            if 2 * n_words < len(values) and any((parse(cell, ".") or 0) % 1 for cell in values):
                raise InputError(
                    f"{path}, row {row.number}: this could be a header, or data with text in a "
                    f"numeric column. Choose with {option('header_row', row.number)} or "
                    f"{option('header_row', 0)}."
                )
            return place, True
    raise InputError(
        f"{path}: found no header or row of numbers near the top. Name the header with "
        f"{option('header_row')}."
    )


def _columns_where(rows: list[TopRow], test: Callable[[Any], bool]) -> list[int]:
    counts = Counter(column for row in rows for column, cell in enumerate(row.cells) if test(cell))
    return sorted(column for column, count in counts.items() if 2 * count >= len(rows))


def _is_numbered_header(row: TopRow, values: list[Any], used: list[int]) -> bool:
    """Tell whether the row is the header that pandas writes for an array: 0, 1, 2 and so on."""
    counted = [cell_text(cell) for cell in values] == [str(number) for number in range(len(values))]
    return counted and (len(values) > 3 or row.cells[used[0]] == "")


def _is_row_of_group_names(row: TopRow, following: list[TopRow], numeric: list[int]) -> bool:
    if not following or len(set(row.cells[1:]) - {""}) == len(row.cells[1:]):
        return False
    below = following[0].cells
    return all(
        column < len(below) and not looks_numeric(below[column])
        for column in numeric[1:] or numeric
    )


def _is_words(row: TopRow, numeric: list[int]) -> bool:
    """Whether a row has words where the others have numbers, and not one number."""
    cells = [row.cells[column] for column in numeric if column < len(row.cells)]
    words = [
        cell
        for cell in cells
        if not is_missing(cell) and not re.match(r"[-+.,]?\d.*[(±]", str(cell))
    ]
    # The unit of a number that has none.
    only_dashes = all(map(is_missing, row.cells)) and "-" in cells
    return len(numeric) > 1 and (bool(words) or only_dashes) and not any(map(looks_numeric, cells))


def _holds_answers(row: TopRow, numeric: list[int], hints: Hints) -> bool:
    """A question's text may look like an answer too, so every cell must."""
    cells = [row.cells[column] for column in numeric if column < len(row.cells)]
    return all(hints.is_worded_answer(cell) for cell in cells if not is_missing(cell)) and not all(
        map(is_missing, cells)
    )


def _with_subheadings(names: list[str], below: list[Any]) -> tuple[list[str], list[int]]:
    """A heading such as JOY may span several columns, such as M and SD.

    The first that is no spread keeps its name.
    """
    names = names + [""] * (len(below) - len(names))
    spreads = []
    starts = sorted({0, *(column for column, name in enumerate(names) if name)})
    for start, end in zip(starts, [*starts[1:], len(names)], strict=True):
        heading = names[start]
        parts = {column: cell_text(below[column]) for column in range(start, min(end, len(below)))}
        own_spreads = [
            column
            for column, part in parts.items()
            if heading and len(parts) > 1 and _SPREAD.fullmatch(part)
        ]
        main = next((column for column in parts if column not in own_spreads), None)
        for column, part in parts.items():
            if heading and column == main:
                names[column] = heading
            else:
                names[column] = f"{heading} {part}".strip() if part else ""
        spreads += own_spreads
    return names, spreads


def _has_row_names(names: list[str], body: list[TopRow]) -> bool:
    """R writes no header cell above them."""
    firsts = [cell_text(row.cells[0]) for row in body]
    if (
        not names[0]
        or any(len(row.cells) != len(names) + 1 for row in body)
        or len(set(firsts)) < len(body)
    ):
        return False
    return not any(map(looks_numeric, firsts)) or firsts == [
        str(row + 1) for row in range(len(body))
    ]


# Turn a DataFrame into a `FileTable`: the user's own, or the cells under a file's header.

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
    table.found["header_row"] = header.row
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


# Rows at the foot of a table that sum it up.
#
# Their values decide, since an item may well be called "mean".

_Statistic = Callable[[Array], Any]
_STATISTICS: dict[str, list[_Statistic]] = {
    # A pivot table of means calls their mean a total.
    "totals?|sum|summe|gesamt": [np.sum, np.mean],
    "mean|average|avg|mittelwert": [np.mean],
    "median": [np.median],
    "sd|std|stdev": [np.std, partial(np.std, ddof=1)],
    "min": [np.min],
    "max": [np.max],
}
_COLUMNS_CHECKED = 50


def without_totals(table: FileTable) -> FileTable:
    """Return the table without the rows at its foot that sum up the others, with a note on each."""
    if len(table) < 3:
        return table
    end = len(table)
    named = {}
    while end > 2 and (found := _name(table, end - 1)):
        end -= 1
        named[end] = found
    columns = [table.floats(column) for column in range(min(len(table.names), _COLUMNS_CHECKED))]
    totals = [len(table) - 1] if not named and _last_row_is_sum(columns) else []
    for row, (name, statistics) in reversed(named.items()):
        if any(_agrees(columns, row, end, statistic) for statistic in statistics):
            totals.append(row)
        else:
            number = table.row_numbers[row]
            table.notes.append(
                Note(
                    "no-total",
                    f"Row {number} is called '{name}', but does not sum up the rows above, so it "
                    "is an item.",
                    rows=[number],
                    option="data_rows",
                )
            )
    table.notes += [
        Note(
            "total",
            f"Row {number} was left out, as it sums up the rows above.",
            rows=[number],
            option="data_rows",
        )
        for number in table.row_numbers[totals]
    ]
    return table.take(np.delete(np.arange(len(table)), totals))


def _name(table: FileTable, row: int) -> tuple[str, list[_Statistic]] | None:
    """What a row is called, if that names a statistic.

    A name that is used again may be a rater called Max.
    """
    for cells, (words, statistics) in product(table.columns[:2], _STATISTICS.items()):
        name = cell_text(cells[row])
        if (
            re.fullmatch(rf"(grand |column )?({words})[.:]?", name, re.IGNORECASE)
            and (cells == name).sum() == 1
        ):
            return name, statistics
    return None


def _agrees(columns: list[Array], row: int, end: int, statistic: _Statistic) -> bool:
    pairs = [
        (column[:end][np.isfinite(column[:end])], column[row])
        for column in columns
        if np.isfinite(column[row])
    ]
    agreeing = [rounds_to(statistic(above), value) for above, value in pairs if len(above) > 1]
    return sum(agreeing) >= max(1, 0.75 * len(agreeing))


def rounds_to(exact: float, written: float) -> bool:
    """Tell whether a number rounds to the written one, at its decimals and at least one."""
    decimals = len(np.format_float_positional(written, precision=9).partition(".")[2])
    return abs(exact - written) <= 0.51 * 10.0 ** -max(decimals, 1) + 1e-9 * abs(written)


def _last_row_is_sum(columns: list[Array]) -> bool:
    """Tell whether an unnamed last row is the sum of the others.

    Every full column must agree exactly.
    """
    full = [column for column in columns if np.isfinite(column).all()]
    agree = all(abs(column[-1] - column[:-1].sum()) <= 1e-6 * abs(column[-1]) for column in full)
    return agree and len([column for column in full if np.count_nonzero(column) > 3]) > 1
