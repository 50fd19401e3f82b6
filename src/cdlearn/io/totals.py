"""Rows at the foot of a table that sum it up.

Their values decide, since an item may well be called "mean".
"""

import re
from collections.abc import Callable
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from cdlearn._utils.types import Array
from cdlearn.io.file_table import FileTable, cell_text
from cdlearn.notes import Note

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
    """Tell whether a number rounds to the written one, at as many decimals as are written and at
    least one.
    """
    decimals = len(np.format_float_positional(written, precision=9).partition(".")[2])
    return abs(exact - written) <= 0.51 * 10.0 ** -max(decimals, 1) + 1e-9 * abs(written)


def _last_row_is_sum(columns: list[Array]) -> bool:
    """Tell whether an unnamed last row is the sum of the others.

    Every full column must agree exactly.
    """
    full = [column for column in columns if np.isfinite(column).all()]
    agree = all(abs(column[-1] - column[:-1].sum()) <= 1e-6 * abs(column[-1]) for column in full)
    return agree and len([column for column in full if np.count_nonzero(column) > 3]) > 1
