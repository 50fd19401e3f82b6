"""A table's column of texts, or of the paths of pictures."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from cdlearn._utils.spelling import option
from cdlearn._utils.types import Array
from cdlearn.errors import InputError, counted
from cdlearn.features.embeddings.embed import check_count
from cdlearn.features.embeddings.pictures import SUFFIXES, picture_faults
from cdlearn.features.gaps import Gaps
from cdlearn.features.raw_columns import NOUNS, RawColumn
from cdlearn.io.file_table import UNCALCULATED, FileTable, cell_text


def cells_of(table: FileTable, column: int, kind: str) -> list[str]:
    """Return a column's texts or pictures' paths.

    An empty cell stays empty. A picture's path starts from the table's folder, and may be written
    as on Windows.
    """
    cells = ["" if cell == UNCALCULATED else cell_text(cell) for cell in table.columns[column]]
    if kind == "text":
        return cells
    return [cell and str(table.path.parent / Path(cell.replace("\\", "/"))) for cell in cells]


@dataclass(frozen=True)
class RawCells:
    """The texts, or the pictures' paths, of one column."""

    column: RawColumn
    items: Array
    gaps: Gaps  # the items that cannot be encoded

    @classmethod
    def read(
        cls, table: FileTable, column: RawColumn, missing: str | None, rows: Array | None = None
    ) -> Self:
        """Read and check one column.

        `rows` has the table's row for each item, if they differ. Faults are refused unless
        `missing` is given.
        """
        place = table.column(column.name)
        taken = np.arange(len(table)) if rows is None else rows
        check_count(column, len(taken))
        items = np.array(cells_of(table, place, column.kind), dtype=object)[taken]
        faults = picture_faults(items) if column.kind == "image" else {}
        faults |= dict.fromkeys(np.flatnonzero(items == "").tolist(), "the cell is empty")
        if faults and (missing is None or len(faults) == len(items)):
            raise InputError(
                f"{table.where(taken[min(faults)], place)}: {faults[min(faults)]}. In all, "
                f"{counted(len(faults), 'row')} of {len(items):,} cannot be encoded. "
                + _advice(column, is_all=len(faults) == len(items))
            )
        marks = np.isin(np.arange(len(items)), list(faults))[:, None]
        return cls(
            column._replace(name=table.names[place]), items, Gaps(marks, table, [place], rows)
        )


def _advice(column: RawColumn, is_all: bool) -> str:
    if not is_all:
        return (
            f"Give {option('missing', 'drop')} to leave out rows with no usable "
            f"{NOUNS[column.kind]}."
        )
    if column.kind == "image":
        return "Paths start from the table's own folder."
    return "Is this the right column?"


def how_to_encode(table: FileTable, columns: list[int]) -> str:
    """Advice for a table whose columns of words were left out."""
    words = {column: [cell_text(cell) for cell in table.columns[column]] for column in columns}
    pictures = [
        column
        for column, cells in words.items()
        if any(cell.lower().endswith(SUFFIXES) for cell in cells)
    ]
    if pictures:
        return (
            f"To learn from the pictures in '{table.names[pictures[0]]}', name that column with "
            f"{option('image')}."
        )
    if words:
        longest = max(words, key=lambda column: sum(map(len, set(words[column]))))
        return (
            f"To learn from the texts in '{table.names[longest]}', name that column with "
            f"{option('text')}."
        )
    return ""
