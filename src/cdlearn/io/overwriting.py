"""Decide whether an output may replace the file that is in its place.

Only a file that is provably ours is replaced. A model or a report says so itself. A table cannot,
so its checksum is kept in cdlearn's cache, and it counts as ours for as long as nobody has changed
or moved it. A record beside the table would get in the way of programs that read every file of a
folder.
"""

import hashlib
import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from cdlearn._utils.files import cache_folder, sha256, write_text
from cdlearn._utils.spelling import option
from cdlearn.errors import InputError


def output_file(out: Path, inputs: Iterable[str | Path | None], what: str) -> Path:
    """Return the file to write, past any link.

    Refuse what nothing may replace: a folder, a device, an input or another output.
    """
    if out.is_dir():
        raise InputError(f"{out} is a folder. Name a file for the {what}.")
    if out.exists() and not out.is_file():
        raise InputError(f"{out} is a pipe or a device. Name a file for the {what}.")
    if any(path is not None and _are_one_file(out, Path(path)) for path in inputs):
        raise InputError(
            f"{out} is also an input, or another output. Choose another name for the {what}."
        )
    return out.resolve() if out.is_symlink() else out


def _are_one_file(first: Path, second: Path) -> bool:
    if first.exists() and second.exists():
        return first.samefile(second)
    # Windows and macOS take names that differ only in letter case for one.
    return str(first.resolve()).casefold() == str(second.resolve()).casefold()


def is_vacant(path: Path) -> bool:
    """Tell whether nothing would be lost by writing here."""
    return not path.exists() or path.stat().st_size == 0


def refuse_to_replace(path: Path, is_ours: Callable[[Path], bool], what: str, force: bool) -> None:
    """Raise unless the place is vacant, holds an earlier output of this kind, or may be overwritten
    by `force`.
    """
    if not (force or is_vacant(path) or is_ours(path)):
        raise not_ours(path, what)


def not_ours(path: Path, what: str) -> InputError:
    """Return the error for a file that is in the way."""
    return InputError(
        f"{path} exists, and is not the {what} of an earlier run, or was changed since. Choose "
        f"another name, or give {option('force', True)} to replace it."
    )


def record_as_ours(path: Path, what: str) -> None:
    """Note that we have just written this file."""
    with suppress(OSError):  # the file then merely counts as somebody else's
        write_text(_record_of(path), f"{what} {sha256(path)}\n")


def is_as_recorded(path: Path, what: str) -> bool:
    """Tell whether we wrote this file as an output of this kind, and it is still the same."""
    try:
        return _record_of(path).read_bytes() == f"{what} {sha256(path)}\n".encode()
    except OSError:
        return False


def _record_of(path: Path) -> Path:
    return cache_folder() / "outputs" / hashlib.sha256(os.fsencode(path.resolve())).hexdigest()
