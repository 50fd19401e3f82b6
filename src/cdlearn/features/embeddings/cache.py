"""Vectors that were computed before, by the hash of their text or picture.

There is a file for each way of encoding. The cache only saves time, so an entry that is damaged
counts as absent, and a file that cannot be used stops nothing.
"""

import hashlib
import sqlite3
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from typing import NamedTuple

import numpy as np

from cdlearn._utils.files import cache_folder
from cdlearn._utils.types import Array

_VERSION = 2  # raise it when the same encoder would give the same item another vector
_CHECKSUM_BYTES = 16


class Remarks(NamedTuple):
    """What the encoder found of an item, beside its vector."""

    is_cut: bool = False  # it is a text that is longer than the encoder reads
    is_unreadable: bool = False  # it is a text, much of which the tokenizer does not know
    is_dark: bool = False  # it is a picture of 16 bits that uses only the lowest twelve


class CachedVector(NamedTuple):
    """An item's embedding."""

    vector: Array
    n_added: int  # how many of its first numbers do not come from the last layer
    remarks: Remarks


class VectorCache:
    """The embeddings that one encoder has made in one way."""

    def __init__(self, name: str) -> None:
        self._path = cache_folder() / f"{name}-v{_VERSION}.sqlite"

    def get(self, keys: Iterable[str]) -> dict[str, CachedVector]:
        """Return the sound entries among those with these keys."""
        found = {}
        with self._tolerating_faults(), self._opened() as database:
            for key in keys:
                query = "SELECT CAST(content AS BLOB) FROM vectors WHERE key = ?"
                row = database.execute(query, [key]).fetchone()
                if row and (entry := _unpacked(key, row[0] or b"")):
                    found[key] = entry
        return found

    def add(self, entries: Mapping[str, CachedVector]) -> None:
        """Store embeddings by their keys."""
        rows = [(key, _packed(key, entry)) for key, entry in entries.items()]
        with self._tolerating_faults(), self._opened() as database, database:
            database.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?)", rows)

    @contextmanager
    def _opened(self) -> Iterator[sqlite3.Connection]:
        """Open the file anew each time, since the user may have deleted it meanwhile."""
        self._path.parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(self._path, timeout=60)) as database:
            database.execute("CREATE TABLE IF NOT EXISTS vectors (key TEXT PRIMARY KEY, content)")
            yield database

    @contextmanager
    def _tolerating_faults(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.OperationalError, OSError) as error:
            warnings.warn(
                f"Cannot use the cache {self._path} ({error}), so items may be encoded again. "
                "CDLEARN_CACHE can name another folder.",
                stacklevel=1,
            )
        except (sqlite3.DatabaseError, UnicodeError):  # the file is damaged, so start a new one
            with suppress(OSError):
                self._path.unlink()


def _packed(key: str, entry: CachedVector) -> bytes:
    numbers = np.r_[entry.n_added, entry.remarks, entry.vector].astype("<f4").tobytes()
    return _checksum(key, numbers) + numbers


def _unpacked(key: str, content: bytes) -> CachedVector | None:
    checksum, numbers = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
    if checksum != _checksum(key, numbers):
        return None
    n_added, marks, vector = np.split(np.frombuffer(numbers, "<f4"), [1, 1 + len(Remarks._fields)])
    return CachedVector(vector, int(n_added[0]), Remarks(*map(bool, marks)))


def _checksum(key: str, numbers: bytes) -> bytes:
    return hashlib.sha256(key.encode() + numbers).digest()[:_CHECKSUM_BYTES]
