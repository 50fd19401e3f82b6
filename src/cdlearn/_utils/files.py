"""Atomic writes, and where the workflow's own files are."""

import hashlib
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a scratch path, which replaces `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".partial-{os.getpid()}-{path.name}")
    try:
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())  # a full disk may only be reported here
        with suppress(OSError):  # there is no earlier file, or the disk knows no permissions
            shutil.copymode(path, scratch)
        scratch.replace(path)
    except OSError as error:
        if error.errno and error.filename in (None, str(scratch)):  # as with a full disk
            error.filename = str(path)
        raise
    finally:
        scratch.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> Path:
    """Write UTF-8 atomically, with the line ends as they are, and return the path."""
    with atomic(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="")
    return path


def sha256(path: Path) -> str:
    """Return the hexadecimal SHA-256 of a file's content."""
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def workflow_home() -> Path:
    """The folder with the Snakefile: inside the installed package, or the root of a checkout."""
    package = Path(__file__).resolve().parents[1]
    bundled = package / "_project"
    return bundled if bundled.is_dir() else package.parents[1]


def exhibit_files(folder: Path, kind: str, name: str) -> list[Path]:
    """A table or a figure, in each of its formats."""
    suffixes = ("csv", "md", "tex") if kind == "table" else ("png", "pdf")
    return [folder / f"{kind}s" / f"{name}.{suffix}" for suffix in suffixes]


def is_model_file(path: Path) -> bool:
    """Tell whether this is a saved model, even a damaged one or one of a later format."""
    with path.open("rb") as file:
        header_length = int.from_bytes(file.read(8), "little")  # as safetensors begins
        return file.read(1) == b"{" and b'"cdlearn-model"' in file.read(min(header_length, 2**26))


def cache_folder() -> Path:
    """Return the folder that CDLEARN_CACHE names, or else the usual place for a user's caches."""
    usual = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "cdlearn")
    return Path(os.environ.get("CDLEARN_CACHE") or usual).expanduser()
