"""Parquet."""

from pathlib import Path
from typing import Any

from cdlearn.datasets.readers.limits import check_bytes, check_cells
from cdlearn.datasets.readers.table import FileTable, Hints


def read(path: Path, hints: Hints) -> FileTable:
    from pyarrow.parquet import ParquetFile

    with ParquetFile(path) as file:
        about = file.metadata
        groups = [about.row_group(number) for number in range(about.num_row_groups)]
        cells = sum(group.column(column).num_values for group in groups for column in range(about.num_columns))
        check_cells(path, cells, about.num_columns)
        check_bytes(path, sum(group.total_byte_size for group in groups), "unpacks to")
        stored = file.read()
    names = ["" if name == "__index_level_0__" else name.strip() for name in stored.column_names]
    return FileTable(path, names, list(map(_cells, stored.columns)), range(1, len(stored) + 1), decimal=hints.decimal)


def _cells(column: Any) -> Any:
    from pyarrow import types

    if types.is_decimal(column.type) or types.is_floating(column.type) or types.is_boolean(column.type):
        return column.cast("float64").to_numpy()
    if types.is_integer(column.type):
        return column.to_numpy()
    return [cell.strip() if isinstance(cell, str) else cell for cell in column.to_pylist()]
