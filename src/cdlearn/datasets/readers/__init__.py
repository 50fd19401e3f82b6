"""Read a file of any supported format into a `FileTable`. Nothing here unpickles."""

from collections.abc import Callable
from pathlib import Path

from cdlearn.datasets.readers import arff, arrays, excel, parquet, text
from cdlearn.datasets.readers.limits import check_bytes
from cdlearn.datasets.readers.table import FileTable, Hints
from cdlearn.errors import InputError

_READERS: dict[str, Callable[[Path, Hints], FileTable]] = {
    ".csv": text.read,
    ".tsv": text.read,
    ".tab": text.read,
    ".txt": text.read,
    ".xlsx": excel.read,
    ".xlsm": excel.read,
    ".mat": arrays.read_matlab,
    ".npz": arrays.read_npz,
    ".arff": arff.read,
    ".parquet": parquet.read,
}


def read_table(path: Path, hints: Hints) -> FileTable:
    if not path.is_file():
        raise InputError(f"{path}: {'this is a folder, not a file' if path.is_dir() else 'no such file'}.")
    suffix = path.suffix.lower()
    if suffix not in _READERS:
        raise InputError(f"{path}: cannot read '{suffix}' files. Unpack it or save it as one of {', '.join(_READERS)}.")
    if path.stat().st_size == 0:
        raise InputError(f"{path}: the file is empty.")
    check_bytes(path, path.stat().st_size)
    try:
        table = _READERS[suffix](path, hints)
    except InputError:
        raise
    except Exception as error:  # the parsers answer damaged bytes with errors of every kind
        raise InputError(f"{path}: cannot be read as a {suffix} file; it may be damaged ({error}).") from error
    if len(table) == 0:
        raise InputError(f"{path}: there are no data rows.")
    return table
