"""Vectors that were computed before, by the hash of their text or picture.

There is a file for each encoder.
"""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from typing import NamedTuple

import numpy as np

from cdlearn._utils.files import cache_folder
from cdlearn._utils.types import Array
from cdlearn.errors import InputError

_VERSION = 1  # raise it when the same encoder would give the same item another vector


class CachedVector(NamedTuple):
    """An item's embedding, and whether its text was cut to the encoder's length."""

    vector: Array
    is_cut: bool


class VectorCache:
    """The embeddings that one encoder has made."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        database.execute(
            "CREATE TABLE IF NOT EXISTS vectors (key TEXT PRIMARY KEY, vector BLOB, is_cut INTEGER)"
        )

    def get(self, key: str) -> CachedVector | None:
        """Return the embedding of the item with this hash, if it was made before."""
        found = self._database.execute(
            "SELECT vector, is_cut FROM vectors WHERE key = ?", [key]
        ).fetchone()
        return found and CachedVector(np.frombuffer(found[0], "<f4"), bool(found[1]))

    def add(self, entries: Iterable[tuple[str, CachedVector]]) -> None:
        """Store embeddings by their items' hashes."""
        rows = [(key, vector.astype("<f4").tobytes(), is_cut) for key, (vector, is_cut) in entries]
        with self._database:
            self._database.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?, ?)", rows)


@contextmanager
def open_cache(kind: str, digest: str) -> Iterator[VectorCache]:
    """Open the cache of the encoder whose files have this digest."""
    path = cache_folder() / f"{kind}-{digest[:24]}-v{_VERSION}.sqlite"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(path, timeout=60)) as database:
            yield VectorCache(database)
    except (sqlite3.Error, PermissionError) as error:
        raise InputError(
            f"Cannot use the cache {path} ({error}). Delete it, or set CDLEARN_CACHE to another "
            "folder."
        ) from error
