"""What becomes of rows with missing values."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cdlearn._utils.spelling import option
from cdlearn._utils.types import Array
from cdlearn.errors import InputError, counted, listing
from cdlearn.io.file_table import FileTable
from cdlearn.notes import Note


class Gaps(NamedTuple):
    """The missing values among some items, and where in a table each of them is."""

    marks: Array
    table: FileTable
    columns: Sequence[int]
    rows: Array | None = None  # the table's row for each item, if they differ
    can_be_filled: bool = False
    are_labels: bool = False  # these are estimated from the row's others, so it needs one

    def where(self, item: int) -> str:
        """Name the file, row and column of an item's first gap."""
        row = item if self.rows is None else self.rows[item]
        return self.table.where(row, self.columns[self.marks[item].argmax()])

    def n_cells(self) -> int:
        """A column of categories stands behind several values, but has one cell."""
        return int(self.marks.sum(axis=0)[np.unique(self.columns, return_index=True)[1]].sum())


def complete_rows(parts: Sequence[Gaps], missing: str | None) -> Array:
    """Mark the rows to keep, or refuse the gaps if no policy is given.

    The notes go to the first part's table.
    """
    table = parts[0].table
    incomplete = np.array([part.marks.sum(axis=1) > 0 for part in parts])
    any_gap = incomplete.sum(axis=0) > 0
    if not any_gap.any():
        return ~any_gap
    if missing is None:
        item = int(any_gap.argmax())
        first = next(part for part, rows in zip(parts, incomplete, strict=True) if rows[item])
        raise InputError(
            f"{first.where(item)}: the value is missing. In all, {any_gap.sum():,} of "
            f"{len(any_gap):,} rows are incomplete, with "
            f"{counted(sum(part.n_cells() for part in parts), 'gap')}. Give "
            f"{option('missing', 'drop')} to leave those rows out, or "
            f"{option('missing', 'impute')} to fill the gaps."
        )
    lost = np.zeros_like(any_gap)
    for part, rows in zip(parts, incomplete, strict=True):
        lost |= rows & (missing == "drop" or not part.can_be_filled)
        if part.are_labels:
            lost |= part.marks.all(axis=1)
    if lost.all():
        or_impute = f", or give {option('missing', 'impute')}" if missing == "drop" else ""
        raise InputError(
            f"{table.path}: every row has a gap, so none would be left. Leave out the emptiest "
            f"columns with {option('ignore')}{or_impute}."
        )
    if lost.any():
        if missing == "drop":
            why = "gaps"
        else:
            why = "no rating, or with gaps in shares, texts or pictures, which are never filled"
        table.notes.append(
            Note(
                "incomplete-rows",
                f"Left out {counted(lost.sum(), 'row')} with {why}: "
                f"{listing(table.row_numbers[lost])}.",
                rows=table.row_numbers[lost],
                option="missing",
            )
        )
    kept = [part._replace(marks=part.marks[~lost]) for part in parts]
    if n_estimated := sum(part.n_cells() for part in kept if part.are_labels):
        table.notes.append(
            Note(
                "ratings-estimated",
                f"Estimated {counted(n_estimated, 'missing rating')} from the items' other "
                "ratings. They help to train, but scores and intervals use observed ratings only.",
                option="missing",
            )
        )
    if n_filled := sum(part.n_cells() for part in kept if not part.are_labels):
        table.notes.append(
            Note(
                "gaps-filled",
                f"Filled {counted(n_filled, 'gap')} in the features with the training rows' means.",
                option="missing",
            )
        )
    return ~lost
