"""Find the table in a grid of cells that may have titles, gaps, an index or no header."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import zip_longest
from pathlib import Path
from typing import Any, NamedTuple

from cdlearn.datasets.readers.limits import check_cells
from cdlearn.datasets.readers.numbers import is_missing, looks_numeric, parse
from cdlearn.datasets.readers.table import FileTable, Hints, cell_text, name_key
from cdlearn.errors import InputError

_SEARCHED_ROWS = 100
_TOTAL = re.compile(r"(grand )?(totals?|sum|summe|gesamt|mean|average):?", re.IGNORECASE)


class Row(NamedTuple):
    number: int
    cells: list[Any]  # "" where empty, and never at the end


def filled_rows(path: Path, numbered: Iterable[tuple[int, Sequence[Any]]]) -> list[Row]:
    rows, width, seen = list[Row](), 0, 0
    for number, raw in numbered:
        width, seen = max(width, len(raw)), seen + len(raw)
        check_cells(path, max(seen, width * len(rows)), width)
        cells = [cell.strip() if isinstance(cell, str) else "" if cell is None else cell for cell in raw]
        while cells and cells[-1] == "":
            cells.pop()
        if cells:
            rows.append(Row(number, cells))
    return rows


def to_table(path: Path, rows: list[Row], hints: Hints, notes: list[str]) -> FileTable:
    if not rows:
        raise InputError(f"{path}: there are no data rows.")
    start, has_header = _find_start(path, rows, hints)
    if start:
        notes.append(f"The table starts at row {rows[start].number}; the text above it was left out.")
    header = [cell_text(cell) for cell in rows[start].cells] if has_header else []
    body = rows[start + has_header :]
    if has_header:
        header = _align(path, header, body)
    else:
        notes.append("There is no header, so the columns are named column1, column2 and so on.")
    columns = list(zip_longest(*(row.cells for row in body), fillvalue=""))
    names: list[str] = []
    kept = []
    for place, (name, cells) in enumerate(zip_longest(header, columns)):
        cells = cells or ("",) * len(body)
        if name or any(cell != "" for cell in cells):
            is_index = has_header and not names and name in ("", "Unnamed: 0")
            names.append("" if is_index else name or f"column{place + 1}")
            kept.append(cells)
    table = FileTable(path, names, kept, [row.number for row in body], notes, hints.decimal)
    _refuse_units(table)
    _refuse_totals(table)
    return table


def _find_start(path: Path, rows: list[Row], hints: Hints) -> tuple[int, bool]:
    """Which row starts the table, and whether it is a header."""
    if hints.header_row == 0:
        return 0, False
    if hints.header_row is not None:
        for place, row in enumerate(rows):
            if row.number == hints.header_row:
                return place, True
        raise InputError(f"{path}: --header-row is {hints.header_row}, but that row is empty.")
    expected = {name_key(name) for name in hints.names}
    if not all(map(looks_numeric, expected)):
        for place, row in enumerate(rows[:_SEARCHED_ROWS]):
            if expected <= {name_key(cell_text(cell)) for cell in row.cells}:
                return place, True

    sample = rows[-max(1, min(20, len(rows) // 2)) :]
    used = _columns_where(sample, lambda cell: cell != "")
    numeric = _columns_where(sample, looks_numeric)
    for place, row in enumerate(rows[:_SEARCHED_ROWS]):
        cells = {column: cell for column, cell in enumerate(row.cells) if cell != ""}
        values = [cells[column] for column in numeric if column in cells and not is_missing(cells[column])]
        n_words = sum(not looks_numeric(cell) for cell in values)
        is_wide = len(cells) >= min(2, len(used)) and len(set(used[1:]) - set(cells)) <= len(used) // 4
        if not numeric and is_wide:
            return place, True
        if n_words == 0 and (is_wide or len(values) > 1):
            return place, _is_numbered_header(row, values, used)
        if is_wide and not _is_row_of_group_names(row, rows[place + 1 : place + 2], numeric):
            if 2 * n_words < len(values) and any((parse(cell, ".") or 0) % 1 for cell in values):
                raise InputError(
                    f"{path}, row {row.number}: this could be a header, or data with text in a numeric column. "
                    f"Choose with --header-row {row.number} or --header-row 0."
                )
            return place, True
    raise InputError(f"{path}: found no header or row of numbers near the top. Name the header with --header-row.")


def _columns_where(rows: list[Row], test: Any) -> list[int]:
    counts = Counter(column for row in rows for column, cell in enumerate(row.cells) if test(cell))
    return sorted(column for column, count in counts.items() if 2 * count >= len(rows))


def _is_numbered_header(row: Row, values: list[Any], used: list[int]) -> bool:
    """As pandas writes for an array: 0, 1, 2 and so on."""
    counted = [cell_text(cell) for cell in values] == [str(number) for number in range(len(values))]
    return counted and (len(values) > 3 or row.cells[used[0]] == "")


def _is_row_of_group_names(row: Row, following: list[Row], numeric: list[int]) -> bool:
    if not following or len(set(row.cells[1:]) - {""}) == len(row.cells[1:]):
        return False
    below = following[0].cells
    return all(column < len(below) and not looks_numeric(below[column]) for column in numeric[1:] or numeric)


def _align(path: Path, header: list[str], body: list[Row]) -> list[str]:
    longer = [row for row in body if len(row.cells) > len(header)]
    if not longer:
        return header
    one_more = all(len(row.cells) == len(header) + 1 for row in body)
    if one_more and header[0] and len({row.cells[0] for row in body}) == len(body):
        firsts = [cell_text(row.cells[0]) for row in body]
        if not any(map(looks_numeric, firsts)) or firsts == [str(row + 1) for row in range(len(body))]:
            return ["", *header]  # R writes no header cell above its row names
    raise InputError(
        f"{path}, row {longer[0].number}: there are {len(longer[0].cells)} values but {len(header)} column names. "
        "Look for a stray separator, an unquoted comma or a column with no name."
    )


def _refuse_units(table: FileTable) -> None:
    if len(table) < 2:
        return
    tops = [cells[0] for cells in table.columns if looks_numeric(cells[1])]
    if sum(not is_missing(cell) for cell in tops) > 1 and not any(map(looks_numeric, tops)):
        raise InputError(f"{table.where(0)}: this row has no numbers. If it holds units or comments, remove it.")


def _refuse_totals(table: FileTable) -> None:
    if len(table) < 3:
        return
    named = any(_TOTAL.fullmatch(cell_text(cells[-1])) for cells in table.columns[:2])
    if named or _last_row_is_sum(table):
        raise InputError(f"{table.where(-1)}: this looks like a row of totals, not an item. Remove it.")


def _last_row_is_sum(table: FileTable) -> bool:
    agreeing = 0
    for cells in table.columns:
        values = [parse(cell, ".") for cell in cells]
        known = [value for value in values if value is not None]
        if len(known) == len(values):
            if abs(known[-1] - sum(known[:-1])) > 1e-6 * abs(known[-1]):
                return False
            agreeing += sum(map(bool, known)) > 3
    return agreeing > 1
