"""The one writer of the files that a user names. It replaces only what is provably ours.

A model or a report says so itself. A table cannot, so its checksum is kept in cdlearn's cache, and
it counts as ours for as long as nobody has changed or moved it. A record beside the table would get
in the way of programs that read every file of a folder.
"""

import csv
import glob
import hashlib
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from io import BytesIO
from pathlib import Path

import pandas as pd

from cdlearn._utils.escaping import one_line, spreadsheet
from cdlearn._utils.files import atomic, cache_folder, sha256, write_text
from cdlearn._utils.spelling import option
from cdlearn.errors import InputError

TABLE_SUFFIXES = (".csv", ".tsv", ".tab", ".xlsx", ".parquet")
_OTHER_FORMATS = [
    *(".xls", ".xlsm", ".ods", ".mat", ".npz", ".npy", ".arff", ".json", ".jsonl", ".dta", ".sav"),
    *(".html", ".gz", ".zip", ".cdl"),
]


class Output:
    """A file that is to be written. Make it before the work, so that a bad name is refused at once.

    Parameters
    ----------
    path : str or Path
        The name that the user gave. A link is followed.
    what : str
        What the file holds, for messages.
    inputs : iterable of paths
        The command's inputs and other outputs, none of which it may replace.
    force : bool
        Whether to replace a file that is not ours.
    is_ours : callable or None
        Tells an earlier output by its content. With None, the recorded checksum does.
    """

    def __init__(
        self,
        path: str | Path,
        what: str,
        inputs: Iterable[str | Path | None] = (),
        force: bool = False,
        is_ours: Callable[[Path], bool] | None = None,
    ) -> None:
        path = Path(path)
        if path.is_dir():
            raise InputError(f"{path} is a folder. Name a file for the {what}.")
        if path.exists() and not path.is_file():
            raise InputError(f"{path} is a pipe or a device. Name a file for the {what}.")
        if any(other is not None and _are_one_file(path, Path(other)) for other in inputs):
            raise InputError(
                f"{path} is also an input, or another output. Choose another name for the {what}."
            )
        self._path = path.resolve() if path.is_symlink() else path
        self._what = what
        self._force = force
        self._is_ours = is_ours
        self._refuse_to_replace()

    @contextmanager
    def replacing(self) -> Iterator[Path]:
        """Yield a scratch file, which takes the output's place once the block has succeeded."""
        self._clear_leftovers()
        with atomic(self._path) as scratch:
            yield scratch
            self._refuse_to_replace()  # it may have been made while the work went on
        if self._is_ours is None:
            with suppress(OSError):  # the file then merely counts as somebody else's
                write_text(self._record, self._checksum())

    def write(self, content: bytes) -> None:
        """Write the whole file."""
        with self.replacing() as scratch:
            scratch.write_bytes(content)

    def _refuse_to_replace(self) -> None:
        if self._force or not self._path.exists() or self._path.stat().st_size == 0:
            return
        if not (self._is_ours(self._path) if self._is_ours else self._is_as_recorded()):
            raise NotOurs(
                f"{self._path} exists, and is not the {self._what} of an earlier run, or was "
                f"changed since. Choose another name, or give {option('force', True)} to replace "
                "it."
            )

    @property
    def _record(self) -> Path:
        name = hashlib.sha256(os.fsencode(self._path.resolve())).hexdigest()
        return cache_folder() / "outputs" / name

    def _checksum(self) -> str:
        return f"{self._what} {sha256(self._path)}\n"

    def _is_as_recorded(self) -> bool:
        try:
            return self._record.read_bytes() == self._checksum().encode()
        except OSError:
            return False

    def _clear_leftovers(self) -> None:
        """Remove the scratch files that killed writers of this output have left."""
        for leftover in self._path.parent.glob(f".partial-*-{glob.escape(self._path.name)}"):
            if leftover.name.split("-", 2)[2] == self._path.name:
                with suppress(OSError):
                    leftover.unlink()


class NotOurs(InputError):
    """A file of somebody else's is in an output's place."""


class TableOutput(Output):
    """A table that is to be written in the format of its suffix, with every text kept as text."""

    def __init__(
        self, path: Path, what: str, inputs: Iterable[str | Path | None] = (), force: bool = False
    ) -> None:
        self._suffix = path.suffix.lower()  # of the name that the user gave, which may be a link
        if self._suffix in _OTHER_FORMATS:
            raise InputError(
                f"Cannot write '{path.suffix}' files. Use one of {', '.join(TABLE_SUFFIXES)}."
            )
        super().__init__(path, what, inputs, force)

    def write_table(self, frame: pd.DataFrame) -> None:
        """Write the table without its index."""
        refuse_repeated_headings(frame, f"the {self._what}")
        self.write(_as_bytes(frame, self._suffix))


def refuse_repeated_headings(table: pd.DataFrame, what: str) -> None:
    """Refuse a table in which a label's name clashes with one that we add."""
    if table.columns.has_duplicates:
        raise InputError(
            f"Two columns of {what} would be named "
            f"'{table.columns[table.columns.duplicated()][0]}'. Rename the label or the id of "
            "that name."
        )


def _are_one_file(first: Path, second: Path) -> bool:
    if first.exists() and second.exists():
        return first.samefile(second)
    # Windows and macOS take names that differ only in letter case for one.
    return str(first.resolve()).casefold() == str(second.resolve()).casefold()


def spreadsheet_csv(data: pd.DataFrame, separator: str = ",") -> str:
    """Return the table as CSV in which no cell would run as a formula."""
    safe = data.rename(columns=spreadsheet)
    for place, dtype in enumerate(safe.dtypes):
        if not pd.api.types.is_numeric_dtype(dtype):
            safe.isetitem(place, safe.iloc[:, place].map(spreadsheet))
    write = partial(
        safe.to_csv, sep=separator, index=False, float_format="%.12g", lineterminator="\n"
    )
    text = write()
    # Python may leave a lone carriage return unquoted.
    return write(quoting=csv.QUOTE_ALL) if "\r" in text else text


def _as_bytes(frame: pd.DataFrame, suffix: str) -> bytes:
    if suffix == ".parquet":
        return frame.to_parquet(index=False)
    if suffix == ".xlsx":
        return _as_workbook(frame)
    return spreadsheet_csv(frame, "\t" if suffix in (".tsv", ".tab") else ",").encode()


def _as_workbook(frame: pd.DataFrame) -> bytes:
    printable = frame.map(lambda cell: one_line(cell) if isinstance(cell, str) else cell).rename(
        columns=one_line
    )
    workbook = BytesIO()
    with pd.ExcelWriter(workbook, engine="openpyxl") as writer:
        printable.to_excel(writer, index=False)
        for row in writer.book.active.iter_rows():
            for cell in row:
                if isinstance(cell.value, str):
                    cell.data_type = "s"  # or text that starts with = would be a formula
    return workbook.getvalue()
