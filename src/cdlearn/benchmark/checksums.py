"""A checksum of each output, as its step left it.

Snakemake itself does not notice an output that was changed later.
"""

import zlib
from collections.abc import Iterable
from pathlib import Path

# Beside Snakemake's record of params. If both are lost, no output counts as made with the present
# settings.
_FOLDER = Path(".snakemake/checksums")


def _checksum(path: Path) -> bytes:
    return b"%08x" % zlib.crc32(path.read_bytes())


def record(paths: Iterable[Path]) -> None:
    """Note the present content of these outputs."""
    for path in paths:
        (_FOLDER / path).parent.mkdir(parents=True, exist_ok=True)
        (_FOLDER / path).write_bytes(_checksum(path))


def claim(paths: Iterable[Path]) -> None:
    """Note that these outputs are ours to write, without vouching for what they now hold."""
    for path in paths:
        if not is_claimed(path):
            (_FOLDER / path).parent.mkdir(parents=True, exist_ok=True)
            (_FOLDER / path).touch()


def is_claimed(path: Path) -> bool:
    """Whether a step wrote this file or was about to.

    For a folder, whether that holds for any file in it.
    """
    return (_FOLDER / path).exists()


def recorded(folder: Path) -> list[Path]:
    """The files that steps wrote in this folder, whether or not they are still there."""
    return [folder / path.name for path in (_FOLDER / folder).glob("*")]


def forget(path: Path) -> None:
    """Remove an output and its record. If somebody has changed it, it is theirs, and stays."""
    if is_intact(path):
        path.unlink()
    (_FOLDER / path).unlink(missing_ok=True)


def is_intact(path: Path) -> bool:
    """Whether a step wrote this file, and it is still the same."""
    try:
        return (_FOLDER / path).read_bytes() == _checksum(path)
    except OSError:
        return False
