"""What every reader returns: named columns that know where they came from."""

import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self
from zipfile import ZipFile

import numpy as np
import pandas as pd

from cdlearn._utils.arrays import Array
from cdlearn._utils.spelling import option
from cdlearn.errors import InputError, suggestion
from cdlearn.io import numbers
from cdlearn.io.options import ReadOptions, as_names
from cdlearn.notes import Note

# Limits on size, checked before the memory is spent.
#
# The field's largest usual set has 15 million cells.

MOST_BYTES = 2**30
MOST_CELLS = 100_000_000
MOST_COLUMNS = 100_000
MOST_IN_A_CELL = 200_000  # characters of answers, which are parsed one by one


def check_bytes(path: Path, size: int, what: str = "holds") -> None:
    """Refuse a file that is too large."""
    if size > MOST_BYTES:
        raise InputError(
            f"{path}: the file {what} {size / 2**20:,.0f} MiB; the limit is "
            f"{MOST_BYTES // 2**20:,} MiB."
        )


def check_cells(path: Path, cells: int, columns: int = 0) -> None:
    """Refuse a table that has too many cells or columns."""
    if cells > MOST_CELLS:
        raise InputError(
            f"{path}: the data has {cells:,} cells or more; the limit is {MOST_CELLS:,}."
        )
    if columns > MOST_COLUMNS:
        raise InputError(
            f"{path}: the data has {columns:,} columns; the limit is {MOST_COLUMNS:,}."
        )


def check_zip(path: Path) -> None:
    """Refuse an archive that would unpack to too much."""
    with ZipFile(path) as archive:  # zipfile never yields more than the sizes stated here
        check_bytes(path, sum(member.file_size for member in archive.infolist()), "unpacks to")


UNCALCULATED = "(a formula with no stored value)"
RECIPES = "reshape it in pandas, as in the manual's page 'Reshape a table'"
_HALF_CHARACTER = re.compile("[\ud800-\udfff]")  # JSON holds one where a text was cut in an emoji
_MOST_COMMAS = 8  # in one name
DATA_FRAME = Path("the DataFrame")  # in messages, in place of a file's path


@dataclass(frozen=True)
class Hints:
    """What a reader is told: the user's options, and what its caller expects to find."""

    options: ReadOptions = field(default_factory=ReadOptions)
    # Columns that should be there. They show where the header is, and its encoding.
    names: Sequence[str] = ()
    texts: Sequence[str] = ()  # columns whose cells are names, even where they look like numbers
    features_only: bool = False
    keeps_totals: bool = False
    # Columns of texts or pictures. A row that has nothing else is an item, and no footnote.
    raw_names: Sequence[str] = ()

    def is_ignored(self, name: str) -> bool:
        """Tell whether the user has asked to leave out the column of this name."""
        return name_key(name) in map(name_key, self.options.ignore)

    def is_worded_answer(self, cell: Any) -> bool:
        """Tell whether a cell is a rating that is written in words."""
        text = cell_text(cell)
        recoded = map(value_key, self.options.recode or ())
        return value_key(text) in recoded or numbers.numbered_answer(text) is not None

    def is_text(self, name: str) -> bool:
        """Tell whether a column of this name must be kept as it is written."""
        return variable_key(name).removesuffix(":") in self._text_keys

    @cached_property
    def _text_keys(self) -> set[str]:
        return set(map(variable_key, ("id", "group", *self.texts)))


def name_key(name: str) -> str:
    """Return the form in which names match, whatever their letter case, spacing and quotes."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().strip().strip("'\"").split())


def variable_key(name: str) -> str:
    """Variables in .mat and .npz files also match whatever their underscores."""
    return name_key(name).replace("_", "").replace(" ", "")


@dataclass
class FileTable:
    """A table as it was read, whose columns have no roles yet.

    Columns are arrays of numbers, or of cells as they were found. An unnamed index is named "".
    """

    path: Path
    names: list[str]
    columns: list[Array]
    row_numbers: Array
    notes: list[Note] = field(default_factory=list)
    decimal: str | None = None
    label_columns: list[int] | None = None  # where the format itself says so
    label_variable: str | None = None
    test_rows: Array | None = None
    index: Sequence[str] = ()  # the columns that name the rows, where the format itself says so
    ignored: Sequence[str] = ()  # columns that have no say in the decimal mark
    row_paths: Array | None = None  # where each row is from, if `path` does not say enough
    # How the file was found to be laid out, by the names of the options that would say so.
    found: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if len(set(self.names)) < len(self.names):
            twice = next(name for name in self.names if self.names.count(name) > 1)
            raise InputError(
                f"{self.path}: two columns are named '{twice}'. Rename one. If the header has "
                f"several rows, {RECIPES}."
            )

    def __len__(self) -> int:
        return len(self.row_numbers)

    def take(self, rows: Array) -> Self:
        """Return a table of these rows, which are in rising order.

        It shares its notes with this one.
        """
        if len(rows) == len(self):
            return self
        is_run = len(rows) and rows[-1] - rows[0] + 1 == len(rows)
        chosen: Any = slice(rows[0], rows[-1] + 1) if is_run else rows  # a slice copies nothing
        return replace(
            self,
            columns=[column[chosen] for column in self.columns],
            row_numbers=self.row_numbers[chosen],
            test_rows=None if self.test_rows is None else self.test_rows[chosen],
            row_paths=None if self.row_paths is None else self.row_paths[chosen],
        )

    def reshaped(self, rows: Array, kept: Sequence[int], added: Mapping[str, Array]) -> Self:
        """Return a table with these rows of the kept columns, and then the added columns.

        A row may come many times. It keeps its number, so messages still point into the file.
        """
        return replace(
            self,
            names=[*(self.names[column] for column in kept), *added],
            columns=[*(self.columns[column][rows] for column in kept), *added.values()],
            row_numbers=self.row_numbers[rows],
            row_paths=None if self.row_paths is None else self.row_paths[rows],
            decimal=self.mark,
            label_columns=None,
            test_rows=None,
        )

    def unused_name(self, name: str) -> str:
        """Return this name for a new column, with underscores after it if it is taken."""
        return name if self.find(name) is None else self.unused_name(f"{name}_")

    def rejoined(self, pieces: Sequence[str]) -> list[str]:
        """Return the names in a list that was split at commas, some of which belong to a name."""

        def is_here(name: str) -> bool:
            ends = [name] if name_key(name) in self._by_key else name.split(":")
            return all(name_key(end) in self._by_key for end in ends)

        names = []
        start = 0
        while start < len(pieces):
            candidates = (
                (comma.join(pieces[start : start + count]), count)
                for count in range(1, _MOST_COMMAS + 2)
                for comma in (", ", ",")
            )
            name, count = next(
                (pair for pair in candidates if is_here(pair[0])), (pieces[start], 1)
            )
            names.append(name)
            start += count
        return names

    def with_codes_as_gaps(self, hints: Hints) -> Self:
        """Return the table with a gap in place of each code, except in its columns of names."""
        codes = hints.options.na
        words = set(map(name_key, codes))
        values = [value for code in codes if (value := numbers.parse(code, ".")) is not None]
        columns = list(self.columns)
        for place, cells in enumerate(self.columns):
            if not self.names[place] or hints.is_text(self.names[place]):
                continue
            floats = self.floats(place)
            # 99.9 in 32 bits is not 99.9 in 64.
            is_code = np.isin(floats, np.array(values, "f4" if floats.dtype == "f4" else float))
            if cells.dtype == object:
                is_code |= _each(cells, lambda cell: name_key(cell_text(cell)) in words, bool)
            if not is_code.any():
                continue
            if cells.dtype == object or "" in (hints.options.recode or {}):
                # Such a gap is no empty cell, which may be given a number later.
                columns[place] = np.where(
                    is_code, "n/a", np.where(pd.isna(cells), "", cells.astype(object))
                )
            else:
                columns[place] = np.where(is_code, np.nan, cells)
        return replace(self, columns=columns)

    @cached_property
    def _by_key(self) -> dict[str, list[int]]:
        columns: dict[str, list[int]] = {}
        for column, name in enumerate(self.names):
            columns.setdefault(name_key(name), []).append(column)
        return columns

    def find(self, name: str) -> int | None:
        """Return the place of the column with this name, whatever its letter case, or None."""
        matches = self._by_key.get(name_key(name), [])
        exact = [column for column in matches if self.names[column] == name.strip()]
        if len(matches) > 1 and not exact:
            first, second = (self.names[column] for column in matches[:2])
            raise InputError(
                f"{self.path}: '{name}' could be column '{first}' or '{second}'. Spell it exactly."
            )
        return next(iter(exact or matches), None)

    def column(self, name: str) -> int:
        """Return the place of the named column, or raise an error that suggests another."""
        if (found := self.find(name)) is None:
            advice = suggestion(name, filter(None, self.names))
            if not name.isascii():
                advice += f" If the file's letters were misread, give {option('encoding')}."
            raise InputError(f"{self.path}: no column is named '{name}'. {advice}")
        return found

    def select(self, names: Sequence[str]) -> list[int]:
        """The named columns. FIRST:LAST stands for a run of them, and a lone colon for all."""
        chosen: list[int] = []
        for name in names:
            if name == ":":
                chosen += range(len(self.names))
            elif self.find(name) is None and name.count(":") == 1:
                first, last = sorted(map(self.column, name.split(":")))
                chosen += range(first, last + 1)
            else:
                chosen.append(self.column(name))
        return chosen

    def meeting(self, conditions: Sequence[str] | None) -> Self:
        """Return the rows that meet each condition, such as state=done,late or state!=preview."""
        is_kept = np.ones(len(self), dtype=bool)
        for condition in conditions or ():
            name, equals, listed = condition.partition("=")
            if not equals:
                raise InputError(
                    f"{option('where')} takes COLUMN=A,B or COLUMN!=A,B; got '{condition}'."
                )
            cells = list(map(cell_text, self.columns[self.column(name.removesuffix("!"))]))
            keys = pd.Index(map(value_key, cells))
            values = as_names(listed) or [""]
            # A misspelt value would keep the very rows that were meant to go.
            if absent := [value for value in values if value_key(value) not in keys]:
                raise InputError(
                    f"{self.path}: no row has '{absent[0]}' in '{name.removesuffix('!')}'. "
                    f"{suggestion(absent[0], dict.fromkeys(cells))}"
                )
            is_kept &= keys.isin(list(map(value_key, values))) != name.endswith("!")
        if not is_kept.any():
            raise InputError(f"{self.path}: no row meets {option('where')}.")
        if not is_kept.all():
            self.notes.append(
                Note(
                    "rows-picked",
                    f"Kept {is_kept.sum():,} of {len(self):,} rows, as you asked.",
                    option="where",
                )
            )
        return self.take(np.flatnonzero(is_kept))

    def where(self, row: int, column: int | None = None) -> str:
        """Name the file, the row and perhaps the column, for a message."""
        place = (
            f"{self.path if self.row_paths is None else self.row_paths[row]}, row "
            f"{self.row_numbers[row]}"
        )
        return place if column is None else f"{place}, column '{self.names[column]}'"

    def texts(self, column: int) -> list[str]:
        """Return a column of ids or groups as texts, and refuse an empty cell."""
        cells = [cell_text(cell) for cell in self.columns[column]]
        if UNCALCULATED in cells:
            raise self._not_a_number(cells.index(UNCALCULATED), column)
        if "" in cells:
            raise InputError(f"{self.where(cells.index(''), column)}: the value is missing.")
        for row, cell in enumerate(self.columns[column]):
            if isinstance(cell, str) and _HALF_CHARACTER.search(cell):
                raise InputError(f"{self.where(row, column)}: this name holds half a character.")
        return cells

    def gaps(self, column: int) -> Array:
        """Mark the cells of a column that hold no value."""
        cells = self.columns[column]
        if cells.dtype == object:
            return _each(cells, numbers.is_missing, bool)
        return np.isnan(cells)

    def filled_rows(self, column: int) -> Array:
        """Return the rows in which something is written in this column."""
        cells = self.columns[column]
        return np.flatnonzero(cells != "" if cells.dtype == object else ~np.isnan(cells))

    def is_text(self, column: int) -> bool:
        """Whether most cells hold words. A column of words may have a TRUE or a 1984 among them."""
        if self.columns[column].dtype != object:
            return False
        cells = self.columns[column][~self.gaps(column)]
        are_numbers = _each(
            cells, lambda cell: cell == UNCALCULATED or numbers.looks_numeric(cell), bool
        )
        return 2 * are_numbers.sum() < len(cells)

    def numbers(self, columns: Sequence[int], percent: float = 0.01) -> Array:
        """Return these columns as numbers with NaN for gaps, and refuse other text.

        `percent` is the value of 1%.
        """
        values = np.empty((len(self), len(columns)), order="F")
        for place, column in enumerate(columns):
            values[:, place] = self._checked(column, percent)
        return values

    def floats(self, column: int) -> Array:
        """Return a column as numbers, with NaN for whatever is none."""
        cells = self.columns[column]
        mark = self.mark or "."
        if cells.dtype == object:
            return _each(cells, lambda cell: numbers.parse(cell, mark), float)
        return cells

    @cached_property
    def mark(self) -> str | None:
        """The decimal mark, if anything shows it."""
        ignored = set(map(name_key, self.ignored))
        written = (
            cell
            for name, column in zip(self.names, self.columns, strict=True)
            if column.dtype == object and name_key(name) not in ignored
            for cell in column
        )
        return self.decimal or numbers.decimal_mark(written)

    def _checked(self, column: int, percent: float) -> Array:
        floats = self.floats(column)
        if (
            not np.isfinite(floats).all()
            and (wrong := ~np.isfinite(floats) & ~self.gaps(column)).any()
        ):
            raise self._not_a_number(int(wrong.argmax()), column)
        if self.columns[column].dtype != object:
            return floats
        self._refuse_doubtful(column)
        return self._with_percent(column, floats, percent)

    def _refuse_doubtful(self, column: int) -> None:
        for row, cell in enumerate(self.columns[column] if self.mark is None else ()):
            if isinstance(cell, str) and "," in cell:
                raise InputError(
                    f"{self.where(row, column)}: '{cell}' could be {numbers.parse(cell, '.'):g} "
                    f"or {numbers.parse(cell, ','):g}. Choose with {option('decimal', '.')} or "
                    f"{option('decimal', ',')}"
                )

    def _with_percent(self, column: int, floats: Array, percent: float) -> Array:
        signed = _each(self.columns[column], numbers.is_percent, bool)
        if percent == 1:
            return np.where(signed, (100 * floats).round(12), floats)
        if (
            signed.any()
            and (bare := ~signed & (np.abs(floats) > max(1, np.abs(floats[signed]).max()))).any()
        ):
            where = self.where(int(bare.argmax()), column)
            raise InputError(
                f"{where}: {floats[bare][0]:g} has no percent sign, but other cells in its column "
                "do."
            )
        return floats

    def _not_a_number(self, row: int, column: int) -> InputError:
        cell = self.columns[column][row]
        where = self.where(row, column)
        if cell == UNCALCULATED:
            return InputError(
                f"{where}: this formula has no stored value. Open the file in a spreadsheet and "
                "save it."
            )
        advice = ""
        if isinstance(cell, str) and numbers.looks_numeric(cell):
            other = "." if self.mark == "," else ","
            advice = (
                f" Other cells show '{self.mark}' as the decimal mark. If they are no numbers, "
                f"give {option('decimal', other)} or {option('ignore')}."
            )
        return InputError(f"{where}: '{str(cell)[:60]}' is not a finite number.{advice}")


def _each(cells: Array, function: Callable[[Any], Any], dtype: type) -> Array:
    """Apply a function once to each distinct cell."""
    codes, distinct = pd.factorize(cells, use_na_sentinel=False)
    return np.array(list(map(function, distinct)), dtype=dtype)[codes]


def cell_text(cell: Any) -> str:
    """Return a cell as people would write it: 3 for 3.0, and nothing for a gap."""
    if isinstance(cell, float | np.floating):
        if np.isnan(cell):
            return ""
        return str(int(cell) if float(cell).is_integer() else cell)
    text = "" if cell is None else str(cell).strip()
    return text if text.isascii() else _HALF_CHARACTER.sub("\N{REPLACEMENT CHARACTER}", text)


def value_key(text: str) -> str:
    """Return the form in which cells match: as names do, and with 3.0 as 3."""
    return re.sub(r"^(\d+)[.,]0+$", r"\1", name_key(text))
