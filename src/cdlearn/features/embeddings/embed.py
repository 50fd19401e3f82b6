"""Turn texts or pictures into features, through a cache on disk."""

import hashlib
import sqlite3
import sys
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from tqdm import tqdm

from cdlearn._utils.arrays import Array
from cdlearn._utils.files import cache_folder, sha256
from cdlearn._utils.spelling import option
from cdlearn.errors import InputError, counted, listing
from cdlearn.features.embeddings.hub import (
    UNTOLD,
    EncoderFiles,
    find_files,
    is_language_model,
    last_folder,
)
from cdlearn.features.schema import MULTILINGUAL, NOUNS, RawColumn
from cdlearn.notes import Note, warning

if TYPE_CHECKING:
    from cdlearn.features.embeddings.pretrained import FrozenEncoder

# Vectors that were computed before, by the hash of their text or picture.
#
# There is a file for each way of encoding. The cache only saves time, so an entry that is damaged
# counts as absent, and a file that cannot be used stops nothing.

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


# Encode a column's texts or pictures, each only once.

_MOST_ITEMS = 100_000  # at 2,304 numbers each, they take 1.8 GB
# On a processor, by a column's layers. Another number would change a vector's last bits, and stored
# results of format 2 know their data by its hash.
_STORED_AT_ONCE = {"inner": 256, "last": 32}
_PROMPTED_AT_ONCE = 16  # a language model is slow, and the bar should move
_LONGEST_LIST_OF_LABELS = 200  # characters. Each text pays for them again


class Embedded(NamedTuple):
    """The embeddings of a column, and the column with its encoder's identity filled in."""

    X: Array
    column: RawColumn
    remarks: list[Remarks]

    def notes(self, row_numbers: Array) -> list[Note]:
        """Say which items the encoder could not take in full."""
        return notes_on(self.remarks, row_numbers)


def files_of(column: RawColumn) -> EncoderFiles:
    """A column that was encoded before must get the very same encoder."""
    encoder = column.encoder
    if column.digest and encoder.startswith(UNTOLD):
        encoder = last_folder(column.digest) or encoder
    is_folder = encoder.startswith(UNTOLD) or Path(encoder).is_absolute()
    if column.digest and not column.revision and is_folder and not Path(encoder).is_dir():
        raise InputError(
            f"The model's encoder was in {encoder}. Say where it is now with {option('encoder')}."
        )
    files = find_files(encoder, column.revision, with_pooling=column.layers == "inner")
    # The same commit is the same encoder, whichever of its files this computer has cached.
    is_same_commit = column.revision is not None and column.revision == files.revision
    if not is_same_commit and column.digest not in (None, files.digest):
        raise InputError(
            f"The files of {files.name} differ from those of the encoder that the model was "
            "fitted with, so its features would mean something else. Give that encoder, or fit "
            "again."
        )
    return files


def check_count(column: RawColumn, count: int) -> None:
    """Refuse to encode no items, or too many at once."""
    if not 0 < count <= _MOST_ITEMS:
        raise InputError(
            f"There are {counted(count, NOUNS[column.kind])}; 1 to {_MOST_ITEMS:,} can be encoded "
            "at once."
        )


def prompt_for(label_names: Sequence[str]) -> str:
    """Return what a language model is to complete. It predicts better if it is told the labels."""
    if 0 < len(labels := ", ".join(label_names)) <= _LONGEST_LIST_OF_LABELS:
        return f'As to {labels}, this text: "{{}}" is in one word: "'
    return 'This text: "{}" means in one word: "'


def embed(
    column: RawColumn,
    items: Sequence[str],
    accelerator: str = "cpu",
    label_names: Sequence[str] = (),
) -> Embedded:
    """Return a vector for each text, or for each picture's path, from each encoder in turn."""
    for part in column.further:  # so that a wrong name does not wait for the first encoder
        files_of(part)
    parts = [_by_one_encoder(part, items, accelerator, label_names) for part in column.by_encoder]
    if len(parts) == 1:
        return parts[0]
    marks = np.any([part.remarks for part in parts], axis=0).tolist()
    return Embedded(
        np.hstack([part.X for part in parts]),
        RawColumn.joined([part.column for part in parts]),
        [Remarks(*of_item) for of_item in marks],
    )


def _by_one_encoder(
    column: RawColumn, items: Sequence[str], accelerator: str, label_names: Sequence[str]
) -> Embedded:
    """A vector's part from the last layer has length 1. So has any part before it."""
    from cdlearn._utils.devices import device_for, has_bfloat16

    check_count(column, len(items))
    if accelerator not in ("cpu", "gpu", "auto"):
        raise InputError(f"The accelerator must be cpu, gpu or auto; got '{accelerator}'.")
    files = files_of(column)
    device = device_for(accelerator)
    precision = column.precision
    if precision == "auto":
        precision = "bfloat16" if has_bfloat16(device) else "float32"
    if not column.digest and column.kind == "text" and is_language_model(files):
        column = column._replace(prompt=prompt_for(label_names))
    recipe = _Recipe(files, column.kind, column.layers, precision, device, column.prompt)
    # A text that was cut would lose the end of its prompt.
    reads_all = column.reads_all or column.prompt
    entries = _in_pieces(recipe, items) if reads_all else _entries(recipe, items)
    X = np.array([entry.vector for entry in entries], dtype=float)
    done = column._replace(
        encoder=files.name,
        revision=files.revision,
        digest=files.digest,
        width=X.shape[1],
        n_added=entries[0].n_added,
        pooling=files.pooling.in_words() if files.pooling else "",
    )
    if column.digest and done.pooling != column.pooling:
        raise InputError(
            f"The files that say how {files.name} pools its tokens are not those that the model "
            "was fitted with. Download the encoder again, or fit again."
        )
    return Embedded(X, done, [entry.remarks for entry in entries])


class _Recipe(NamedTuple):
    """All that decides an item's vector, and where it is computed."""

    files: EncoderFiles
    kind: str
    layers: str
    precision: str
    device: str
    prompt: str


def _entries(recipe: _Recipe, items: Sequence[str]) -> list[CachedVector]:
    keys = [sha256(Path(item)) if recipe.kind == "image" else _text_key(item) for item in items]
    by_key = _cached_or_encoded(recipe, dict(zip(keys, items, strict=True)))
    return [by_key[key] for key in keys]


def _in_pieces(recipe: _Recipe, texts: Sequence[str]) -> list[CachedVector]:
    """Halve each text until the encoder reads all of it, and take the mean of the halves."""
    entries = _entries(recipe, texts)
    long = [row for row, entry in enumerate(entries) if entry.remarks.is_cut and texts[row][1:]]
    if long:
        halves = _in_pieces(recipe, [half for row in long for half in _halves(texts[row])])
        for row, first, second in zip(long, halves[::2], halves[1::2], strict=True):
            parts = np.split(first.vector + second.vector, [first.n_added])
            vector = np.concatenate([part / np.linalg.norm(part) for part in parts])
            remarks = entries[row].remarks._replace(is_cut=False)
            entries[row] = CachedVector(vector, first.n_added, remarks)
    return entries


def _halves(text: str) -> tuple[str, str]:
    """Cut at a space near the middle or, in a script that has none, at the middle."""
    middle = len(text) // 2
    space = text.find(" ", middle, middle + middle // 4)
    return (text[:middle], text[middle:]) if space < 0 else (text[:space], text[space + 1 :])


def _cached_or_encoded(recipe: _Recipe, items: dict[str, str]) -> dict[str, CachedVector]:
    """Return the entry of each item, by its key."""
    noun = NOUNS[recipe.kind]
    name = f"{recipe.kind}-{recipe.files.digest[:24]}-{recipe.layers}-{recipe.precision}"
    cache = VectorCache(f"{name}-{_text_key(recipe.prompt)[:8]}" if recipe.prompt else name)
    entries = cache.get(items)
    # Texts of like length need least padding. The longest come first, so the bar's estimate is
    # never too short.
    waiting = sorted((key for key in items if key not in entries), key=lambda key: -len(items[key]))
    at_once = _PROMPTED_AT_ONCE if recipe.prompt else _STORED_AT_ONCE[recipe.layers]
    at_once *= 1 if recipe.device == "cpu" else 8
    pause = 0.2 if sys.stderr.isatty() else 30
    with tqdm(
        total=len(waiting),
        desc=f"Encoding with {Path(recipe.files.name).name}",
        unit=f" {noun}s",
        delay=2,
        mininterval=pause,
    ) as bar:
        for start in range(0, len(waiting), at_once):
            keys = waiting[start : start + at_once]
            encoded = _network(recipe).entries([items[key] for key in keys])
            new = dict(zip(keys, encoded, strict=True))
            cache.add(new)
            entries |= new
            bar.update(len(keys))
    return entries


def notes_on(remarks: Sequence[Remarks], row_numbers: Array) -> list[Note]:
    """Return a note for each kind of remark, with the rows that it concerns."""
    is_cut, is_unreadable, is_dark = np.array(remarks).T
    notes = []
    if is_cut.any():
        notes.append(
            warning(
                "texts-cut",
                f"Cut to the encoder's length, so that only the start counts: "
                f"{counted(is_cut.sum(), 'text')} of {len(is_cut):,}.",
                rows=row_numbers[is_cut],
            )
        )
    if is_unreadable.any():
        notes.append(
            warning(
                "unknown-characters",
                f"The encoder does not know the characters of "
                f"{counted(is_unreadable.sum(), 'text')} of {len(remarks):,}, or many of them, so "
                f"it cannot tell such texts apart: row {listing(row_numbers[is_unreadable])}. For "
                f"other scripts or emoji, fit with another {option('encoder')}, such as "
                f"{MULTILINGUAL.partition('@')[0]}.",
                rows=row_numbers[is_unreadable],
                option="encoder",
            )
        )
    if is_dark.any():
        notes.append(
            warning(
                "dark-pictures",
                f"{counted(is_dark.sum(), 'picture')} of 16 bits stay below 4,096, and so look "
                f"nearly black: row {listing(row_numbers[is_dark])}. If they hold 12 bits, "
                "multiply them by 16.",
                rows=row_numbers[is_dark],
            )
        )
    return notes


def _text_key(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()


@lru_cache(maxsize=2)
def _network(recipe: _Recipe) -> "FrozenEncoder":
    from cdlearn.features.embeddings.pretrained import FrozenEncoder

    return FrozenEncoder(*recipe)
