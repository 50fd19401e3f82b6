"""What every reader returns: named columns that know where they came from."""

import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from cdlearn._types import Array
from cdlearn.datasets.readers import numbers
from cdlearn.errors import InputError, suggestion


@dataclass(frozen=True)
class Hints:
    """The user's answers where a file can be read in two ways, and column names that are expected."""

    names: Sequence[str] = ()
    ignore: Sequence[str] = ()
    sheet: str | None = None
    header_row: int | None = None
    decimal: str | None = None
    encoding: str | None = None


def name_key(name: str) -> str:
    """Names match whatever their letter case, spacing and surrounding quotes."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().strip().strip("'\"").split())


def variable_key(name: str) -> str:
    """Variables in .mat and .npz files also match whatever their underscores."""
    return name_key(name).replace("_", "").replace(" ", "")


@dataclass
class FileTable:
    """Columns are numeric arrays, or sequences of cells as they were found. An unnamed index is named ""."""

    path: Path
    names: list[str]
    columns: list[Any]
    row_numbers: Sequence[int]
    notes: list[str] = field(default_factory=list)
    decimal: str | None = None
    label_columns: list[int] | None = None  # where the format itself says so
    label_variable: str | None = None
    test_rows: Array | None = None

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise InputError(f"--decimal must be '.' or ','; got '{self.decimal}'.")
        if len(set(self.names)) < len(self.names):
            twice = next(name for name in self.names if self.names.count(name) > 1)
            raise InputError(f"{self.path}: two columns are named '{twice}'. Rename one.")

    def __len__(self) -> int:
        return len(self.row_numbers)

    @cached_property
    def _by_key(self) -> dict[str, list[int]]:
        columns: dict[str, list[int]] = {}
        for column, name in enumerate(self.names):
            columns.setdefault(name_key(name), []).append(column)
        return columns

    def find(self, name: str) -> int | None:
        matches = self._by_key.get(name_key(name), [])
        exact = [column for column in matches if self.names[column] == name.strip()]
        if len(matches) > 1 and not exact:
            first, second = (self.names[column] for column in matches[:2])
            raise InputError(f"{self.path}: '{name}' could be column '{first}' or '{second}'. Spell it exactly.")
        return next(iter(exact or matches), None)

    def column(self, name: str) -> int:
        if (found := self.find(name)) is None:
            raise InputError(f"{self.path}: no column is named '{name}'. {suggestion(name, filter(None, self.names))}")
        return found

    def select(self, names: Sequence[str]) -> list[int]:
        """The named columns. FIRST:LAST stands for a run of them."""
        chosen: list[int] = []
        for name in names:
            if self.find(name) is None and name.count(":") == 1:
                first, last = sorted(map(self.column, name.split(":")))
                chosen += range(first, last + 1)
            else:
                chosen.append(self.column(name))
        return chosen

    def where(self, row: int, column: int | None = None) -> str:
        place = f"{self.path}, row {self.row_numbers[row]}"
        return place if column is None else f"{place}, column '{self.names[column]}'"

    def texts(self, column: int) -> list[str]:
        """For ids and groups, so no cell may be empty."""
        cells = [cell_text(cell) for cell in self.columns[column]]
        if "" in cells:
            raise InputError(f"{self.where(cells.index(''), column)}: the value is missing.")
        return cells

    def is_text(self, column: int) -> bool:
        """Whether the column holds words and not one number."""
        cells = self.columns[column]
        if isinstance(cells, np.ndarray) or any(map(numbers.looks_numeric, cells)):
            return False
        return not all(map(numbers.is_missing, cells))

    def numbers(self, columns: Sequence[int], allow_missing: bool = False) -> Array:
        values = np.empty((len(columns), len(self)))
        for place, column in enumerate(columns):
            values[place] = self._floats(column)
        for row, place in np.argwhere(~np.isfinite(values.T)):
            cell = self.columns[columns[place]][row]
            if not numbers.is_missing(cell):
                raise InputError(f"{self.where(row, columns[place])}: '{str(cell)[:60]}' is not a finite number.")
            if not allow_missing:
                raise InputError(
                    f"{self.where(row, columns[place])}: the value is missing. Fill it in or remove the row."
                )
        return np.ascontiguousarray(values.T)

    @cached_property
    def _mark(self) -> str | None:
        written = (column for column in self.columns if not isinstance(column, np.ndarray))
        mark = self.decimal or numbers.decimal_mark(cell for column in written for cell in column)
        if mark == ",":
            self.notes.append("Numbers were read with a decimal comma.")
        return mark

    def _floats(self, column: int) -> Any:
        cells = self.columns[column]
        if isinstance(cells, np.ndarray):
            return cells
        if self._mark != ",":
            with suppress(ValueError, TypeError):
                if "_" not in "".join(map(str, cells)):  # Python would read 1_0 as 10
                    return [float(cell) for cell in cells]
        if self._mark is None:
            for row, cell in enumerate(cells):
                as_point, as_comma = numbers.parse(cell, "."), numbers.parse(cell, ",")
                if as_point != as_comma and None not in (as_point, as_comma):
                    raise InputError(
                        f"{self.where(row, column)}: '{cell}' could be {as_point:g} or {as_comma:g}. "
                        "Choose with --decimal . or --decimal ,"
                    )
        return np.array([numbers.parse(cell, self._mark or ".") for cell in cells], dtype=float)


def cell_text(cell: Any) -> str:
    if isinstance(cell, float):
        return "" if np.isnan(cell) else str(int(cell) if cell.is_integer() else cell)
    return "" if cell is None else str(cell).strip()
