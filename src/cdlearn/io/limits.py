"""Limits on size, checked before the memory is spent.

The field's largest usual set has 15 million cells.
"""

from pathlib import Path
from zipfile import ZipFile

from cdlearn.errors import InputError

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
