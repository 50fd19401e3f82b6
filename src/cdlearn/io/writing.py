"""Write a table in the format that its file's suffix asks for, with every text kept as text."""

import csv
from collections.abc import Iterable
from functools import partial
from io import BytesIO
from pathlib import Path

import pandas as pd

from cdlearn._utils.escaping import one_line, spreadsheet
from cdlearn._utils.files import atomic
from cdlearn.errors import InputError
from cdlearn.io.overwriting import is_as_recorded, output_file, record_as_ours, refuse_to_replace

TABLE_SUFFIXES = (".csv", ".tsv", ".tab", ".xlsx", ".parquet")
_OTHER_FORMATS = [
    ".xls",
    ".xlsm",
    ".ods",
    ".mat",
    ".npz",
    ".npy",
    ".arff",
    ".json",
    ".jsonl",
    ".dta",
    ".html",
    ".sav",
    ".gz",
    ".zip",
    ".cdl",
]


class TableFile:
    """Where a command is to write its table.

    Make it before the work starts, so that a bad name is refused at once.
    """

    def __init__(
        self, out: Path, inputs: Iterable[str | Path | None], what: str, force: bool = False
    ) -> None:
        self._suffix = out.suffix.lower()  # of the name that the user gave, which may be a link
        if self._suffix in _OTHER_FORMATS:
            raise InputError(
                f"Cannot write '{out.suffix}' files. Use one of {', '.join(TABLE_SUFFIXES)}."
            )
        self._path = output_file(out, inputs, what)
        self._what = what
        self._force = force
        self._refuse_to_replace()

    def write(self, frame: pd.DataFrame) -> None:
        """Write the table without its index, unless that would replace a file which is not ours."""
        content = _as_bytes(frame, self._suffix)
        self._refuse_to_replace()  # it may have been made while the work went on
        with atomic(self._path) as scratch:
            scratch.write_bytes(content)
        record_as_ours(self._path, self._what)

    def _refuse_to_replace(self) -> None:
        is_ours = partial(is_as_recorded, what=self._what)
        refuse_to_replace(self._path, is_ours, self._what, self._force)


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
