"""Files that a data set, a method or a metric is told to read, and that are no rule's input."""

import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from cdlearn._utils.files import sha256
from cdlearn.benchmark.code_digest import digest
from cdlearn.errors import InputError
from cdlearn.experiment.layout import WRITTEN_BY_RUNS
from cdlearn.features.embeddings.hub import folder_digest
from cdlearn.io.options import ReadOptions


def files_digest(settings: Mapping[str, Any]) -> str:
    """Return a hash of the files that a method or a metric reads, or nothing if it reads none.

    They are those under `files` or, without that key, all that any setting names.
    """
    if isinstance(settings.get("files"), list):
        paths = [Path(name).expanduser() for name in _texts(settings["files"])]
        if absent := [path for path in paths if not path.exists()]:
            raise InputError(f"`files` names {absent[0]}, which does not exist.")
    else:
        paths = [Path(os.path.expanduser(text)) for text in _texts(settings)]  # noqa: PTH111
        # A setting such as "/" or "." is more likely a sign than a place to read from.
        paths = [
            path
            for path in paths
            if os.path.exists(path) and not Path.cwd().is_relative_to(path.resolve())  # noqa: PTH110
        ]
    states = [state for path in paths if (state := _state(path))]
    return digest(*states) if states else ""


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, Mapping | list):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _texts(item)


@cache
def _state(path: Path) -> bytes:
    """Return a file's hash. A folder may be large, so its files count by size and date."""
    if path.is_file():
        return sha256(path).encode()
    found = []
    for folder, inner, names in os.walk(path):
        inner[:] = [name for name in inner if name != "__pycache__" and not name.startswith(".")]
        if not any(Path(folder).resolve().is_relative_to(own.resolve()) for own in WRITTEN_BY_RUNS):
            for file in filter(Path.is_file, map(Path(folder).joinpath, names)):
                found.append((str(file), file.stat().st_size, file.stat().st_mtime_ns))
    return repr(sorted(found)).encode() if found else b""


def picture_files(reading: Mapping[str, Any]) -> list[Path]:
    """Return the pictures that a user's table names, as far as they exist."""
    if "image" not in reading:
        return []
    from cdlearn.features.columns import cells_of
    from cdlearn.io.readers import read_table
    from cdlearn.io.table import Hints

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
