"""Parquet."""

from pathlib import Path

from cdlearn.io.dataframes import from_frame
from cdlearn.io.file_table import FileTable, Hints
from cdlearn.io.limits import check_bytes, check_cells


def read(path: Path, hints: Hints) -> FileTable:
    """Read a Parquet file, once its metadata shows that it is within the limits."""
    from pyarrow.parquet import ParquetFile

    with ParquetFile(path) as file:
        about = file.metadata
        groups = [about.row_group(number) for number in range(about.num_row_groups)]
        cells = sum(
            group.column(column).num_values
            for group in groups
            for column in range(about.num_columns)
        )
        check_cells(path, cells, about.num_columns)
        check_bytes(path, sum(group.total_byte_size for group in groups), "unpacks to")
        # As objects, long ids keep all their digits beside a gap.
        frame = file.read().to_pandas(
            split_blocks=True, self_destruct=True, integer_object_nulls=True
        )
    return from_frame(path, frame, hints.options.decimal, first_row=1)
