"""Read a file of any supported format into a `FileTable`. Nothing here unpickles."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from cdlearn._utils.spelling import option
from cdlearn.errors import InputError
from cdlearn.io import arrays, delimited, excel, records
from cdlearn.io.grid import from_frame, without_totals
from cdlearn.io.table import DATA_FRAME, FileTable, Hints, check_bytes
from cdlearn.notes import Note

_READERS: dict[str, Callable[[Path, Hints], FileTable]] = {
    ".csv": delimited.read,
    ".tsv": delimited.read,
    ".tab": delimited.read,
    ".txt": delimited.read,
    ".xlsx": excel.read,
    ".xlsm": excel.read,
    ".mat": arrays.read_mat,
    ".npy": arrays.read_npy,
    ".npz": arrays.read_npz,
    ".arff": records.read_arff,
    ".parquet": records.read_parquet,
    ".json": records.read_json,
    ".jsonl": records.read_json,
    ".ndjson": records.read_json,
    ".sav": records.read_statistics,
    ".zsav": records.read_statistics,
    ".dta": records.read_statistics,
}


def read_table(source: str | Path | pd.DataFrame, hints: Hints) -> FileTable:
    """Read a file, in the format that its suffix names, or take a DataFrame."""
    if isinstance(source, pd.DataFrame):
        table = from_frame(DATA_FRAME, source, hints.options.decimal, first_row=0)
        table = _within(table, hints.options.data_rows)
    else:
        table = _read_file(Path(source), hints)
    if len(table) == 0:
        raise InputError(f"{table.path}: there are no data rows.")
    if hints.options.na:
        table = table.with_codes_as_gaps(hints)
    if table.mark and "header_row" in table.found:
        table.found["decimal"] = table.mark
    if table.mark == ",":
        table.notes.append(
            Note("decimal-comma", "Numbers were read with a decimal comma.", option="decimal")
        )
    return table


def _read_file(path: Path, hints: Hints) -> FileTable:
    suffix = path.suffix.lower()
    if not path.is_file():
        raise InputError(
            f"{path}: {'this is a folder, not a file' if path.is_dir() else 'no such file'}."
        )
    if suffix not in _READERS:
        raise InputError(
            f"{path}: cannot read '{suffix}' files. Unpack it or save it as one of "
            f"{', '.join(_READERS)}."
        )
    if path.stat().st_size == 0:
        raise InputError(f"{path}: the file is empty.")
    check_bytes(path, path.stat().st_size)
    try:
        table = _READERS[suffix](path, hints)
    except InputError:
        raise
    except MemoryError:
        raise InputError(
            f"{path}: the memory ran out while it was read. Free some, or use fewer rows."
        ) from None
    except UnicodeError as error:
        raise InputError(
            f"{path}: this is not valid {hints.options.encoding or 'text'} ({error}). See "
            f"{option('encoding')}."
        ) from None
    except Exception as error:  # the parsers answer damaged bytes with errors of every kind
        raise InputError(
            f"{path}: cannot be read as a {suffix} file; it may be damaged ({error})."
        ) from error
    if _READERS[suffix] not in (delimited.read, excel.read):  # which people type
        return _within(table, hints.options.data_rows)
    if not (hints.keeps_totals or hints.options.data_rows):
        table = without_totals(table)
    if len(table):
        table.found["data_rows"] = int(table.row_numbers[0]), int(table.row_numbers[-1])
    return table


def _within(table: FileTable, ends: tuple[int, int] | None) -> FileTable:
    if ends is None:
        return table
    numbers = table.row_numbers
    return table.take(np.flatnonzero((ends[0] <= numbers) & (numbers <= ends[1])))
