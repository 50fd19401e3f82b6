"""The address and hash of every public file."""

import csv
from functools import cache
from pathlib import Path
from typing import NamedTuple

from cdlearn._utils.files import sha256

RAW = Path("data/raw")  # relative to the working folder


class Pin(NamedTuple):
    """Where a public file comes from, and what it must hold."""

    url: str
    sha256: str


@cache
def pins() -> dict[str, Pin]:
    """Return the pin of each file, by its path within data/raw."""
    with Path(__file__).with_name("sources.csv").open(encoding="utf-8", newline="") as stream:
        return {row["file"]: Pin(row["url"], row["sha256"]) for row in csv.DictReader(stream)}


def pinned_folders() -> set[str]:
    """Return the names of the folders whose files are pinned one by one."""
    return {name.partition("/")[0] for name in pins() if "/" in name}


def pinned_files(path: Path) -> list[Path]:
    """The file itself, or those of a folder."""
    if path.name in pins():
        return [path]
    return [path.parent / name for name in pins() if name.startswith(f"{path.name}/")]


def pinned_name(file: Path) -> str:
    """Return the name under which this file is pinned."""
    return file.name if file.name in pins() else f"{file.parent.name}/{file.name}"


def pin_of(file: Path) -> Pin:
    """Return this file's pin."""
    return pins()[pinned_name(file)]


def is_as_pinned(file: Path) -> bool:
    """Tell whether the file has its pinned SHA-256."""
    return sha256(file) == pin_of(file).sha256
