"""Where `--out` may point, and tables in the format that its suffix asks for."""

import csv
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from cdlearn._utils.escaping import one_line, spreadsheet
from cdlearn._utils.files import atomic, write_text
from cdlearn.errors import InputError
from cdlearn.io.file_table import FileTable, Hints
from cdlearn.io.readers import read_table

TABLE_SUFFIXES = (".csv", ".tsv", ".tab", ".xlsx", ".parquet")
_OTHER_FORMATS = (
    ".xls",
    ".xlsm",
    ".ods",
    ".mat",
    ".npz",
    ".npy",
    ".arff",
    ".json",
    ".html",
    ".sav",
    ".gz",
    ".zip",
    ".cdl",
)


def free_path(out: Path, inputs: Sequence[Path | None], is_ours: Callable[[Path], bool], what: str) -> Path:
    """The file to write, past any link. It may replace only an earlier output of the same kind."""
    if out.is_dir():
        raise InputError(f"{out} is a folder. Name a file for the {what}.")
    if out.exists():
        if not out.is_file():
            raise InputError(f"{out} is a pipe or a device. Name a file for the {what}.")
        if any(path is not None and path.exists() and out.samefile(path) for path in inputs):
            raise InputError(f"{out} is also an input. Choose another name for the {what}.")
        if out.stat().st_size and not is_ours(out):
            raise InputError(
                f"{out} exists, and is not the {what} of an earlier run. Choose another name or remove it."
            )
    return out.resolve() if out.is_symlink() else out


def free_table_path(out: Path, inputs: Sequence[Path | None], is_ours: Callable[[FileTable], bool], what: str) -> Path:
    if out.suffix.lower() in _OTHER_FORMATS:
        raise InputError(f"Cannot write '{out.suffix}' files. Use one of {', '.join(TABLE_SUFFIXES)}.")

    def holds_ours(path: Path) -> bool:
        try:
            return is_ours(read_table(path, Hints(header_row=1), suffix=_format(path)))
        except InputError:
            return False

    return free_path(out, inputs, holds_ours, what)


def is_prediction(table: FileTable, label_names: Sequence[str]) -> bool:
    """It ends in a background and perhaps limits. Before that, it has these labels or shares that make up 1."""
    if "background" not in table.names:
        return False
    last = table.names.index("background")
    if table.gaps(last).any() or not all(name.endswith(("_low", "_high")) for name in table.names[last + 1 :]):
        return False
    before = [name.removeprefix("'") for name in table.names[:last]]
    values = np.column_stack([table.floats(column) for column in range(last, -1, -1)])
    others = range(last - len(label_names))
    has_only_ids = len(others) <= 1 or all(table.is_text(column) for column in others)
    sums_to_one = (np.abs(values.cumsum(axis=1) - 1) < 1e-9).all(axis=0)[-3:].any()
    return bool(sums_to_one) or (before[len(others) :] == list(label_names) and has_only_ids)


def _format(path: Path) -> str:
    return path.suffix.lower() if path.suffix.lower() in TABLE_SUFFIXES else ".csv"


def write_table(frame: pd.DataFrame, path: Path, named: Path) -> None:
    """`named` is the name that the user gave, which may be a link to `path`."""
    suffix = _format(named)
    if suffix == ".parquet":
        with atomic(path) as scratch:
            frame.to_parquet(scratch, index=False)
    elif suffix == ".xlsx":
        _write_workbook(frame, path)
    else:
        write_text(path, spreadsheet_csv(frame, "," if suffix == ".csv" else "\t"))


def _write_workbook(frame: pd.DataFrame, path: Path) -> None:
    printable = frame.map(lambda cell: one_line(cell) if isinstance(cell, str) else cell).rename(columns=one_line)
    with atomic(path) as scratch, scratch.open("wb") as file, pd.ExcelWriter(file, engine="openpyxl") as writer:
        printable.to_excel(writer, index=False)
        for row in writer.book.active.iter_rows():
            for cell in row:
                if isinstance(cell.value, str):
                    cell.data_type = "s"  # or text that starts with = would be a formula


def spreadsheet_csv(data: pd.DataFrame, separator: str = ",") -> str:
    safe = data.rename(columns=spreadsheet)
    for place, dtype in enumerate(safe.dtypes):
        if not pd.api.types.is_numeric_dtype(dtype):
            safe.isetitem(place, safe.iloc[:, place].map(spreadsheet))
    write = partial(safe.to_csv, sep=separator, index=False, float_format="%.12g", lineterminator="\n")
    text = write()
    return write(quoting=csv.QUOTE_ALL) if "\r" in text else text  # Python may leave a lone carriage return unquoted
