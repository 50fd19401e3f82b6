"""Files that a data set names only indirectly.

A change to one of them must encode the set again.
"""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from cdlearn.errors import InputError
from cdlearn.features.embeddings.hub import folder_digest
from cdlearn.io.options import ReadOptions


def picture_files(reading: Mapping[str, Any]) -> list[Path]:
    """Return the pictures that a user's table names, as far as they exist."""
    if "image" not in reading:
        return []
    from cdlearn.features.raw_cells import cells_of
    from cdlearn.io.file_table import Hints
    from cdlearn.io.readers import read_table

    name = reading["image"]
    options = ReadOptions.from_keywords(
        {key: value for key, value in reading.items() if key != "file"}
    )
    paths: list[Path] = []
    for file in (reading[key] for key in ("file", "features") if key in reading):
        # The column is in the other file, or constructing the set will say what is wrong.
        with suppress(InputError):
            table = read_table(file, Hints(options, names=[name], texts=[name]))
            paths += map(Path, cells_of(table, table.column(name), "image"))
    return [path for path in paths if path.is_file()]


def encoder_folders(encoder: str | None) -> list[str]:
    """The digest of each that is a folder."""
    folders = [
        Path(name).expanduser()
        for name in ([encoder, *encoder.split(",")] if encoder else [])
        if name
    ]
    return [folder_digest(folder) for folder in folders if folder.is_dir()]
