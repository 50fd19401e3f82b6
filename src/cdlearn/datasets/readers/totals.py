"""Rows at the foot of a table that sum it up. Their values decide, since an item may well be called "mean"."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from cdlearn._types import Array
from cdlearn.datasets.readers.table import FileTable, cell_text

_NAME = re.compile(
    r"(grand |column )?(totals?|sum|summe|gesamt|mean|average|avg|mittelwert|median|sd|std|stdev|min|max)[.:]?",
    re.IGNORECASE,
)
_STATISTICS: list[Callable[[Array], Any]] = [np.sum, np.mean, np.median, np.std, partial(np.std, ddof=1), min, max]
_COLUMNS_CHECKED = 50


def without_totals(table: FileTable) -> FileTable:
    def name(row: int) -> str | None:
        return next(filter(_NAME.fullmatch, (cell_text(cells[row]) for cells in table.columns[:2])), None)

    end = len(table)
    while end > 2 and name(end - 1):
        end -= 1
    if len(table) < 3:
        return table
    columns = [table.floats(column) for column in range(min(len(table.names), _COLUMNS_CHECKED))]
    totals = [row for row in range(end, len(table)) if _sums_up(columns, row, end)]
    if end == len(table) and _last_row_is_sum(columns):
        totals = [end - 1]
    for row in sorted({*totals, *range(end, len(table))}):
        number = table.row_numbers[row]
        table.notes.append(
            f"Row {number} was left out, as it sums up the rows above it."
            if row in totals
            else f"Row {number} is called '{name(row)}', but does not sum up the rows above it, so it is an item."
        )
    return table.take(np.delete(np.arange(len(table)), totals))


def _sums_up(columns: list[Array], row: int, end: int) -> bool:
    pairs = [(column[row], column[:end][np.isfinite(column[:end])]) for column in columns if np.isfinite(column[row])]
    pairs = [(value, above) for value, above in pairs if len(above) > 1]
    agreeing = [any(rounds_to(statistic(above), value) for statistic in _STATISTICS) for value, above in pairs]
    return sum(agreeing) >= max(1, 0.8 * len(agreeing))


def rounds_to(exact: float, written: float) -> bool:
    """To as many decimals as are written, and at least one."""
    decimals = len(np.format_float_positional(written, precision=9).partition(".")[2])
    return abs(exact - written) <= 0.51 * 10.0 ** -max(decimals, 1) + 1e-9 * abs(written)


def _last_row_is_sum(columns: list[Array]) -> bool:
    """With no name to go by, every full column must agree exactly."""
    full = [column for column in columns if np.isfinite(column).all()]
    agree = all(abs(column[-1] - column[:-1].sum()) <= 1e-6 * abs(column[-1]) for column in full)
    return agree and len([column for column in full if np.count_nonzero(column) > 3]) > 1
